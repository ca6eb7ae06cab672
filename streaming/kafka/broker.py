"""A real single-node Apache Kafka on loopback, in KRaft mode."""

import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from kafka import KafkaAdminClient
from kafka.errors import KafkaError
from platformdirs import user_state_path

from deadpan.errors import StreamError
from deadpan.streaming.hosts import free_port
from deadpan.streaming.kafka import jars
from deadpan.streaming.kafka.client import MAX_MESSAGE_BYTES, connect

_START_SECONDS = 180
_STOP_SECONDS = 30

_PROPERTIES = """\
node.id=1
process.roles=broker,controller
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=PLAINTEXT://127.0.0.1:{port}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller_port}
log.dirs=log
# With no other replica, a power cut would lose what a bridge has been told is safe.
log.flush.interval.messages=1
# Only whole segments expire. At the default, a quiet topic would keep posts for 14 days, not 7.
log.roll.hours=1
message.max.bytes={largest}
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=16777216
"""
_LOGGING = """\
appender.console.type=Console
appender.console.name=console
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=%d %p %m%n
rootLogger.level=WARN
rootLogger.appenderRef.console.ref=console
"""


@dataclass(frozen=True)
class Broker:
    address: str
    process: subprocess.Popen[bytes]
    log: Path

    def failure(self) -> StreamError:
        lines = self.log.read_text(errors="replace").splitlines()
        messages = [line for line in lines if line[:1].strip()]  # A stack's lines are indented.
        last_words = " | ".join(messages[-3:]) or "it logged nothing"
        return StreamError(f"Kafka ended with status {self.process.returncode}: {last_words}")


def default_folder(name: str) -> Path:
    """Beside the bridges' cursors, which mean nothing without the topics."""
    return user_state_path("deadpan") / "kafka" / name


@contextmanager
def local_broker(
    folder: Path, port: int = 0, say: Callable[[str], None] = lambda _: None, properties: str = ""
) -> Iterator[Broker]:
    """Run Kafka until the block ends. Its topics stay in `folder`, and `properties` beat ours."""
    try:
        port = free_port(port)
    except OSError as error:
        raise StreamError(f"Cannot listen on port {port}: {error.strerror}.") from None
    # The quick compiler alone starts sooner and leaves the cores to the models.
    java = [jars.java(), "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    java += ["-Dlog4j2.configurationFile=log4j2.properties", "-cp", str(jars.locate(say) / "*")]
    server = _PROPERTIES.format(port=port, controller_port=free_port(), largest=MAX_MESSAGE_BYTES)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        claim = FileLock(folder / "deadpan.lock").acquire(blocking=False)
    except Timeout:
        raise StreamError(f"Another broker keeps its topics in {folder}.") from None
    with claim:
        (folder / "log4j2.properties").write_text(_LOGGING)
        (folder / "server.properties").write_text(server + properties)
        with _running(java, folder, port) as broker:
            yield broker


@contextmanager
def _running(java: list[str], folder: Path, port: int) -> Iterator[Broker]:
    if not (folder / "log" / "meta.properties").exists():
        _format(java, folder)
    with (folder / "kafka.log").open("wb") as log:
        command, nothing = [*java, "kafka.Kafka", "server.properties"], subprocess.DEVNULL
        process = subprocess.Popen(command, cwd=folder, stdin=nothing, stdout=log, stderr=log)
    try:
        broker = Broker(f"127.0.0.1:{port}", process, folder / "kafka.log")
        _wait_until_ready(broker)
        yield broker
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            process.kill()
            process.wait()


def _format(java: list[str], folder: Path) -> None:
    cluster = f"--cluster-id={secrets.token_urlsafe(16)}"
    tool = ["kafka.tools.StorageTool", "format", cluster, "--config=server.properties"]
    done = subprocess.run([*java, *tool], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        output = " ".join((done.stderr or done.stdout).split())[:400]
        raise StreamError(f"Kafka could not prepare {folder}: {output}")


def _wait_until_ready(broker: Broker) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        if broker.process.poll() is not None:
            raise broker.failure()
        with (
            suppress(StreamError, KafkaError),
            closing(connect(KafkaAdminClient, broker.address)) as admin,
        ):
            if admin.describe_cluster()["brokers"]:
                return
        time.sleep(0.2)
    raise StreamError(f"Kafka did not answer within {_START_SECONDS} seconds.")
