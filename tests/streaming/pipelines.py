"""What the tests of the loop and its sources share. The loop is given no models."""

from concurrent.futures import Future
from functools import cache

from deadpan.inputs.settings import InputSettings
from deadpan.records import Result
from deadpan.store.view import raw_rows
from deadpan.streaming.kafka.reading import Reader
from deadpan.streaming.pipeline import Pipeline
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.settings import StreamSettings
from tests.streaming import hazards


def at_once(posts):
    results = Future()
    results.set_result([Result()] * len(posts))
    return results


def pipeline(source, table, score=at_once, **limits):
    return Pipeline(source, score, table, StreamSettings(commit_seconds=1e-9, **limits))


def selector(**settings):
    return Selector(SelectionSettings(**settings), hazards.no_language)


@cache
def reader(*watches):
    """Shared, since each starts a process. That ends with the tests."""
    return Reader(InputSettings(), selector(watch=list(watches)))


def stored(folder, column="id"):
    return raw_rows(folder).sort("processed_at").select(column).collect()[column].to_list()
