"""What the page shows, as its address says it."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, Field

from deadpan.analytics.filters import Filters
from deadpan.analytics.listing import Order
from deadpan.analytics.timeline import round_down

PAGE = 20
MOST_POSTS = 200


class Preset(NamedTuple):
    title: str
    length: timedelta
    grain: timedelta
    """The range starts on a multiple of this, so that the chart's first bucket is whole."""


PRESETS = {
    "1h": Preset("Latest hour", timedelta(hours=1), timedelta(minutes=1)),
    "6h": Preset("Latest 6 hours", timedelta(hours=6), timedelta(minutes=5)),
    "24h": Preset("Latest day", timedelta(days=1), timedelta(minutes=15)),
    "7d": Preset("Latest week", timedelta(days=7), timedelta(hours=2)),
    "30d": Preset("Latest 30 days", timedelta(days=30), timedelta(hours=12)),
}


class View(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, str_max_length=500)

    range: Literal["", "1h", "6h", "24h", "7d", "30d", "all", "custom"] = ""
    since: str = ""
    until: str = ""
    watch: str = ""
    platform: str = ""
    text: str = ""
    author: str = ""
    show: Literal["sarcastic", "all"] = "sarcastic"
    order: Order = "strongest"
    count: int = Field(default=PAGE, ge=1, le=MOST_POSTS)

    def with_range(self, default: str) -> "View":
        chosen = self.range or ("custom" if self.since or self.until else default)
        times = {} if chosen == "custom" else {"since": "", "until": ""}
        return self.model_copy(update={"range": chosen} | times)

    def filters(self, newest: datetime | None) -> Filters:
        """Ranges count back from the newest post, so they suit an old archive too."""
        filters = Filters.parse(self.since, self.until, [self.watch], self.platform, self.text)
        filters = replace(filters, author=self.author or None)
        if newest and (preset := PRESETS.get(self.range)):
            end = round_down(newest, preset.grain) + preset.grain
            return replace(filters, since=end - preset.length)
        return filters

    def link(self, **changes: Any) -> str:
        if "since" in changes:
            times = {name: f"{changes[name]:%Y-%m-%dT%H:%M}" for name in ("since", "until")}
            changes |= times | {"range": "custom"}
        changed = self.model_copy(update={"count": PAGE} | changes)
        return "/?" + urlencode(changed.model_dump(exclude_defaults=True))
