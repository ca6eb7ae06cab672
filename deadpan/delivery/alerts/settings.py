"""When an alert is raised, and where it goes."""

from pydantic import Field, HttpUrl

from deadpan.analytics.spikes.settings import WEEK_MINUTES, SpikeSettings
from deadpan.delivery.credentials import WebhookUrl


class AlertSettings(SpikeSettings):
    alert_webhook: WebhookUrl | None = None
    alert_slack: WebhookUrl | None = None
    alert_dashboard_url: HttpUrl = HttpUrl("http://127.0.0.1:8050")
    """Where an alert's readers reach the dashboard."""
    alert_silence_minutes: int = Field(default=15, ge=0, le=WEEK_MINUTES)
    """0 turns the alert for a silent feed off."""
