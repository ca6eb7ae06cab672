"""Reposts dominate real feeds, so what was computed for some content is kept for a while."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


def fingerprint(parts: Iterable[Any]) -> bytes:
    """Of strings and arrays. A cryptographic hash, since authors choose the content."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="replace") if isinstance(part, str) else bytes(part)
        digest.update(len(data).to_bytes(8) + data)
    return digest.digest()


class Memo(Generic[Value]):
    """The `size` most recently used values. Safe from any thread."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._kept: OrderedDict[bytes, Value] = OrderedDict()

    def through(
        self, keys: Sequence[bytes], compute: Callable[[list[int]], Iterable[Value]]
    ) -> list[Value]:
        """A value for each key. `compute` gets the index of each distinct key that is not kept."""
        with self._lock:
            known = {key: self._kept[key] for key in keys if key in self._kept}
        if missing := {key: index for index, key in enumerate(keys) if key not in known}:
            known.update(zip(missing, compute(list(missing.values())), strict=True))
        with self._lock:
            for key, value in known.items():
                self._kept[key] = value
                self._kept.move_to_end(key)
            while len(self._kept) > self._size:
                self._kept.popitem(last=False)
        return [known[key] for key in keys]
