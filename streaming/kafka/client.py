"""Reaching the brokers, with one clear line when that fails."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource
from kafka.errors import (
    InvalidConfigurationError,
    KafkaConnectionError,
    KafkaError,
    NodeNotReadyError,
    PolicyViolationError,
    SaslAuthenticationFailedError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from deadpan.errors import StreamError
from deadpan.streaming.kafka.credentials import KafkaAccessError, would_expose_secret
from deadpan.streaming.kafka.diagnosis import diagnose, refused
from deadpan.streaming.kafka.network import Address, Network
from deadpan.streaming.kafka.settings import Brokers, Security

MAX_MESSAGE_BYTES = 16 << 20
"""For topics that deadpan creates. Kafka's default, 1 MiB, is too small for inlined pictures."""

_LARGEST_FIRST = (MAX_MESSAGE_BYTES, 8 << 20)  # The second is Confluent Cloud's cap.
_CONNECT_MS = 5_000
_ENVELOPE_BYTES = 1_024
_MOST_PROBED = 3


@dataclass(frozen=True)
class Topic:
    name: str
    id: str
    """Unlike the name, it changes when the topic is deleted and made again."""
    partitions: int

    def lane(self, partition: int) -> str:
        return f"kafka:{self.id}:{partition}"


def connect(client: Any, brokers: Brokers | str, **options: Any) -> Any:
    """A kafka-python `client` (the consumer, producer or admin class) that has reached a broker.

    Raises `KafkaAccessError` where the security settings are at fault, and else `StreamError`.
    """
    security = _security(brokers)
    servers = [server.strip() for server in str(brokers).split(",")]
    addresses = [_address(server) for server in servers]
    _refuse_cleartext(security, addresses)
    network = Network(security)
    with ExitStack() as unless_connected:
        unless_connected.callback(network.close)
        try:
            connected = client(
                bootstrap_servers=servers,
                client_id="deadpan",
                bootstrap_timeout_ms=_CONNECT_MS,
                reconnect_backoff_max_ms=2_000,
                kafka_client=network,
                **options,
            )
        except SaslAuthenticationFailedError:
            raise KafkaAccessError(f"Kafka at {brokers} {refused(security)}") from None
        except (KafkaError, OSError):
            raise _fault(security, addresses) or StreamError(
                f"No Kafka broker answers at {brokers}. `deadpan broker` starts a local one."
            ) from None
        unless_connected.callback(connected.close)
        _refuse_cleartext(security, network.advertised())
        unless_connected.pop_all()
    return connected


@contextmanager
def admin(brokers: Brokers | str, doing: str) -> Iterator[KafkaAdminClient]:
    """An admin client whose errors become "Kafka at HOST:PORT failed to `doing`"."""
    with closing(connect(KafkaAdminClient, brokers, request_timeout_ms=15_000)) as client:
        try:
            yield client
        except (KafkaConnectionError, NodeNotReadyError) as error:
            advertised = client.config["kafka_client"].advertised()
            names = ", ".join(f"{host}:{port}" for host, port in advertised[:_MOST_PROBED])
            raise _fault(_security(brokers), advertised) or StreamError(
                f"Kafka at {brokers}, which advertises {names}, failed to {doing}: {error}"
            ) from None
        except KafkaError as error:
            raise StreamError(f"Kafka at {brokers} failed to {doing}: {error}") from None


def existing_topics(
    client: KafkaAdminClient, names: Sequence[str], is_wanted: Callable[[str], bool] = bool
) -> dict[str, Topic]:
    """Of `names`, or with none, of all. Raises `KafkaError`."""
    found = {}
    for topic in client.describe_topics(list(names) or None):
        code, name = topic["error_code"], topic["name"]
        if code != UnknownTopicOrPartitionError.errno and is_wanted(name):
            if code:
                raise for_code(code)(name)
            # Brokers before 2.8 give topics no id.
            found[name] = Topic(name, str(topic.get("topic_id") or name), len(topic["partitions"]))
    return found


def describe_topic(brokers: Brokers | str, name: str) -> Topic:
    check_topic_name(name)
    with admin(brokers, f"describe the topic {name}") as client:
        if found := existing_topics(client, [name]):
            return found[name]
        others = sorted(topic for topic in client.list_topics() if not topic.startswith("__"))
    raise StreamError(
        f"Kafka at {brokers} has no topic {name} (it has: {', '.join(others[:10]) or 'none'}). "
        "`deadpan publish` and `deadpan bridge` create it."
    )


def ensure_topic(brokers: Brokers | str, name: str, partitions: int = 4) -> None:
    """A new topic takes messages as large as the broker allows, up to `MAX_MESSAGE_BYTES`."""
    check_topic_name(name)
    with admin(brokers, f"create the topic {name}") as client:
        if name in client.list_topics():
            return None

        def create(configs: dict[str, str]) -> None:
            options = {"num_partitions": partitions, "configs": configs}
            try:
                client.create_topics({name: options}, wait_for_metadata=True)
            except TopicAlreadyExistsError:
                client.wait_for_topics([name])

        for limit in _LARGEST_FIRST:
            with suppress(PolicyViolationError, InvalidConfigurationError):
                return create({"max.message.bytes": str(limit)})
        return create({})


def largest_message(brokers: Brokers | str, name: str) -> int:
    """In bytes. Stay below it: one larger message fails all that a producer has queued."""
    setting = "max.message.bytes"
    with admin(brokers, f"read the settings of the topic {name}") as client:
        found = client.describe_configs(
            [ConfigResource("TOPIC", name, [setting])], config_filter="all"
        )
    # Without the right to read a topic's settings, assume Kafka's default.
    limit = int(found.get("topic", {}).get(name, {}).get(setting, {}).get("value") or 1 << 20)
    return min(limit, MAX_MESSAGE_BYTES) - _ENVELOPE_BYTES


def open_producer(brokers: Brokers | str) -> KafkaProducer:
    """Acknowledged by all replicas, and in order per key. Check every send's future."""
    return connect(
        KafkaProducer, brokers, acks="all", linger_ms=20, max_request_size=MAX_MESSAGE_BYTES
    )


def check_topic_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise StreamError(f"A topic's name has only letters, digits and . _ -, unlike {name!r}.")


def _security(brokers: Brokers | str) -> Security:
    return brokers.security if isinstance(brokers, Brokers) else Security()


def _address(server: str) -> Address:
    match = re.fullmatch(r"([^\s:/@]+|\[[\w:]+\]):(\d{1,5})", server)
    if not match or int(match[2]) > 65535:
        shown = re.sub(r".*@", "…@", server)  # What comes before may be a password.
        raise StreamError(f"A broker is given as HOST:PORT, which {shown!r} is not.")
    return match[1].strip("[]"), int(match[2])


def _refuse_cleartext(security: Security, addresses: list[Address]) -> None:
    for host, _ in addresses:
        if would_expose_secret(security, host):
            raise KafkaAccessError(
                f"{security.kafka_sasl} would send its secret unencrypted to {host}. "
                "Set kafka_tls, or kafka_allow_cleartext on a network that you trust."
            )


def _fault(security: Security, addresses: list[Address]) -> KafkaAccessError | None:
    for host, port in addresses[:_MOST_PROBED]:
        if reason := diagnose((host, port), security):
            return KafkaAccessError(f"Kafka at {host}:{port} {reason}")
    return None
