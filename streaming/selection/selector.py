"""Deciding, before any picture or model work, whether a post is wanted."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from deadpan.languages import primary_language
from deadpan.moments import parse_age, parse_moment
from deadpan.records import Deletion, Item, Post
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.selection.watch import Term, Watch, parse_watch
from deadpan.streaming.selection.words import Words

DetectLanguage = Callable[[str], str | None]


class Selector:
    """Applies the watches and the filters of a replay. It keeps no state between posts."""

    def __init__(self, settings: SelectionSettings, detect_language: DetectLanguage) -> None:
        self._detect_language = detect_language
        self._watches = sorted(parse_watch(line) for line in settings.watch)
        self._languages = settings.lang
        self._since = parse_moment(settings.since) if settings.since else None
        self._until = parse_moment(settings.until) if settings.until else None
        self._share = settings.sample or 1.0
        self._seed = settings.seed if self._share < 1 else 0

        # An age in `since` only loses posts as time passes, so a replay that has one can resume.
        since = parse_age(settings.since or "") or self._since
        watches = [_canonical(watch) for watch in self._watches]
        filters = [watches, self._languages, since, self._until, self._share, self._seed]
        self.fingerprint = hashlib.sha256(json.dumps(filters, default=str).encode()).hexdigest()

    def keep(self, item: Item, fallback_key: str) -> Item | None:
        """The item, with `watches` filled in, or `None`. Only posts are ever dropped."""
        if not isinstance(item, Post):
            return item
        if not self._in_period(item) or not self._in_sample(item.key or fallback_key):
            return None
        if not self._watches and not self._languages:
            return item
        candidate = _Candidate(item, self._detect_language)
        names = tuple(watch.name for watch in self._watches if candidate.matches(watch))
        unwatched = self._watches and not names
        if unwatched or (self._languages and candidate.language not in self._languages):
            return _withdrawal(item)
        return replace(item, watches=names) if names else item

    def _in_period(self, post: Post) -> bool:
        if post.created_at is None:
            return self._since is None and self._until is None
        too_early = self._since is not None and post.created_at < self._since
        too_late = self._until is not None and post.created_at >= self._until
        return not too_early and not too_late

    def _in_sample(self, key: str) -> bool:
        if self._share == 1:
            return True
        seeded = f"{self._seed}:{key}".encode(errors="surrogatepass")
        draw = int.from_bytes(hashlib.blake2b(seeded, digest_size=8).digest())
        return draw < self._share * 2**64


def _withdrawal(post: Post) -> Deletion | None:
    """An edit that is not wanted still outdates its earlier versions, which may have been."""
    if post.key is None or post.edited_at is None:
        return None
    return Deletion(platform=post.platform, key=post.key, edited_at=post.edited_at)


def _canonical(watch: Watch) -> list[object]:
    groups = (watch.wanted, watch.languages, watch.excluded)
    return [watch.name, *([(term.kind, term.text) for term in group] for group in groups)]


class _Candidate:
    def __init__(self, post: Post, detect_language: DetectLanguage) -> None:
        self._post = post
        self._detect_language = detect_language
        self._words = Words(post)

    @cached_property
    def language(self) -> str:
        """When nobody can tell, English: that is how the post would be scored."""
        return self._detect_language(self._post.text) or primary_language(self._post.lang) or "en"

    def matches(self, watch: Watch) -> bool:
        return (
            (not watch.wanted or any(map(self._has, watch.wanted)))
            and not any(map(self._has, watch.excluded))
            and (not watch.languages or any(map(self._has, watch.languages)))
        )

    def _has(self, term: Term) -> bool:
        match term.kind:
            case "phrase":
                return self._words.contains(term.text)
            case "handle":
                return term.text in self._words.handles
            case "hashtag":
                return term.text in self._words.hashtags
            case "language":
                return term.text == self.language
