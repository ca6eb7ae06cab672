"""`deadpan replay`: this process reads the files and commits; the Consumers score its chunks."""

import sys
import threading
import uuid
from collections import Counter
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

from pydantic_core import to_json

from deadpan.errors import StoreUnavailable
from deadpan.inputs.archives import Archives
from deadpan.launch import ReplicaNews, launched
from deadpan.models import language
from deadpan.models.checkpoint import Checkpoint
from deadpan.printable import counted
from deadpan.settings import Settings
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import keep_up
from deadpan.streaming.pipeline import STOP_GRACE_SECONDS, Pipeline
from deadpan.streaming.replay import ReplaySource
from deadpan.streaming.selection.selector import Selector
from deadpan.terminal import Meter, describe, say, say_waiting, stop_request

if TYPE_CHECKING:
    from deadpan.actors.serving import Deployed

_CHANGE_THE_RESULT = ["images", "image_root", "image_timeout", "allow_host"]
_CHANGE_THE_RESULT += ["threshold", "explain", "ocr"]
"""In the order that stored chunks were hashed with."""


def replay(archives: Archives, settings: Settings) -> bool:
    """Returns whether it reached the end, rather than being interrupted."""
    checkpoint = Checkpoint.open(settings.models.model)
    table = ResultTable.create(settings.require("out"))
    source = ReplaySource(
        archives,
        Selector(settings.selection, language.detect),
        table,
        scoring=checkpoint.id + to_json({n: settings[n] for n in _CHANGE_THE_RESULT}).decode(),
        pictures_per_post=checkpoint.detector.pictures.max_per_post
        if settings.pictures.images
        else 0,
    )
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
                launched(settings, checkpoint, name) as running,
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
        say(
            f"Stored in {settings.stream.out}: {describe(tally)}."
            if tally
            else "Nothing new was stored."
        )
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
    replica_news, waiting = ReplicaNews(settings), None
    with stop_request() as stop, Meter("Replaying", "posts") as meter:
        while not wait([outcome], timeout=1).done:
            if stop.is_set():
                say("Stopping: storing what is ready.")
                pipeline.stop()
                if wait([outcome], timeout=STOP_GRACE_SECONDS + 10).done:
                    outcome.result()
                return False
            replica_news(replicas := running.replicas())
            pipeline.widening = max(1, replicas.get("Detector", 1))
            if bool(pipeline.waiting) != bool(waiting):
                if waiting := pipeline.waiting:
                    say_waiting(waiting)
                else:
                    say("Results can be stored again.")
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
