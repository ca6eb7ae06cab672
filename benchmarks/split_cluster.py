"""Faults on a cluster whose machines share nothing but a network.

    python -m benchmarks.split_cluster [--faults worker store head replay] [--folder DIR]

A Ray head, two workers, Kafka and S3 each have their own namespaces. Ray's autoscaler adds and
removes the workers. The model is tiny and flags every post, so this says nothing about speed.
"""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks import namespaces
from benchmarks.cloud import Cloud
from benchmarks.namespaces import IMAGE, Machine
from deadpan.store.location import Location
from deadpan.store.table import ResultTable
from deadpan.streaming.kafka import jars
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from tests.processes import Running
from tests.s3 import S3Server
from tests.support import DEADPAN, ROOT

FAULTS = ("worker", "store", "head", "replay")
POSTS_A_SECOND = 5
STORE_AWAY_SECONDS = 30
PATIENCE_SECONDS = 900

MODEL = ["--model", str(IMAGE / "model")]
VARIABLES = {
    "PYTHONPATH": str(ROOT),
    "XDG_CACHE_HOME": str(IMAGE / "cache"),
    "KAFKA_HOME": str(IMAGE / "kafka"),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(16),
    # The five machines share this one's cores.
    "RAY_worker_niceness": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
    "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "60",
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
    "DEADPAN_MAX_CONSUMERS": "2",
    "DEADPAN_MAX_DETECTORS": "2",
    "DEADPAN_THRESHOLD": "0",
}
KAFKA = """
import sys
from pathlib import Path
from deadpan.streaming.kafka.broker import local_broker
outward = f'''
listeners=PLAINTEXT://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
advertised.listeners=PLAINTEXT://{sys.argv[1]}:9092
controller.quorum.voters=1@127.0.0.1:9093
'''
with local_broker(Path("kafka"), 9092, properties=outward) as broker:
    print("ready at", sys.argv[1] + ":9092")
    broker.process.wait()
"""
STORE = """
import signal, sys
from tests.s3 import seaweedfs
with seaweedfs(sys.argv[1]) as server:
    print("ready at", server.endpoint)
    signal.pause()
"""
BEGAN = time.monotonic()


def note(words: str) -> None:
    print(f"{time.monotonic() - BEGAN:5.0f} s  {words}", flush=True)


def post(number: int) -> str:
    return json.dumps({"platform": "x", "id": str(number), "text": f"love the delay {number}"})


def build_image() -> None:
    if not (IMAGE / "kafka").exists():
        subprocess.run([sys.executable, "-m", "tests.tiny_model", IMAGE / "model"], check=True)
        subprocess.run([*DEADPAN, "prepare", *MODEL], check=True, env=os.environ | VARIABLES)
        (IMAGE / "kafka").mkdir()
        (IMAGE / "kafka/libs").symlink_to(jars.locate(print))


class Cluster:
    def __init__(self, folder: Path) -> None:
        def serve(machine: Machine, script: str) -> Running:
            return machine.start("server", sys.executable, "-uc", script, machine.address)

        self.store = Machine("store", 3, folder, VARIABLES)
        servers = [serve(Machine("kafka", 2, folder, VARIABLES), KAFKA), serve(self.store, STORE)]
        self.brokers, endpoint = (server.prints(r"ready at (\S+)\n")[1] for server in servers)
        os.environ.update(S3Server(endpoint, 0).environment)
        self.cloud = Cloud(folder, VARIABLES, note)

    def deadpan(self, name: str, *flags: object) -> Running:
        cluster = ["--ray", f"{self.cloud.head.address}:6379", *MODEL, "--no-images"]
        return self.cloud.head.start(name, *DEADPAN, name, *flags, *cluster)

    def cut_off(self, deployment: str) -> tuple[Machine, Running]:
        """The worker that runs it."""
        worker, ray = next(
            one for one in [*self.cloud.workers.values()] if one[1].replicas(deployment)
        )
        self.cloud.out_of_reach.add(worker.name)
        worker.plug(False)
        note(f"{worker.name} is cut off")
        return worker, ray

    def let_return(self, worker: Machine, ray: Running) -> None:
        """What it held may now be committed by someone else."""
        note(f"{worker.name} returns. Consumers still alive there: {len(ray.replicas('Consumer'))}")
        worker.plug(True)
        self.cloud.out_of_reach.remove(worker.name)


def until(happened: str, condition: Callable[[], object]) -> None:
    since = time.monotonic()
    while not condition():
        if time.monotonic() - since > PATIENCE_SECONDS:
            raise SystemExit(f"After {PATIENCE_SECONDS} s, it is not so that {happened}.")
        time.sleep(3)
    note(f"{happened}, after {time.monotonic() - since:.0f} s")


class Feed(threading.Thread):
    """Posts never stop coming, so a consumer always holds some that it has not committed."""

    def __init__(self, brokers: str) -> None:
        super().__init__(daemon=True)
        self._brokers, self.sent, self.ending = brokers, 0, threading.Event()

    def run(self) -> None:
        with closing(open_producer(self._brokers)) as producer:
            while not self.ending.wait(1 / POSTS_A_SECOND):
                producer.send("posts", post(self.sent).encode()).get(60)
                self.sent += 1


def stored(out: Location) -> list[int]:
    """Every row, before the view would hide a second one."""
    if not ResultTable.exists(out):
        return []
    return sorted(map(int, ResultTable(out).rows().select("id").collect()["id"]))


def verify(name: str, out: Location, sent: int) -> bool:
    ids = stored(out)
    lost, doubled = len(set(range(sent)) - set(ids)), len(ids) - len(set(ids))
    note(f"{name}: {sent:,} posts sent, {len(ids):,} rows, {lost} lost, {doubled} doubled")
    return ids == list(range(sent))


def live(cluster: Cluster, faults: list[str]) -> bool:
    out, feed = Location("s3://results/live"), Feed(cluster.brokers)
    flags = ["--brokers", cluster.brokers, "--topic", "posts", "--out", out]

    def catch_up(happened: str, beyond: int = 10) -> None:
        wanted = set(range(feed.sent + beyond))
        until(happened, lambda: wanted.issubset(stored(out)))

    ensure_topic(cluster.brokers, "posts", 2)
    run = cluster.deadpan("run", *flags)
    until("the run is up", lambda: "Ctrl-C stops" in run.output)
    feed.start()
    catch_up("posts are stored")
    if "worker" in faults:
        worker = cluster.cut_off("Consumer")
        catch_up("another worker has stored what it held")
        cluster.let_return(*worker)
        catch_up("posts are still stored", beyond=100)
    if "store" in faults:
        cluster.store.plug(False)
        note(f"the store is cut off for {STORE_AWAY_SECONDS} s")
        time.sleep(STORE_AWAY_SECONDS)
        cluster.store.plug(True)
        catch_up("the store is back, and has what waited")
    if "head" in faults:
        note("the head is killed, with `deadpan run`")
        cluster.cloud.replace_head()
        run = cluster.deadpan("run", *flags)
        until("the new head's run is up", lambda: "Ctrl-C stops" in run.output)
        catch_up("it has stored what waited")
    feed.ending.set()
    feed.join()
    catch_up("every post is stored", beyond=0)
    run.interrupt()
    until("the run has stopped", lambda: not run.family())
    until("the idle workers are removed", lambda: not cluster.cloud.workers)
    return verify("live", out, feed.sent)


def replay(cluster: Cluster, posts: int) -> bool:
    out = Location("s3://results/replay")
    (cluster.cloud.head.disk / "posts.jsonl").write_text("\n".join(map(post, range(posts))))
    run = cluster.deadpan("replay", "posts.jsonl", "--out", out, "--no-explain")
    until("the replay is storing", lambda: stored(out) or run.process.poll() is not None)
    worker = cluster.cut_off("Detector")
    time.sleep(5)  # What was scored already is committed.
    if (before := len(stored(out))) == posts:
        raise SystemExit("The replay was over before the fault. Give it more --replay-posts.")
    until(f"it has gone on from {before:,} posts", lambda: len(stored(out)) > before)
    cluster.let_return(*worker)
    until("the replay has ended", lambda: run.process.poll() is not None)
    return verify("replay", out, posts) and run.process.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    parser.add_argument("--replay-posts", type=int, default=20_000)
    parser.add_argument("--folder", type=Path, help="Keep the machines' disks and logs here.")
    wanted = parser.parse_args()
    try:
        jars.java()
        jars.locate(print)
        reason = namespaces.why_not() if shutil.which("weed") else "it needs SeaweedFS's `weed`"
    except jars.KafkaUnavailable as error:
        reason = str(error)
    if reason:
        print(f"Skipped: {reason}")
        return
    namespaces.move_inside("benchmarks.split_cluster")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = (wanted.folder or Path(scratch)).absolute()
        namespaces.make_network(folder / "image")
        build_image()
        cluster = Cluster(folder)
        note("the cluster is up")
        is_whole = set(wanted.faults) == {"replay"} or live(cluster, wanted.faults)
        if "replay" in wanted.faults:
            is_whole &= replay(cluster, wanted.replay_posts)
    if not is_whole:
        raise SystemExit("Posts were lost or doubled, or a command failed.")


if __name__ == "__main__":
    main()
