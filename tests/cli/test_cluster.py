"""On a two-node Ray cluster that someone else started. It declares a GPU that torch won't find."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing
from itertools import cycle, islice

import httpx
import pytest
import yaml

import deadpan
from deadpan.models.training.corpus import invented_ordinary
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from deadpan.streaming.hosts import free_port
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from tests import support
from tests.clusters import BIN, ray_cluster
from tests.faults.rig import with_hooks
from tests.processes import Running

pytestmark = pytest.mark.slow

POSTS = [{"id": "1", "text": "Oh great, rain again /s"}, {"id": "2", "text": "Tea is at four"}]
TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3_server_if_installed):
    folder, server = tmp_path_factory.mktemp("cluster"), s3_server_if_installed
    head = ["--num-cpus=2", "--num-gpus=1"]
    variables = server.environment if server else {}
    with ray_cluster(folder, free_port(), head, variables, workers=[2]) as started:
        started.posts = folder / "posts.jsonl"
        started.posts.write_text("\n".join(map(json.dumps, POSTS)))
        yield started


def free_gpus(cluster):
    program = f"import ray; ray.init({cluster.address!r}); print(ray.available_resources())"
    done = subprocess.run(
        [sys.executable, "-c", program], env=cluster.environment, capture_output=True, text=True
    )
    assert "'CPU'" in done.stdout, done.stderr
    return "'GPU'" in done.stdout


def test_serve_run_starts_the_same_application(cluster, brokers, topic, tmp_path):
    config, port = yaml.safe_load((support.ROOT / "ray_config.yaml").read_text()), free_port()
    config["http_options"]["port"] = port
    config["applications"][0]["args"] |= {
        "brokers": brokers,
        "topic": topic,
        "out": str(tmp_path / "out"),
        "device": "cpu",
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    published = support.deadpan("publish", cluster.posts, "--config", tmp_path / "config.yaml")
    assert "Published 2 posts" in published.stdout

    command = [BIN / "serve", "run", "--address", cluster.address, tmp_path / "config.yaml"]
    with Running(command, tmp_path / "log", env=cluster.environment, cwd=tmp_path) as serve:
        out = tmp_path / "out"
        serve.until(
            lambda: any(out.glob("_delta_log/*1.json")) and len(deadpan.scan(out).collect()) == 2
        )
        url = f"http://127.0.0.1:{port}/v1/analyze"
        assert httpx.post(url, json=POSTS[0], timeout=120, trust_env=False).json()["explanation"]
        serve.interrupt()


def test_a_replica_that_cannot_use_its_gpu_says_so_and_gives_it_back(cluster, tmp_path):
    arguments = ["--out", tmp_path, "--ray", cluster.address, "--no-explain"]
    done = support.deadpan("replay", cluster.posts, *arguments, env=cluster.environment)
    assert done.returncode == 1
    assert "reserves a GPU that it cannot use" in done.stderr, done.stderr
    assert free_gpus(cluster)


def test_replay_joins_the_cluster_and_leaves_it_as_it_was(cluster, tmp_path):
    arguments = [
        "replay",
        cluster.posts,
        "--out",
        tmp_path,
        "--ray",
        cluster.address,
        "--no-explain",
    ]
    on_cpus = cluster.environment | {"DEADPAN_DEVICE": "cpu"}
    done = support.deadpan(*arguments, env=on_cpus)
    assert done.returncode == 0, done.stderr
    assert deadpan.scan(tmp_path).sort("id").collect()["status"].to_list() == [
        "explanation_skipped",
        None,
    ]
    assert free_gpus(cluster)

    version = ResultTable(tmp_path).delta.version()
    again = support.deadpan(*arguments, env=on_cpus)
    assert "2 stored before" in again.stderr
    assert ResultTable(tmp_path).delta.version() == version


def test_check_tries_every_node_and_says_what_to_fix(cluster, brokers, topic, tmp_path):
    flags = ["--brokers", brokers, "--topic", topic, "--out", tmp_path, "--ray", cluster.address]
    exposed = cluster.environment | {"DEADPAN_HTTP_HOST": "0.0.0.0"}
    done = support.deadpan("check", *flags, env=exposed)
    verdicts = [line.split()[0] for line in done.stdout.splitlines()]
    assert (done.returncode, verdicts) == (1, ["FIX", "ok", "ok", "FIX", "ok"]), done.stdout
    assert "needs a token" in done.stdout
    assert "Nodes in order: 2" in done.stdout


def test_a_run_on_s3_gains_a_detector_in_a_burst_and_gives_it_back(
    cluster, s3, brokers, topic, tmp_path
):
    ensure_topic(brokers, topic, 2)
    command = [*support.DEADPAN, "run", "--brokers", brokers, "--topic", topic, "--out", s3]
    command += ["--ray", cluster.address, "--http-port", 0, "--no-explain"]
    settings = {"max_detectors": "2", "scale_down_seconds": "10", "api_token": TOKEN}
    settings |= {"device": "cpu", "log_format": "json", "cache_posts": "0"}
    variables = {f"DEADPAN_{name.upper()}": value for name, value in settings.items()}
    with (
        Running(command, tmp_path / "log", env=cluster.environment | variables) as run,
        closing(open_producer(brokers)) as producer,
    ):
        url, sent = run.prints(r"http://\S+/v1/analyze")[0], []
        client = httpx.Client(timeout=120, trust_env=False)
        assert client.post(url, json=POSTS[1]).status_code == 401
        signed = {"Authorization": f"Bearer {TOKEN}"}
        assert client.post(url, json=POSTS[1], headers=signed).json()["sarcastic"] is False

        def detectors_under_lag():
            beat = run.until(lambda: Heartbeat.read(s3))
            if beat.lag is not None and beat.at not in beats:
                beats.add(beat.at)
                # Lag counts in seconds of work, so it grows until any machine is behind.
                for post in islice(posts, max(0, 600 + 20 * len(beats) - beat.lag)):
                    sent.append(str(len(sent)))
                    producer.send(topic, json.dumps({"id": sent[-1], "text": post.text}).encode())
            return beat.replicas.get("Detector") == 2

        beats, posts = set(), cycle(invented_ordinary())
        run.until(detectors_under_lag)
        run.prints("Detector replicas: 1")
        assert sorted(raw_rows(s3).collect()["id"], key=int) == sent
        assert run.interrupt() == 0
    assert all("message" in json.loads(line) for line in run.output.splitlines())


def test_the_documented_serve_command_stays_on_loopback(brokers, topic, tmp_path):
    text = (support.ROOT / "ray_config.yaml").read_text()
    command = re.search(r"# +(.+ serve run ray_config.yaml)", text)[1]
    assert f"\n{command}\n" in (support.ROOT / "docs/operate/operating.md").read_text()
    config, out = yaml.safe_load(text), tmp_path / "results"
    config["http_options"]["port"] = free_port()
    config["applications"][0]["args"] |= {"brokers": brokers, "topic": topic, "out": str(out)}
    (tmp_path / "ray_config.yaml").write_text(yaml.safe_dump(config))
    (tmp_path / "token").write_text(TOKEN)
    environment = with_hooks(tmp_path / "switches") | {
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "RAY_ADDRESS": "local",
        "RAY_AUTH_TOKEN_PATH": str(tmp_path / "token"),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
    }

    with Running(["sh", "-c", command], tmp_path / "log", env=environment, cwd=tmp_path) as serve:
        serve.prints("has no topic")
        ensure_topic(brokers, topic, 1)
        serve.until(lambda: out.exists() and Heartbeat.read(out))
        assert serve.addresses_beyond_loopback() == []
