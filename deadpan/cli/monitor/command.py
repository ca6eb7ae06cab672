"""`deadpan monitor`."""

import typer

from deadpan import settings
from deadpan.cli import options
from deadpan.cli.monitor import parts
from deadpan.cli.monitor.supervisor import Supervisor
from deadpan.errors import SettingsError
from deadpan.settings import Settings
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka.broker import default_folder
from deadpan.terminal import say

_DEFAULTS = {"out": "results", "topic": "deadpan-posts"}


def monitor(
    watch: options.Watch = None,
    out: options.Out = None,
    brokers: options.Brokers = None,
    topic: options.Topic = None,
    bluesky_url: options.BlueskyUrl = None,
    dashboard_host: options.DashboardHost = None,
    dashboard_port: options.DashboardPort = None,
    alert_webhook: options.AlertWebhook = None,
    alert_slack: options.AlertSlack = None,
    handoff_webhook: options.HandoffWebhook = None,
    handoff_watch: options.HandoffWatch = None,
    handoff_complaints: options.HandoffComplaints = None,
    images: options.Images = None,
    explain: options.Explain = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    log_format: options.LogFormat = None,
    config: options.Config = None,
) -> None:
    chosen = _completed(settings.load(**locals()))
    table = ResultTable.create(chosen.require("out"))
    with Supervisor() as supervisor:
        address = supervisor.start("Dashboard", parts.dashboard, chosen)
        if "alert_dashboard_url" not in chosen.given:
            chosen = chosen.changed(alert_dashboard_url=address)
        if chosen.kafka is None:
            # By the table's id, so that unread posts follow a results folder that is moved.
            folder = default_folder(f"monitor-{table.id}")
            say(f"Starting Kafka, which keeps its topics in {folder}")
            chosen = chosen.changed(brokers=supervisor.start("Kafka", parts.kafka, folder))
        supervisor.start("Bridge", parts.bridge, chosen)
        supervisor.start("Pipeline", parts.pipeline, chosen)
        typer.echo(f"The dashboard is at {address} (Ctrl-C stops everything).")
        supervisor.watch()
    say(f"Stopped. The same command goes on from here, into {chosen.stream.out}.")


def _completed(given: Settings) -> Settings:
    """What would fail only after a minute of starting up is refused here."""
    if not given.selection.watch:
        raise SettingsError("Say what to monitor, as in --watch 'acme=@acme,#acme'.")
    if given.stream.topic_pattern:
        raise SettingsError("`deadpan monitor` fills one topic, so it takes no topic_pattern.")
    if given.kafka is None and (given.security.uses_tls or given.security.kafka_sasl):
        raise SettingsError("The Kafka security settings are for your own Kafka. Give --brokers.")
    if given.kafka is None and given.serving.ray:
        raise SettingsError("A Ray cluster cannot reach the local Kafka. Give --brokers.")
    return given.changed(**{name: v for name, v in _DEFAULTS.items() if given[name] is None})
