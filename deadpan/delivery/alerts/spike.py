"""The alert for far more complaints, or sarcastic posts, than that hour usually brings."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Literal
from urllib.parse import urlencode

import polars as pl

from deadpan.analytics.kinds import KINDS
from deadpan.analytics.periods import MINUTE, time_in_address
from deadpan.analytics.spikes.rule import Episode, find_spikes
from deadpan.analytics.spikes.running import RunningTally
from deadpan.analytics.spikes.tally import MEASURES, Measure, tally
from deadpan.analytics.spikes.usual import HISTORY
from deadpan.delivery.alerts.alert import Alert, Rule
from deadpan.delivery.alerts.evidence import Evidence, gather
from deadpan.printable import shortened
from deadpan.store.reader import TableReader
from deadpan.store.view import current_posts

LATEST = timedelta(days=1)
"""A spike that is stored later than this is for the report, and wakes nobody."""

_LEAD = timedelta(hours=12)
"""Checks start this much earlier, to tell a spike's beginning from an older one's going on."""
_WINDOW_AND_DAYS = timedelta(days=2)
"""A window may begin a day back, and that day's history is counted from its midnight."""
_WORDS = {
    "complaints": ("Complaints are", "complaints"),
    "sarcasm": ("Sarcasm is", "sarcastic posts"),
}
"""For each measure: a headline's subject, and what is counted."""
_UNDATED = "Posts with no created_at cannot be told from a backlog: they raise no spike."


class Spike(Alert, frozen=True):
    """The fields are those of an `Episode`."""

    kind: Literal["spike"] = "spike"
    measure: Measure = "sarcasm"
    posts: int
    flagged: int
    authors: int
    usual: float | None = None
    """Missing from the alerts that 0.1 stored."""
    baseline_posts: int
    baseline_flagged: int
    p_value: float

    @classmethod
    def of(cls, episode: Episode) -> "Spike":
        return cls.model_validate(asdict(episode) | {"usual": round(episode.usual, 2)})

    def headline(self) -> str:
        subject, counted = _WORDS[self.measure]
        where = f" in {shortened(self.watch, 80)}" if self.watch else ""
        usual = self.usual
        if usual is None:
            usual = self.posts * self.baseline_flagged / self.baseline_posts
        hours, minutes = divmod((self.at - self.since) // MINUTE, 60)
        length = f"{hours} h {minutes} min".removeprefix("0 h ").removesuffix(" 0 min")
        return (
            f"{subject} spiking{where}: {self.flagged:,} {counted} in the {length} to "
            f"{self.at:%Y-%m-%d %H:%M} UTC, against a usual {usual:,.{0 if usual >= 10 else 1}f}."
        )

    def details(self) -> list[str]:
        return [f"From {self.authors:,} authors, among {self.posts:,} posts."]

    def evidence(self, table: TableReader) -> Evidence:
        return gather(table, self.watch, KINDS[MEASURES[self.measure]], self.since, self.at)

    def link(self, dashboard_url: str) -> str:
        times = {"since": time_in_address(self.since), "until": time_in_address(self.at)}
        watch = {"watch": self.watch} if self.watch else {}
        view = watch | times | {"show": MEASURES[self.measure]}
        return f"{dashboard_url.rstrip('/')}/?{urlencode(view, safe=':')}"


class SpikeRule(Rule):
    """Windows go by when posts were written, and are checked again when late ones are stored."""

    _episodes: Sequence[Episode] = ()
    _warned_of_undated = False
    _tallied: int | None = None
    _checked_at: datetime

    @cached_property
    def _tally(self) -> RunningTally:
        checked = LATEST + _LEAD + self.settings.windows[-1] * MINUTE
        return RunningTally(checked, HISTORY + _WINDOW_AND_DAYS)

    def due(self, now: datetime, raised: Sequence[Alert], *, final: bool) -> list[Spike]:
        version = self.table.version
        if self._tallied != version:
            posts = partial(current_posts, self.table)
            changed_from = self._tally.refresh(now, self.table.rows(), posts)
        else:
            changed_from = self._checked_at - MINUTE
        counts, self._tallied, self._checked_at = self._tally.counts, version, now
        if self._tally.only_undated and not self._warned_of_undated:
            self._warned_of_undated = True
            self.say(_UNDATED)
        end = now + MINUTE if final else now  # With the minute that is not over yet.
        # Most watches are calm, and a look at what has changed shows that.
        lately = find_spikes(counts, self.settings, max(changed_from, now - LATEST), end)
        watches = pl.Series([e.watch for e in (*self._episodes, *lately)], dtype=pl.String)
        counts = counts.filter(pl.col("watch").is_in(watches.implode(), nulls_equal=True))
        self._episodes = find_spikes(counts, self.settings, now - LATEST - _LEAD, end)
        return [
            Spike.of(episode)
            for episode in self._episodes
            if episode.at >= now - LATEST and not any(self._tells(a, episode) for a in raised)
        ]

    def backtest(self, since: datetime | None, until: datetime) -> list[Spike]:
        first_check = since and since - _LEAD
        posts = current_posts(self.table, first_check and first_check - HISTORY - _WINDOW_AND_DAYS)
        return list(map(Spike.of, find_spikes(tally(posts), self.settings, first_check, until)))

    def _tells(self, alert: Alert, episode: Episode) -> bool:
        """Late posts and deletions can move an episode's start after it was raised."""
        cooldown = self.settings.alert_cooldown_minutes * MINUTE
        return (
            isinstance(alert, Spike)
            and alert.watch == episode.watch
            and (alert.at > episode.since or episode.at - alert.at < cooldown)
            and alert.at - episode.until < cooldown
        )
