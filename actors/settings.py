from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

from deadpan.errors import StreamError
from deadpan.inputs.settings import InputSettings
from deadpan.models.settings import ModelSettings
from deadpan.streaming.hosts import is_loopback
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.settings import StreamSettings

DEPLOYMENTS = ("Consumer", "Detector", "Explainer")
_SHORTEST_TOKEN = 16


class ApiSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    http_host: str = Field(default="127.0.0.1", min_length=1)
    http_port: int | None = Field(default=None, ge=0, le=65535)
    api_token: SecretStr | None = None
    api_token_file: Path | None = None
    api_rate: float = Field(default=50, gt=0)

    def api_token_value(self) -> str | None:
        """The file, if one is named, is read anew each time."""
        if self.api_token_file:
            try:
                token = self.api_token_file.read_text("utf-8-sig", "replace").strip()
            except OSError as error:
                raise StreamError(f"Cannot read the api_token_file: {error.strerror}.") from None
        elif self.api_token:
            token = self.api_token.get_secret_value().strip()
        else:
            return None
        if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
            raise StreamError(
                f"The API token is one line of at least {_SHORTEST_TOKEN} ASCII characters. "
                "`openssl rand -hex 32` makes one."
            )
        return token

    def check_exposure(self, host: str | None) -> None:
        if self.api_token_value() is None and not is_loopback(host):
            raise StreamError(
                f"The API would listen on {host}, so it needs a token. "
                "Set DEADPAN_API_TOKEN or api_token_file."
            )


class ServingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    ray: str | None = None
    consumers: int = Field(default=1, ge=1)
    detectors: int = Field(default=1, ge=1)
    explainers: int = Field(default=1, ge=1)
    max_consumers: int | None = None
    max_detectors: int | None = None
    max_explainers: int | None = None
    scale_down_seconds: float = Field(default=300, ge=10)
    gpus_per_replica: float | None = Field(default=None, ge=0, le=1)
    log_format: Literal["text", "json"] = "text"

    def replicas(self, deployment: str) -> tuple[int, int]:
        """The fewest and the most."""
        name = f"{deployment.lower()}s"
        fewest, most = getattr(self, name), getattr(self, f"max_{name}")
        return fewest, fewest if most is None else most

    @property
    def autoscales(self) -> bool:
        return any(fewest < most for fewest, most in map(self.replicas, DEPLOYMENTS))

    @model_validator(mode="after")
    def _most_is_not_below_fewest(self) -> Self:
        for deployment in DEPLOYMENTS:
            (fewest, most), name = self.replicas(deployment), f"{deployment.lower()}s"
            if most < fewest:
                raise ValueError(f"max_{name} is {most}, which is below {name}, {fewest}")
        return self


@dataclass(frozen=True)
class PipelineSettings:
    """The parts that the deployments are built from. Kafka's secrets travel only in the `Feed`."""

    models: ModelSettings
    stream: StreamSettings
    inputs: InputSettings
    pictures: PictureSettings
    selection: SelectionSettings
    serving: ServingSettings
    api: ApiSettings
