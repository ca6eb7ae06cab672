"""A real broker, a real `deadpan run`, and a steady feed, to be broken in many ways.

The quick tests and `benchmarks/soak.py` share it. Posts repeat the demo's texts, so the models
answer most from their cache, and the time goes to the pipeline.
"""

import json
import os
import random
import resource
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path

import httpx
import polars as pl
import psutil
from kafka.errors import KafkaError

from deadpan.errors import StreamError
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from deadpan.streaming.kafka.broker import free_port, local_broker
from deadpan.streaming.kafka.client import admin, describe_topic, ensure_topic, open_producer
from deadpan.streaming.kafka.lag import LagMeter
from deadpan.streaming.kafka.source import SESSION_SECONDS
from deadpan.streaming.kafka.topics import Subscription
from tests.faults.hooks.sitecustomize import POISON
from tests.processes import Running
from tests.support import DEADPAN, ROOT, deadpan, wait_for

TOPIC = "posts"
TEXTS = [
    line.partition(" [")[0]
    for line in (ROOT / "deadpan/cli/demo/posts.txt").read_text().splitlines()
]
PATIENCE = 300


def with_hooks(switches):
    switches.mkdir(exist_ok=True)
    hooks = {"PYTHONPATH": str(Path(__file__).parent / "hooks"), "FAULT_SWITCHES": str(switches)}
    return os.environ | hooks


class Rig(ExitStack):
    def __init__(self, folder, seed, per_second):
        super().__init__()
        self.folder, self.out, self.chance = folder, folder / "results", random.Random(seed)
        self.per_second, self.sent, self.poisoned, self.forgotten = per_second, set(), set(), set()
        self._numbers, self._sending, self._ended = count(), threading.Lock(), threading.Event()
        self._port, self._kafka, self._runs = free_port(), self.enter_context(ExitStack()), count()
        self._start_broker()
        ensure_topic(self.brokers, TOPIC, 4)
        self._producer = open_producer(self.brokers)
        self.callback(lambda: self._producer.close(timeout=5))
        self.run = self.start_run(consumers=2)
        threading.Thread(target=self._feed, daemon=True).start()
        self.callback(self._ended.set)

    def start_run(self, consumers):
        settings = {"DEADPAN_CONSUMERS": str(consumers), "DEADPAN_EXPLAIN_TIMEOUT": "4"}
        flags = ["--brokers", self.brokers, "--topic", TOPIC, "--out", self.out, "--http-port", 0]
        environment = with_hooks(self.folder / "switches") | settings
        log = self.folder / f"run{next(self._runs)}.log"
        run = self.enter_context(Running([*DEADPAN, "run", *flags], log, env=environment))
        run.prints("Ctrl-C stops")
        return run

    def send(self, texts):
        """Returns the ids that Kafka confirmed."""
        with self._sending:
            sent, confirmed = {}, set()
            for text in texts:
                name = str(next(self._numbers))
                message = json.dumps({"id": name, "text": text, "lang": "en"}).encode()
                with suppress(KafkaError):
                    sent[name] = self._producer.send(TOPIC, message, name.encode())
            for name, confirmation in sent.items():
                with suppress(KafkaError):
                    confirmation.get(PATIENCE)
                    confirmed.add(name)
            self.sent |= confirmed
            return confirmed

    def catch_up(self):
        """Until all that the topic holds now is stored."""

        def measure():
            with (
                suppress(StreamError),
                closing(
                    LagMeter(Subscription(self.brokers, (TOPIC,)), ResultTable(self.out))
                ) as meter,
            ):
                goal = meter.measure().ends
                return self.run.until(
                    lambda: time.sleep(0.4) or not meter.measure().short_of(goal), PATIENCE
                )

        wait_for(measure, PATIENCE)

    def recover(self):
        """Until every replica is back, and a post sent after that is stored."""
        wanted = {"Consumer": 2, "Detector": 1, "Explainer": 1}
        self.run.until(lambda: {name: len(self.run.replicas(name)) for name in wanted} == wanted)
        self.send(TEXTS[:8])
        self.catch_up()

    def audit(self):
        """How many records are lost, stored twice, and rejected without cause."""
        sent = self.sent - self.forgotten
        self.catch_up()
        named = pl.coalesce("id", pl.col("raw").str.json_path_match("$.id")).alias("id")
        rows = raw_rows(self.out).select(named, "kind", "partition", "offset").collect()
        blamed = set(rows.filter(kind="rejected")["id"])
        return Counter(
            lost=len(sent - set(rows["id"])),
            duplicated=len(rows) - rows.n_unique(["id", "partition", "offset"]),
            misjudged=len(blamed ^ self.poisoned),
        )

    def pending(self):
        waiting = raw_rows(self.out).filter(status="explanation_pending")
        return waiting.select(pl.len()).collect().item()

    def kill_consumer(self):
        self._kill("Consumer")

    def kill_detector(self):
        self._kill("Detector")

    def kill_explainer(self):
        self._kill("Explainer")

    def kill_gateway(self):
        self._kill("Gateway")

    def kill_before_commit(self):
        switch = self.folder / "switches/die_before_commit"
        switch.touch()
        self.run.until(lambda: not switch.exists())

    def kill_run(self):
        self._at_a_random_moment()
        self.run.kill()
        self.run = self.start_run(consumers=2)

    def freeze_consumer(self):
        self._at_a_random_moment()
        zombie = self.chance.choice(self.run.replicas("Consumer"))
        zombie.suspend()
        time.sleep(SESSION_SECONDS)
        self.catch_up()  # The other consumer has taken over.
        with suppress(psutil.NoSuchProcess):
            zombie.resume()

    def restart_broker(self):
        said = self.run.output.count("does not answer")
        self._broker.process.kill()
        self._kafka.close()
        self.run.until(lambda: self.run.output.count("does not answer") > said)
        self._start_broker()

    def add_partitions(self):
        more = describe_topic(self.brokers, TOPIC).partitions + 1
        with self._sending, admin(self.brokers, "add a partition") as client:
            client.create_partitions({TOPIC: more})
            self._reconnect()
        self.send(TEXTS)

    def recreate_topic(self):
        with self._sending:
            self.catch_up()  # What is unread goes with its topic.
            with admin(self.brokers, "delete the topic") as client:
                client.delete_topics([TOPIC])
                time.sleep(2)
                assert TOPIC not in client.list_topics(), "a client has brought the topic back"
            ensure_topic(self.brokers, TOPIC, 4)
            self._reconnect()

    def fill_store(self):
        """The kernel refuses the consumers' writes, as it does on a full disk."""
        consumers, unlimited = self.run.replicas("Consumer"), resource.RLIM_INFINITY
        for consumer in consumers:
            consumer.rlimit(resource.RLIMIT_FSIZE, (100, unlimited))
        self.run.until(lambda: (beat := Heartbeat.read(self.out)) and beat.waiting)
        for consumer in consumers:
            consumer.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))

    def unmount_store(self):
        said = self.run.output.count("Waiting for it")
        self.out.rename(away := self.folder / "away")
        self.run.until(lambda: self.run.output.count("Waiting for it") > said)
        away.rename(self.out)

    def poison_detector(self):
        self.poisoned |= self.send([POISON])

    def lose_explainer(self):
        switch = self.folder / "switches/no_explainer"
        switch.touch()
        self._kill("Explainer")
        self.send(["Oh, wonderful /s"])
        self.run.until(lambda: time.sleep(1) or self.pending())
        self.catch_up()
        switch.unlink()
        self.run.until(lambda: time.sleep(1) or not self.pending())

    def compact_and_erase(self):
        victim = min(self.sent - self.poisoned - self.forgotten, key=int)
        self.forgotten.add(victim)
        for arguments in (["compact"], ["forget", "--id", victim]):
            done = deadpan(arguments[0], self.out, *arguments[1:])
            assert done.returncode == 0, done.stderr
        assert raw_rows(self.out).filter(kind="post", id=victim).collect().is_empty()

    def run_twice(self):
        """Its consumer joins the group, and leaves it again."""
        second = self.start_run(consumers=1)
        second.until(lambda: self.send(TEXTS[:8]) and self._has_stored(second))
        assert second.interrupt() == 0, second.output

    def _has_stored(self, run):
        time.sleep(1)
        url = run.prints(r"(http://\S+)/v1/analyze")[1]
        return httpx.get(f"{url}/v1/status", trust_env=False, timeout=60).json()["stored"]

    def _kill(self, deployment):
        self._at_a_random_moment()
        victim = self.chance.choice(self.run.until(lambda: self.run.replicas(deployment)))
        victim.kill()
        psutil.wait_procs([victim], timeout=5)

    def _at_a_random_moment(self):
        time.sleep(self.chance.uniform(0, 2))

    def _start_broker(self):
        self._broker = self._kafka.enter_context(local_broker(self.folder / "kafka", self._port))
        self.brokers = self._broker.address

    def _reconnect(self):
        self._producer.close(timeout=5)
        self._producer = open_producer(self.brokers)

    def _feed(self):
        texts = random.Random(0)
        while not self._ended.wait(0.5):
            self.send(texts.choices(TEXTS, k=self.per_second // 2))


FAULTS = [
    Rig.kill_consumer,
    Rig.kill_detector,
    Rig.kill_explainer,
    Rig.kill_gateway,
    Rig.kill_before_commit,
    Rig.freeze_consumer,
    Rig.restart_broker,
    Rig.add_partitions,
    Rig.recreate_topic,
    Rig.fill_store,
    Rig.unmount_store,
    Rig.poison_detector,
    Rig.lose_explainer,
    Rig.compact_and_erase,
    Rig.run_twice,
    Rig.kill_run,
]
