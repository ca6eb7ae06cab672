"""Ray clusters that someone other than deadpan started, on loopback."""

import os
import secrets
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.app.processes import Running

BIN = Path(sys.executable).parent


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
    """`head` and each of `workers` are a node's flags."""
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
        head = ["--head", f"--port={port}", f"--temp-dir={own}", "--include-dashboard=false", *head]
        for number, flags in enumerate(
            [head, *([f"--address={cluster.address}", *w] for w in workers)]
        ):
            command = [
                BIN / "ray",
                "start",
                "--block",
                f"--object-store-memory={256 << 20}",
                *flags,
            ]
            command += [
                "--dashboard-agent-listen-port=0",
                "--min-worker-port=0",
                "--max-worker-port=0",
            ]
            node = Running(
                command, folder / f"node{number}.log", env=cluster.environment, cwd=folder
            )
            cluster.commands.append(stack.enter_context(node))
            node.prints("Ray runtime started")
        yield cluster
