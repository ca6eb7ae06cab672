import json
import os
import shutil

import pytest

from deadpan.models.checkpoint import SHIPPED, Checkpoint
from deadpan.models.errors import ModelError
from tests.support import deadpan


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


def edit(folder, change):
    description = json.loads((folder / "detector.json").read_text())
    change(description)
    (folder / "detector.json").write_text(json.dumps(description))


def test_the_shipped_weights_are_half_precision_and_small():
    from safetensors.numpy import load_file

    files = list(SHIPPED.glob("*.safetensors"))
    assert {str(t.dtype) for file in files for t in load_file(file).values()} == {"float16"}
    assert sum(file.stat().st_size for file in files) <= 30 * 2**20


def test_a_model_keeps_its_id_when_copied_and_loses_it_when_recalibrated(folder):
    assert Checkpoint.open(folder).id == Checkpoint.open().id
    edit(folder, lambda d: d["config"]["calibration"].update(threshold=0.99))
    assert Checkpoint.open(folder).id != Checkpoint.open().id


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["config"]["pictures"].pop("mean"), "pictures.mean: Field required"),
        (lambda d: d["config"]["pictures"].update(pixels=224), "different picture settings"),
        (lambda d: d.update(format_version=99), "format version 99"),
        (lambda d: d.pop("config"), "damaged"),
    ],
)
def test_bad_settings_stop_loading(folder, change, message):
    edit(folder, change)
    with pytest.raises(ModelError, match=message):
        Checkpoint.open(folder)


def test_truncated_weights_are_named(folder):
    os.truncate(folder / "explainer.safetensors", 1000)
    with pytest.raises(ModelError, match=r"explainer\.safetensors is damaged"):
        Checkpoint.open(folder)


@pytest.mark.slow
def test_with_no_network_and_no_cache_the_error_says_what_to_fetch(tmp_path):
    (tmp_path / "posts.jsonl").write_text('{"text": "hello"}')
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    done = deadpan("replay", tmp_path / "posts.jsonl", "--out", tmp_path / "out", env=offline)
    assert done.returncode == 1
    assert f"hf download {Checkpoint.open().detector.backbone}" in done.stderr
    assert "Traceback" not in done.stderr
