"""`deadpan replay`."""

from typing import Annotated

import typer
from typer import Option

from deadpan import settings
from deadpan.cli import options
from deadpan.inputs.archives import Archives


def replay(
    paths: options.Paths,
    out: options.Out = None,
    watch: options.Watch = None,
    since: options.Since = None,
    until: options.Until = None,
    lang: Annotated[
        list[str] | None, Option(metavar="CODE", help="Only this language. May be repeated.")
    ] = None,
    sample: Annotated[
        float | None, Option(metavar="SHARE", help="Only this share of the posts, such as 0.01.")
    ] = None,
    seed: Annotated[int | None, Option(help="Chooses the sample.")] = None,
    images: options.Images = None,
    ocr: options.Ocr = None,
    explain: options.Explain = None,
    image_root: options.ImageRoot = None,
    allow_host: options.AllowHost = None,
    column: options.Column = None,
    date_order: options.DateOrder = None,
    timezone: options.Timezone = None,
    encoding: options.Encoding = None,
    schema_registry: options.SchemaRegistry = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    ray: options.Ray = None,
    log_format: options.LogFormat = None,
    config: options.Config = None,
) -> None:
    flags = {k: v for k, v in locals().items() if k != "paths"}
    from deadpan.cli.replay.replaying import replay as replay_archives

    chosen = settings.load(**flags)
    archives = Archives(paths, chosen.inputs, image_root=chosen.pictures.image_root)
    if not replay_archives(archives, chosen):
        raise typer.Exit(options.INTERRUPTED)
