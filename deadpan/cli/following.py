"""Running the jobs that follow a results folder, in the foreground."""

from collections.abc import Sequence

from deadpan.delivery.follow import Job, in_background
from deadpan.terminal import say, stop_request


def until_interrupted(jobs: Sequence[Job]) -> None:
    with stop_request() as stop, in_background(jobs, say):
        stop.wait()
