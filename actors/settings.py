from pydantic import BaseModel, ConfigDict, Field

from deadpan.models.settings import ModelSettings
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.settings import StreamSettings


class ServingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    ray: str | None = None
    http_port: int | None = Field(default=None, ge=0, le=65535)
    consumers: int = Field(default=1, ge=1)
    detectors: int = Field(default=1, ge=1)
    explainers: int = Field(default=1, ge=1)
    gpus_per_replica: float | None = Field(default=None, ge=0, le=1)


class PipelineSettings(
    ModelSettings, StreamSettings, PictureSettings, SelectionSettings, ServingSettings
):
    """All that the replicas are told."""
