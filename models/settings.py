import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Ocr = Literal["auto", "always", "never"]

MOST_THREADS = 8


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: Path | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "int8", "bf16", "fp32"] = "auto"
    threads: int | None = Field(default=None, ge=1)
    cache_posts: int = Field(default=20_000, ge=0)
    explain: bool = True
    ocr: Ocr = "auto"
    shortcuts: bool = True

    @classmethod
    def on(cls, device_type: str) -> "ModelSettings":
        """For training, which has chosen its device, and measures the detector itself."""
        return cls(device="cuda" if device_type == "cuda" else "cpu", shortcuts=False)

    @property
    def cores(self) -> int:
        usable = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        )
        return self.threads or min(usable or 1, MOST_THREADS)
