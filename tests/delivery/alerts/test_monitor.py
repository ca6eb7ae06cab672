import json
import logging
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from deadpan.delivery.alerts.checks import Checks
from deadpan.delivery.alerts.monitor import Monitor
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.errors import StreamError
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from tests.delivery.alerts.feeds import calm, complaints, days, post, spike
from tests.delivery.receiver import SECRET, Receiver
from tests.support import store, wait_for

MINUTE = timedelta(minutes=1)


@pytest.fixture
def now():
    return datetime.now(UTC).replace(second=0, microsecond=0)


def check(results, *moments, listening_since=None, **settings):
    """Start a monitor, let it work once at each moment, and return what it said."""
    said, clock = [], iter(moments).__next__
    options = {"clock": clock, "listening_since": listening_since}
    with closing(Monitor(results, AlertSettings(**settings), said.append, **options)) as monitor:
        for _ in moments:
            monitor.step()
    return "\n".join(said)


def test_a_spike_is_sent_once_with_its_terms_and_examples(tmp_path, now):
    store(tmp_path, spike(now))
    with Receiver() as hook:
        said = check(tmp_path, now, now + MINUTE, alert_webhook=hook.url)
        assert check(tmp_path, now, now + 2 * MINUTE, alert_webhook=hook.url) == ""
    [alert] = hook.attempts
    assert (alert["kind"], alert["measure"], alert["watch"]) == ("spike", "sarcasm", "air")
    assert alert["link"].startswith("http://127.0.0.1:8050/?watch=air&since=")
    assert alert["link"].endswith("show=sarcastic")
    assert alert["terms"] == ["lost baggage"]
    assert [example["explanation"] for example in alert["examples"]] == [
        "The author is annoyed."
    ] * 3
    assert alert["id"] in said
    assert f"{alert['flagged']} sarcastic posts in the 10 min to" in said
    [backtest] = Checks(tmp_path, AlertSettings(), print).backtest(None, None)
    assert backtest.id == alert["id"]


def test_a_failed_delivery_is_retried_under_the_same_id(tmp_path, now, caplog):
    caplog.set_level(logging.DEBUG)
    store(tmp_path, spike(now))
    said, statuses = [], iter([503, 200])
    with Receiver(lambda _: next(statuses)) as hook, Receiver() as slack:
        settings = AlertSettings(alert_webhook=hook.url, alert_slack=slack.url)
        with closing(Monitor(tmp_path, settings, said.append, clock=lambda: now)) as monitor:
            wait_for(lambda: monitor.step() or hook.accepted)
    assert len({attempt["id"] for attempt in hook.attempts}) == len(slack.attempts) == 1
    assert "HTTP 503" in said[-1]
    assert SECRET not in f"{said} {caplog.text} {(tmp_path / '_deadpan/alerts.json').read_text()}"


def test_an_unsent_alert_survives_a_restart_without_posts_deleted_since(tmp_path, now):
    table = store(tmp_path, spike(now))
    with Receiver(lambda _: 500) as hook:
        check(tmp_path, now, alert_webhook=hook.url)
        deleted = hook.attempts[0]["examples"][0]["key"]
        table.append([{"kind": "delete", "key": deleted}])
        hook.answer = lambda _: 200
        check(tmp_path, now + 5 * MINUTE, alert_webhook=hook.url)
    [alert] = hook.accepted
    assert alert["id"] == hook.attempts[0]["id"]
    assert deleted not in [example["key"] for example in alert["examples"]]
    assert "baggage" not in (tmp_path / "_deadpan/alerts.json").read_text()


def test_an_alert_nobody_took_for_a_day_is_given_up_aloud(tmp_path, now):
    store(tmp_path, spike(now))
    with Receiver(lambda _: 500) as hook:
        settings = {"alert_webhook": hook.url, "alert_silence_minutes": 0}
        check(tmp_path, now, **settings)
        assert "Gave up" in check(tmp_path, now + timedelta(hours=25), **settings)
    assert len(hook.attempts) == 1


def test_what_a_monitor_without_a_webhook_raises_is_sent_by_the_one_with_it(tmp_path, now):
    store(tmp_path, spike(now))
    with Receiver() as hook:
        assert check(tmp_path, now - 20 * MINUTE, alert_webhook=hook.url) == ""
        assert "spiking" in check(tmp_path, now)
        check(tmp_path, now, alert_webhook=hook.url)
    assert len(hook.accepted) == 1


def test_a_pipeline_that_runs_late_still_raises_the_spike_once(tmp_path, now):
    hourly, onset = [12] * 24, now - 300 * MINUTE
    store(tmp_path, days(onset - timedelta(days=4), 4, hourly))
    said, clock = [], iter(now + n * MINUTE for n in range(4)).__next__
    monitor = Monitor(tmp_path, AlertSettings(), said.append, clock=clock)
    monitor.step()
    assert said == []
    for _ in range(2):  # The second lot, from a slower partition, moves the spike's start.
        store(tmp_path, complaints(onset, 2, 50, text="On hold for hours", target="@air"))
        monitor.step()
    monitor.step()
    assert [line[:29] for line in said if "spiking" in line] == ["Complaints are spiking in air"]
    assert "  Aimed at: @air" in said
    assert check(tmp_path, now + 5 * MINUTE) == ""


def test_a_spike_of_days_ago_wakes_nobody(tmp_path, now):
    store(tmp_path, spike(now - timedelta(hours=25)))
    assert check(tmp_path, now, now + MINUTE) == ""


def test_a_night_that_is_always_quiet_is_no_silence(tmp_path, now):
    store(tmp_path, days(now - timedelta(days=4), 4, [0] * 8 + [60] * 16))
    assert check(tmp_path, now + timedelta(hours=7)) == ""
    assert "silent" in check(tmp_path, now + timedelta(hours=9))


def test_impossible_dates_do_not_upset_a_backtest(tmp_path, now):
    odd = [post(datetime(year, 12, 31, 23, 59, 30, tzinfo=UTC), True) for year in (1, 1776, 9999)]
    store(tmp_path, spike(now) + odd)
    checks = Checks(tmp_path, AlertSettings(), print)
    for period in (
        (None, None),
        (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)),
    ):
        assert [message.alert.kind for message in checks.backtest(*period)] == ["spike"]
    assert "spiking" in check(tmp_path, now)


def test_what_the_last_release_still_owed_is_sent(released):
    ledger = released / "results/_deadpan/alerts.json"
    ledger.write_text(ledger.read_text().replace('"owed":[]', '"owed":["webhook"]'))
    with Receiver() as hook:
        check(released / "results", datetime(2026, 3, 2, 13, tzinfo=UTC), alert_webhook=hook.url)
    assert [alert["id"] for alert in hook.accepted] == ["434b473285ba66fa", "5afa02d995a4b68b"]
    assert "60 sarcastic posts" in hook.accepted[0]["summary"]
    assert "usual 15" in hook.accepted[0]["summary"]


def test_undated_posts_get_one_notice_and_no_alert(tmp_path, now):
    store(tmp_path, spike(now, created_at=None))
    [notice] = check(tmp_path, now, now + MINUTE).splitlines()
    assert "created_at" in notice


def test_a_silent_feed_raises_one_alert_however_long_it_lasts(tmp_path, now):
    store(tmp_path, calm(now, 10))
    assert check(tmp_path, now + 10 * MINUTE) == ""
    assert "silent" in check(tmp_path, now + 20 * MINUTE)
    assert (
        check(tmp_path, now + 21 * MINUTE, now + timedelta(days=3), now + timedelta(days=4)) == ""
    )


def test_a_run_that_never_gets_a_post_is_silent_but_not_for_its_own_downtime(tmp_path, now):
    ResultTable.create(tmp_path)
    start = now + 120 * MINUTE
    assert check(tmp_path, start + MINUTE, listening_since=start) == ""
    assert "silent" in check(tmp_path, start + 16 * MINUTE, listening_since=start)


def test_a_shrinking_lag_is_no_silence_and_a_stuck_one_is(tmp_path, now):
    store(tmp_path, calm(now, 10))
    said, moments = [], (now + minute * MINUTE for minute in range(20, 30))
    monitor = Monitor(tmp_path, AlertSettings(), said.append, clock=moments.__next__)
    for lag in (9000, 5000, 5000):
        assert said == []
        Heartbeat(api_url=None, lag=lag).write(tmp_path)
        monitor.step()
    assert "5,000. The pipeline has stalled" in said[1]


def test_post_text_reaches_slack_and_the_terminal_as_plain_text(tmp_path, now):
    text = "<!channel> *bold* <https://evil.example|bank> \x1b[2J" + "&" * 5000
    hostile = {"text": text, "explanation": "<!here>", "watches": ["<!here>"]}
    rows = spike(now, url="https://a.example/|x> <!everyone", **hostile)
    store(tmp_path, [row | {"author": f"<@U{row['id']}>"} for row in rows])
    with Receiver() as slack:
        said = check(tmp_path, now, alert_slack=slack.url)
    [message] = slack.accepted
    assert not any(message[flag] for flag in ("mrkdwn", "unfurl_links", "unfurl_media"))
    assert "&lt;!channel&gt;" in json.dumps(message)
    link = message["blocks"][-1]["elements"].pop(0)["text"]
    assert link.startswith("<http://127.0.0.1:8050/?watch=%3C%21here%3E&amp;")
    assert "<" not in json.dumps(message)
    for block in message["blocks"]:
        for part in block.get("elements", [block["text"]] if "text" in block else []):
            assert part["type"] == "plain_text"
            assert 0 < len(part["text"]) <= 3000
    assert "<!channel>" in said
    assert "\x1b" not in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"format_version": 2}', "Upgrade"), ("{", "damaged"), ("[]", "damaged")],
)
def test_a_ledger_that_cannot_be_read_is_left_as_it_is(tmp_path, now, content, cause):
    ResultTable.create(tmp_path)
    ledger = tmp_path / "_deadpan/alerts.json"
    ledger.parent.mkdir(exist_ok=True)
    ledger.write_text(content)
    with pytest.raises(StreamError, match=cause):
        check(tmp_path, now)
    assert ledger.read_text() == content
