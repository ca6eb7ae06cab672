"""Helpers that several test folders use."""

import subprocess
import sys
import time
from pathlib import Path

from deadpan.store.table import ResultTable

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
DEADPAN = [sys.executable, "-m", "deadpan"]


def deadpan(*arguments, timeout=600, **options):
    """Run the real command and return its `CompletedProcess`."""
    command = [*DEADPAN, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.1)
    return value


def store(folder, rows):
    """Commit rows, which are posts unless they say otherwise, to a new or existing table."""
    table = ResultTable.create(folder)
    table.append([{"kind": "post"} | row for row in rows])
    return table


def metric_names():
    from deadpan.actors.metrics import Metrics
    from deadpan.actors.status import RunStatus

    families = Metrics(RunStatus(), {}).collect()
    return {family.name + "_total" * (family.type == "counter") for family in families}
