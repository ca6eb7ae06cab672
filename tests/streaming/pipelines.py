"""What the tests of the loop and its sources share. The loop is given no models."""

from concurrent.futures import Future

from deadpan.store.schema import to_row
from deadpan.store.view import raw_rows
from deadpan.streaming.pipeline import Pipeline
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.settings import StreamSettings


def rows_of(entries):
    return [to_row(entry.item, entry.origin) for entry in entries]


def at_once(entries):
    rows = Future()
    rows.set_result(rows_of(entries))
    return rows


def pipeline(source, table, score=at_once, **limits):
    return Pipeline(source, score, table, StreamSettings(commit_seconds=1e-9, **limits))


def selector(**settings):
    return Selector(SelectionSettings(**settings), lambda text: None)


def stored(folder, column="id"):
    return raw_rows(folder).sort("processed_at").select(column).collect()[column].to_list()
