from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: Path | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    explain: bool = True
