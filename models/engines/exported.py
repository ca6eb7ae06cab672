"""The user's cache of 8-bit ONNX exports. Each is made once, by whoever first needs it.

Damaged weights would still load, and give wrong scores. So an export is checked against its
checksums whenever it is opened, and made anew if they differ.
"""

import hashlib
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from filelock import FileLock
from platformdirs import user_cache_path

from deadpan.models.checkpoint import Checkpoint, Stage
from deadpan.models.errors import ModelError
from deadpan.models.leash import PLAIN_SPELLINGS

Graph = Literal["screen", "detector", "explainer", "detector-pictures", "explainer-pictures"]

_EXPORT_VERSION = 4
"""Raise it when exports change, so that cached ones are made anew."""

_CHECKSUMS = "checksums"
_NOT_IN_A_GRAPH = {"calibration", "far_below", "sure", "beams", "max_new_tokens"}


def prepare(
    checkpoint: Checkpoint, *, explainer: bool = True, say: Callable[[str], None] = lambda _: None
) -> None:
    """Export all that the checkpoint needs now, rather than at the first post."""
    graphs: list[Graph] = ["detector", "detector-pictures"]
    if checkpoint.screen:
        graphs.append("screen")
    if explainer:
        graphs += (
            ["explainer"] if checkpoint.shares_pictures else ["explainer", "explainer-pictures"]
        )
    if missing := _missing(checkpoint, graphs):
        for folder in (_folder(checkpoint, graph) for graph in missing):
            if (folder / _CHECKSUMS).exists():
                say(f"The converted model in {folder} is damaged, and is made anew.")
        say("Converting the models for this CPU. That happens once, and takes about a minute.")
        _export(checkpoint, missing)


def locate(checkpoint: Checkpoint, graph: Graph) -> Path:
    if _missing(checkpoint, [graph]):
        _export(checkpoint, [graph])
    return _folder(checkpoint, graph)


def _missing(checkpoint: Checkpoint, graphs: list[Graph]) -> list[Graph]:
    return [graph for graph in graphs if not _is_whole(_folder(checkpoint, graph))]


def _is_whole(folder: Path) -> bool:
    try:
        listed = (folder / _CHECKSUMS).read_bytes()
        return listed == _checksums(folder)
    except OSError:
        return False


def _seal(folder: Path) -> None:
    (folder / _CHECKSUMS).write_bytes(_checksums(folder))


def _checksums(folder: Path) -> bytes:
    """CRC-32, which finds accidents at a fraction of a hash's cost."""
    lines = [f"export {_EXPORT_VERSION}\n"]
    for file in sorted(folder.iterdir()):
        if file.suffix in (".onnx", ".data", ".npy"):
            checksum = 0
            with file.open("rb") as stream:
                while block := stream.read(2**18):
                    checksum = zlib.crc32(block, checksum)
            lines.append(f"{checksum:08x} {file.stat().st_size} {file.name}\n")
    return "".join(lines).encode()


def _folder(checkpoint: Checkpoint, graph: Graph) -> Path:
    stage: Stage = "screen" if graph == "screen" else "detector"
    config = checkpoint.explainer if graph.startswith("explainer") else checkpoint.judge(stage)
    if graph.endswith("pictures"):
        name, content = "pictures", config.pictures.model_dump_json()
    else:
        settings = config.model_dump_json(exclude=_NOT_IN_A_GRAPH)
        name, content = graph, settings + checkpoint.hashes[graph]
    if graph == "explainer":  # Its output layer is made of them.
        content += "".join(PLAIN_SPELLINGS)
    key = hashlib.sha256(f"{_EXPORT_VERSION} {version('onnxruntime')} {content}".encode())
    return user_cache_path("deadpan") / "onnx" / f"{name}-{key.hexdigest()[:16]}"


def _export(checkpoint: Checkpoint, graphs: list[Graph]) -> None:
    """In a process of its own, which takes torch and a few gigabytes with it when it ends."""
    checkpoint.fetch_backbones(explainer=any(graph.startswith("explainer") for graph in graphs))
    cache = _folder(checkpoint, graphs[0]).parent
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "lock"):
            if not (missing := _missing(checkpoint, graphs)):  # Another process has made them.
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
                _seal(partial / graph)
                shutil.rmtree(folder := _folder(checkpoint, graph), ignore_errors=True)
                (partial / graph).rename(folder)
    except OSError as error:
        raise ModelError(
            f"The converted models in {cache} are missing or damaged, and cannot be written "
            f"there: {error.strerror}. Point XDG_CACHE_HOME at another folder."
        ) from None
