"""Faults that need a precise moment. On PYTHONPATH, this reaches every process of a run.

Each is set off by a file in the folder FAULT_SWITCHES, or by a post's text. It also shortens the
run's waits, and unless the switch `shipped_models` is there, it stands in for the models.
A model that DEADPAN_MODEL names still works on every post, behind stand-ins that can be audited.
"""

import os
import signal
import sys
import time
import zlib
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

KILLS_DETECTOR = "this post kills a detector"
HANGS_DETECTOR = "this post hangs a detector"
KILLS_READER = "this post kills a reader"
HANGS_READER = "this post hangs a reader"
KILLS_PARSER = "this post kills a parser"
KILLS_SCANNER = "this post kills what finds it in its file"
KILLS_FETCHER = "data:,this picture kills a fetcher"
HANGS_FETCHER = "data:,this picture hangs a fetcher"


def stand_in_score(text):
    return zlib.crc32(text.encode()) / 2**32


def _switch(name):
    return Path(os.environ["FAULT_SWITCHES"], name)


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _obey(text, kills, hangs):
    if kills in text:
        _die()
    while hangs in text:
        pass


def _before(owner, name, fault):
    original = getattr(owner, name)

    def method(self, *arguments):
        fault(*arguments)
        return original(self, *arguments)

    setattr(owner, name, method)


def _stand_in_for_models(module):
    from deadpan.models.verdicts import Detection, ExplainerQuery, Explanation
    from deadpan.records import Result

    def detection(query):
        if getattr(query, "unseen", False):
            return Detection(Result())  # Asks for its pictures.
        score = stand_in_score(query.text)
        sarcastic = score > 0.9 or query.text.endswith("/s")
        wanted = sarcastic and query.explain != "none"
        to_explain = ExplainerQuery(query.text, None) if wanted else None
        return Detection(Result(score=score, sarcastic=sarcastic), to_explain)

    def standing_in(real, answer):
        class StandIn:
            def __init__(self, *arguments):
                self._behind = real(*arguments) if "DEADPAN_MODEL" in os.environ else len

            def __call__(self, queries):
                self._behind(queries)
                return [*map(answer, queries)]

        return StandIn

    module.Detector = standing_in(module.Detector, detection)
    module.Explainer = standing_in(module.Explainer, lambda q: Explanation(f"Not {q.text[:20]}"))


def _patch_models(module):
    def poison(queries):
        for query in queries:
            _obey(query.text, KILLS_DETECTOR, HANGS_DETECTOR)

    def stay_away(switch):
        def wait(*_):
            while _switch(switch).exists():
                time.sleep(0.2)

        return wait

    if not _switch("shipped_models").exists():
        _stand_in_for_models(module)
    _before(module.Explainer, "__init__", stay_away("no_explainer"))
    _before(module.Detector, "__init__", stay_away("no_detector"))
    _before(module.Detector, "__call__", poison)


def _patch_selector(module):
    def poison(item, _):
        _obey(getattr(item, "text", ""), KILLS_READER, HANGS_READER)

    _before(module.Selector, "keep", poison)


def _patch_archives(module):
    def poison(found):
        if KILLS_SCANNER.encode() in found.raw:
            _die()
        return found._replace(read=_die) if KILLS_PARSER.encode() in found.raw else found

    find = module._find
    module._find = lambda *arguments: map(poison, find(*arguments))


def _patch_fetcher(module):
    _before(module.PictureFetcher, "fetch", lambda uri: _obey(uri, KILLS_FETCHER, HANGS_FETCHER))


def _patch_table(module):
    def with_files_written(_):
        with suppress(FileNotFoundError):
            _switch("die_before_commit").unlink()
            _die()

    _before(module.ResultTable, "try_commit", with_files_written)


def _with_stand_ins(**values):
    def patch(module):
        assert vars(module).keys() >= values.keys()
        if not _switch("shipped_models").exists():
            vars(module).update(values)

    return patch


_PATCHES = {
    "deadpan.models.inference": _patch_models,
    "deadpan.streaming.selection.selector": _patch_selector,
    "deadpan.inputs.archives.contents": _patch_archives,
    "deadpan.streaming.pictures.fetcher": _patch_fetcher,
    "deadpan.streaming.pictures.isolated": _with_stand_ins(_HUNG_SECONDS=2),
    "deadpan.store.table": _patch_table,
    "deadpan.preparing": _with_stand_ins(prepare_models=lambda settings: None),
    "deadpan.streaming.kafka.source": _with_stand_ins(SESSION_SECONDS=6),
    "deadpan.streaming.workers": _with_stand_ins(_READING_SECONDS=2),
    "deadpan.actors.model_actors": _with_stand_ins(_HUNG_SECONDS=3, _HUNG_SECONDS_PER_PART=0.01),
    "deadpan.actors.trend": _with_stand_ins(STALL_SECONDS=15),
    "deadpan.actors.consumer": _with_stand_ins(_LEAVE_SECONDS=20),
}


class _AfterImport:
    @staticmethod
    def find_spec(name, path, _target=None):
        if name not in _PATCHES:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), _PATCHES[name](module))
        return spec


if "FAULT_SWITCHES" in os.environ:
    sys.meta_path.insert(0, _AfterImport)
