"""Settings of the sources, the pipeline loop and the result table."""

import re

from pydantic import BaseModel, ConfigDict, Field

from deadpan.store.location import Location

POSTS_IN_FLIGHT_ON_GPUS = 4096


class StreamSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    brokers: str | None = None
    topic: str | None = None
    topic_pattern: re.Pattern[str] | None = None
    out: Location | None = None
    commit_seconds: float = Field(default=2, gt=0)
    explain_timeout: float = Field(default=15, gt=0)
    max_posts_in_flight: int = Field(default=512, ge=1)
    """Left out, it is `POSTS_IN_FLIGHT_ON_GPUS` where the models have GPUs."""
    max_bytes_in_flight: int = Field(default=128 << 20, ge=1)
