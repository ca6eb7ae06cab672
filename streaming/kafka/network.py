"""kafka-python's network layer, set up for the security settings and for months of running."""

import logging
import weakref
from contextlib import suppress
from typing import Any

from kafka.errors import KafkaTimeoutError, NodeNotReadyError, SaslAuthenticationFailedError
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from deadpan.errors import StreamError
from deadpan.streaming.kafka.credentials import secret, tls_context, would_expose_secret
from deadpan.streaming.kafka.oauth import tokens
from deadpan.streaming.kafka.settings import Security

Address = tuple[str, int]

# At DEBUG these log every request and its bytes, a sign-in among them.
for _name in ("kafka.net.connection", "kafka.protocol.parser"):
    logging.getLogger(_name).addFilter(lambda record: record.levelno > logging.DEBUG)


class Network:
    """One client's `kafka_client` option. Secrets go in here, as a client logs its own options.

    It reads every file at once, so that a missing one is reported before anything connects.
    """

    def __init__(self, security: Security) -> None:
        self._security = security
        self._options = security_options(security)
        self._client: KafkaNetClient | None = None

    def __call__(self, **options: Any) -> KafkaNetClient:
        net = NetworkSelector(**options)
        manager = _Connections(net, self._security, **options | self._options)
        self._client = KafkaNetClient(net, manager)
        # kafka-python drops this option, and would bring a deleted topic back with one partition.
        self._client.cluster.config["allow_auto_create_topics"] = False
        return self._client

    def advertised(self) -> list[Address]:
        """Where the cluster says its brokers are, which need not be where it was reached."""
        nodes = self._client.cluster.brokers() if self._client else ()
        return [(node.host, node.port) for node in nodes]

    def close(self) -> None:
        """For a client whose constructor failed: its thread and sockets would stay for good."""
        if self._client:
            self._client.close()


def security_options(security: Security) -> dict[str, Any]:
    protocol = "SSL" if security.uses_tls else "PLAINTEXT"
    options = {"security_protocol": f"SASL_{protocol}" if security.kafka_sasl else protocol}
    more: dict[str, Any] = {"sasl_mechanism": security.kafka_sasl}
    if security.uses_tls:
        tls_context(security)
        # Paths, not that context: each new connection then sees a renewed certificate.
        more["ssl_cafile"] = security.kafka_ca_file
        more["ssl_certfile"] = security.kafka_cert_file
        more["ssl_keyfile"] = security.kafka_key_file
        more["ssl_password"] = secret(security, "kafka_key_password")
    if security.kafka_sasl == "OAUTHBEARER":
        tokens(security).token()
        more["sasl_oauth_token_provider"] = tokens(security)
    elif security.kafka_sasl:
        more["sasl_plain_username"] = security.kafka_username
        more["sasl_plain_password"] = secret(security, "kafka_password")
    return options | more


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, net: NetworkSelector, security: Security, **options: Any) -> None:
        super().__init__(net, **options)
        self._selector, self._security = net, security
        self._seen: weakref.WeakSet[Any] = weakref.WeakSet()
        self._refusal: Exception | None = None
        self._has_connected = False

    def get_connection(self, node_id: Any, timeout_ms: float | None = None, **options: Any) -> Any:
        # The library would try a wrong password until its time is up, and then report a timeout.
        if self._refusal and not self._has_connected:
            raise self._refusal
        node = self.cluster.broker_metadata(node_id)
        if node and would_expose_secret(self._security, node.host):
            raise NodeNotReadyError(node_id)
        connection = super().get_connection(node_id, timeout_ms, **options)
        if connection not in self._seen:
            self._seen.add(connection)
            timeout_ms = timeout_ms or self.socket_connection_setup_timeout_ms(node_id)
            self._prepare(connection, timeout_ms)
        return connection

    def _prepare(self, connection: Any, timeout_ms: float) -> None:
        if self._security.kafka_password_file:
            with suppress(StreamError):  # While the file is being replaced, the old one serves.
                self.config["sasl_plain_password"] = secret(self._security, "kafka_password")
            connection.config["sasl_plain_password"] = self.config["sasl_plain_password"]

        def give_up() -> None:
            if connection.initializing:
                connection.close(KafkaTimeoutError("The broker did not finish the handshake."))

        # The library's TLS handshake has no deadline, so a frozen broker would hold it for ever.
        self._selector.call_later(timeout_ms / 1000, give_up)
        connection.init_future.add_both(self._note)

    def _note(self, outcome: object) -> None:
        if isinstance(outcome, SaslAuthenticationFailedError | StreamError):
            self._refusal = outcome
        elif not isinstance(outcome, Exception):
            self._has_connected = True
