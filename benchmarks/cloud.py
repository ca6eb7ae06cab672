"""A cloud for Ray's autoscaler, whose machines are namespaces.

`Provider` runs in the autoscaler, on the head. It asks `Cloud`, in the benchmark's own process.
"""

import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path
from xmlrpc.client import ServerProxy
from xmlrpc.server import SimpleXMLRPCServer

import yaml
from ray.autoscaler.node_provider import NodeProvider
from ray.autoscaler.tags import TAG_RAY_NODE_KIND, TAG_RAY_USER_NODE_TYPE

from benchmarks.namespaces import HOST, Machine
from tests.clusters import BIN
from tests.processes import START_SECONDS, Running
from tests.support import wait_for

WORKER_CPUS = 2
"""Too few for one replica of each deployment."""
MOST_WORKERS = 2

_PORT = 7000
_STARTED = "Ray runtime started"
_HEAD_TAGS = {TAG_RAY_NODE_KIND: "head", TAG_RAY_USER_NODE_TYPE: "head"}
_CONFIG = {
    "cluster_name": "deadpan",
    "provider": {
        "type": "external",
        "module": f"{__name__}.Provider",
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    "max_workers": MOST_WORKERS,
    "idle_timeout_minutes": 1,
    "cluster_synced_files": [],
    "setup_commands": [],
    "head_setup_commands": [],
    "worker_setup_commands": [],
    "head_node_type": "head",
    "available_node_types": {
        "head": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {
            "resources": {"CPU": WORKER_CPUS},
            "node_config": {},
            "max_workers": MOST_WORKERS,
        },
    },
}


class Provider(NodeProvider):
    def non_terminated_nodes(self, tag_filters: dict[str, str]) -> list[str]:
        self._tags = _cloud().tags()
        return list(self._tags)

    def node_tags(self, node_id: str) -> dict[str, str]:
        return self._tags[node_id]

    def is_running(self, node_id: str) -> bool:
        return node_id in self._tags

    def create_node_with_resources_and_labels(
        self, node_config: object, tags: dict[str, str], count: int, *_: object
    ) -> None:
        for _ in range(count):
            _cloud().create(tags)

    def terminate_node(self, node_id: str) -> None:
        _cloud().terminate(node_id)


def _cloud() -> ServerProxy:
    return ServerProxy(f"http://{HOST}:{_PORT}", allow_none=True)


class Cloud:
    """It starts a head with no CPUs. Every worker is one that the autoscaler asked for."""

    def __init__(
        self, folder: Path, variables: dict[str, str], note: Callable[[str], None]
    ) -> None:
        self._folder, self._variables, self._note = folder, variables, note
        self._numbers, self._tags = count(1), {"head": _HEAD_TAGS}
        self.workers: dict[str, tuple[Machine, Running]] = {}
        self.out_of_reach: set[str] = set()
        server = SimpleXMLRPCServer((HOST, _PORT), logRequests=False, allow_none=True)
        for method in (self.tags, self.create, self.terminate):
            server.register_function(method)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.head = Machine("head", 10, folder, variables)
        self._start_head()

    def replace_head(self) -> None:
        self.head.power_off()
        self.head.boot()
        self._start_head()

    def tags(self) -> dict[str, dict[str, str]]:
        """A machine ends with its Ray, as a pod does."""
        for name, (machine, ray) in list(self.workers.items()):
            if ray.process.poll() is not None and name not in self.out_of_reach:
                self._note(f"Ray has ended on {name}")
                self._remove(machine)
        return self._tags

    def create(self, tags: dict[str, str]) -> None:
        number = next(self._numbers)
        machine = Machine(f"worker{number}", 10 + number, self._folder, self._variables)
        flags = [f"--address={self.head.address}:6379", f"--num-cpus={WORKER_CPUS}"]
        self.workers[machine.name] = machine, self._ray(machine, "worker", *flags)
        self._tags[machine.name] = tags
        self._note(f"the autoscaler adds {machine.name}")

    def terminate(self, name: str) -> None:
        """One that is out of reach is struck off, and runs on."""
        if self._tags.pop(name, None):
            self._note(f"the autoscaler gives up {name}")
            if name not in self.out_of_reach:
                self._remove(self.workers[name][0])

    def _remove(self, machine: Machine) -> None:
        machine.power_off()
        self._tags.pop(machine.name, None)
        del self.workers[machine.name]

    def _start_head(self) -> None:
        (self.head.disk / "autoscaler.yaml").write_text(yaml.safe_dump(_CONFIG))
        flags = ["--head", "--num-cpus=0", "--include-dashboard=false"]
        ray = self._ray(self.head, "head", *flags, "--autoscaling-config=autoscaler.yaml")
        wait_for(lambda: _STARTED in ray.output or ray.process.poll() is not None, START_SECONDS)
        if _STARTED not in ray.output:
            if "timed out during startup" not in ray.output:
                raise SystemExit(ray.output)
            self._note("the head was too slow to start, and is started again")
            self.replace_head()

    def _ray(self, machine: Machine, node_type: str, *flags: str) -> Running:
        variables = [f"RAY_CLOUD_INSTANCE_ID={machine.name}", f"RAY_NODE_TYPE_NAME={node_type}"]
        variables += ["RAY_enable_autoscaler_v2=1"]  # As in deploy/kubernetes/.
        own = [f"--node-ip-address={machine.address}", f"--object-store-memory={256 << 20}"]
        own += ["--include-log-monitor=false"]
        return machine.start("ray", *variables, BIN / "ray", "start", "--block", *own, *flags)
