"""Flagged posts that were stored without their explanation, and giving it to them later."""

from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from deadpan.records import EXPLANATION_PENDING
from deadpan.store.checking import reading
from deadpan.store.identity import ROW
from deadpan.store.location import Where
from deadpan.store.log import DataFile
from deadpan.store.rewriting import Survey, replace_files, turn_to_rewrite
from deadpan.store.schema import SCHEMA, Row
from deadpan.store.table import ResultTable

_GIVEN = ("key", "processed_at", "text", "image_text", "target", "reply_to_text")
_FILLED = ("explanation", "status")
_IS_PENDING = pl.col("status") == EXPLANATION_PENDING


class PendingExplanations:
    """Reads every file's `status` once, and then only new files'. Not thread-safe."""

    def __init__(self, results: Where) -> None:
        self.count = 0
        """How many posts were pending at the last `next`."""
        self._table = ResultTable(results)
        self._survey = Survey(self._table, "post", _IS_PENDING)
        self._answered: tuple[object, list[Row]] = (None, [])

    def next(self, limit: int) -> list[Row]:
        """The oldest pending posts, with what the explainer reads of them."""
        with reading(self._table.folder):
            self._table.refresh()
            sources = self._sources(limit)
            if self._answered[0] != (limit, sources):
                rows = self._table.files.scan(sources).filter(_IS_PENDING).select(_GIVEN)
                oldest = rows.sort("processed_at", "key").head(limit).collect(engine="streaming")
                self._answered = ((limit, sources), oldest.to_dicts())
        self.count = sum(holder.count for holder in self._survey.holders())
        return [dict(row) for row in self._answered[1]]

    def fill(self, rows: Sequence[Row], columns: Sequence[Row]) -> None:
        """Give each row from `next` its `explanation` and `status`, in one commit.

        A row that was filled, erased or forgotten meanwhile is left as it is. So after
        `StoreUnavailable` the call can be repeated.
        """
        types = {name: pl.Schema(SCHEMA)[name] for name in ("key", "processed_at", *_FILLED)}
        given = [values | row for row, values in zip(rows, columns, strict=True)]
        answers = pl.DataFrame(given, types).select(ROW, "processed_at", *_FILLED).unique("row")
        times = answers["processed_at"]

        def holding() -> list[DataFile]:
            holders = self._survey.holders()
            return [
                each.file for each in holders if times.is_between(each.oldest, each.newest).any()
            ]

        def filled(stored: pl.DataFrame) -> pl.DataFrame:
            asked = stored.with_columns(row=pl.when(_IS_PENDING).then(ROW))
            found = answers.select("row", *_FILLED)
            return asked.update(found, on="row", include_nulls=True).drop("row")

        if len(answers):
            with reading(self._table.folder), turn_to_rewrite(self._table, insist=False):
                # A large file sheds its other pending rows, so that it is not rewritten for each.
                replace_files(self._table, holding, filled, shed=_IS_PENDING)

    def _sources(self, limit: int) -> list[str]:
        """The files that may hold one of the `limit` oldest rows."""
        chosen: list[str] = []
        count, enough_by = 0, datetime.min.replace(tzinfo=UTC)
        for holder in sorted(self._survey.holders(), key=lambda holder: holder.oldest):
            if count < limit:
                count, enough_by = count + holder.count, max(enough_by, holder.newest)
            elif holder.oldest > enough_by:
                break
            chosen.append(holder.file.name)
        return chosen
