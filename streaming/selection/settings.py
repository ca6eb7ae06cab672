"""Settings that say which posts to keep. They are checked here, before any work starts."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from deadpan.errors import StreamError
from deadpan.moments import parse_moment
from deadpan.streaming.selection.watch import from_mapping, parse_language, parse_watch


class SelectionSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    watch: list[str] = []
    since: str | None = None
    until: str | None = None
    lang: list[str] = []
    sample: float | None = Field(default=None, gt=0, le=1)
    seed: int = 0

    @field_validator("watch", mode="before")
    @classmethod
    def _read_watches(cls, value: Any) -> list[str]:
        lines = []
        for entry in _listed(value):
            lines += from_mapping(entry) if isinstance(entry, Mapping) else [str(entry)]
        for name, count in Counter(parse_watch(line).name for line in lines).items():
            if count > 1:
                raise ValueError(f"{count} watches are called {name}")
        return lines

    @field_validator("lang", mode="before")
    @classmethod
    def _read_languages(cls, value: Any) -> list[str]:
        # YAML reads Norwegian's code as false.
        written = ",".join("no" if entry is False else str(entry) for entry in _listed(value))
        return sorted({parse_language(code) for code in written.split(",") if code.strip()})

    @field_validator("since", "until", mode="before")
    @classmethod
    def _read_moment(cls, value: Any, field: ValidationInfo) -> str | None:
        if value is None:
            return None
        text = value.isoformat() if isinstance(value, date) else str(value)
        try:
            moment = parse_moment(text)
        except StreamError as error:
            raise ValueError(str(error)) from None
        # An age in `until` lets more posts in as time passes, so it is a new filter each time.
        return moment.isoformat() if field.field_name == "until" else text

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if self.since and self.until and parse_moment(self.since) >= parse_moment(self.until):
            raise ValueError(f"since ({self.since}) must be earlier than until ({self.until})")
        return self


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
