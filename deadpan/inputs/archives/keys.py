"""Keys for posts whose id means something only in its own file, as a row number does."""

import hashlib
import re
from collections import OrderedDict
from dataclasses import replace
from datetime import datetime

from deadpan.inputs.formats.decoding import dump_json
from deadpan.records import Deletion, Item, Post

REMEMBERED_IDS = 20_000
"""How far back in a file an edit or a deletion finds its post."""

# Snowflakes and UUIDs are unique whoever issued them.
_UNIQUE_ANYWHERE = re.compile(r"[1-9]\d{16,19}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)


class FileKeys:
    """Adds a post's content to its key: it then meets only its own copy in another file."""

    def __init__(self) -> None:
        self._latest: OrderedDict[str, tuple[str, str | None, datetime | None]] = OrderedDict()

    def scoped(self, item: Item) -> Item:
        if not isinstance(item, Post | Deletion) or item.platform or item.id is None:
            return item
        if item.key != item.id or _UNIQUE_ANYWHERE.fullmatch(item.id):
            return item
        key, author, created_at = self._latest.get(item.id, (None, None, None))
        if isinstance(item, Deletion):
            return replace(item, key=key or item.key)
        is_edit = item.edited_at or (author, created_at) == (item.author, item.created_at)
        if key is None or not is_edit:
            content = dump_json([item.author, item.created_at, item.text or item.images])
            key = f"{item.id}#{hashlib.sha256(content).hexdigest()[:12]}"
        self._latest[item.id] = key, item.author, item.created_at
        if len(self._latest) > REMEMBERED_IDS:
            self._latest.popitem(last=False)
        return replace(item, key=key)
