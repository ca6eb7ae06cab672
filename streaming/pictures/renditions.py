"""Each platform's small version of a picture. The models read only a few hundred pixels."""

import re

from yarl import URL

_X_PICTURE = re.compile(r"(/(?:media|\w+_thumb)/[\w/-]+)(?:\.(\w+))?(?::\w+)?")
_SMALL_PATHS = (
    (re.compile(r"^/img/feed_fullsize/"), "/img/feed_thumbnail/"),  # Bluesky
    (re.compile(r"(/media_attachments/files/[\d/]+)/original/"), r"\1/small/"),  # Mastodon
)


def renditions(url: URL) -> list[URL]:
    """The URLs to try in turn, until one of them is not gone."""
    if url.host == "pbs.twimg.com" and (picture := _X_PICTURE.fullmatch(url.path)):
        file_type = picture[2] or url.query.get("format", "jpg")
        return [url.with_path(picture[1]).with_query(format=file_type, name="small")]
    if not url.query_string:  # A query may sign the path.
        for large, small in _SMALL_PATHS:
            if (path := large.sub(small, url.raw_path)) != url.raw_path:
                # These are guessed from the path, and a server need not have the small one.
                return [url.with_path(path, encoded=True), url]
    return [url]
