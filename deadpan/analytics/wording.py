"""Numbers, times and filters in words, the same in the terminal and on the page."""

from datetime import datetime, timedelta

from deadpan.analytics.filters import Filters
from deadpan.analytics.rates import Rate
from deadpan.analytics.timeline import Timeline
from deadpan.printable import counted as counted  # The templates call it from here.
from deadpan.store.schema import EXPLANATION_PENDING, EXPLANATION_REPEATS_POST

_STATUSES = {
    EXPLANATION_PENDING: "explanation to follow",
    "explanation_failed": "no explanation could be generated",
}
_UNITS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def handle(author: str) -> str:
    return "@" + author.removeprefix("@")


def status(code: str) -> str:
    return _STATUSES.get(code, code.replace("_", " "))


def explanation_label(code: str | None, usual: str = "Generated explanation") -> str:
    is_echo = code == EXPLANATION_REPEATS_POST
    return "Generated explanation (only repeats the post)" if is_echo else usual


def post_note(code: str | None) -> str | None:
    """A post's status, unless its explanation's label says it."""
    return None if code in (None, EXPLANATION_REPEATS_POST) else status(str(code))


def reasons(counts: dict[str, int]) -> str:
    return ", ".join(f"{status(code)} ({count:,})" for code, count in counts.items())


def interval(rate: Rate) -> str:
    digits = 1 if rate.high - rate.low < 0.1 else 0
    return f"{rate.low * 100:.{digits}f}–{rate.high:.{digits}%}"


def duration(length: timedelta) -> str:
    """In its largest unit, rounded down."""
    seconds = max(int(length.total_seconds()), 0)
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size), "second")
    return counted(seconds // _UNITS[unit], unit)


def every(step: timedelta) -> str:
    return "per " + duration(step).removeprefix("1 ")


def moment(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M}"


def bucket_start(time: datetime, step: timedelta) -> str:
    return f"{time.day} {time:%b %Y}" if step.days else f"{time.day} {time:%b %H:%M}"


def period(start: datetime, end: datetime) -> str:
    if start.date() == end.date():
        return f"{moment(start)}–{end:%H:%M}"
    return f"{moment(start)} to {moment(end)}"


def span(timeline: Timeline) -> str:
    return f"{period(timeline.buckets[0].start, timeline.buckets[-1].start + timeline.step)} UTC"


def timeline_notes(timeline: Timeline) -> list[str]:
    notes = []
    if timeline.clock == "processed_at":
        notes.append("These posts have no dates, so they are shown by when they were scored.")
    if timeline.left_out:
        posts = counted(timeline.left_out, "post")
        notes.append(f"Not charted: {posts} with no date, or one far from the rest.")
    return notes


def selection(filters: Filters) -> str:
    """Empty when nothing is filtered."""
    parts = [
        filters.watches and f"watch {', '.join(filters.watches)}",
        filters.platform and f"on {filters.platform}",
        filters.author and f"by {handle(filters.author)}",
        filters.text and f"containing “{filters.text}”",
        filters.since and f"from {moment(filters.since)} UTC",
        filters.until and f"before {moment(filters.until)} UTC",
    ]
    return " · ".join(part for part in parts if part)
