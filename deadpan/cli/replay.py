"""`deadpan replay`: a worker cuts the files into chunks, Consumers score them, and this commits."""

import sys
import threading
import uuid
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic_core import to_json
from typer import Option

from deadpan.cli import options
from deadpan.cli.compact import last_upkeep
from deadpan.errors import StoreUnavailable
from deadpan.launch import News, launched
from deadpan.models import language
from deadpan.models.checkpoint import Checkpoint
from deadpan.printable import counted
from deadpan.settings import Settings, load
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from deadpan.streaming.chunks import Cutter
from deadpan.streaming.isolated_cutter import IsolatedCutter
from deadpan.streaming.pipeline import STOP_GRACE_SECONDS, Pipeline
from deadpan.streaming.replay import ReplaySource
from deadpan.streaming.selection.selector import Selector
from deadpan.terminal import Meter, describe, say, stop_request

if TYPE_CHECKING:
    from deadpan.actors.serving import Deployed

_CHANGE_THE_RESULT = ["images", "image_root", "image_timeout", "allow_host"]
_CHANGE_THE_RESULT += ["threshold", "explain", "ocr"]
"""In the order that stored chunks were hashed with."""


def replay(
    paths: options.Paths,
    out: options.Out = None,
    watch: options.Watch = None,
    since: options.Since = None,
    until: options.Until = None,
    lang: Annotated[
        list[str] | None, Option(metavar="CODE", help="Only this language. May be repeated.")
    ] = None,
    sample: Annotated[
        float | None, Option(metavar="SHARE", help="Only this share of the posts, such as 0.01.")
    ] = None,
    seed: Annotated[int | None, Option(help="Chooses the sample.")] = None,
    images: options.Images = None,
    ocr: options.Ocr = None,
    explain: options.Explain = None,
    image_root: options.ImageRoot = None,
    allow_host: options.AllowHost = None,
    column: options.Column = None,
    date_order: options.DateOrder = None,
    timezone: options.Timezone = None,
    encoding: options.Encoding = None,
    schema_registry: options.SchemaRegistry = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    ray: options.Ray = None,
    log_format: options.LogFormat = None,
    config: options.Config = None,
) -> None:
    flags = {k: v for k, v in locals().items() if k != "paths"}
    if not replay_files(paths, load(**flags)):
        raise typer.Exit(options.INTERRUPTED)


def replay_files(paths: Sequence[Path], settings: Settings) -> bool:
    """Returns whether it reached the end, rather than being interrupted."""
    checkpoint = Checkpoint.open(settings.models.model)
    cutter = Cutter(
        paths,
        Selector(settings.selection, language.detect),
        checkpoint.id + to_json({n: settings[n] for n in _CHANGE_THE_RESULT}).decode(),
        checkpoint.detector.pictures.max_per_post if settings.pictures.images else 0,
        settings.inputs,
        settings.pictures.image_root,
    )
    with closing(IsolatedCutter(cutter)) as reader:
        return _replay(reader, checkpoint, settings)


def _replay(reader: IsolatedCutter, checkpoint: Checkpoint, settings: Settings) -> bool:
    table = ResultTable.create(settings.require("out"))
    source = ReplaySource(reader.chunks(), table)
    finished, tally = True, Counter[str]()
    # Before Ray starts, so that a bad file or a finished replay is answered at once.
    with Meter("Looking for new posts", "records") as meter:
        while not source.look_ahead():
            meter.update(source.progress.records, None)
    notes_shown = len(source.progress.notes)
    for note in source.progress.notes:
        say(note)
    try:
        if not source.exhausted:
            name = f"deadpan-{table.id}-replay-{uuid.uuid4().hex[:8]}"
            with (
                launched(settings, checkpoint, name, feed=None, http_port=None) as running,
                running.scoring() as score,
                Heartbeat.cleared_afterwards(table.folder),
            ):
                say("Replaying. Ctrl-C stops.")
                pipeline = Pipeline(source, score, table, running.limits)
                try:
                    finished = _watch(pipeline, running, source, reader.total_bytes, settings)
                finally:
                    tally = pipeline.tally
    finally:
        for note in source.progress.notes[notes_shown:]:
            say(note)
        say(_summary(source))
        stored = f"Stored in {settings.stream.out}: {describe(tally)}."
        say(stored if tally else "Nothing new was stored.")
        if not isinstance(sys.exception(), StoreUnavailable):
            last_upkeep(table.folder)
    if not finished:
        say("Stopped early. The same command goes on from here.")
    return finished


def _watch(
    pipeline: Pipeline,
    running: "Deployed",
    source: ReplaySource,
    total_bytes: int | None,
    settings: Settings,
) -> bool:
    outcome: Future[None] = Future()

    def work() -> None:
        try:
            pipeline.run()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    # A daemon, because it may be waiting on standard input when the user stops.
    threading.Thread(target=work, name="pipeline", daemon=True).start()
    news = News(settings)
    with stop_request() as stop, Meter("Replaying", "posts") as meter:
        while not wait([outcome], timeout=1).done:
            if stop.is_set():
                say("Stopping: storing what is ready.")
                pipeline.stop()
                if wait([outcome], timeout=STOP_GRACE_SECONDS + 10).done:
                    outcome.result()
                return False
            replicas, waiting = running.replicas(), pipeline.waiting
            news(replicas, {"store": waiting} if waiting else {})
            pipeline.widening = max(1, replicas.get("Detector", 1))
            beat = Heartbeat(api_url=None, lag=None, replicas=replicas, waiting=waiting)
            beat.write(settings.require("out"))
            tally = pipeline.tally
            done = tally["post"] + tally["delete"] + tally["rejected"]
            meter.update(done, _expected(source, total_bytes), f"{tally['sarcastic']:,} sarcastic")
    outcome.result()
    return True


def _expected(source: ReplaySource, total_bytes: int | None) -> int | None:
    """How many items this replay will store, if the unread bytes are like those read."""
    if source.exhausted:
        return source.new
    if not total_bytes or not (bytes_read := source.progress.bytes_read):
        return None
    return source.new + round(source.progress.wanted * max(0.0, total_bytes / bytes_read - 1))


def _summary(source: ReplaySource) -> str:
    skipped = source.progress.skipped + Counter({"stored before": source.stored_before})
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
    read = f"Read {counted(source.progress.records, 'record')}"
    return f"{read}. Skipped: {reasons}." if reasons else f"{read}."
