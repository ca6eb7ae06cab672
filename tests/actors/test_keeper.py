"""The keeper on a real broker and table, with replicas that answer as the test says."""

import asyncio
from collections import Counter
from contextlib import closing

import pytest

from deadpan.actors import keeper, trend
from deadpan.actors.feed import Feed
from deadpan.actors.load import HOLD
from deadpan.actors.status import ConsumerStatus
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from deadpan.store.troubles import TroubleNote
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from deadpan.streaming.kafka.topics import Subscription
from deadpan.streaming.scoring import Scorer
from deadpan.streaming.timings import Timings
from tests.streaming.pipelines import stored
from tests.streaming.recorder import Recorder
from tests.support import store


class Fleet:
    deployments = ("Consumer", "Detector", "Explainer")

    def __init__(self):
        self.answers = {"Consumer": [consumer("a", 0)], "Detector": [None], "Explainer": [None]}
        self.told = {}

    async def note(self, deployment, load):
        self.told[deployment] = load
        return self.answers[deployment]

    async def stop_consumers(self):
        return self.answers["Consumer"]


def consumer(name, posts, **waiting):
    return ConsumerStatus(name, Counter(post=posts), Timings(), waiting, None)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


@pytest.fixture
def keep(brokers, topic, tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(keeper, "_SLOW_LOOK_SECONDS", 0.05)
    ensure_topic(brokers, topic, 1)
    table = ResultTable.create(tmp_path)

    def run(story, models=None):
        async def told():
            fleet, feed = Fleet(), Feed(Subscription(brokers, (topic,)), table.folder, table.id)
            kept = keeper.Keeper(feed, fleet, Scorer(models or Recorder(), None), "http://api")
            try:
                await story(kept.status, fleet)
            finally:
                await kept.stop()

        asyncio.run(told())

    return run


def test_a_feed_that_stands_still_shows_with_its_place(keep, brokers, topic, tmp_path, monkeypatch):
    monkeypatch.setattr(trend, "STALL_SECONDS", 0.2)
    with closing(open_producer(brokers)) as producer:
        producer.send(topic, b"{}").get(60)

    async def story(status, fleet):
        fleet.answers["Detector"] = []
        await until(lambda: (beat := Heartbeat.read(tmp_path)) and beat.waiting)
        assert status.waiting["feed"].endswith(f"{topic}/0 at offset 0. No detector is up.")
        assert (Heartbeat.read(tmp_path).lag, status.replicas["Detector"]) == (1, 0)
        await until(lambda: fleet.told["Detector"] == HOLD)

    keep(story)


def test_what_a_consumer_waits_for_shows_until_it_is_over(keep):
    async def story(status, fleet):
        fleet.answers["Consumer"] = [consumer("a", 0), consumer("b", 0, registry="It is away.")]
        await until(lambda: status.waiting == {"registry": "It is away."})
        fleet.answers["Consumer"].pop()
        await until(lambda: not status.waiting)

    keep(story)


def test_a_hand_off_that_fails_shows_until_it_works(keep, tmp_path):
    async def story(status, _):
        (note := TroubleNote(tmp_path, "Hand-off")).keep("It answered 401.")
        await until(lambda: status.delivery_failures == {"Hand-off": "It answered 401."})
        note.keep(None)
        await until(lambda: not status.delivery_failures)

    keep(story)


def test_the_tally_outlives_its_consumers_and_more_detectors_widen_them(keep):
    async def story(status, fleet):
        fleet.answers["Consumer"] = [consumer("a", 5)]
        await until(lambda: status.tally["post"] == 5)
        fleet.answers |= {"Consumer": [consumer("b", 2)], "Detector": [None] * 3}
        await until(lambda: fleet.told["Consumer"].widening == 3)
        assert status.tally["post"] == 7

    keep(story)


def test_pending_posts_are_counted_while_the_explainer_is_dead_and_then_explained(keep, tmp_path):
    pending = {"status": "explanation_pending", "target": "@acme"}
    store(tmp_path, [{"key": str(n), "text": f"sure {n}"} | pending for n in range(40)])
    models = Recorder()
    models.explainer_is_up.clear()

    async def story(status, _):
        await until(lambda: status.pending == 40)
        models.explainer_is_up.set()
        await until(lambda: status.pending == 0)

    keep(story, models)
    assert stored(tmp_path, "explanation") == [f"not sure {n}" for n in range(40)]
    assert {query.target for query in models.explained} == {"@acme"}
