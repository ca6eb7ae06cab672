import pytest

from deadpan.actors.application import for_replicas, model_resources, scaling
from deadpan.actors.model_actors import device_of
from deadpan.actors.ray_internals import bind_to_node_address
from deadpan.errors import StreamError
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
        (1, {"precision": "int8"}, 0),
        (0, {"gpus_per_replica": 0.25}, 0.25),
    ],
)
def test_model_replicas_share_the_gpus_that_the_cluster_has(cards, settings, share):
    options = model_resources(Settings.of(**settings).pipeline, {"CPU": 2, "GPU": cards})
    assert options["num_gpus"] == share


def test_asking_for_cuda_on_a_cluster_without_it_is_an_error():
    with pytest.raises(ModelError, match="no GPU"):
        model_resources(Settings.of(device="cuda").pipeline, {"CPU": 2})


def test_a_replica_that_reserves_a_gpu_has_to_use_it():
    on_the_cpu = Settings.of(device="cpu").models
    assert device_of(on_the_cpu, []) == "cpu"
    with pytest.raises(ModelError, match="reserves a GPU that it cannot use"):
        device_of(on_the_cpu, [0])


@pytest.mark.parametrize(
    ("cards", "settings", "posts"),
    [(0, {}, 512), (1, {}, 4096), (1, {"max_posts_in_flight": 256}, 256)],
)
def test_the_posts_in_flight_suit_the_device_unless_they_are_given(cards, settings, posts):
    sized = for_replicas(Settings.of(**settings).pipeline, {"CPU": 2, "GPU": cards})
    assert sized.stream.max_posts_in_flight == posts


def test_a_ray_without_the_private_parts_that_keep_ports_closed_is_refused(monkeypatch):
    monkeypatch.delattr("ray.serve._private.replica.add_port_to_grpc_server")
    with pytest.raises(StreamError, match="cannot run on Ray"):
        bind_to_node_address()


def test_only_a_deployment_with_a_range_autoscales_and_then_reserves_whole_cores():
    settings = Settings.of(max_detectors=3, explainers=2, threads=4).pipeline
    assert scaling(settings, "Detector")["autoscaling_config"].max_replicas == 3
    assert scaling(settings, "Explainer") == {"num_replicas": 2}
    assert model_resources(settings, {})["num_cpus"] == 4


def test_a_range_that_is_upside_down_is_refused():
    with pytest.raises(ValueError, match="max_detectors is 1, which is below detectors"):
        Settings.of(detectors=2, max_detectors=1)
