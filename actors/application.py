"""Wiring the deployments into one Serve application, sized for the cluster at hand."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import ray
from pydantic import BaseModel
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
from deadpan.streaming.settings import POSTS_IN_FLIGHT_ON_GPUS

# Libraries would each start a thread for every core of the node. Ours are counted by `threads`.
_VARIABLES = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2", "OMP_WAIT_POLICY": "PASSIVE"}
_HEALTH_CHECK_SECONDS = 2  # Serve replaces a dead replica only once a check has found it.

_Part = TypeVar("_Part", bound=BaseModel)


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
            health_check_period_s=_HEALTH_CHECK_SECONDS,
            **scaling(settings, deployment.name),
        )

    model = (settings.models, checkpoint.id, Load() if feed else BACKLOG)
    resources = model_resources(settings, cluster)
    detector = sized(Detector, resources).bind(*model)
    explainer = sized(Explainer, resources).bind(*model) if settings.models.explain else None
    models = (settings, checkpoint.detector.pictures, detector, explainer)
    consumer = sized(Consumer, {"num_cpus": 0.5 if settings.serving.autoscales else 0.1}).bind(
        *models, feed
    )
    if feed is None:
        return consumer

    from deadpan.actors.gateway import Gateway

    return sized(Gateway, {"num_cpus": 0.1}).bind(*models, consumer, feed)


def logging_config(settings: PipelineSettings) -> dict[str, Any]:
    encoding = settings.serving.log_format.upper()
    return {"log_level": "WARNING", "enable_access_log": False, "encoding": encoding}


def scaling(settings: PipelineSettings, deployment: str) -> dict[str, Any]:
    fewest, most = (1, 1) if deployment == "Gateway" else settings.serving.replicas(deployment)
    if fewest == most:
        return {"num_replicas": fewest}
    config = AutoscalingConfig(
        min_replicas=fewest,
        max_replicas=most,
        policy=AutoscalingPolicy(policy_function=by_lag),
        metrics_interval_s=3,
        look_back_period_s=15,
        upscale_delay_s=5,
        downscale_delay_s=settings.serving.scale_down_seconds,
    )
    return {"autoscaling_config": config}


def model_resources(settings: PipelineSettings, cluster: Mapping[str, float]) -> dict[str, Any]:
    """What a Detector or Explainer replica reserves: a share of a GPU, where there are any."""
    replicas = settings.serving.replicas("Detector")[1]
    replicas += settings.serving.replicas("Explainer")[1] if settings.models.explain else 0
    gpus = settings.serving.gpus_per_replica
    if gpus is None:
        gpus = 0.0
        wants_cpu = settings.models.device == "cpu" or settings.models.precision == "int8"
        if not wants_cpu and (cards := int(cluster.get("GPU", 0))):
            # A replica cannot straddle two cards. Ray counts in ten-thousandths.
            gpus = (10_000 // -(-replicas // cards)) / 10_000
        elif settings.models.device == "cuda":
            raise ModelError("The device is set to cuda, but the Ray cluster has no GPU.")
    # Reserving whole cores is what makes Ray add nodes. A fixed fleet must fit on a laptop.
    return {
        "num_cpus": (settings.models.threads or 1) if settings.serving.autoscales else 0.25,
        "num_gpus": gpus,
    }


def for_replicas(settings: PipelineSettings, cluster: Mapping[str, float]) -> PipelineSettings:
    """With paths that hold in any working directory, and the defaults that depend on hardware."""
    threads, serving = settings.models.threads, settings.serving
    if threads is None:
        # The explainer is idle most of the time, so the cores are split among the detectors alone.
        share = min(max(1, int(cluster.get("CPU", 1)) // serving.detectors), MOST_THREADS)
        threads = 1 if serving.autoscales else share
    stream = _absolute(settings.stream, "out")
    on_gpus = model_resources(settings, cluster)["num_gpus"]
    if on_gpus and "max_posts_in_flight" not in settings.stream.model_fields_set:
        stream = stream.model_copy(update={"max_posts_in_flight": POSTS_IN_FLIGHT_ON_GPUS})
    return replace(
        settings,
        models=_absolute(settings.models, "model").model_copy(update={"threads": threads}),
        stream=stream,
        api=_absolute(settings.api, "api_token_file"),
    )


def _absolute(part: _Part, name: str) -> _Part:
    path = getattr(part, name)
    return part.model_copy(update={name: path and path.absolute()})
