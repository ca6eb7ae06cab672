"""Numbers, times and filters in words, the same in the terminal and on the page."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from deadpan.analytics.counts import Counts, Rate
from deadpan.analytics.filters import Filters
from deadpan.analytics.periods import HOUR, Period
from deadpan.analytics.spikes.rule import Spike
from deadpan.analytics.summary import Summary
from deadpan.printable import counted as counted  # The templates call it from here.
from deadpan.records import EXPLANATION_PENDING, EXPLANATION_REPEATS_POST

KINDS = {
    "complaints": "Complaints",
    "as_praise": "Worded as praise",
    "sarcastic": "Sarcastic",
    "neutral": "Neutral",
    "positive": "Positive",
}
SUBJECTS = {"complaints": "What complaints are about", "sarcastic": "What the sarcasm is about"}

_STATUSES = {
    EXPLANATION_PENDING: "explanation to follow",
    "explanation_failed": "no explanation could be generated",
    "text_cut": "only its start was read",
}
_UNITS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_FEW_POSTS = 20


@dataclass(frozen=True)
class Change:
    text: str
    direction: int
    """Up is 1 and down is -1. It is 0 for a change that chance often brings."""


@dataclass(frozen=True)
class Clock:
    """Times as a reader in this zone says them."""

    zone: ZoneInfo

    def day(self, moment: datetime) -> str:
        local = moment.astimezone(self.zone)
        return f"{local:%a} {local.day} {local:%b %Y}"

    def moment(self, moment: datetime) -> str:
        return f"{self.day(moment)}, {moment.astimezone(self.zone):%H:%M}"

    def start(self, moment: datetime, step: timedelta) -> str:
        """Of a bucket, among others."""
        local = moment.astimezone(self.zone)
        return self.day(moment) if step.days else f"{local:%a} {local.day} {local:%b %H:%M}"

    def period(self, period: Period) -> str:
        since, until = (end.astimezone(self.zone) for end in (period.since, period.until))
        last = until - timedelta(microseconds=1)
        is_one_day = since.date() == last.date()
        first_year = (f" {since:%Y}", "", int(since.year == until.year))
        if since.time() == until.time() == time():
            days = f"{self.day(since)} to {self.day(last)}".replace(*first_year)
            return self.day(since) if is_one_day else days
        if is_one_day:
            return f"{self.moment(since)}–{until:%H:%M}".replace("–00:00", "–24:00")
        return f"{self.moment(since)} to {self.moment(until)}".replace(*first_year)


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


def share(counts: Counts, kind: str) -> str:
    """In a row of a table. Two posts of three would read as a peak, so a few give no share."""
    rate = counts.share(kind)
    return f"{rate.value:.0%}" if rate and counts.scored >= _FEW_POSTS else "–"


def change(now: int, before: float) -> Change:
    is_clear = abs(now - before) > 2 * (now + before) ** 0.5
    direction = (1 if now > before else -1) if is_clear else 0
    if before < 1:
        return Change("new" if is_clear else "", direction)
    ratio = now / before
    return Change(f"{ratio:.1f}×" if ratio >= 2 else f"{round((ratio - 1) * 100):+d}%", direction)


def change_since(summary: Summary, now: Counts, before: Counts | None, kind: str) -> Change | None:
    """Unless the table lacks part of the previous period, or its sentiment."""
    is_whole = summary.past and summary.past.is_whole
    if before and is_whole and before.tells(kind) and now.tells(kind):
        return change(now.number(kind), before.number(kind))
    return None


def spike(spike: Spike, clock: Clock) -> str:
    what = "Complaints" if spike.kind == "complaints" else "Sarcasm"
    return f"{what}{f' in {spike.watch}' if spike.watch else ''}, {clock.period(spike.period)}"


def duration(length: timedelta) -> str:
    """In its largest unit, rounded down."""
    seconds = max(int(length.total_seconds()), 0)
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size), "second")
    return counted(seconds // _UNITS[unit], unit)


def every(step: timedelta) -> str:
    return "per " + duration(step).removeprefix("1 ")


def shown_period(summary: Summary) -> Period | None:
    """What was asked for, and where that is open, what is charted."""
    filters, timeline = summary.filters, summary.timeline
    if filters.since and filters.until:
        return Period(filters.since, filters.until)
    if not timeline.buckets:
        return None
    return Period(filters.since or timeline.period.since, filters.until or timeline.period.until)


def comparison(summary: Summary) -> str:
    if not summary.past:
        return "The table has nothing earlier to compare with." if summary.filters.since else ""
    previous = Clock(summary.timeline.zone).period(summary.past.previous)
    if summary.past.is_whole:
        return f"Changes are against {previous}."
    return f"The table has only part of the period before ({previous}), so no changes are given."


def usual_note(summary: Summary) -> str:
    if not summary.past or all(theme.usual is None for theme in summary.themes):
        return ""
    periods = len(summary.past.usual)
    if periods == 1:
        return "The usual is the period before."
    return f"The usual is the mean of the {periods} like periods before."


def sentiment_note(totals: Counts) -> str:
    if not (lacking := totals.scored - totals.with_sentiment):
        return ""
    posts = counted(lacking, "post") if totals.with_sentiment else "these posts"
    return f"The model that scored {posts} gives no sentiment, so only their sarcasm is known."


def timeline_notes(summary: Summary) -> list[str]:
    timeline, newest, notes = summary.timeline, summary.newest, []
    if newest and timeline.buckets and timeline.step >= HOUR:
        last = timeline.buckets[-1].period
        if last.since <= newest < last.until - timeline.step / 10:
            moment = Clock(timeline.zone).moment(newest)
            notes.append(f"The last bar is unfinished: the newest post is from {moment}.")
    if timeline.asked_step not in (None, timeline.step):
        notes.append(f"The period is long, so it is shown {every(timeline.step)}.")
    if timeline.clock == "processed_at":
        notes.append("These posts have no dates, so they are shown by when they were scored.")
    if timeline.left_out:
        posts = counted(timeline.left_out, "post")
        notes.append(f"Not charted: {posts} with no date, or one far from the rest.")
    return notes


def selection(filters: Filters) -> str:
    """The filters but for time. Empty when there are none."""
    parts = [
        filters.watches and f"watch {', '.join(filters.watches)}",
        filters.platform and f"on {filters.platform}",
        filters.author and f"by {handle(filters.author)}",
        filters.text and f"matching {filters.text}",
        *(f"about “{theme}”" for theme in filters.themes),
        *(f"#{tag}" for tag in filters.hashtags),
        filters.target and f"aimed at {filters.target}",
        filters.originals and "without reposts",
    ]
    return " · ".join(part for part in parts if part)
