import pytest

from deadpan.actors.application import model_resources, scaling
from deadpan.models.errors import ModelError
from deadpan.settings import Settings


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
    options = model_resources(Settings.of(**settings).pipeline, {"CPU": 2, "GPU": cards})
    assert options["num_gpus"] == share


def test_asking_for_cuda_on_a_cluster_without_it_is_an_error():
    with pytest.raises(ModelError, match="no GPU"):
        model_resources(Settings.of(device="cuda").pipeline, {"CPU": 2})


def test_only_a_deployment_with_a_range_autoscales_and_then_reserves_whole_cores():
    settings = Settings.of(max_detectors=3, explainers=2, threads=4).pipeline
    assert scaling(settings, "Detector")["autoscaling_config"].max_replicas == 3
    assert scaling(settings, "Explainer") == {"num_replicas": 2}
    assert model_resources(settings, {})["num_cpus"] == 4


def test_a_range_that_is_upside_down_is_refused():
    with pytest.raises(ValueError, match="max_detectors is 1, which is below detectors"):
        Settings.of(detectors=2, max_detectors=1)
