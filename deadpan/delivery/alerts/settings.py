"""When an alert is raised, and where it goes."""

from pydantic import BaseModel, ConfigDict, Field

from deadpan.delivery.handoff.settings import WebhookUrl

_WEEK = 7 * 24 * 60


class AlertSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    alert_webhook: WebhookUrl | None = None
    alert_slack: WebhookUrl | None = None
    alert_window_minutes: int = Field(default=10, ge=1, le=24 * 60)
    alert_baseline_minutes: int = Field(default=180, ge=1, le=_WEEK)
    alert_p_value: float = Field(default=3e-5, gt=0, lt=1)
    alert_min_ratio: float = Field(default=1.5, ge=1, allow_inf_nan=False)
    alert_min_authors: int = Field(default=5, ge=1)
    alert_cooldown_minutes: int = Field(default=60, ge=1, le=_WEEK)
    alert_silence_minutes: int = Field(default=15, ge=0, le=_WEEK)
    """0 turns the alert for a silent feed off."""
