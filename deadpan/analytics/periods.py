"""Hours, days and weeks on the reader's clock, and the periods that one is compared with."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import polars as pl
import tzlocal

from deadpan.errors import StreamError

MINUTE, HOUR, DAY, WEEK = (timedelta(minutes=size) for size in (1, 60, 1440, 10080))
STEPS = [
    *(MINUTE * minutes for minutes in (1, 5, 15, 30)),
    *(HOUR * hours for hours in (1, 3, 6, 12, 24)),
    *(WEEK * weeks for weeks in (1, 4, 12, 48, 240)),
]
"""Each is a multiple of the one before, so that buckets merge into longer ones."""
UNITS = {"hour": HOUR, "day": DAY, "week": WEEK}
UTC_ZONE = ZoneInfo("UTC")
EARLIEST = datetime(1980, 1, 2, tzinfo=UTC)  # Zeroed dates are 1900, 1970 or 1980.

_A_MONDAY = datetime(1970, 1, 5)
_LATE_START = 0.1


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime

    @property
    def length(self) -> timedelta:
        return self.until - self.since

    def within(self, since: datetime | None, until: datetime | None) -> "Period":
        return Period(max(self.since, since or self.since), min(self.until, until or self.until))

    def holds(self, time: pl.Expr) -> pl.Expr:
        return time.is_between(self.since, self.until, closed="left")

    def overlaps(self, other: "Period") -> bool:
        return self.since < other.until and other.since < self.until


@dataclass(frozen=True)
class Past:
    previous: Period
    usual: list[Period]
    """The like periods that the table holds whole, latest first. `previous` may not be one."""

    @property
    def is_whole(self) -> bool:
        return bool(self.usual)


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise StreamError(
            f"{name!r} is not a time zone. Write one such as America/New_York, or UTC."
        ) from None


def local_zone() -> ZoneInfo:
    """This machine's. A report names its zone, so UTC will do where that is unknown."""
    try:
        return tzlocal.get_localzone()
    except (KeyError, ValueError):
        return UTC_ZONE


def time_in_address(time: datetime) -> str:
    """With its zone, so that a link opens the same posts for every reader."""
    return time.astimezone(UTC).isoformat().removesuffix("+00:00").removesuffix(":00") + "Z"


def is_believable(time: pl.Expr) -> pl.Expr:
    return time.is_between(EARLIEST, datetime.now(UTC) + DAY)


def round_down(time: datetime, step: timedelta, zone: ZoneInfo) -> datetime:
    local = time.astimezone(zone)
    past_the_start = (local.replace(tzinfo=None) - _A_MONDAY) % step
    # When clocks go back, an hour comes twice, while a day just lasts longer.
    return ((time if step <= HOUR else local) - past_the_start).astimezone(UTC)


def edges(first: datetime, last: datetime, step: timedelta, zone: ZoneInfo) -> list[datetime]:
    """Where each bucket from `first` to `last` starts, and where the last one ends."""
    found = [round_down(first, step, zone)]
    while found[-1] <= last:
        ahead = (round_down(found[-1] + step * half / 2, step, zone) for half in count(2))
        found.append(next(edge for edge in ahead if edge > found[-1]))
    return found


def like_periods(period: Period, zone: ZoneInfo, reach: timedelta) -> list[Period]:
    """The same hours on earlier days, within `reach` but at least once, and latest first.

    Feeds have a daily rhythm, so a morning is set against mornings, and not against the night.
    """
    days = DAY * max(-((HOUR - period.length) // DAY), 1)
    since, until = period.since.astimezone(zone), period.until.astimezone(zone)
    return [
        Period(
            (since - days * back).astimezone(UTC),
            min(until - days * back, since - days * (back - 1)).astimezone(UTC),
        )
        for back in range(1, max(reach // days, 1) + 1)
    ]


def held_whole(periods: list[Period], posts: pl.LazyFrame) -> Past | None:
    """Unless the table has no past. `posts` are all of its posts from the earliest period on."""
    if not periods:
        return None
    times = posts.select("created_at").filter(pl.first() >= periods[-1].since)
    # Not the very first: every feed has a few posts that are dated back.
    start = times.select(pl.first().quantile(0.005, "lower")).collect().item()
    if start is None or start >= periods[0].until:
        return None
    slack = max(periods[0].length, DAY) * _LATE_START
    whole = [own for own in periods if start < min(own.since + slack, own.until)]
    return Past(periods[0], whole)
