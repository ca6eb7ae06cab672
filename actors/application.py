"""Wiring the deployments into one Serve application, sized for the cluster at hand."""

from collections.abc import Mapping
from typing import Any

import ray
from ray import serve

from deadpan.actors.consumer import Consumer
from deadpan.actors.model_actors import Detector, Explainer
from deadpan.actors.settings import PipelineSettings
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.streaming.kafka.client import Feed

# Ray's CPU counts only place replicas. Small ones let the whole application fit on two cores.
_LIGHT = {"num_cpus": 0.1}
_MOST_THREADS = 8


def build(
    settings: PipelineSettings, checkpoint: Checkpoint, feed: Feed | None
) -> serve.Application:
    """With a `feed`, it consumes Kafka and serves HTTP. Without, its ingress scores chunks."""
    settings = _for_replicas(settings)
    options = model_options(settings, ray.cluster_resources() if ray.is_initialized() else {})

    def model(deployment: Any, replicas: int) -> serve.Application:
        sized = deployment.options(num_replicas=replicas, ray_actor_options=options)
        return sized.bind(settings, checkpoint.id)

    detector = model(Detector, settings.detectors)
    explainer = model(Explainer, settings.explainers) if settings.explain else None
    models = (settings, checkpoint.detector.pictures, detector, explainer)
    consumer = Consumer.options(num_replicas=settings.consumers, ray_actor_options=_LIGHT)  # type: ignore[attr-defined]
    if feed is None:
        return consumer.bind(*models, None)

    from deadpan.actors.gateway import Gateway

    return Gateway.options(ray_actor_options=_LIGHT).bind(*models, consumer.bind(*models, feed))  # type: ignore[attr-defined]


def model_options(settings: PipelineSettings, cluster: Mapping[str, float]) -> dict[str, Any]:
    """The Ray options of a Detector or Explainer replica: a share of a GPU, where there are any."""
    replicas = settings.detectors + (settings.explainers if settings.explain else 0)
    gpus = settings.gpus_per_replica
    if gpus is None:
        gpus = 0.0
        if settings.device != "cpu" and (cards := int(cluster.get("GPU", 0))):
            # A replica cannot straddle two cards. Ray counts in ten-thousandths.
            gpus = (10_000 // -(-replicas // cards)) / 10_000
        elif settings.device == "cuda":
            raise ModelError("The device is set to cuda, but the Ray cluster has no GPU.")
    # The explainer is idle most of the time, so the cores are split among the detectors alone.
    threads = min(max(1, int(cluster.get("CPU", 1)) // settings.detectors), _MOST_THREADS)
    variables = {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "PASSIVE"}
    return {"num_cpus": 0.25, "num_gpus": gpus, "runtime_env": {"env_vars": variables}}


def _for_replicas(settings: PipelineSettings) -> PipelineSettings:
    """Without the launcher's secrets, and with paths that hold in any working directory."""
    values = {name: getattr(settings, name) for name in PipelineSettings.model_fields}
    for name in ("model", "out"):
        values[name] = values[name] and values[name].absolute()
    return PipelineSettings.model_construct(**values)
