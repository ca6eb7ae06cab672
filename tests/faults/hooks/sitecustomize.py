"""Faults that need a precise moment. On PYTHONPATH, this reaches every process of a run.

Each is set off by a file in the folder FAULT_SWITCHES, or by a post's text.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

POISON = "this post kills a detector"


def _switch(name):
    return Path(os.environ["FAULT_SWITCHES"], name)


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _before(owner, name, fault):
    original = getattr(owner, name)

    def method(self, *arguments):
        fault(*arguments)
        return original(self, *arguments)

    setattr(owner, name, method)


def _patch_models(module):
    def poison(queries):
        if any(POISON in query.text for query in queries):
            _die()

    def stay_dead(*_):
        while _switch("no_explainer").exists():
            time.sleep(0.2)

    _before(module.Detector, "__call__", poison)
    _before(module.Explainer, "__init__", stay_dead)


def _patch_table(module):
    def with_files_written(_):
        with suppress(FileNotFoundError):
            _switch("die_before_commit").unlink()
            _die()

    _before(module.ResultTable, "try_commit", with_files_written)


_PATCHES = {
    "deadpan.models.inference": _patch_models,
    "deadpan.store.table": _patch_table,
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
