"""`deadpan run`."""

from typing import Annotated

import typer
from typer import Option

from deadpan import settings
from deadpan.cli import options


def run(
    brokers: options.Brokers = None,
    topic: options.Topics = None,
    topic_pattern: options.TopicPattern = None,
    out: options.Out = None,
    until_caught_up: Annotated[
        bool, Option("--until-caught-up", help="Stop once what the topic holds now is stored.")
    ] = False,
    watch: options.Watch = None,
    column: options.Column = None,
    date_order: options.DateOrder = None,
    timezone: options.Timezone = None,
    schema_registry: options.SchemaRegistry = None,
    http_host: Annotated[
        str | None,
        Option(metavar="HOST", help="The API's address. Beyond loopback, it needs a token."),
    ] = None,
    http_port: Annotated[
        int | None, Option(metavar="PORT", help="The API's port. [default: 8000, or a free one]")
    ] = None,
    images: options.Images = None,
    ocr: options.Ocr = None,
    explain: options.Explain = None,
    image_root: options.ImageRoot = None,
    allow_host: options.AllowHost = None,
    alert_webhook: options.AlertWebhook = None,
    alert_slack: options.AlertSlack = None,
    handoff_topic: Annotated[
        str | None, Option(metavar="NAME", help="Send flagged posts to this Kafka topic.")
    ] = None,
    handoff_webhook: options.HandoffWebhook = None,
    handoff_watch: options.HandoffWatch = None,
    handoff_sentiment: options.HandoffSentiment = None,
    handoff_min_score: options.HandoffMinScore = None,
    handoff_complaints: options.HandoffComplaints = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    ray: options.Ray = None,
    log_format: options.LogFormat = None,
    config: options.Config = None,
) -> None:
    flags = {name: value for name, value in locals().items() if name != "until_caught_up"}
    from deadpan.cli.run import live

    if not live.run(settings.load(**flags), until_caught_up=until_caught_up) and until_caught_up:
        raise typer.Exit(options.INTERRUPTED)
