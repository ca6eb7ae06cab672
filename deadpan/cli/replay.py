"""`deadpan replay`: this process reads the files and commits; the Consumers score its chunks."""

import sys
import threading
import uuid
from collections import Counter
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic_core import to_json
from typer import Option

from deadpan.cli import options
from deadpan.errors import StoreUnavailable
from deadpan.inputs.archives import Archives
from deadpan.launch import News, launched
from deadpan.models import language
from deadpan.models.checkpoint import Checkpoint
from deadpan.printable import counted
from deadpan.settings import Settings, load
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import keep_up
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
    chosen = load(**flags)
    archives = Archives(paths, chosen.inputs, image_root=chosen.pictures.image_root)
    if not replay_archives(archives, chosen):
        raise typer.Exit(options.INTERRUPTED)


def replay_archives(archives: Archives, settings: Settings) -> bool:
    """Returns whether it reached the end, rather than being interrupted."""
    checkpoint = Checkpoint.open(settings.models.model)
    table = ResultTable.create(settings.require("out"))
    selector = Selector(settings.selection, language.detect)
    scoring = checkpoint.id + to_json({n: settings[n] for n in _CHANGE_THE_RESULT}).decode()
    pictures = checkpoint.detector.pictures.max_per_post if settings.pictures.images else 0
    source = ReplaySource(archives, selector, table, scoring=scoring, pictures_per_post=pictures)
    finished, tally = True, Counter[str]()
    # Before Ray starts, so that a bad file or a finished replay is answered at once.
    with Meter("Looking for new posts", "records") as meter:
        while not source.look_ahead():
            meter.update(source.counts["records"], None)
    notes_shown = len(archives.notes)
    for note in archives.notes:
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
                    finished = _watch(pipeline, running, source, archives, settings)
                finally:
                    tally = pipeline.tally
    finally:
        for note in archives.notes[notes_shown:]:
            say(note)
        say(_summary(source, archives))
        stored = f"Stored in {settings.stream.out}: {describe(tally)}."
        say(stored if tally else "Nothing new was stored.")
        if not isinstance(sys.exception(), StoreUnavailable):
            _keep_up(table)
    if not finished:
        say("Stopped early. The same command goes on from here.")
    return finished


def _keep_up(table: ResultTable) -> None:
    """No run may ever come to erase what this replay has found to be deleted."""
    if erased := keep_up(table.folder, is_last=True).posts_erased:
        say(f"Erased {counted(erased, 'deleted post')}.")


def _watch(
    pipeline: Pipeline,
    running: "Deployed",
    source: ReplaySource,
    archives: Archives,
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
            meter.update(done, _expected(source, archives), f"{tally['sarcastic']:,} sarcastic")
    outcome.result()
    return True


def _expected(source: ReplaySource, archives: Archives) -> int | None:
    """How many items this replay will store, if the unread bytes are like those read."""
    new, met = source.counts["new"], source.counts["new"] + source.counts["already"]
    if source.exhausted:
        return new
    if not archives.total_bytes or not archives.bytes_read:
        return None
    return new + round(met * max(0.0, archives.total_bytes / archives.bytes_read - 1))


def _summary(source: ReplaySource, archives: Archives) -> str:
    skipped = Counter(archives.skipped)
    skipped["stored before"] = source.counts["already"]
    skipped["outside the filters"] = source.counts["filtered"]
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items() if count)
    read = f"Read {counted(source.counts['records'], 'record')}"
    return f"{read}. Skipped: {reasons}." if reasons else f"{read}."
