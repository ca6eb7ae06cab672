"""The dashboard's last-day view and the full report, on a month of invented posts.

    python -m benchmarks.dashboard_scale [--rows 10000000] [--days 30] [--only-view]

Each is measured in a fresh process, beside the plain way to the same figures: read the needed
columns into memory, keep each post's latest row, and aggregate.
"""

import argparse
import json
import resource
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from deltalake.transaction import AddAction

from deadpan.analytics.filters import Filters
from deadpan.analytics.pages.rendering import as_html
from deadpan.analytics.periods import UTC_ZONE
from deadpan.analytics.report import read_report
from deadpan.analytics.source import Source
from deadpan.analytics.spikes.settings import SpikeSettings
from deadpan.dashboard.pages import Pages
from deadpan.dashboard.reading import Reading
from deadpan.dashboard.view import View
from deadpan.store.reader import TableReader
from deadpan.store.schema import PARTITIONS, SCHEMA
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from deadpan.streaming.pictures.settings import PictureSettings

COMMITS_SINCE_UPKEEP = 900  # Half an hour of commits, two seconds apart: the average.
VIEWS = 5
SUBJECTS = dict(enumerate([" on hold", " refund", " lost luggage", " delayed", " rude crew"]))
COLUMNS = pl.DataFrame(SCHEMA.empty_table()).drop(PARTITIONS).schema


class Cost(NamedTuple):
    wall: float
    cpu: float


def invented_texts(chance: np.random.Generator) -> pl.Series:
    """Twenty words each, with a natural language's long tail."""
    letters = np.array(list("etaoinshrdlucmfwypvbgk"))
    words = pl.Series(["".join(chance.choice(letters, 3 + n % 6)) for n in range(30_000)])
    drawn = words.gather(chance.zipf(1.2, 100_000 * 20) % len(words))
    return drawn.reshape((-1, 20)).arr.join(" ")


def invented_day(
    chance: np.random.Generator, texts: pl.Series, first: int, size: int, start: datetime
) -> pl.DataFrame:
    """A fifth are reposts, a third have a picture, and accounts average five posts a month."""
    number, luck = pl.col("number"), pl.col("luck")
    created = pl.lit(start) + pl.duration(microseconds=(number - first) * (86_400e6 / size))
    post_id = (10**18 + number * 7919).cast(pl.String)
    original = (10**18 + (number - pl.col("tag") - 1) * 7919).cast(pl.String)
    return pl.DataFrame(
        {
            "number": np.arange(first, first + size),
            "luck": chance.random(size),
            "mood": chance.random(size),
            "tag": chance.zipf(1.3, size) % 50_000,
            "account": chance.integers(size * 6, size=size),
            "score": chance.beta(0.6, 5, size),
            "text": texts.gather(chance.integers(len(texts), size=size)),
        }
    ).with_columns(
        source=pl.lit("posts"),
        # Complaints share subjects, so that there are themes to count.
        text=pl.when(pl.col("mood") < 0.2)
        .then(pl.concat_str("text", (number % len(SUBJECTS)).replace_strict(SUBJECTS)))
        .otherwise("text"),
        offset=number,
        key="x:" + post_id,
        id=post_id,
        platform=pl.lit("x"),
        url="https://social.example/posts/" + post_id,
        author=pl.format("account{}", "account"),
        created_at=created,
        processed_at=created + timedelta(seconds=1),
        repost_of=pl.when(luck < 0.2).then(original),
        images=pl.when(luck > 0.67).then(pl.concat_list("https://media.example/" + post_id)),
        image_status=pl.when(luck > 0.67).then(pl.lit("skipped")),
        hashtags=pl.concat_list(pl.format("tag{}", "tag")),
        watches=pl.concat_list(pl.format("watch{}", number % 3)),
        sarcastic=pl.col("score") > 0.3,
        sentiment=pl.when((pl.col("score") > 0.3) | (pl.col("mood") < 0.3))
        .then(pl.lit("negative"))
        .otherwise(pl.lit("neutral")),
        target=pl.when(pl.col("score") > 0.3).then(pl.format("@watch{}", number % 3)),
        threshold=0.3,
        explanation=pl.when(pl.col("score") > 0.3).then(pl.col("text").str.head(70)),
        model=pl.lit("0123456789ab"),
    )


def write_files(folder: Path, kind: str, rows: pl.DataFrame) -> Iterator[AddAction]:
    rows = rows.select(
        (pl.col(name) if name in rows else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in COLUMNS.items()
    )
    for (day,), part in rows.group_by(pl.col("processed_at").dt.date().alias("day")):
        path = folder / f"kind={kind}/day={day}/{uuid.uuid4()}.parquet"
        part.write_parquet(path, compression_level=1, mkdir=True)
        times = part.select("created_at", "processed_at")
        statistics = {
            "numRecords": len(part),
            "minValues": times.min().row(0, named=True),
            "maxValues": times.max().row(0, named=True),
            "nullCount": times.null_count().row(0, named=True),
        }
        yield AddAction(
            str(path.relative_to(folder)),
            path.stat().st_size,
            {"kind": kind, "day": str(day)},
            int(time.time() * 1000),
            True,
            json.dumps(statistics, default=lambda moment: f"{moment:%FT%T.%f}Z"),
        )


def build(folder: Path, rows: int, days: int) -> None:
    """The table as a live run leaves it: large files, and then one for each recent commit."""
    chance, size = np.random.default_rng(0), rows // days
    texts, files = invented_texts(chance), []
    start = datetime.now(UTC) - timedelta(days=days)
    delta = ResultTable.create(folder).delta
    for day in range(days):
        posts = invented_day(chance, texts, day * size, size, start + timedelta(days=day))
        deleted = posts.gather_every(100).select("key", "id", "platform", "source", "created_at")
        files += write_files(folder, "delete", deleted.with_columns(processed_at="created_at"))
        recent = size // 48 if day == days - 1 else 0
        files += write_files(folder, "post", posts.head(size - recent))
        for commit in posts.tail(recent).iter_slices(recent // COMMITS_SINCE_UPKEEP + 1):
            files += write_files(folder, "post", commit)
    delta.create_write_transaction(files, "append", delta.schema(), partition_by=PARTITIONS)
    ResultTable(folder).delta.create_checkpoint()


def cost(work: Callable[[], Any]) -> Cost:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)


def last_day(folder: Path) -> dict[str, Cost]:
    """The whole page. A commit before each view makes it aggregate afresh."""
    opened = []
    costs = {"dashboard start-up": cost(lambda: opened.append(Reading(folder, SpikeSettings())))}
    table, pages, views = ResultTable(folder), Pages(opened[0], has_token=False), []
    for view in range(VIEWS):
        table.append([{"kind": "post", "key": f"late:{view}", "created_at": datetime.now(UTC)}])
        views.append(cost(lambda: pages.overview(View(range="24h"), "UTC")))
    return costs | {
        "last day, first view": views[0],
        "last day": Cost(*map(median, zip(*views, strict=True))),
        "spikes, in background": cost(opened[0].find_spikes),
    }


def full_report(folder: Path) -> dict[str, Cost]:
    def write() -> None:
        source = Source(TableReader(folder), SpikeSettings())
        as_html(read_report(source, Filters(), UTC_ZONE), PictureSettings())

    return {"full report": cost(write)}


def plain(folder: Path) -> dict[str, Cost]:
    """It does less: no themes, comparisons, spikes or folded reposts."""
    current = []
    needed = ["kind", "key", "created_at", "processed_at", "author", "text", "hashtags"]
    needed += ["score", "sarcastic"]

    def load() -> None:
        rows = raw_rows(folder).select(needed).collect()
        posts = rows.join(rows.filter(kind="delete"), on="key", how="anti")
        current.append(posts.sort("processed_at").unique("key", keep="last"))

    def aggregate(posts: pl.DataFrame) -> None:
        for group in (pl.col("created_at").dt.truncate("1h"), pl.col("author")):
            posts.group_by(group).agg(pl.len(), pl.col("sarcastic").sum())
        posts.select("hashtags", "sarcastic").explode("hashtags").group_by("hashtags").sum()
        posts.top_k(20, by="score")

    loading = cost(load)
    is_recent = pl.col("created_at") > datetime.now(UTC) - timedelta(days=1)
    costs = {
        "plain last day": cost(lambda: aggregate(current[0].filter(is_recent))),
        "plain full report": cost(lambda: aggregate(current[0])),
    }
    return {name: Cost(loading.wall + c.wall, loading.cpu + c.cpu) for name, c in costs.items()}


def with_peak(
    job: Callable[[Path], dict[str, Cost]], folder: Path
) -> tuple[dict[str, Cost], float]:
    return job(folder), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux.


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--only-view", action="store_true", help="Measure only the last day.")
    asked = parser.parse_args()
    rows = asked.rows
    costs, peaks = {}, {}
    with tempfile.TemporaryDirectory() as name:
        in_fresh_process(build, Path(name), rows, asked.days)
        print(f"{rows:,} posts in {len(ResultTable(Path(name)).delta.file_uris()):,} files")
        print(f"{'':22}{'wall s':>8}{'CPU s':>8}{'peak GB':>9}")
        for job in [last_day] if asked.only_view else [last_day, full_report, plain]:
            measured, peaks[job] = in_fresh_process(with_peak, job, Path(name))
            costs |= measured
            for title, spent in measured.items():
                print(f"{title:22}{spent.wall:8.2f}{spent.cpu:8.2f}{peaks[job]:9.2f}", flush=True)
    if asked.only_view:
        return
    ours, theirs = costs["last day"], costs["plain last day"]
    print(
        f"Last day: {theirs.wall / ours.wall:.1f} times faster, {theirs.cpu / ours.cpu:.1f} in CPU."
        f"\nFull report: {peaks[plain] / peaks[full_report]:.1f} times less memory."
    )


if __name__ == "__main__":
    main()
