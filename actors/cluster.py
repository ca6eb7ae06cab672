"""Joining a Ray cluster, or starting a private one that listens only on loopback.

Ray reads its environment when it is imported, so nothing may import it before `connected` runs.
"""

import logging
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from deadpan.actors.watchdog import ClusterDied, watched
from deadpan.errors import StreamError

_OBJECT_STORE_BYTES = 512 << 20
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps Ray on loopback.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "SPT_NOENV": "1",  # Or a process that Ray renames loses the variable that it is found by.
    "RAY_worker_niceness": "0",  # At Ray's 15, any other job starves the models.
    "RAY_enable_worker_prestart": "0",  # They would slow the node's start, which is timed.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the working folder.
    # On a busy laptop, the defaults kill a new replica or the HTTP proxy while it is importing.
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
    "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "60",
    # The rest keep an idle laptop cool. Nothing reads a private cluster's own metrics or events.
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "60000",
    "RAY_SERVE_EVENT_LOOP_MONITORING_INTERVAL_S": "60",
    "RAY_enable_metrics_collection": "0",
    "RAY_event_stats": "0",
    "RAY_report_worker_backlog_interval_ms": "5000",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_raylet_report_resources_period_milliseconds": "1000",
}


@contextmanager
def connected(address: str | None, cpus: int | None = None) -> Iterator[None]:
    """Be connected to Ray until the block ends. A private cluster ends with it.

    `cpus` is how many a private cluster offers for reserving; by default, those that there are.
    """
    os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"  # It takes SIGTERM for a crash.
    with ExitStack() as stack:
        if address:
            stack.callback(_disconnect)
            _connect(f"join Ray at {address}", address)
        else:
            token = stack.enter_context(_private_environment())
            try:
                stack.enter_context(_private_cluster(token, cpus))
            except ClusterDied:
                raise
            except StreamError:
                # A node can be too slow to start while Python's bytecode is first compiled.
                stack.enter_context(_private_cluster(token, cpus))
        yield


@contextmanager
def _private_environment() -> Iterator[str]:
    """Gives the path of the cluster's token."""
    with tempfile.TemporaryDirectory(prefix="deadpan-") as folder:  # Readable by its owner only.
        token = Path(folder) / "token"
        token.write_text(secrets.token_hex(32))
        os.environ.pop("RAY_AUTH_TOKEN", None)
        os.environ.update(_PRIVATE, RAY_AUTH_TOKEN_PATH=str(token))
        yield str(token)


@contextmanager
def _private_cluster(token: str, cpus: int | None) -> Iterator[None]:
    from deadpan.actors.ray_internals import follow_services, leave_out_services

    leave_out_services()
    options = {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES}
    try:
        with watched(follow_services(), partial(_kill_holders, token)):
            _connect("start Ray", "local", num_cpus=cpus, **options)
            yield
    finally:
        try:
            _disconnect()
        finally:
            _kill_holders(token)


def _connect(doing: str, address: str, **options: Any) -> None:
    import ray

    from deadpan.actors.ray_internals import keep_logs_off_the_terminal

    keep_logs_off_the_terminal()
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    except Exception as error:  # Ray raises plain `Exception` too.
        raise StreamError(f"Cannot {doing}: {error}") from None
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray puts its own in place.


def _disconnect() -> None:
    import ray

    ray.shutdown()


def _kill_holders(token: str) -> None:
    """Ray's shutdown does not wait for its workers, and those of a dead raylet are no children."""
    holders = [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("RAY_AUTH_TOKEN_PATH") == token
        and process.pid != os.getpid()
    ]
    for process in holders:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(holders, timeout=2)
