"""Running the jobs that follow a results folder, in the foreground."""

from collections.abc import Sequence

from deadpan.delivery.follow import Job, in_background
from deadpan.store.location import Where
from deadpan.terminal import say, stop_request


def until_interrupted(results: Where, jobs: Sequence[Job]) -> None:
    with stop_request() as stop, in_background(results, jobs, say):
        stop.wait()
