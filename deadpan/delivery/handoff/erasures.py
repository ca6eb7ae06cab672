"""Which of the posts that a receiver may have are deleted since."""

from datetime import UTC, datetime, timedelta

import polars as pl

from deadpan.delivery.handoff import stored
from deadpan.delivery.handoff.cursor import Erasure, Offer, Place
from deadpan.store.checking import reading
from deadpan.store.deletions import DELETION_COLUMNS, FORGET
from deadpan.store.reader import TableReader
from deadpan.store.sieve import relevant_deletions
from deadpan.store.view import deleted_posts

_NEWER = timedelta(seconds=1)
"""An erasure is dated this far after the last message about its post, a late explanation too."""


def erasures_after(
    table: TableReader, place: Place, offers: list[Offer]
) -> tuple[list[Erasure], Place]:
    """For the deletions committed after `place`, with the place after those."""
    with reading(table.folder):
        deletions, place = _deletions_after(table, place)
        if deletions.is_empty() or not offers:
            return [], place
        table.refresh()
        columns = list(Erasure.model_fields)
        was_offered = pl.any_horizontal(offer.test for offer in offers)
        hidden = deleted_posts(table, deletions).filter(was_offered).select(columns).collect()
    # `forget` leaves no row that could tell whether a post was sent.
    forgotten = deletions.filter(pl.col("source") == FORGET, pl.col("author").is_null())
    posts = pl.concat([forgotten, hidden], how="diagonal").select(columns)
    last_stored = pl.max_horizontal(
        pl.col("processed_at").max().over("key"), deletions.select("processed_at").max().item()
    )
    dated = posts.with_columns(processed_at=last_stored + _NEWER)
    latest = dated.unique("key", keep="last", maintain_order=True)
    return [Erasure(**post) for post in latest.iter_rows(named=True)], place


def _deletions_after(table: TableReader, place: Place) -> tuple[pl.DataFrame, Place]:
    """All at once, since finding what they hide is one pass over the table however many."""
    first, found = place, [table.files.scan([])]
    try:
        while commits := stored.committed_after(table.files, place, "delete"):
            place = commits.place
            found.append(commits.rows)
    except stored.HistoryGone:
        now = datetime.now(UTC)
        table.refresh()
        place = Place(version=table.version, at=now)
        found = [
            relevant_deletions(table).filter(pl.col("processed_at") >= first.at - stored.OVERLAP)
        ]
        # The sieve keeps only deletions of posts that are stored, and forgotten ones are not.
        of_forget = table.rows().filter(kind="delete", source=FORGET)
        found.append(of_forget.filter(pl.col("processed_at") >= first.at - stored.OVERLAP))
    return pl.concat(rows.select(DELETION_COLUMNS) for rows in found).collect(), place
