"""`deadpan prepare`."""

import typer

from deadpan import settings
from deadpan.cli import options


def prepare(model: options.Model = None, config: options.Config = None) -> None:
    from deadpan.preparing import prepare_models

    checkpoint = prepare_models(settings.load(config, model=model).models)
    typer.echo(f"The model {checkpoint.id} is ready, and needs no network from here on.")
