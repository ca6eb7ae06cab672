"""Peak memory of `deadpan inspect` on an archive, and on one ten times larger.

python -m benchmarks.archive_memory [POSTS]
"""

import csv
import gzip
import io
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

Tweets = Iterator[dict[str, Any]]


def tweets(count: int) -> Tweets:
    noise = random.Random(0)
    for number in range(count):
        yield {
            "id_str": str(10**18 + number * 1001 + 1),
            "created_at": "Mon Mar 02 08:00:00 +0000 2026",
            "text": f"Only {number} minutes late today, what a treat {noise.randbytes(60).hex()}",
            "user": {"screen_name": "rider", "description": noise.randbytes(350).hex()},
        }


def batches(posts: Tweets) -> Iterator[list[dict[str, Any]]]:
    while batch := list(islice(posts, 1000)):
        yield batch


def json_lines(path: Path, posts: Tweets) -> None:
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.writelines(f"{json.dumps(post)}\n" for post in posts)


def zipped_wrapper(path: Path, posts: Tweets) -> None:
    with zipfile.ZipFile(path, "w") as archive, archive.open("all.json", "w") as file:
        file.write(b'{"statuses": [' + json.dumps(next(posts)).encode())
        for post in posts:
            file.write(b"," + json.dumps(post).encode())
        file.write(b"]}")


def stream_grab(path: Path, posts: Tweets) -> None:
    with tarfile.open(path, "w") as archive:
        for minute, batch in enumerate(batches(posts)):
            data = gzip.compress("\n".join(map(json.dumps, batch)).encode(), 1)
            member = tarfile.TarInfo(f"{minute}.json.gz")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def table(path: Path, posts: Tweets) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "date", "text", "bio"])
        writer.writerows(
            [p["id_str"], p["created_at"], p["text"], p["user"]["description"]] for p in posts
        )


def parquet(path: Path, posts: Tweets) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.Table.from_pylist(list(posts)), path)


def results(path: Path, posts: Tweets) -> None:
    from deadpan.store.table import ResultTable

    stored = ResultTable.create(path)
    for batch in batches(posts):
        stored.append(
            [
                {"kind": "post", "key": p["id_str"], "text": p["text"], "extra": json.dumps(p)}
                for p in batch
            ]
        )


WRITERS: dict[str, Callable[[Path, Tweets], None]] = {
    "JSON Lines, gzip": json_lines,
    "One JSON object on one line, zip": zipped_wrapper,
    "Tar of gzip files": stream_grab,
    "CSV": table,
    "Parquet, one row group": parquet,
    "Results folder": results,
}


def write(name: str, path: Path, count: int) -> None:
    WRITERS[name](path, tweets(count))


def peak_mib(name: str, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "archive")
        # Elsewhere, because a child's peak starts from its parent's.
        writer = multiprocessing.Process(target=write, args=(name, path, count))
        writer.start()
        writer.join()
        command = [sys.executable, "-m", "deadpan", "inspect", str(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reader:
            assert reader.stdout
            output = reader.stdout.read()
            usage = os.wait4(reader.pid, 0)[2]
        assert f"Read {count:,} posts; 0 rejected." in output, output
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main(count: int = 5000) -> None:
    print(f"| Archive | {count:,} posts | {10 * count:,} posts | Ratio |\n|---|---|---|---|")
    for name in WRITERS:
        small, large = peak_mib(name, count), peak_mib(name, 10 * count)
        print(f"| {name} | {small:.0f} MiB | {large:.0f} MiB | {large / small:.2f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
