import numpy as np
import onnxruntime
import pytest
import torch

from deadpan.models.checkpoint import Checkpoint
from deadpan.models.engines import samples
from deadpan.models.engines.export import export_pictures
from deadpan.models.picture_encoder import PictureEncoder
from tests.tiny_model import write_tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    tiny = Checkpoint.open(write_tiny_model(tmp_path_factory.mktemp("tiny")))
    return tiny.detector.pictures.model_copy(update={"regions": "quadrants", "pixels": 48})


def test_the_first_of_five_regions_is_siglips_own_pooled_token(config):
    pixels = torch.from_numpy(np.stack(samples.pictures(config.pixels)))
    pooled = PictureEncoder(config)(pixels)
    own = PictureEncoder(config.model_copy(update={"regions": "patches"}))(pixels)[:, 0]
    assert pooled.shape[1] == 5
    torch.testing.assert_close(pooled[:, 0], own, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_the_export_takes_any_number_of_pictures(config, tmp_path):
    export_pictures(config, tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "pictures.onnx")
    for count in (1, 3):
        pixels = np.stack(samples.pictures(config.pixels)[:count])
        [rounded] = session.run(None, {"pixels": pixels})
        exact = PictureEncoder(config)(torch.from_numpy(pixels))
        assert torch.cosine_similarity(torch.from_numpy(rounded), exact, -1).min() > 0.98
