"""The dashboard's pages, rendered from the table."""

import hmac
import secrets
import threading
from datetime import UTC, datetime, time
from typing import NamedTuple

from cachetools import LRUCache

from deadpan.analytics import feedback, review, wording
from deadpan.analytics.listing import ListedPost, Reader
from deadpan.analytics.pages.rendering import environment
from deadpan.analytics.pages.thumbnails import Picture
from deadpan.analytics.periods import MINUTE, UNITS, Period, parse_zone
from deadpan.analytics.summary import Summary
from deadpan.analytics.wording import Clock
from deadpan.dashboard.reading import Reading
from deadpan.dashboard.snapshot import FROM_DISK, Listed, Snapshot
from deadpan.dashboard.view import PRESETS, Links, View, known_zone
from deadpan.errors import StreamError
from deadpan.store.location import Location

_MOST_PICTURES = 1000
_DRAWN = 20
_SHOWS = wording.KINDS | {"all": "All", "marked": "Marked right or wrong"}


class End(NamedTuple):
    """One end of the period, as its two fields show it."""

    day: str = ""
    time: str = ""


class Pages:
    def __init__(self, reading: Reading, *, has_token: bool) -> None:
        self._results, self._reading, self._reader = reading.results, reading, Reader()
        name = Location(reading.results).name
        self._templates = environment("deadpan.dashboard")
        self._templates.globals.update(name=name, has_token=has_token, presets=PRESETS)
        self._pictures: LRUCache[str, Picture] = LRUCache(_MOST_PICTURES)
        self._offering, self._secret = threading.Lock(), secrets.token_bytes()

    def overview(self, asked: View, readers_zone: str) -> tuple[str, int]:
        """The page and its status. A mistyped filter leaves the form there to correct it."""
        snapshot = self._reading.catch_up()
        contents, health = snapshot.contents, snapshot.health()
        # A finished replay is best seen whole, if that is quick.
        is_quick = self._reading.was_small and not contents.is_busy
        is_whole = not contents.newest or (is_quick and not health.run)
        view = asked.completed("all" if is_whole else "24h", readers_zone)
        shared: dict[str, object] = {
            "any_zone": not asked.fixes_zone,
            "contents": contents,
            "health": health,
            "awaits_spikes": contents.newest and snapshot.known_spikes is None,
            "all_time": view.address(range="all", since="", until=""),
        }
        try:
            clock, filters = Clock(view.zone), view.filters(contents)
        except StreamError as error:
            view = view.model_copy(update={"tz": known_zone(view.tz)})
            typed = {"since": End(view.since[:10]), "until": End(view.until[:10])}
            shared |= {"summary": None, "page": None, "unreadable": None, "posts": []}
            return self.render("overview.html", **shared, ends=typed, view=view, mistake=error), 400
        summary = snapshot.summary(filters, clock.zone, UNITS.get(view.per))
        return self.render(
            "overview.html",
            **shared,
            **self._list(snapshot, view, summary),
            view=view,
            mistake=None,
            summary=summary,
            clock=clock,
            link=Links(view, filters),
            ends=_ends(summary, contents.newest or datetime.now(UTC)),
        ), 200

    def review(self, readers_zone: str, *, only_posts: bool = False) -> str:
        snapshot, answers = self._reading.catch_up(), feedback.answers(self._results)
        with FROM_DISK:
            drawn = review.draw(snapshot.whole, answers, _DRAWN)
            estimates = None if only_posts else review.estimate(snapshot.whole, answers)
        posts = self._reader.read(snapshot.rows, drawn)
        return self.render(
            "sample.html" if only_posts else "review.html",
            posts=posts,
            pictures=self._offer_pictures(posts),
            estimates=estimates,
            unreadable=answers.trouble,
            clock=Clock(parse_zone(known_zone(readers_zone) or "UTC")),
        )

    def picture(self, ticket: str) -> Picture | None:
        """Only a picture that a page has lately shown, so a request names no path or URL."""
        with self._offering:
            return self._pictures.get(ticket)

    def render(self, template: str, **values: object) -> str:
        return self._templates.get_template(template).render(values)

    def _list(self, snapshot: Snapshot, view: View, summary: Summary) -> dict[str, object]:
        answers, show = feedback.answers(self._results), view.show or summary.lead
        order = view.order or ("strongest" if show in ("sarcastic", "as_praise") else "newest")
        marked = frozenset(answers.marks if show == "marked" else ())
        page = snapshot.page(Listed(summary.filters, show, marked), order, view.page)
        posts = self._reader.read(snapshot.rows, page.chosen)
        offered = _SHOWS if summary.totals.with_sentiment else ("sarcastic", "all", "marked", show)
        return {
            "page": page,
            "posts": posts,
            "pictures": self._offer_pictures(posts),
            "marks": answers.marks,
            "unreadable": answers.trouble,
            "show": show,
            "shows": {kind: _SHOWS[kind] for kind in offered},
            "order": order,
        }

    def _offer_pictures(self, posts: list[ListedPost]) -> dict[str, str]:
        addresses = {}
        for post in posts:
            if picture := Picture.of(post):
                ticket = hmac.new(self._secret, repr(picture).encode(), "sha256").hexdigest()
                addresses[post.key] = f"/pictures/{ticket}"
                with self._offering:
                    self._pictures[ticket] = picture
        return addresses


def _ends(summary: Summary, newest: datetime) -> dict[str, End]:
    """An open end shows the posts' own first or last day, so that a calendar opens among them."""
    zone = summary.timeline.zone
    shown = wording.shown_period(summary) or Period(newest, newest + MINUTE)
    ends = {}
    for name, typed, within in (
        ("since", summary.filters.since, summary.filters.since or shown.since),
        ("until", summary.filters.until, (summary.filters.until or shown.until) - MINUTE),
    ):
        if typed and (local := typed.astimezone(zone)).time() != time():
            ends[name] = End(local.date().isoformat(), f"{local:%H:%M}")
        else:
            ends[name] = End(within.astimezone(zone).date().isoformat())
    return ends
