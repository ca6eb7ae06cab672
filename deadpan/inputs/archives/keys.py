"""Keys for posts whose id means something only in its own file, as a row number does."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from deadpan.inputs.formats.links import UNIQUE_ANYWHERE, with_digest
from deadpan.records import Deletion, Item, Post

REMEMBERED_IDS = 20_000
"""How far back in a file an edit or a deletion finds its post."""


class FileKeys:
    """Adds a post's content to its key: it then meets only its own copy in another file."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._latest: OrderedDict[str, tuple[str, str | None, datetime | None]] = OrderedDict()

    def scoped(self, item: Item) -> Item:
        if not isinstance(item, Post | Deletion) or item.id is None or item.key != item.id:
            return item
        key, author, created_at = self._latest.get(item.id, (None, None, None))
        if isinstance(item, Deletion):
            return replace(item, key=key or item.key)
        is_edit = item.edited_at or (author, created_at) == (item.author, item.created_at)
        if key is None and UNIQUE_ANYWHERE.fullmatch(item.id):
            key = item.id
        elif key is None or not is_edit:
            if key:
                self._note("different posts share an id, and are kept apart. See --column id=.")
            key = with_digest(item.id, [item.author, item.created_at, item.text or item.images])
        self._latest[item.id] = key, item.author, item.created_at
        if len(self._latest) > REMEMBERED_IDS:
            self._latest.popitem(last=False)
        return item if key == item.key else replace(item, key=key)
