import pytest

from deadpan.backoff import Backoff, retry_after


def test_pauses_start_afresh_after_a_success():
    backoff = Backoff(10, 60)
    assert backoff.due
    assert [backoff.failed() // 10 for _ in range(2)] == [1, 2]
    assert backoff.failed(at_least=500) == 500
    assert not backoff.due
    backoff.succeeded()
    assert backoff.due
    assert backoff.failed() // 10 == 1


@pytest.mark.parametrize("header", [None, "", "soon", "-5", "nan", "Wed, 21 Oct 2015 07:28:00 GMT"])
def test_a_retry_after_that_is_unreadable_or_past_asks_for_nothing(header):
    assert retry_after(header) == 0
