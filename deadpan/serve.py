"""The builder that `ray_config.yaml` points at."""

from typing import Any

from ray import serve

from deadpan.actors import application
from deadpan.launch import prepare_feed
from deadpan.models.checkpoint import Checkpoint
from deadpan.settings import compose


def build(args: dict[str, Any]) -> serve.Application:
    """The application that `deadpan run` starts. `args` are deadpan's settings."""
    settings = compose(args, "the Serve config's args", {})
    checkpoint = Checkpoint.open(settings.models.model)
    feed = prepare_feed(settings)
    return application.build(settings.pipeline, checkpoint, feed)
