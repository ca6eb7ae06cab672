"""The dashboard's pages, rendered from the table."""

import secrets
import threading
from typing import Any

from deadpan.analytics import feedback, review
from deadpan.analytics.listing import ListedPost
from deadpan.analytics.pages.templating import environment
from deadpan.analytics.pages.thumbnails import Picture
from deadpan.dashboard.reading import Reading
from deadpan.dashboard.view import MOST_POSTS, PAGE, PRESETS, View
from deadpan.errors import StreamError
from deadpan.store.location import Location, Where

_MOST_PICTURES = 2 * MOST_POSTS


class Pages:
    def __init__(self, results: Where, reading: Reading) -> None:
        self._results, self._reading = results, reading
        self._name = Location(results).name
        self._templates = environment("deadpan.dashboard")
        self._pictures: dict[Picture, str] = {}
        self._offering = threading.Lock()

    def overview(self, view: View) -> tuple[str, int]:
        """The page and its status. A mistyped filter leaves the form there to correct it."""
        feed = self._reading.catch_up()
        view = view.with_range(feed.default_range)
        shared = {"view": view, "feed": feed, "presets": PRESETS}
        try:
            filters = view.filters(feed.newest)
        except StreamError as error:
            return self.render("overview.html", **shared, mistake=str(error)), 400
        summary = self._reading.summary(filters, view)
        page = self.render(
            "overview.html",
            **shared,
            mistake=None,
            summary=summary,
            pictures=self._offer_pictures(summary.posts),
            answers=feedback.answers(self._results),
            more=min(view.count + PAGE, MOST_POSTS),
        )
        return page, 200

    def review(self) -> str:
        with self._reading.from_disk:
            posts, estimates = review.draw(self._results, PAGE), review.estimate(self._results)
        pictures = self._offer_pictures(posts)
        return self.render("review.html", posts=posts, pictures=pictures, estimates=estimates)

    def estimates(self) -> str:
        with self._reading.from_disk:
            return self.render("estimates.html", estimates=review.estimate(self._results))

    def picture(self, ticket: str) -> Picture | None:
        """Only a picture that a page has lately shown, so a request names no path or URL."""
        with self._offering:
            return next((picture for picture, own in self._pictures.items() if own == ticket), None)

    def render(self, template: str, **values: Any) -> str:
        name = self._name
        return self._templates.get_template(template).render(name=name, **values)

    def _offer_pictures(self, posts: list[ListedPost]) -> dict[str, str]:
        addresses = {}
        with self._offering:
            for post in posts:
                if picture := Picture.of(post):
                    ticket = self._pictures.pop(picture, None) or secrets.token_urlsafe(16)
                    self._pictures[picture] = ticket
                    addresses[post.key] = f"/pictures/{ticket}"
            for oldest in list(self._pictures)[:-_MOST_PICTURES]:
                del self._pictures[oldest]
        return addresses
