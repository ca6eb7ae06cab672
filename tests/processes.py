"""Long-running commands under test, each in its own process group as in a terminal."""

import ipaddress
import os
import re
import signal
import subprocess
from contextlib import suppress

import psutil

from tests.support import wait_for

START_SECONDS = 420


class Running:
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [*map(str, command)], stdout=file, stderr=file, start_new_session=True, **options
            )
        self._family = {psutil.Process(self.process.pid)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        self.process.wait()

    @property
    def output(self):
        return self.log.read_text()

    def until(self, condition, seconds=START_SECONDS):
        def met():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, f"{self.output}Exit status {self.process.returncode}"
            return value

        return wait_for(met, seconds)

    def prints(self, pattern):
        return self.until(lambda: re.search(pattern, self.output))

    def family(self):
        """The living processes that the command has started, and the command itself."""
        living = []
        searched = set()  # Each search reads every process, so only orphans get their own.
        for process in sorted(self._family, key=lambda process: process.pid):
            with suppress(psutil.Error):
                if process not in searched:
                    searched.update(process.children(recursive=True))
        self._family |= searched
        for process in self._family:
            with suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    living.append(process)
        return living

    def replicas(self, deployment):
        """Ray names each worker after what it runs."""
        found = []
        for process in self.family():
            with suppress(psutil.Error):
                if re.match(rf"ray::ServeReplica:\S*:{deployment}\b", " ".join(process.cmdline())):
                    found.append(process)
        return sorted(found, key=lambda process: process.pid)

    def addresses_beyond_loopback(self):
        pids = {process.pid for process in self.family()}
        sockets = [s for s in psutil.net_connections() if s.pid in pids and s.status == "LISTEN"]
        assert sockets
        addresses = {ipaddress.ip_address(socket.laddr.ip) for socket in sockets}
        return [a for a in addresses if not (getattr(a, "ipv4_mapped", None) or a).is_loopback]

    def interrupt(self):
        """Ctrl-C, which reaches the whole group. Returns the exit status."""
        self.family()
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(120)
