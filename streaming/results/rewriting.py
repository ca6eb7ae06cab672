"""Changing stored rows beside a run that goes on writing."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from itertools import count

from deltalake import WriterProperties
from deltalake.exceptions import DeltaError

from deadpan.streaming.results.heartbeat import Heartbeat
from deadpan.streaming.results.table import ResultTable

COMPRESSED = WriterProperties(compression="ZSTD")

_KEYS_AT_ONCE = 10_000
_ATTEMPTS = 3
_PAUSE_SECONDS = 1


def post_predicates(day: date, keys: Sequence[str], until: datetime) -> Iterator[str]:
    """SQL that together selects these posts among those stored on `day`, up to `until`.

    A rewrite loses to any commit that adds a file it might match. The day and the time rule
    those of a live writer out.
    """
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        some = keys[start : start + _KEYS_AT_ONCE]
        quoted = ", ".join("'" + key.replace("'", "''") + "'" for key in some)
        yield (
            f"kind = 'post' AND day = '{day}' AND processed_at <= '{until.isoformat()}' "
            f'AND "key" IN ({quoted})'
        )


def rewrite(table: ResultTable, change: Callable[[], object]) -> None:
    """Make a change to `table.delta`, again if another rewrite got in its way."""
    for attempt in count(1):
        try:
            table.refresh()
            change()
            break
        except (OSError, DeltaError):
            if attempt == _ATTEMPTS:
                raise
            time.sleep(attempt * _PAUSE_SECONDS)
    if Heartbeat.read(table.folder):
        # A commit that this overtook starts again, and must not be overtaken time after time.
        time.sleep(_PAUSE_SECONDS)
