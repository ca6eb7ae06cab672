from contextlib import closing
from functools import partial

import psutil
import pytest

from deadpan.streaming.workers import Broke, Workers
from tests.streaming import hazards


@pytest.fixture
def workers():
    with closing(Workers("test", hazards.prepare, 2)) as started:
        yield started


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ("die", "it died"),
        ("hang", "it hung"),
        ("spin", "it hung"),
        ("raise", "it raised KeyError('unforeseen')"),
    ],
)
def test_a_job_that_breaks_its_worker_is_named_and_the_next_is_done(workers, job, reason):
    assert workers.do(job, 0.02 if reason == "it hung" else 60) == Broke(reason)
    assert psutil.pid_exists(workers.do("fine", 60))


def test_one_process_does_jobs_that_come_in_turn_and_ends_with_the_workers(workers):
    [process] = {workers.do("fine", 60) for _ in range(3)}
    workers.close()
    assert not psutil.pid_exists(process)


def test_a_worker_that_something_else_killed_is_not_held_against_the_next_job(workers):
    psutil.Process(workers.do("fine", 60)).kill()
    assert psutil.pid_exists(workers.do("fine", 60))


def test_a_worker_that_cannot_start_is_waited_for(tmp_path, caplog):
    prepare = partial(hazards.prepare_at_the_second_try, str(tmp_path / "tried"))
    with closing(Workers("test", prepare, 1)) as workers:
        assert psutil.pid_exists(workers.do("fine", 60))
    assert "did not start" in caplog.text
