"""What the whole network's deletions cost a scan of a small watch.

python -m benchmarks.foreign_deletions --deletions 10000000
"""

import argparse
import time
from datetime import UTC, datetime
from tempfile import TemporaryDirectory

import polars as pl

from deadpan.store.log import Entry
from deadpan.store.parquet import write_file
from deadpan.store.schema import FILE_SCHEMA
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import keep_up
from deadpan.store.view import scan

_POSTS = 10_000
_FILE_ROWS = 1_000_000


def store(table: ResultTable, kind: str, start: int, stop: int) -> None:
    now, number = datetime.now(UTC), pl.int_range(start, stop)
    uri = pl.format("at://did:plc:{}/app.bsky.feed.post/{}", number.hash(1), number.hash(2))
    rows = pl.select(id=uri, key="bluesky:" + uri, platform=pl.lit("bluesky"), processed_at=now)
    whole = pl.concat([pl.DataFrame(FILE_SCHEMA.empty_table()), rows], how="diagonal")
    files = write_file(table.files, kind, now.date(), [whole.to_arrow().cast(FILE_SCHEMA)])
    table.refresh()
    table.try_commit(Entry("WRITE", files))


def scan_seconds(folder: str) -> float:
    def once() -> float:
        started = time.process_time()
        scan(folder).collect()
        return time.process_time() - started

    return min(once() for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deletions", type=int, default=10_000_000)
    deletions = parser.parse_args().deletions
    with TemporaryDirectory() as folder:
        table = ResultTable.create(folder)
        store(table, "post", 0, _POSTS)
        store(table, "delete", 0, _POSTS // 20)
        alone = scan_seconds(folder)
        print(f"{_POSTS:,} posts and their own deletions: {alone:.3f} s of CPU")
        for start in range(_POSTS, _POSTS + deletions, _FILE_ROWS):
            store(table, "delete", start, min(start + _FILE_ROWS, _POSTS + deletions))
        started = time.process_time()
        keep_up(folder, erase=False)
        print(f"Upkeep of {deletions:,} more: {time.process_time() - started:.1f} s of CPU")
        print(f"Beside those: {scan_seconds(folder) / alone:.1f} times")
        store(table, "post", -1_000, 0)
        print(f"With 1,000 posts since upkeep: {scan_seconds(folder) / alone:.1f} times")


if __name__ == "__main__":
    main()
