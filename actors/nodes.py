"""Whether a cluster's nodes can run the application."""

from contextlib import suppress

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from deadpan.actors.application import for_replicas, model_resources
from deadpan.actors.settings import PipelineSettings
from deadpan.errors import StreamError
from deadpan.models.checkpoint import Checkpoint
from deadpan.store.table import ResultTable


def check(settings: PipelineSettings, model_id: str, seconds: float) -> str:
    """What the cluster has. Raises with what a node lacks."""
    resources, nodes = ray.cluster_resources(), [node for node in ray.nodes() if node["Alive"]]
    model_resources(settings, resources)
    settings, table_id = for_replicas(settings, resources), None
    with suppress(StreamError):
        table_id = ResultTable(settings.stream.out).id if settings.stream.out else None
    task = ray.remote(num_cpus=0, max_retries=0)(_on_node)
    for node in nodes:
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        name = f"The node {node['NodeID'][:8]} at {node['NodeManagerAddress']}"
        try:
            asked = task.options(scheduling_strategy=there).remote(settings, model_id, table_id)
            ray.get(asked, timeout=seconds)
        except GetTimeoutError:
            raise StreamError(f"{name} did not answer within {seconds:g} s.") from None
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            problem = str(cause).strip().rpartition("\n")[2]
            advice = " Install the same deadpan there." if "No module" in problem else ""
            raise StreamError(f"{name}: {problem}{advice}") from None
    cpus, gpus = (resources.get(kind, 0) for kind in ("CPU", "GPU"))
    return f"Nodes in order: {len(nodes)}, with {cpus:g} CPUs and {gpus:g} GPUs in all."


def _on_node(settings: PipelineSettings, model_id: str, table_id: str | None) -> None:
    checkpoint = Checkpoint.open(settings.models.model)
    if checkpoint.id != model_id:
        raise StreamError(f"its {checkpoint.folder} is another model.")
    checkpoint.fetch_backbones(explainer=settings.models.explain, verify=True)
    settings.api.api_token_value()
    if settings.stream.out:
        ResultTable.probe_location(settings.stream.out)
        if table_id and ResultTable(settings.stream.out).id != table_id:
            raise StreamError(f"it sees another table at {settings.stream.out}. Use a shared one.")
