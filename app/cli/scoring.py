"""The commands that score posts."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from deadpan.cli import options

commands = typer.Typer()

_INTERRUPTED = 130

AllowHost = Annotated[
    list[str] | None, Option(metavar="HOST", help="Fetch pictures from this private host too.")
]
Images = Annotated[bool | None, Option("--images/--no-images", help="Look at pictures.")]
Explain = Annotated[bool | None, Option("--explain/--no-explain", help="Explain flagged posts.")]


@commands.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The results folder.")] = Path("demo-results"),
) -> None:
    """Run invented posts through the whole pipeline, then report."""
    from deadpan.demo.run import run_demo

    if not run_demo(out):
        raise typer.Exit(_INTERRUPTED)


@commands.command()
def analyze(
    text: Annotated[
        str, Argument(metavar="TEXT", help="The post. May be left out for a picture.")
    ] = "",
    image: Annotated[
        list[Path] | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="Its picture. May be repeated."),
    ] = None,
    ocr: options.Ocr = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw ω, and where in the picture each word looks, as a PNG."),
    ] = None,
    as_json: options.Json = False,
    model: options.Model = None,
    threshold: options.Threshold = None,
    config: options.Config = None,
) -> None:
    """Score and explain one post, with no cluster."""
    import dataclasses
    import json

    from deadpan import settings
    from deadpan.errors import SettingsError
    from deadpan.verdict_text import in_words

    if not text.strip() and not image:
        raise SettingsError("Give the post's text, a picture with --image, or both.")
    chosen = settings.load(config, model=model, threshold=threshold, ocr=ocr)

    from deadpan.analyzer import Analyzer
    from deadpan.preparing import need_extra, prepare_models

    if plot:
        need_extra("--plot")
    checkpoint = prepare_models(chosen)
    analyzer = Analyzer._from_settings(chosen)
    [result] = analyzer.analyze([text], [image], "sarcastic" if chosen.explain else "none")
    typer.echo(json.dumps(dataclasses.asdict(result)) if as_json else in_words(result))
    if plot:
        from deadpan.models.evaluation.attention_plot import plot_post
        from deadpan.models.text import with_picture_words

        picture = image[0].read_bytes() if image and not result.image_status else None
        plot_post(checkpoint, with_picture_words(text, result.image_text), picture, plot)


@commands.command()
def run(
    brokers: options.Brokers = None,
    topic: options.Topics = None,
    topic_pattern: options.TopicPattern = None,
    out: options.Out = None,
    until_caught_up: Annotated[
        bool, Option("--until-caught-up", help="Stop once what the topic holds now is stored.")
    ] = False,
    watch: options.Watch = None,
    http_host: Annotated[
        str | None,
        Option(metavar="HOST", help="The API's address. Beyond loopback, it needs a token."),
    ] = None,
    http_port: Annotated[
        int | None, Option(metavar="PORT", help="The API's port. [default: 8000, or a free one]")
    ] = None,
    images: Images = None,
    ocr: options.Ocr = None,
    explain: Explain = None,
    image_root: options.ImageRoot = None,
    allow_host: AllowHost = None,
    alert_webhook: Annotated[str | None, Option(metavar="URL", help="Post alerts here.")] = None,
    alert_slack: Annotated[
        str | None, Option(metavar="URL", help="Post alerts to this Slack webhook.")
    ] = None,
    handoff_topic: Annotated[
        str | None, Option(metavar="NAME", help="Send flagged posts to this Kafka topic.")
    ] = None,
    handoff_webhook: Annotated[
        str | None, Option(metavar="URL", help="Post flagged posts here.")
    ] = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    ray: options.Ray = None,
    log_format: options.LogFormat = None,
    config: options.Config = None,
) -> None:
    """Monitor Kafka topics, and serve the HTTP API."""
    flags = {name: value for name, value in locals().items() if name != "until_caught_up"}
    from deadpan import live, settings

    if not live.run(settings.load(**flags), until_caught_up=until_caught_up) and until_caught_up:
        raise typer.Exit(_INTERRUPTED)


@commands.command()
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
    images: Images = None,
    ocr: options.Ocr = None,
    explain: Explain = None,
    image_root: options.ImageRoot = None,
    allow_host: AllowHost = None,
    column: options.Column = None,
    date_order: options.DateOrder = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    ray: options.Ray = None,
    log_format: options.LogFormat = None,
    config: options.Config = None,
) -> None:
    """Score archives, or an earlier results folder. Resumes."""
    flags = {k: v for k, v in locals().items() if k not in ("paths", "column", "date_order")}
    from deadpan import settings
    from deadpan.replay import replay
    from deadpan.streaming.archives import Archives

    chosen = settings.load(**flags)
    archives = Archives(
        paths, columns=column or (), date_order=date_order, image_root=chosen.image_root
    )
    if not replay(archives, chosen):
        raise typer.Exit(_INTERRUPTED)
