"""Settings of the dashboard."""

from pydantic import BaseModel, ConfigDict, Field, SecretStr


class DashboardSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    dashboard_host: str = Field(default="127.0.0.1", min_length=1)
    dashboard_port: int = Field(default=8050, ge=0, le=65535)
    dashboard_token: SecretStr | None = None
