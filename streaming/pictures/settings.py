"""Settings of picture fetching."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d{1,5}))?")


class PictureSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    images: bool = True
    image_root: Path | None = None
    image_timeout: float = Field(default=10.0, gt=0, allow_inf_nan=False)
    allow_host: list[str] = []

    @field_validator("image_root", mode="before")
    @classmethod
    def _find_root(cls, value: Any) -> Path | None:
        if value is None:
            return None
        root = Path(str(value)).expanduser().absolute()  # Replicas have other working folders.
        if not root.is_dir():
            raise ValueError(f"{value} is not a folder")
        return root

    @field_validator("allow_host", mode="before")
    @classmethod
    def _read_hosts(cls, value: Any) -> list[str]:
        written = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value or "")
        hosts = [host.strip().lower() for host in written.split(",") if host.strip()]
        for host in hosts:
            match = _HOST.fullmatch(host)
            if not match or int(match["port"] or 0) > 65535:
                raise ValueError(
                    f"{host!r} is not a host. Write media.internal, 10.0.0.7:8080 or [::1]"
                )
        return hosts
