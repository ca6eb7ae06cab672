"""The cache of converted models, in a folder of the test's own."""

import os
import subprocess

import pytest

from deadpan.models.checkpoint import Checkpoint
from deadpan.models.engines import export, exported
from deadpan.models.inference import Detector
from deadpan.models.settings import ModelSettings
from deadpan.models.verdicts import Query
from tests.tiny_model import write_tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return Checkpoint.open(write_tiny_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def conversions(cache, monkeypatch):
    """They run in this process, which has torch loaded already."""
    made = []

    def run(command, **_):
        made.append(command[4::2])
        export.main(*command[3:])
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(exported, "user_cache_path", lambda _: cache)
    monkeypatch.setattr(exported.subprocess, "run", run)
    return made


def score(checkpoint):
    detector = Detector(checkpoint, ModelSettings(precision="int8"))
    return detector([Query("love the rain")])[0].result.score


def zero_part(file):
    with file.open("r+b") as stream:
        stream.write(bytes(file.stat().st_size // 2))


def truncate(file):
    os.truncate(file, file.stat().st_size // 2)


@pytest.mark.parametrize(
    ("name", "damage"),
    [("words.data", zero_part), ("no_picture.npy", os.remove), ("checksums", os.remove)],
)
def test_loading_rebuilds_a_damaged_cache(tiny, conversions, name, damage):
    right = score(tiny)
    conversions.clear()
    damage(exported.locate(tiny, "detector") / name)
    assert [score(tiny), score(tiny)] == [right, right]
    assert conversions == [["detector"]]


def test_prepare_names_a_truncated_cache_and_rebuilds_only_that(tiny, conversions):
    exported.prepare(tiny, explainer=False)
    conversions.clear()
    folder, said = exported.locate(tiny, "detector-pictures"), []
    truncate(folder / "pictures.onnx")
    exported.prepare(tiny, explainer=False, say=said.append)
    assert f"{folder} is damaged" in said[0]
    assert conversions == [["detector-pictures"]]
