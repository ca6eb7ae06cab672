"""The same posts the plain way, through the bare tuned models, and through the whole product.

    python -m benchmarks.speed [--data DIR] [--posts 2000]

It takes about ten minutes on two cores, which it needs to itself. Rates leave out the start-up.
With --data, it also sends text-only posts to brands, against batched transformers.
"""

import argparse
import base64
import json
import random
import tempfile
import time
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil

from benchmarks import models_speed
from benchmarks.models_speed import WARM_UP_POSTS, apart, batched_rate, shares
from benchmarks.posts import Post, mix, to_brands
from benchmarks.usage import PeakMemory, cpu_seconds, memory_gb
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from deadpan.streaming.kafka.broker import local_broker
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from tests.processes import Running
from tests.support import DEADPAN, deadpan

_IDLE_SECONDS = 60  # Processor time is counted in hundredths of a second.
_PACED_SECONDS = 20
_BRAND_POSTS, _BATCHED_POSTS = 4_500, 480
_REPOST_SHARE = 0.7


def message(post: Post, name: str) -> bytes:
    images = [f"data:image/jpeg;base64,{base64.b64encode(post.picture or b'').decode()}"]
    fields = {"id": name, "text": post.text, "lang": "en"}
    return json.dumps(fields | ({"images": images} if post.picture else {})).encode()


def commit_times(out: Path) -> dict[str, float]:
    """When each post could first be read: the time of the log entry that followed its file."""
    entries = sorted(file.stat().st_mtime for file in out.glob("_delta_log/*.json"))
    rows = raw_rows(out).select("id", pl.col("processed_at").dt.epoch("us") / 1e6).collect()
    return {
        name: entries[min(bisect_left(entries, at), len(entries) - 1)] for name, at in rows.rows()
    }


def replay(posts: Sequence[Post], folder: Path) -> tuple[float, float]:
    """Its seconds, and its peak memory."""
    archive, out = folder / f"{len(posts)}.jsonl", folder / f"replay-{len(posts)}"
    archive.write_bytes(b"\n".join(message(post, str(n)) for n, post in enumerate(posts)))
    command = [*DEADPAN, "replay", archive, "--out", out]
    with Running(command, folder / "log") as run, PeakMemory(run) as peak:
        run.prints("Ctrl-C stops")
        started = time.time()
        assert run.process.wait() == 0, run.output
    stored = commit_times(out)
    assert len(stored) == len(posts)
    return max(stored.values()) - started, peak.gb


class Live:
    """Sends posts to a running `deadpan run`, and times them."""

    def __init__(self, producer: Any, out: Path) -> None:
        self._producer, self._out, self._sent = producer, out, 0

    def latencies(self, posts: Sequence[Post], per_second: float = float("inf")) -> Any:
        started, published = time.time(), {}
        for number, post in enumerate(posts):
            time.sleep(max(0, started + number / per_second - time.time()))
            name, self._sent = str(self._sent), self._sent + 1
            published[name] = time.time()
            self._producer.send("posts", message(post, name), name.encode())
        table = ResultTable(self._out)
        while table.rows().select(pl.len()).collect().item() < self._sent:
            version = table.version
            while table.version == version:
                time.sleep(0.5)
                table.refresh()
        stored = commit_times(self._out)
        return np.array([stored[name] - at for name, at in published.items()])

    def rate(self, posts: Sequence[Post]) -> float:
        started = time.time()
        self.latencies(posts)
        return len(posts) / (max(commit_times(self._out).values()) - started)


def through_kafka(
    posts: list[Post], count: int, brand_posts: list[Post], folder: Path, ratios: Any
) -> None:
    batched = apart(batched_rate, brand_posts[:_BATCHED_POSTS]) if brand_posts else 0
    burst, fresh, rest = posts[:count], iter(posts[count : count * 3 // 2]), posts[count * 3 // 2 :]
    with local_broker(folder / "kafka") as broker:
        ensure_topic(broker.address, "posts", 4)
        flags = ["--brokers", broker.address, "--topic", "posts", "--out", folder / "live"]
        with (
            Running([*DEADPAN, "run", *flags, "--http-port", 0], folder / "log") as run,
            closing(open_producer(broker.address)) as producer,
            PeakMemory(run) as peak,
        ):
            run.prints("Ctrl-C stops")
            live = Live(producer, folder / "live")
            live.latencies(
                [*rest[-WARM_UP_POSTS:], *(Post("", False, p.picture) for p in rest[-8::4])]
            )

            before = cpu_seconds(run)
            rate = live.rate(burst)
            spent = {role: x - before.get(role, 0) for role, x in cpu_seconds(run).items()}
            print(f"3. Kafka to committed Parquet: {ratios(rate)}\n   CPU time: {shares(spent)}")

            if brand_posts:
                on_text = live.rate(brand_posts)
                print(
                    f"   Text-only posts to brands: {on_text:.1f} posts/s, "
                    f"{on_text / batched:.1f} times batched transformers' {batched:.1f}"
                )

            paced = min(round(_PACED_SECONDS * rate / 2), len(rest) - WARM_UP_POSTS)
            median, p99 = np.percentile(live.latencies(rest[:paced], rate / 2), [50, 99])
            print(f"   Publish to commit at half load: median {median:.1f} s, p99 {p99:.1f} s")

            chance = random.Random(0)
            storm = [
                chance.choice(burst) if chance.random() < _REPOST_SHARE else next(fresh)
                for _ in burst
            ]
            print(f"   With {_REPOST_SHARE:.0%} reposts: {live.rate(storm):.1f} posts/s")

            before = cpu_seconds(run)
            time.sleep(_IDLE_SECONDS)
            idle = {role: x - before.get(role, 0) for role, x in cpu_seconds(run).items()}
            print(f"   Idle: {sum(idle.values()) / _IDLE_SECONDS:.1%} of a core ({shares(idle)})")
            kafka = memory_gb([psutil.Process(broker.process.pid)])
            print(f"   Peak memory: {peak.gb:.1f} GB, and the broker {kafka:.1f} GB", flush=True)
            run.interrupt()


def analyze_seconds(post: Post, folder: Path) -> float:
    (folder / "picture.jpg").write_bytes(post.picture or b"")
    started = time.perf_counter()
    done = deadpan("analyze", "Oh great, another delay /s", "--image", folder / "picture.jpg")
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the research sets; otherwise invented posts")
    parser.add_argument("--posts", type=int, default=2_000)
    asked = parser.parse_args()
    count, posts = asked.posts, mix(asked.posts * 5 // 2, asked.data)
    assert deadpan("prepare").returncode == 0
    plain, ceiling = models_speed.report(posts[: count + WARM_UP_POSTS], "cpu")

    def ratios(rate: float) -> str:
        return f"{rate:.1f} posts/s, {rate / plain:.1f} times (1), {rate / ceiling:.0%} of (2)"

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        brand_posts = to_brands(_BRAND_POSTS, asked.data) if asked.data else []
        # Soon after the plain way, since a shared host's speed drifts.
        through_kafka(posts, count, brand_posts, folder, ratios)
        short, long = (replay(some, folder) for some in (posts[: len(posts) // 10], posts))
        print(
            f"4. deadpan replay: {ratios(len(posts) / long[0])}, in {long[1]:.1f} GB\n"
            f"   Ten times the posts: {long[0] / short[0]:.1f} times as long, "
            f"in {long[1] / short[1]:.2f} times the memory",
            flush=True,
        )
        seconds = analyze_seconds(posts[0], folder)
        print(f"deadpan analyze, with a picture, OCR and an explanation: {seconds:.1f} s")


if __name__ == "__main__":
    main()
