"""The user's cache of 8-bit ONNX exports. Each is made once, by whoever first needs it."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from filelock import FileLock
from platformdirs import user_cache_path

from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError

Graph = Literal["detector", "explainer", "detector-pictures", "explainer-pictures"]

_EXPORT_VERSION = 1
"""Raise it when exports change, so that cached ones are made anew."""


def prepare(
    checkpoint: Checkpoint, *, explainer: bool = True, say: Callable[[str], None] = lambda _: None
) -> None:
    """Export all that the checkpoint needs now, rather than at the first post."""
    graphs: list[Graph] = ["detector", "detector-pictures"]
    if explainer:
        graphs += (
            ["explainer"] if checkpoint.shares_pictures else ["explainer", "explainer-pictures"]
        )
    if not all(_folder(checkpoint, graph).is_dir() for graph in graphs):
        say("Converting the models for this CPU. That happens once, and takes about a minute.")
        _export(checkpoint, graphs)


def locate(checkpoint: Checkpoint, graph: Graph) -> Path:
    if not (folder := _folder(checkpoint, graph)).is_dir():
        _export(checkpoint, [graph])
    return folder


def _folder(checkpoint: Checkpoint, graph: Graph) -> Path:
    config = checkpoint.detector if graph.startswith("detector") else checkpoint.explainer
    if graph.endswith("pictures"):
        name, content = "pictures", config.pictures.model_dump_json()
    else:
        settings = config.model_dump_json(exclude={"calibration", "beams", "max_new_tokens"})
        name, content = graph, settings + checkpoint.hashes[graph]
    key = hashlib.sha256(f"{_EXPORT_VERSION} {version('onnxruntime')} {content}".encode())
    return user_cache_path("deadpan") / "onnx" / f"{name}-{key.hexdigest()[:16]}"


def _export(checkpoint: Checkpoint, graphs: list[Graph]) -> None:
    """In a process of its own, which takes torch and a few gigabytes with it when it ends."""
    checkpoint.fetch_backbones(explainer=any(graph.startswith("explainer") for graph in graphs))
    cache = _folder(checkpoint, graphs[0]).parent
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            missing = [graph for graph in graphs if not _folder(checkpoint, graph).is_dir()]
            if not missing:
                return
            shutil.rmtree(partial := cache / "partial", ignore_errors=True)
            command = [
                sys.executable,
                "-m",
                "deadpan.models.engines.export",
                str(checkpoint.folder),
            ]
            for graph in missing:
                (partial / graph).mkdir(parents=True)
                command += [graph, str(partial / graph)]
            done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
            if done.returncode:
                cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
                raise ModelError(
                    f"Cannot convert the models to 8 bits: {cause[:400]} "
                    "The setting precision=fp32 runs them as they are."
                )
            for graph in missing:
                (partial / graph).rename(_folder(checkpoint, graph))
    except OSError as error:
        raise ModelError(
            f"Cannot write to {cache}: {error.strerror}. Point XDG_CACHE_HOME at another folder."
        ) from None
