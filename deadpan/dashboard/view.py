"""What the page shows, as its address says it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field

from deadpan.analytics.contents import Contents
from deadpan.analytics.filters import Filters
from deadpan.analytics.listing import Order
from deadpan.analytics.periods import (
    DAY,
    HOUR,
    MINUTE,
    Period,
    parse_zone,
    round_down,
    time_in_address,
)
from deadpan.analytics.spikes.rule import Spike
from deadpan.errors import StreamError
from deadpan.moments import lacks_zone

Show = Literal["", "complaints", "as_praise", "sarcastic", "neutral", "positive", "all", "marked"]


class Preset(NamedTuple):
    title: str
    length: timedelta
    grain: timedelta
    """The range starts on a multiple of this, so that the chart's first bucket is whole."""


PRESETS = {
    "1h": Preset("Latest hour", HOUR, MINUTE),
    "6h": Preset("Latest 6 hours", 6 * HOUR, 5 * MINUTE),
    "24h": Preset("Latest day", DAY, 30 * MINUTE),
    "7d": Preset("Latest 7 days", 7 * DAY, DAY),
    "30d": Preset("Latest 30 days", 30 * DAY, DAY),
}


class View(BaseModel):
    model_config = ConfigDict(frozen=True, str_max_length=500)

    range: Literal["", "1h", "6h", "24h", "7d", "30d", "all", "custom"] = ""
    since: str = ""
    until: str = ""
    watch: list[str] = Field(default=[], max_length=20)
    platform: str = ""
    text: str = ""
    author: str = ""
    theme: list[str] = Field(default=[], max_length=10)
    hashtag: list[str] = Field(default=[], max_length=10)
    target: str = ""
    originals: bool = False
    show: Show = ""
    order: Literal[Order, ""] = ""
    per: Literal["", "hour", "day", "week"] = ""
    tz: str = ""
    page: int = Field(default=1, ge=1)

    @property
    def fixes_zone(self) -> bool:
        """Times typed with no zone and no `tz` are in UTC, as they are on the command line."""
        return bool(self.tz) or any(map(lacks_zone, (self.since, self.until)))

    @property
    def zone(self) -> ZoneInfo:
        return parse_zone(self.tz or "UTC")

    def completed(self, default_range: str, readers_zone: str = "") -> "View":
        chosen = self.range or ("custom" if self.since or self.until else default_range)
        times = {} if chosen == "custom" else {"since": "", "until": ""}
        zone = self.tz if self.fixes_zone else known_zone(readers_zone)
        return self.model_copy(update={"range": chosen, "tz": zone} | times)

    def filters(self, contents: Contents) -> Filters:
        """Ranges count back from the newest post, so they suit an old archive too."""
        typed = (self.since, self.until, self.watch, self.platform, self.text.strip())
        filters = replace(
            Filters.parse(*typed, zone=self.zone).spelled_as_in(contents),
            author=self.author or None,
            themes=tuple(self.theme),
            hashtags=tuple(self.hashtag),
            target=self.target or None,
            originals=self.originals,
        )
        for end in (filters.since, filters.until):
            if end and not 1000 <= end.year < 9999:  # As when a year is half typed.
                raise StreamError(f"No post is from the year {end.year}.")
        if contents.newest and (preset := PRESETS.get(self.range)):
            return replace(filters, since=self._start(preset, contents.newest))
        return filters

    def address(self, path: str = "/", **changes: object) -> str:
        """Any change but that of the page goes back to the first."""
        changed = self.model_copy(update={"page": 1} | changes)
        query = changed.model_dump(exclude_defaults=True)
        if changed.since or changed.until:
            query.pop("range", None)
        return f"{path}?{urlencode(query, doseq=True, safe=':/')}"

    def _start(self, preset: Preset, newest: datetime) -> datetime:
        last = round_down(newest, preset.grain, self.zone)
        # Days are counted on the reader's calendar, where one can have 23 hours.
        last = last.astimezone(self.zone) if preset.grain == DAY else last
        return round_down(last - (preset.length - preset.grain), preset.grain, self.zone)


@dataclass(frozen=True)
class Links:
    """Addresses of the views that a figure opens. Each keeps the filters that it was counted by."""

    view: View
    filters: Filters

    def __call__(
        self,
        *,
        period: Period | None = None,
        spike: Spike | None = None,
        theme: str | None = None,
        hashtag: str | None = None,
        at: str | None = None,
        **changes: object,
    ) -> str:
        if period:
            changes |= _times(period.within(self.filters.since, self.filters.until))
        if spike:
            watch = [spike.watch] if spike.watch else []
            changes |= _times(spike.period) | {"watch": watch, "show": spike.kind}
        if theme:
            changes["theme"] = list(dict.fromkeys([*self.view.theme, theme]))
        if hashtag:
            changes["hashtag"] = list(dict.fromkeys([*self.view.hashtag, hashtag]))
        return self.view.address("/", **changes) + (f"#{at}" if at else "")

    def narrowings(self) -> list[tuple[str, str]]:
        """Each filter that a click added, and the address without it."""
        view = self.view
        found: list[tuple[str, Mapping[str, object]]] = [
            *((f"About “{own}”", {"theme": _without(view.theme, own)}) for own in view.theme),
            *((f"#{own}", {"hashtag": _without(view.hashtag, own)}) for own in view.hashtag),
        ]
        if view.target:
            found.append((f"Aimed at {view.target}", {"target": ""}))
        if view.author:
            found.append((f"By @{view.author.removeprefix('@')}", {"author": ""}))
        last = {"originals": False} if len(found) == 1 else {}
        if view.originals:
            found.append(("Without reposts", {"originals": False}))
        return [(title, view.address("/", **{**changes, **last})) for title, changes in found]

    def widened(self) -> str:
        return self.view.address(theme=[], hashtag=[], target="", author="", originals=False)


def known_zone(name: str) -> str:
    """A browser may name a zone that this machine has not heard of."""
    try:
        return parse_zone(name).key
    except StreamError:
        return ""


def _times(period: Period) -> dict[str, object]:
    since, until = time_in_address(period.since), time_in_address(period.until)
    return {"range": "custom", "since": since, "until": until, "per": ""}


def _without(names: list[str], name: str) -> list[str]:
    return [own for own in names if own != name]
