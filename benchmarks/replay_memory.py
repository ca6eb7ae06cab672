"""Peak memory of a replay on an archive, and on one ten times larger.

    python -m benchmarks.replay_memory [POSTS]

One process reads, cuts chunks and commits. The models run in others and see only bounded
batches, so here each chunk is stored unscored.
"""

import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

from benchmarks.archive_memory import json_lines, tweets
from deadpan.models import language
from deadpan.records import Result, ToScore
from deadpan.settings import Settings
from deadpan.store.table import ResultTable
from deadpan.streaming.blame import Blamed
from deadpan.streaming.chunks import Cutter
from deadpan.streaming.pipeline import Pipeline
from deadpan.streaming.replay import ReplaySource
from deadpan.streaming.selection.selector import Selector


def unscored(posts: Sequence[ToScore]) -> Future[list[Result | Blamed]]:
    results: Future[list[Result | Blamed]] = Future()
    results.set_result([Result()] * len(posts))
    return results


def peak_mib(count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        archive, settings = Path(folder, "archive"), Settings.of()
        json_lines(archive, tweets(count))
        table = ResultTable.create(Path(folder, "results"))
        selector = Selector(settings.selection, language.detect)
        source = ReplaySource(Cutter([archive], selector).chunks(), table)
        pipeline = Pipeline(source, unscored, table, settings.stream)
        pipeline.run()
        assert pipeline.tally["post"] == count
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def main(count: int = 5000) -> None:
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        small, large = pool.map(peak_mib, [count, 10 * count])
    print(
        f"{count:,} posts: {small:.0f} MiB. Ten times: {large:.0f} MiB. Ratio {large / small:.2f}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
