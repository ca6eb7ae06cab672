"""`deadpan check`: try all that a launch needs, and say what to fix."""

import psutil
import typer

from deadpan.actors import cluster
from deadpan.cli import options
from deadpan.errors import SettingsError, StreamError
from deadpan.launch import subscription
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.errors import ModelError
from deadpan.preparing import prepare_models
from deadpan.printable import counted, printable
from deadpan.settings import Settings, load
from deadpan.store.checking import check_table
from deadpan.store.table import ResultTable

_MEMORY_WANTED = 4 << 30
_NODE_SECONDS = 60


def check(
    brokers: options.Brokers = None,
    topic: options.Topics = None,
    topic_pattern: options.TopicPattern = None,
    out: options.Out = None,
    model: options.Model = None,
    ray: options.Ray = None,
    config: options.Config = None,
) -> None:
    settings, all_in_order = load(**locals()), True
    checks = {
        "Kafka": _kafka,
        "Store": _store,
        "Models": _models,
        "API": _api,
        "Cluster": _cluster if settings.serving.ray else _this_machine,
    }
    for name, try_part in checks.items():
        try:
            verdict, words = "ok", try_part(settings)
        except (ModelError, SettingsError, StreamError) as error:
            verdict, words, all_in_order = "FIX", str(error), False
        typer.echo(f"{verdict:<5}{name:<9}{printable(words)}")
    raise typer.Exit(0 if all_in_order else 1)


def _kafka(settings: Settings) -> str:
    wanted = subscription(settings)
    found = {topic.name: topic.partitions for topic in wanted.check()}
    partitions = sum(found.values())
    if (consumers := settings.serving.consumers) > partitions:
        raise SettingsError(
            f"{consumers} consumers share {counted(partitions, 'partition')}, so some "
            "would be idle. Add partitions, or lower `consumers`."
        )
    return f"{wanted.brokers} has {', '.join(found)}, with {counted(partitions, 'partition')}."


def _store(settings: Settings) -> str:
    out = settings.require("out")
    ResultTable.probe_location(out)
    if not ResultTable.exists(out):
        return f"{out} can be written, and is empty."
    check_table(out)
    return f"{out} can be written, and all its files are whole."


def _models(settings: Settings) -> str:
    from deadpan.models import engines
    from deadpan.models.inference import Detector, Explainer
    from deadpan.models.verdicts import ExplainerQuery, Query

    checkpoint = Checkpoint.open(settings.models.model)
    if settings.serving.ray:  # This machine may have neither the nodes' GPU nor their cache.
        return f"{checkpoint.id} is whole."
    checkpoint.fetch_backbones(explainer=settings.models.explain, verify=True)
    prepare_models(settings.models)
    Detector(checkpoint, settings.models)([Query("Great, another delay")])
    if settings.models.explain:
        Explainer(checkpoint, settings.models)([ExplainerQuery("Great, another delay", None)])
    device, precision = engines.choose(settings.models)
    return f"{checkpoint.id} answers on {device}, in {precision}."


def _api(settings: Settings) -> str:
    settings.api.check_exposure(settings.api.http_host)
    token = "with" if settings.api.api_token_value() else "without"
    return f"It will listen on {settings.api.http_host}, {token} a token."


def _this_machine(settings: Settings) -> str:
    memory = psutil.virtual_memory().available
    if memory < _MEMORY_WANTED:
        raise StreamError(f"{memory / 2**30:.1f} GiB of memory is free. A run needs about 4.")
    return f"A private one will start, on {counted(settings.models.cores, 'core')}."


def _cluster(settings: Settings) -> str:
    with cluster.connected(settings.serving.ray):
        from deadpan.actors import nodes

        model_id = Checkpoint.open(settings.models.model).id
        return nodes.check(settings.pipeline, model_id, _NODE_SECONDS)
