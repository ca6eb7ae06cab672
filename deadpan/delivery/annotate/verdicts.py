"""The columns that are added, and their values for each record of a file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from deadpan.errors import StreamError
from deadpan.inputs.archives.contents import DamageRecord
from deadpan.inputs.archives.record import Record
from deadpan.inputs.formats.reading import EMPTY
from deadpan.records import Item, Post, Rejected, Result, ToScore
from deadpan.streaming.chunks import local_pictures

Score = Callable[[Sequence[ToScore]], list[Result]]
Cell = str | float | bool | None

ADDED = ("sentiment", "sarcastic", "score", "target", "explanation", "status")

_RECORDS_AT_ONCE = 256
_BYTES_AT_ONCE = 64 << 20
_SCORE_DIGITS = 4


@dataclass(frozen=True)
class Verdict:
    record: Record
    cells: tuple[Cell, ...]
    """One for each of `ADDED`."""
    is_post: bool

    @property
    def number(self) -> int:
        """Of its row or line."""
        return self.record.row.number if self.record.row else self.record.offset


def free_names(taken: Iterable[str]) -> list[str]:
    """Names for `ADDED` that the file does not use, even if it was annotated before."""
    used = {name.strip().casefold() for name in taken}
    prefixes = (f"deadpan{number if number > 1 else ''}_" for number in count(1))
    choices = ([prefix + name for name in ADDED] for prefix in prefixes)
    return next(names for names in choices if used.isdisjoint(names))


def judge(records: Iterable[Record], score: Score, tally: Counter[str]) -> Iterator[Verdict]:
    """`tally` counts the `rows`, the `sarcastic` and `negative` ones, and each status."""
    for batch in _batches(records):
        posts = [post for _, post in batch if isinstance(post, ToScore)]
        results = iter(score(posts) if posts else [])
        for record, post in batch:
            found: dict[str, Cell] = dict.fromkeys(ADDED)
            if isinstance(post, ToScore):
                result = next(results)
                found = {name: getattr(result, name) for name in ADDED}
                found["score"] = result.score and round(result.score, _SCORE_DIGITS)
                tally.update(
                    sarcastic=bool(result.sarcastic), negative=result.sentiment == "negative"
                )
                tally.update([result.status] if result.status and result.score is None else [])
            else:
                found["status"] = post
                tally[post] += 1
            tally["rows"] += 1
            yield Verdict(record, tuple(found.values()), isinstance(post, ToScore))


class ByNumber:
    """Hands verdicts out to rows that are asked for in order."""

    def __init__(self, verdicts: Iterator[Verdict]) -> None:
        self._verdicts = verdicts
        self.next = next(verdicts, None)

    def take(self, number: int) -> Verdict | None:
        if self.next is None or self.next.number != number:
            return None
        taken, self.next = self.next, next(self._verdicts, None)
        return taken


def _batches(records: Iterable[Record]) -> Iterator[list[tuple[Record, ToScore | str]]]:
    """Each record with its post, or with the status that says why it has none."""
    batch: list[tuple[Record, ToScore | str]] = []
    size = 0
    for record in records:
        if not (items := record.parse()):  # A row of totals, or a notice.
            continue
        if isinstance(record, DamageRecord) and isinstance(items[0], Rejected):
            raise StreamError(f"{record.source}: {items[0].error}.")
        if len(items) == 1 and isinstance(items[0], Post):
            pictures = local_pictures(items[0], record)
            size += sum(len(each) for each in pictures.values() if isinstance(each, bytes))
            batch.append((record, ToScore(items[0], pictures)))
        else:
            batch.append((record, _why_not(items)))
        size += len(record.raw)
        if len(batch) >= _RECORDS_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch


def _why_not(items: Sequence[Item]) -> str:
    if len(items) > 1:
        return "several_posts"
    if isinstance(items[0], Rejected):
        return "nothing_to_score" if items[0].error.startswith(EMPTY) else "unreadable"
    return "deleted"
