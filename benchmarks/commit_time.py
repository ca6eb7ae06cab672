"""Whether a commit gets slower as a table ages: 30 simulated days with upkeep on.

    python -m benchmarks.commit_time [--days 30] [--commits 300] [--upkeeps 3]

A real day has 43,200 commits and 24 upkeeps; these are scaled down. Python's clock is faked.
delta-rs has its own, so each simulated midnight makes the files a day older, and sets the table to
forget removed files after as long as that day really took. Times are CPU times of this process,
and a day's mean includes the checkpoints that commits write.

`--log-entries` also times commits beside a log of that length, which is a real day's by default.
"""

import argparse
import math
import os
import tempfile
import time
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

from deadpan.store.log import entry_name
from deadpan.store.table import CHECKPOINT_EVERY, ResultTable, Span
from deadpan.store.upkeep import keep_up

LANES = 4
POSTS_PER_LANE = 5
DAY = timedelta(days=1)


class Clock(datetime):
    moment = datetime(2026, 1, 1, tzinfo=UTC)

    @classmethod
    def now(cls, tz: tzinfo | None = None) -> Self:
        return cls.moment  # type: ignore[return-value]


def timed_commit(table: ResultTable) -> float:
    spans = {}
    for lane in range(LANES):
        start = table.position(str(lane))
        offsets = range(start or 0, (start or 0) + POSTS_PER_LANE)
        spans[str(lane)] = Span(start, offsets.stop, [row(lane, offset) for offset in offsets])
    started = time.process_time()
    assert not table.commit(spans)
    return time.process_time() - started


def row(lane: int, offset: int) -> dict[str, Any]:
    if offset % 100 == 99:
        return {"kind": "delete", "key": f"{lane}:{offset - 50}"}
    place = {"partition": lane, "offset": offset, "key": f"{lane}:{offset}"}
    return place | {"kind": "post", "text": os.urandom(70).hex(), "created_at": Clock.moment}


def simulate_day(table: ResultTable, commits: int, upkeeps: int) -> tuple[float, float]:
    """The mean seconds of a commit, and of an upkeep."""
    started, committing, keeping_up = time.monotonic(), 0.0, 0.0
    for number in range(commits):
        if number % (commits // upkeeps) == 0:
            before = time.process_time()
            keep_up(table.folder, erase=number == 0)
            keeping_up += time.process_time() - before
        committing += timed_commit(table)
        Clock.moment += DAY / commits
    for path in table.folder.path.rglob("*.*"):
        os.utime(path, (0, path.stat().st_mtime - DAY.total_seconds()))
    interval = f"interval {math.ceil(time.monotonic() - started)} seconds"
    table.delta.alter.set_table_properties({"delta.deletedFileRetentionDuration": interval})
    table.refresh()
    return committing / commits, keeping_up / upkeeps


def ageing(folder: Path, days: int, commits: int, upkeeps: int) -> None:
    table, means = ResultTable.create(folder), []
    print("day  commit ms  ratio  upkeep s  table files  files on disk")
    for day in range(1, days + 1):
        mean, upkeep = simulate_day(table, commits, upkeeps)
        means.append(mean)
        on_disk = sum(path.is_file() for path in folder.rglob("*"))
        print(
            f"{day:3} {mean * 1000:10.2f} {mean / means[0]:6.2f} {upkeep:9.2f} "
            f"{len(table.data_files()):12,} {on_disk:14,}",
            flush=True,
        )
    print(f"The worst day is {max(means) / means[0]:.2f} times the first. The target is 2.")


def long_log(folder: Path, entries: int) -> None:
    """Empty entries stand in for old ones, which are listed and never read."""
    table = ResultTable.create(folder)
    for version in range(1, entries + 1):
        (folder / entry_name(version)).write_text('{"commitInfo":{}}')
    table.refresh()
    table.delta.create_checkpoint()
    table = ResultTable(folder)
    times = sorted(timed_commit(table) for _ in range(CHECKPOINT_EVERY))
    started = time.process_time()
    for _ in range(1000):
        table.refresh()
    idle = (time.process_time() - started) / 1000
    print(
        f"With {entries:,} log entries, a commit takes {times[len(times) // 2] * 1000:.1f} ms "
        f"(median), the one with a checkpoint {times[-1] * 1000:.0f} ms, "
        f"and an idle refresh {idle * 1000:.2f} ms."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--commits", type=int, default=300, help="a day")
    parser.add_argument("--upkeeps", type=int, default=3, help="a day")
    parser.add_argument("--log-entries", type=int, default=43_200)
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        patch("deadpan.store.log.datetime", Clock),
        patch("deadpan.store.table.datetime", Clock),
        patch("deadpan.store.upkeep.datetime", Clock),
    ):
        if asked.days:
            ageing(Path(name, "ageing"), asked.days, asked.commits, asked.upkeeps)
        if asked.log_entries:
            long_log(Path(name, "long"), asked.log_entries)


if __name__ == "__main__":
    main()
