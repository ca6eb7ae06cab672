"""Changing stored rows beside a run that goes on writing."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from itertools import count

from deltalake import CommitProperties, WriterProperties
from deltalake.exceptions import DeltaError

from deadpan.backoff import Backoff
from deadpan.errors import StoreUnavailable
from deadpan.store.files import STATE_FOLDER, Busy
from deadpan.store.table import ResultTable

COMPRESSED = WriterProperties(compression="ZSTD")
PATIENT = CommitProperties(max_commit_retries=200)
"""delta-rs takes far longer over an attempt than a live writer does, and so loses many."""

_KEYS_AT_ONCE = 10_000
_ATTEMPTS = 3
_TURN_SECONDS = 20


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


@contextmanager
def turn_to_rewrite(table: ResultTable, *, insist: bool) -> Iterator[None]:
    """Of two rewrites of one file the slower fails, so frequent short ones would starve a long one.

    Nothing depends on the lock to be correct. If its holder takes long, or is frozen, a caller
    that insists goes ahead without it.
    """
    deadline = time.monotonic() + _TURN_SECONDS
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(table.files.lock(f"{STATE_FOLDER}/rewriting.lock"))
                break
            except Busy:
                if time.monotonic() < deadline:
                    time.sleep(0.1)
                elif insist:
                    break
                else:
                    raise StoreUnavailable(f"Upkeep is rewriting {table.folder}.") from None
        yield


def rewrite(table: ResultTable, change: Callable[[], object]) -> None:
    """Make a change to `table.delta`, again if another rewrite got in its way."""
    backoff = Backoff()
    for attempt in count(1):
        try:
            with turn_to_rewrite(table, insist=True):
                table.refresh()
                change()
            return
        except (OSError, DeltaError):
            if attempt == _ATTEMPTS:
                raise
            time.sleep(backoff.failed())
