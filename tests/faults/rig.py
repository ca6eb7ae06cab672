"""A real broker, a real `deadpan run`, and a steady feed, to be broken in many ways.

`tests/faults` and `benchmarks/soak.py` share it. No two posts have the same text. The models are
stand-ins unless the shipped ones are asked for, so the time goes to the pipeline.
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
from kafka import KafkaProducer
from kafka.errors import KafkaError

from deadpan.errors import StreamError
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.log import entry_name
from deadpan.store.repair import repair
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from deadpan.streaming.hosts import free_port
from deadpan.streaming.kafka.broker import local_broker
from deadpan.streaming.kafka.client import admin, describe_topic, ensure_topic, open_producer
from deadpan.streaming.kafka.lag import LagMeter
from deadpan.streaming.kafka.topics import Subscription
from tests.faults.hooks import sitecustomize as hooks
from tests.processes import Running
from tests.support import DEADPAN, deadpan, wait_for

TOPIC = "posts"
TEXTS = [
    f"{feeling} the {thing} {state}"
    for feeling in ("I just love it when", "It is a pity that", "Thanks a lot, @acme:", "FYI")
    for thing in ("train", "lift", "app", "queue")
    for state in ("is late again", "works today", "is closed until Monday")
]
PATIENCE = 900
_NAME_IN_RAW = pl.col("raw").str.extract(r'"id": ?"(\d+)"')
_PLACE = pl.format("{}:{}", "partition", "offset")


def with_hooks(switches):
    switches.mkdir(exist_ok=True)
    return os.environ | {
        "PYTHONPATH": str(Path(hooks.__file__).parent),
        "FAULT_SWITCHES": str(switches),
        "DEADPAN_COMMIT_SECONDS": "0.5",
    }


class Rig(ExitStack):
    def __init__(self, folder, seed, per_second, shipped_models=False):
        super().__init__()
        self.shipped_models, self.switches = shipped_models, folder / "switches"
        self.switches.mkdir()
        if shipped_models:
            (self.switches / "shipped_models").touch()
        self.folder, self.out, self.chance = folder, folder / "results", random.Random(seed)
        self.per_second, self.sent, self.poisoned, self.forgotten = per_second, set(), set(), set()
        self._numbers, self._sending, self._ended = count(), threading.Lock(), threading.Event()
        self._port, self._kafka, self._runs = free_port(), self.enter_context(ExitStack()), count()
        self._erased_names = {}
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
        settings["DEADPAN_IMAGE_TIMEOUT"] = "2"
        flags += ["--watch", "all=-unwanted"]
        environment = with_hooks(self.switches) | settings
        log = self.folder / f"run{next(self._runs)}.log"
        run = self.enter_context(Running([*DEADPAN, "run", *flags], log, env=environment))
        run.prints("Ctrl-C stops")
        return run

    def send(self, texts, producer=None, damage=lambda message: message, **fields):
        """Returns the ids that Kafka confirmed."""
        with self._sending:
            sent, confirmed = {}, set()
            for text in texts:
                name = str(next(self._numbers))
                post = {"id": name, "text": f"No. {name}: {text}", "lang": "en"} | fields
                message = damage(json.dumps(post, ensure_ascii=False).encode())
                with suppress(KafkaError):
                    sent[name] = (producer or self._producer).send(TOPIC, message, name.encode())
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
                    lambda: time.sleep(0.2) or not meter.measure().short_of(goal), PATIENCE
                )

        wait_for(measure, PATIENCE)

    def recover(self):
        """Until every replica is back, and a post sent after that is stored."""
        wanted = {"Consumer": 2, "Detector": 1, "Explainer": 1}

        def all_are_back():
            time.sleep(0.5)  # A look at every process is dear.
            return all(len(self.run.replicas(name)) == count for name, count in wanted.items())

        self.run.until(all_are_back, PATIENCE)
        self.send(TEXTS[:8])
        self.catch_up()

    def audit(self):
        """How many records are lost, stored twice, rejected without cause, or wrongly scored."""
        sent = self.sent - self.forgotten
        self.catch_up()
        earlier = _PLACE.replace_strict(self._erased_names, default=None, return_dtype=pl.String)
        named = pl.coalesce("id", _NAME_IN_RAW, earlier).alias("id")
        columns = ["kind", "partition", "offset", "text", "score"]
        rows = raw_rows(self.out).select(named, *columns).collect()
        scored = rows.filter(kind="post").select("text", "score").drop_nulls("text").iter_rows()
        swapped = sum(score != hooks.stand_in_score(text) for text, score in scored)
        blamed = set(rows.filter(kind="rejected")["id"])
        return Counter(
            lost=len(sent - set(rows["id"])),
            duplicated=len(rows) - rows.n_unique(["id", "partition", "offset"]),
            misjudged=len(blamed ^ self.poisoned) + (0 if self.shipped_models else swapped),
        )

    def reset_switches(self):
        for name in ("die_before_commit", "no_detector", "no_explainer"):
            (self.switches / name).unlink(missing_ok=True)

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
        switch = self.switches / "die_before_commit"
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
        self.send(TEXTS)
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
        self.run.until(lambda: "too large" in (self._waiting() or ""))
        for consumer in consumers:
            consumer.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))

    def unmount_store(self):
        said = self.run.output.count("Waiting for it")
        self.out.rename(away := self.folder / "away")
        self.run.until(lambda: self.run.output.count("Waiting for it") > said)
        away.rename(self.out)

    def poison_detector(self):
        self.poisoned |= self.send([hooks.KILLS_DETECTOR])

    def hang_detector(self):
        self.poisoned |= self.send([hooks.HANGS_DETECTOR])

    def poison_reader(self):
        self.poisoned |= self.send([hooks.KILLS_READER])

    def hang_reader(self):
        self.poisoned |= self.send([hooks.HANGS_READER])

    def poison_fetcher(self):
        self._send_unfetchable(hooks.KILLS_FETCHER)

    def hang_fetcher(self):
        self._send_unfetchable(hooks.HANGS_FETCHER)

    def send_garbage(self):
        self.poisoned |= self.send(["cut short"], damage=lambda message: message[:-9])
        self.poisoned |= self.send(["deep"], damage=lambda message: b"[" * 5_000 + message)

    def send_hostile_unicode(self):
        self.send([marks * 100_000 for marks in ("\u0f73", "\u0316\u0345", "\ufdfa")])

    def send_compressed_bulk(self):
        options = {"compression_type": "zstd", "max_request_size": 64 << 20}
        with closing(KafkaProducer(bootstrap_servers=self.brokers, **options)) as producer:
            self.send(["a" * (2 << 20)] * 3, producer)
            self.poisoned |= self.send(["a" * (40 << 20)], producer)

    def send_many_in_one_record(self):
        names = [str(next(self._numbers)) for _ in range(3_000)]
        lines = (json.dumps({"id": name, "text": f"No. {name} of many"}) for name in names)
        with self._sending:
            self._producer.send(TOPIC, "\n".join(lines).encode()).get(PATIENCE)
            self.sent.update(names)

    def damage_heartbeat(self):
        (self.out / "_deadpan/run.json").write_bytes(b"\0" * 100)
        self.run.until(lambda: Heartbeat.read(self.out))

    def damage_data_file(self):
        self._damage(ResultTable(self.out).data_files("post")[-1].name)

    def damage_log_entry(self):
        self._damage(entry_name(ResultTable(self.out).version))

    def lose_detector(self):
        """The stall shows everywhere, and the consumers let go of their partitions."""
        self.run.until(lambda: not self._waiting())
        (switch := self.switches / "no_detector").touch()
        self._kill("Detector")
        self.run.until(lambda: "Nothing was stored" in (self._waiting() or ""))
        assert self._get(self.run, "readyz").status_code == 503
        assert 'deadpan_waiting{on="feed"} 1.0' in self._get(self.run, "metrics").text
        assert deadpan("status", self.out).returncode == 1
        with admin(self.brokers, "describe the group") as client:
            group = f"deadpan-{ResultTable(self.out).id}"
            self.run.until(lambda: not client.describe_groups([group])[group]["members"])
        switch.unlink()

    def lose_explainer(self):
        switch = self.switches / "no_explainer"
        switch.touch()
        self._kill("Explainer")
        self.send(["Oh, wonderful /s"])
        self.run.until(lambda: time.sleep(0.5) or self.pending())
        self.catch_up()
        switch.unlink()
        self.run.until(lambda: time.sleep(1) or not self.pending())

    def compact_and_erase(self):
        victim = min(self.sent - self.poisoned - self.forgotten, key=int)
        self.forgotten.add(victim)
        # Erasing also takes `raw` from rejected rows, and the audit knows them by it.
        rejected = raw_rows(self.out).filter(_NAME_IN_RAW.is_not_null())
        self._erased_names |= dict(rejected.select(_PLACE, _NAME_IN_RAW).collect().rows())
        for arguments in (["compact"], ["forget", "--id", victim]):
            done = deadpan(arguments[0], self.out, *arguments[1:])
            assert done.returncode == 0, done.stderr
        assert raw_rows(self.out).filter(kind="post", id=victim).collect().is_empty()

    def run_twice(self):
        """Its consumer joins the group, and leaves it again."""
        second = self.start_run(consumers=1)
        second.until(lambda: self.send(TEXTS[:8]) and self._has_stored(second))
        assert second.interrupt() == 0, second.output

    def _send_unfetchable(self, image):
        """The post is scored on its text, and no consumer is the worse for it."""
        consumers = self.run.replicas("Consumer")
        [name] = self.send(["look"], images=[image])
        self.catch_up()
        row = raw_rows(self.out).filter(kind="post", id=name).select("image_status").collect()
        assert (row.item(), self.run.replicas("Consumer")) == ("unreachable", consumers)

    def _has_stored(self, run):
        time.sleep(1)
        return self._get(run, "v1/status").json()["stored"]

    def _get(self, run, route):
        url = run.prints(r"(http://\S+)/v1/analyze")[1]
        return httpx.get(f"{url}/{route}", trust_env=False, timeout=60)

    def _waiting(self):
        return (beat := Heartbeat.read(self.out)) and beat.waiting

    def _kill(self, deployment):
        self._at_a_random_moment()
        victim = self.chance.choice(self.run.until(lambda: self.run.replicas(deployment)))
        victim.kill()
        psutil.wait_procs([victim], timeout=5)

    def _damage(self, name):
        """As a power cut can. What it held is read again, if the topic still has it."""
        (self.out / name).write_bytes(b"")
        assert name in repair(self.out).damaged

    def _at_a_random_moment(self):
        time.sleep(self.chance.uniform(0, 1))

    def _start_broker(self):
        self._broker = self._kafka.enter_context(local_broker(self.folder / "kafka", self._port))
        self.brokers = self._broker.address

    def _reconnect(self):
        self._producer.close(timeout=5)
        self._producer = open_producer(self.brokers)

    def _feed(self):
        texts = random.Random(0)
        while not self._ended.wait(10 / self.per_second):
            self.send(texts.choices(TEXTS, k=10))


QUICK_FAULTS = [
    Rig.kill_consumer,
    Rig.kill_detector,
    Rig.kill_explainer,
    Rig.kill_gateway,
    Rig.kill_before_commit,
    Rig.freeze_consumer,
    Rig.fill_store,
    Rig.unmount_store,
    Rig.poison_reader,
    Rig.hang_reader,
    Rig.poison_fetcher,
    Rig.hang_fetcher,
    Rig.send_garbage,
    Rig.send_hostile_unicode,
    Rig.send_compressed_bulk,
    Rig.send_many_in_one_record,
    Rig.damage_heartbeat,
    Rig.damage_data_file,
]
SLOW_FAULTS = [
    Rig.damage_log_entry,
    Rig.add_partitions,
    Rig.recreate_topic,
    Rig.restart_broker,
    Rig.poison_detector,
    Rig.hang_detector,
    Rig.lose_detector,
    Rig.lose_explainer,
    Rig.compact_and_erase,
    Rig.run_twice,
    Rig.kill_run,
]
FAULTS = QUICK_FAULTS + SLOW_FAULTS
