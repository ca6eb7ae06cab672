"""Flagged posts that were stored without their explanation, and giving it to them later.

Their rows are changed in place. A second row would be the same record stored twice, and a run of
release 0.1 would go on taking the first one for pending.
"""

from collections.abc import Sequence

import polars as pl

from deadpan.records import EXPLANATION_PENDING
from deadpan.store.checking import reading
from deadpan.store.identity import ROW
from deadpan.store.location import Where
from deadpan.store.rewriting import Survey, replace_files, turn_to_rewrite
from deadpan.store.schema import SCHEMA, Row
from deadpan.store.table import ResultTable

IS_PENDING = pl.col("status") == EXPLANATION_PENDING

_GIVEN = ("key", "processed_at", "text", "image_text", "target", "reply_to_text")
_FILLED = ("explanation", "status")


class PendingExplanations:
    """Reads every file's `status` once, and then only new files'. Not thread-safe."""

    def __init__(self, results: Where) -> None:
        self._table = ResultTable(results)
        self._survey = Survey(self._table, "post", IS_PENDING)

    def count(self) -> int:
        with reading(self._table.folder):
            self._table.refresh()
            return len(self._survey.rows())

    def next(self, limit: int) -> list[Row]:
        """The oldest pending posts, with what the explainer reads of them."""
        with reading(self._table.folder):
            self._table.refresh()
            oldest = self._survey.rows().bottom_k(limit, by="processed_at")["row"]
            rows = self._table.scan(self._survey.holders(oldest)).filter(IS_PENDING)
            wanted = rows.filter(ROW.is_in(oldest.implode())).select(_GIVEN)
            return wanted.sort("processed_at", "key").collect(engine="streaming").to_dicts()

    def fill(self, rows: Sequence[Row], columns: Sequence[Row]) -> None:
        """Give each row from `next` its `explanation` and `status`, in one commit.

        A row that was filled, erased or forgotten meanwhile is left as it is. So after
        `StoreUnavailable` the call can be repeated.
        """
        table, given = self._table, [own | row for row, own in zip(rows, columns, strict=True)]
        answers = pl.DataFrame(given, pl.Schema(SCHEMA)).select(ROW, *_FILLED).unique("row")

        def filled(stored: pl.DataFrame) -> pl.DataFrame:
            asked = stored.with_columns(row=pl.when(IS_PENDING).then(ROW))
            return asked.update(answers, on="row", include_nulls=True).drop("row")

        with reading(table.folder), turn_to_rewrite(table, insist=False):
            # A large file sheds its other pending rows, so that it is not rewritten for each.
            replace_files(table, lambda: self._survey.holders(answers["row"]), filled, IS_PENDING)
