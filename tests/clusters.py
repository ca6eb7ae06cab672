"""Ray clusters that someone other than deadpan started, on loopback."""

import os
import secrets
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.processes import Running

BIN = Path(sys.executable).parent

# `ray start` adds no node while Ray is kept on loopback.
_WORKER = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

wanted = RayParams(
    gcs_address=sys.argv[1],
    num_cpus=int(sys.argv[2]),
    object_store_memory=256 << 20,
    node_manager_port=0,
    dashboard_agent_listen_port=0,
)
node = Node(wanted, head=False)
print("Ray runtime started")
signal.pause()
"""


@dataclass
class Cluster:
    address: str
    environment: dict[str, str]
    commands: list[Running]

    def nodes(self):
        """Each node has one raylet."""
        count = 0
        for process in (process for command in self.commands for process in command.family()):
            with suppress(psutil.Error):
                count += process.name() == "raylet"
        return count


@contextmanager
def ray_cluster(folder, port, head, variables, workers=()):
    """`head` is the head's flags, and `workers` has each other node's number of CPUs."""
    (folder / "token").write_text(secrets.token_hex(16))
    environment = os.environ | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(folder / "token"),
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
    }
    cluster = Cluster(f"127.0.0.1:{port}", environment | variables, [])
    with ExitStack() as stack:
        # In Ray's usual folder, its address would mislead a later `serve run`.
        own = stack.enter_context(
            tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
        )
        start = [BIN / "ray", "start", "--block", "--head", f"--port={port}", f"--temp-dir={own}"]
        start += ["--include-dashboard=false", f"--object-store-memory={256 << 20}", *head]
        start += ["--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"]
        joins = [[sys.executable, "-uc", _WORKER, cluster.address, cpus] for cpus in workers]
        for number, command in enumerate([start, *joins]):
            log = folder / f"node{number}.log"
            node = stack.enter_context(Running(command, log, env=cluster.environment, cwd=folder))
            cluster.commands.append(node)
            node.prints("Ray runtime started")
        yield cluster
