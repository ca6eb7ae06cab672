"""On a Ray cluster that someone else started. It declares a GPU, which torch will not find."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml

import deadpan
from deadpan.streaming.kafka.broker import free_port
from deadpan.streaming.results.table import ResultTable
from tests import support
from tests.app.processes import Running

BIN = Path(sys.executable).parent
POSTS = [{"id": "1", "text": "Oh great, rain again /s"}, {"id": "2", "text": "Tea is at four"}]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("cluster"), free_port()
    (folder / "token").write_text(secrets.token_hex(16))
    (folder / "posts.jsonl").write_text("\n".join(map(json.dumps, POSTS)))
    environment = os.environ | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(folder / "token"),
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "60",
    }
    head = [BIN / "ray", "start", "--head", "--block", f"--port={port}", "--num-gpus=1"]
    head += ["--include-dashboard=false", f"--object-store-memory={256 << 20}"]
    # In Ray's usual folder, its address would mislead a later `serve run`.
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as own,
        Running([*head, f"--temp-dir={own}"], folder / "log", env=environment, cwd=folder) as ray,
    ):
        ray.prints("Ray runtime started")
        address, posts = f"127.0.0.1:{port}", folder / "posts.jsonl"
        yield SimpleNamespace(address=address, environment=environment, posts=posts, ray=ray)
        ray.interrupt()


def free_gpus(cluster):
    program = f"import ray; ray.init({cluster.address!r}); print(ray.available_resources())"
    done = subprocess.run(
        [sys.executable, "-c", program], env=cluster.environment, capture_output=True, text=True
    )
    assert "'CPU'" in done.stdout, done.stderr
    return "'GPU'" in done.stdout


def test_serve_run_starts_the_same_application_on_the_gpu(cluster, brokers, topic, tmp_path):
    config, port = yaml.safe_load((support.ROOT / "ray_config.yaml").read_text()), free_port()
    config["http_options"]["port"] = port
    config["applications"][0]["args"] |= {
        "brokers": brokers,
        "topic": topic,
        "out": str(tmp_path / "out"),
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
        assert not free_gpus(cluster)
        serve.interrupt()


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
    done = support.deadpan(*arguments, env=cluster.environment)
    assert done.returncode == 0, done.stderr
    assert deadpan.scan(tmp_path).sort("id").collect()["status"].to_list() == [
        "explanation_skipped",
        None,
    ]
    assert free_gpus(cluster)

    version = ResultTable(tmp_path).delta.version()
    again = support.deadpan(*arguments, env=cluster.environment)
    assert "2 stored before" in again.stderr
    assert ResultTable(tmp_path).delta.version() == version
