"""How large and how certain a rise must be to count as a spike."""

from pydantic import BaseModel, ConfigDict, Field

WEEK_MINUTES = 7 * 24 * 60
_LONGER_WINDOWS = (30, 60, 120, 180, 240, 480, 720)


class SpikeSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    alert_window_minutes: int = Field(default=10, ge=1, le=24 * 60)
    alert_baseline_minutes: int = Field(default=180, ge=1, le=WEEK_MINUTES)
    alert_p_value: float = Field(default=1e-4, gt=0, lt=1)
    alert_min_ratio: float = Field(default=1.5, ge=1, allow_inf_nan=False)
    alert_min_authors: int = Field(default=5, ge=1)
    alert_cooldown_minutes: int = Field(default=60, ge=1, le=WEEK_MINUTES)

    @property
    def windows(self) -> list[int]:
        """In minutes. A busy watch shows a rise in the shortest, and a quiet one needs hours."""
        shortest = self.alert_window_minutes
        return [shortest, *(window for window in _LONGER_WINDOWS if window > shortest)]
