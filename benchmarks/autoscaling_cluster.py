"""Real replicas, and a real node, coming with a burst of posts and going after it.

    python -m benchmarks.autoscaling_cluster [--posts 2500]

Ray's own autoscaler runs with its one-machine provider, whose nodes are local processes. They share
this machine's cores, so this shows the decisions, and no gain in speed.
"""

import argparse
import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

import yaml

from benchmarks.posts import mix
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.view import raw_rows
from deadpan.streaming.hosts import free_port
from deadpan.streaming.kafka.broker import local_broker
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from tests.clusters import Cluster, ray_cluster
from tests.processes import Running
from tests.support import DEADPAN

HEAD_CPUS = 3
"""Room for one replica of each deployment, and no more."""

SCALING = {f"DEADPAN_MAX_{name}": "2" for name in ("CONSUMERS", "DETECTORS", "EXPLAINERS")}
SCALING |= {"DEADPAN_SCALE_DOWN_SECONDS": "15"}


def autoscaler_config(port: int) -> str:
    def node_type(cpus: int, most: int) -> dict[str, object]:
        resources = {"CPU": cpus, "object_store_memory": 200 << 20}
        return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}

    switches = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check")
    provider = {"type": "fake_multinode", "gcs_address": f"127.0.0.1:{port}"}
    unused = ("cluster_synced_files", "worker_setup_commands", "worker_start_ray_commands")
    return yaml.safe_dump(
        {
            "cluster_name": "deadpan",
            "provider": provider | dict.fromkeys(switches, True),
            "max_workers": 1,
            "idle_timeout_minutes": 0.25,
            "head_node_type": "ray.head.default",
            "available_node_types": {
                "ray.head.default": node_type(HEAD_CPUS, 0),
                "ray.worker.cpu": node_type(3, 1),
            },
            "auth": {},
            "file_mounts": {},
        }
        | {name: [] for name in unused}
    )


def follow(run: Running, cluster: Cluster, out: Path) -> None:
    """Print each change, until the fleet has grown and is small again."""
    started, shown, grew = time.monotonic(), None, False
    print("second  lag  nodes  replicas")
    while time.monotonic() - started < 900:
        time.sleep(1)
        beat, nodes = run.until(lambda: Heartbeat.read(out)), cluster.nodes()
        if (nodes, beat.replicas, bool(beat.lag)) != shown:
            shown = nodes, beat.replicas, bool(beat.lag)
            print(
                f"{time.monotonic() - started:4.0f}{beat.lag!s:>7}{nodes:7}  {beat.replicas}",
                flush=True,
            )
        grew |= nodes > 1 and max(beat.replicas.values()) > 1
        if grew and nodes == 1 and not beat.lag and max(beat.replicas.values()) == 1:
            return
    raise SystemExit("The fleet did not grow and shrink within 15 minutes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=2_500)
    posts, port = mix(parser.parse_args().posts, None), free_port()
    with tempfile.TemporaryDirectory() as name, local_broker(Path(name, "kafka")) as broker:
        folder, out = Path(name), Path(name, "results")
        (folder / "autoscaler.yaml").write_text(autoscaler_config(port))
        head = [f"--num-cpus={HEAD_CPUS}", f"--autoscaling-config={folder / 'autoscaler.yaml'}"]
        ensure_topic(broker.address, "posts", 4)
        with ray_cluster(folder, port, head, {"RAY_FAKE_CLUSTER": "1"}) as cluster:
            command = [*DEADPAN, "run", "--brokers", broker.address, "--topic", "posts"]
            command += ["--out", str(out), "--ray", cluster.address, "--http-port", "0"]
            with (
                Running(command, folder / "run.log", env=cluster.environment | SCALING) as run,
                closing(open_producer(broker.address)) as producer,
            ):
                run.prints("Ctrl-C stops")
                for number, post in enumerate(posts):
                    producer.send(
                        "posts", json.dumps({"id": str(number), "text": post.text}).encode()
                    )
                follow(run, cluster, out)
                run.interrupt()
        stored = raw_rows(out).select("id").collect()["id"]
        print(f"{len(posts):,} posts sent; {len(stored):,} rows, {stored.n_unique():,} distinct.")


if __name__ == "__main__":
    main()
