"""A Hugging Face cache made by hand, and a hub that is away or hands over the right bytes."""

import hashlib

import huggingface_hub
import pytest

from deadpan.models import backbones
from deadpan.models.errors import ModelError

BLOBS = {
    "config.json": ("9e26dfeeb6e641a33dae4961196235bdb965b21b", b"{}"),  # By `git hash-object`.
    "model.safetensors": (hashlib.sha256(b"weights").hexdigest(), b"weights"),
}


def locate():
    return backbones.locate("acme/tiny", backbones.PICTURE_FILES)


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    def away(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", away)
    repository = tmp_path / "models--acme--tiny"
    for folder in ("blobs", "refs", "snapshots/abc"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text("abc")
    for name, (blob, content) in BLOBS.items():
        (repository / "blobs" / blob).write_bytes(content)
        (repository / "snapshots/abc" / name).symlink_to(f"../../blobs/{blob}")
    return repository / "snapshots/abc"


@pytest.mark.parametrize("name", BLOBS)
def test_a_damaged_file_is_named(snapshot, name):
    assert locate() == snapshot
    (snapshot / name).write_bytes(bytes(len(BLOBS[name][1])))
    with pytest.raises(ModelError, match=f"has a damaged {snapshot / name}.*--force-download"):
        locate()


def test_a_damaged_file_is_downloaded_again(snapshot, monkeypatch):
    def download(*_, force_download, **__):
        if force_download:
            weights.write_bytes(b"weights")

    (weights := snapshot / "model.safetensors").write_bytes(b"weig")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert (locate() / weights.name).read_bytes() == b"weights"
