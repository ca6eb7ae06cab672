"""Wiring the deployments into one Serve application, sized for the cluster at hand."""

from collections.abc import Mapping
from typing import Any

import ray
from ray import serve
from ray.serve.config import AutoscalingConfig, AutoscalingPolicy

from deadpan.actors.consumer import Consumer
from deadpan.actors.feed import Feed
from deadpan.actors.load import BACKLOG, Load
from deadpan.actors.model_actors import Detector, Explainer
from deadpan.actors.policy import by_lag
from deadpan.actors.settings import PipelineSettings
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.models.settings import MOST_THREADS

# Libraries would each start a thread for every core of the node. Ours are counted by `threads`.
_VARIABLES = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2", "OMP_WAIT_POLICY": "PASSIVE"}


def build(
    settings: PipelineSettings, checkpoint: Checkpoint, feed: Feed | None
) -> serve.Application:
    """With a `feed`, it consumes Kafka and serves HTTP. Without, its ingress scores chunks."""
    cluster = ray.cluster_resources() if ray.is_initialized() else {}
    settings = for_replicas(settings, cluster)

    def sized(deployment: Any, resources: dict[str, Any]) -> Any:
        return deployment.options(
            ray_actor_options=resources | {"runtime_env": {"env_vars": _VARIABLES}},
            logging_config=logging_config(settings),
            **scaling(settings, deployment.name),
        )

    model = (settings, checkpoint.id, Load() if feed else BACKLOG)
    resources = model_resources(settings, cluster)
    detector = sized(Detector, resources).bind(*model)
    explainer = sized(Explainer, resources).bind(*model) if settings.explain else None
    models = (settings, checkpoint.detector.pictures, detector, explainer)
    consumer = sized(Consumer, {"num_cpus": 0.5 if settings.autoscales else 0.1}).bind(
        *models, feed
    )
    if feed is None:
        return consumer

    from deadpan.actors.gateway import Gateway

    return sized(Gateway, {"num_cpus": 0.1}).bind(*models, consumer, feed)


def logging_config(settings: PipelineSettings) -> dict[str, Any]:
    encoding = settings.log_format.upper()
    return {"log_level": "WARNING", "enable_access_log": False, "encoding": encoding}


def scaling(settings: PipelineSettings, deployment: str) -> dict[str, Any]:
    fewest, most = (1, 1) if deployment == "Gateway" else settings.replicas(deployment)
    if fewest == most:
        return {"num_replicas": fewest}
    config = AutoscalingConfig(
        min_replicas=fewest,
        max_replicas=most,
        policy=AutoscalingPolicy(policy_function=by_lag),
        metrics_interval_s=3,
        look_back_period_s=15,
        upscale_delay_s=5,
        downscale_delay_s=settings.scale_down_seconds,
    )
    return {"autoscaling_config": config}


def model_resources(settings: PipelineSettings, cluster: Mapping[str, float]) -> dict[str, Any]:
    """What a Detector or Explainer replica reserves: a share of a GPU, where there are any."""
    replicas = settings.replicas("Detector")[1]
    replicas += settings.replicas("Explainer")[1] if settings.explain else 0
    gpus = settings.gpus_per_replica
    if gpus is None:
        gpus = 0.0
        if settings.device != "cpu" and (cards := int(cluster.get("GPU", 0))):
            # A replica cannot straddle two cards. Ray counts in ten-thousandths.
            gpus = (10_000 // -(-replicas // cards)) / 10_000
        elif settings.device == "cuda":
            raise ModelError("The device is set to cuda, but the Ray cluster has no GPU.")
    # Reserving whole cores is what makes Ray add nodes. A fixed fleet must fit on a laptop.
    return {"num_cpus": (settings.threads or 1) if settings.autoscales else 0.25, "num_gpus": gpus}


def for_replicas(settings: PipelineSettings, cluster: Mapping[str, float]) -> PipelineSettings:
    """Without the launcher's own secrets, and with paths that hold in any working directory."""
    values = {name: getattr(settings, name) for name in PipelineSettings.model_fields}
    for name in ("model", "out", "api_token_file"):
        values[name] = values[name] and values[name].absolute()
    if settings.threads is None:
        # The explainer is idle most of the time, so the cores are split among the detectors alone.
        share = min(max(1, int(cluster.get("CPU", 1)) // settings.detectors), MOST_THREADS)
        values["threads"] = 1 if settings.autoscales else share
    return PipelineSettings.model_construct(**values)
