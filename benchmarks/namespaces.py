"""Machines made of Linux namespaces, on a private bridge that leads nowhere else.

The program itself moves into namespaces first. So the bridge, the mounts and every process are
invisible outside, and end with it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.processes import Running
from tests.support import ROOT

IMAGE = Path("/run/image")
"""Every machine reads it, as containers read their image. None can write to it."""

_SUBNET = "10.77.0"
HOST = f"{_SUBNET}.1"
"""The program's own address on the bridge."""

_UNSHARE = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
_OUTERMOST = _UNSHARE + (["--map-root-user"] if os.geteuid() else [])
_BOOT = f"""set -e
mount --bind "$0" /tmp; mount -t tmpfs tmpfs /dev/shm; mount -o remount,bind,ro {IMAGE}
ip link set lo up; echo booted; sleep infinity & wait"""


def why_not() -> str | None:
    if missing := [tool for tool in ("unshare", "nsenter", "ip") if not shutil.which(tool)]:
        return f"it needs {', '.join(missing)}"
    if any(Path(place).resolve().is_relative_to("/tmp") for place in (ROOT, sys.prefix)):
        return "each machine has its own /tmp, where this checkout or its Python is"
    trial = "ip link add switch type bridge && ip link add near type veth peer name far"
    done = subprocess.run([*_OUTERMOST, "sh", "-c", trial], capture_output=True, text=True)
    return f"namespaces cannot be made here: {done.stderr.strip()}" if done.returncode else None


def move_inside(module: str) -> None:
    """Starts the program anew, unless it is inside already."""
    if os.environ.get("INSIDE_NAMESPACES") != module:
        command = [*_OUTERMOST, sys.executable, "-um", module, *sys.argv[1:]]
        os.execvpe(command[0], command, os.environ | {"INSIDE_NAMESPACES": module})


def make_network(image: Path) -> None:
    _do("mount -t tmpfs tmpfs /run")
    IMAGE.mkdir()
    image.mkdir(parents=True, exist_ok=True)
    _do("mount --bind", image, IMAGE)
    _do("ip link set lo up")
    _do("ip link add switch up type bridge")
    _do(f"ip address add {HOST}/24 dev switch")


class Machine:
    """It has its own address, processes, /tmp and /dev/shm, and starts empty at each `boot`."""

    def __init__(self, name: str, number: int, folder: Path, variables: dict[str, str]) -> None:
        self.name, self.address = name, f"{_SUBNET}.{number}"
        self._number, self._folder = number, folder
        self._variables = os.environ | {"HOME": "/tmp", "TMPDIR": "/tmp"} | variables
        self.boot()

    def boot(self) -> None:
        self.disk = Path(tempfile.mkdtemp(prefix=f"{self.name}-", dir=self._folder))
        """What it sees as /tmp."""
        self._holder = Running([*_UNSHARE, "sh", "-c", _BOOT, self.disk], self.disk / "boot.log")
        self._holder.prints("booted")
        [self._first] = psutil.Process(self._holder.process.pid).children()
        self._enter = ["nsenter", f"--target={self._first.pid}", "--net", "--mount", "--pid"]
        far = f"name eth0 address 02:00:00:00:00:{self._number:02x} netns {self._first.pid}"
        _do(f"ip link add name {self.name} master switch up type veth peer {far}")
        for setting in (f"address add {self.address}/24 dev eth0", "link set eth0 up"):
            _do(f"{' '.join(self._enter)} ip {setting}")

    def start(self, log: str, *command: object) -> Running:
        inside = [*self._enter, "env", "--chdir=/tmp", *command]
        return Running(inside, self.disk / f"{log}.log", env=self._variables)

    def plug(self, is_in: bool) -> None:
        """Off the bridge, its packets vanish, and neither side is told."""
        _do(f"ip link set dev {self.name} {'master switch' if is_in else 'nomaster'}")

    def power_off(self) -> None:
        _do(f"ip link delete dev {self.name}")  # First, so that no connection is closed in order.
        self._first.kill()
        self._holder.process.wait()


def _do(words: str, *arguments: Path) -> None:
    subprocess.run([*words.split(), *arguments], check=True)
