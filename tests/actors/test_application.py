import pytest

from deadpan.actors.application import model_options
from deadpan.actors.settings import PipelineSettings
from deadpan.models.errors import ModelError


@pytest.mark.parametrize(
    ("cards", "settings", "share"),
    [
        (0, {}, 0),
        (1, {}, 0.5),
        (1, {"detectors": 2}, 0.3333),
        (2, {"detectors": 2}, 0.5),
        (4, {}, 1),
        (1, {"explain": False}, 1),
        (1, {"device": "cpu"}, 0),
        (0, {"gpus_per_replica": 0.25}, 0.25),
    ],
)
def test_model_replicas_share_the_gpus_that_the_cluster_has(cards, settings, share):
    options = model_options(PipelineSettings(**settings), {"CPU": 2, "GPU": cards})
    assert options["num_gpus"] == share


def test_asking_for_cuda_on_a_cluster_without_it_is_an_error():
    with pytest.raises(ModelError, match="no GPU"):
        model_options(PipelineSettings(device="cuda"), {"CPU": 2})
