"""Why a broker could not be used. kafka-python reports nearly every cause as a timeout."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka.errors import IllegalSaslStateError, KafkaError
from kafka.net.sasl import get_sasl_mechanism
from kafka.protocol.parser import KafkaProtocol
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from deadpan.streaming.kafka.credentials import tls_context, would_expose_secret
from deadpan.streaming.kafka.network import Address, security_options
from deadpan.streaming.kafka.settings import Security

_SECONDS = 2
_ALERT_SECONDS = 0.5
_OTHER_HOST = (62, 64)  # OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and IP_ADDRESS_MISMATCH.
_CLIENT_CERTIFICATE_ALERTS = ("CERTIFICATE", "UNKNOWN_CA")


def diagnose(address: Address, security: Security) -> str | None:
    """What follows "Kafka at HOST:PORT", if the settings are at fault."""
    context = tls_context(security) if security.uses_tls else None
    try:
        offered = _mechanisms(address, context)
    except ssl.SSLCertVerificationError as error:
        if error.verify_code in _OTHER_HOST:
            return f"has a certificate that names another host, not {address[0]}."
        return (
            f"has a certificate that is not trusted: {error.verify_message}. "
            "kafka_ca_file names the authority to trust."
        )
    except (TimeoutError, ConnectionRefusedError, socket.gaierror, UnicodeError):
        return None
    except (OSError, KafkaError) as error:
        return _transport_fault(address, security, error)
    if offered and not security.kafka_sasl:
        return f"wants a sign-in. Set kafka_sasl to one of {', '.join(offered)}."
    if security.kafka_sasl and not offered:
        return "takes no SASL sign-in on this port. Unset kafka_sasl, or use another port."
    if offered and security.kafka_sasl not in offered:
        return f"does not offer {security.kafka_sasl}, only {', '.join(offered)}."
    may_sign_in = offered and not would_expose_secret(security, address[0])
    if may_sign_in and _refuses_sign_in(address, security, context):
        return refused(security)
    return None


def refused(security: Security) -> str:
    """Not in the broker's own words, which may quote a token."""
    user = security.kafka_username
    return f"refused the user {user} or its password." if user else "refused the token."


def _transport_fault(address: Address, security: Security, error: Exception) -> str | None:
    if not security.uses_tls:
        return "wants TLS. Set kafka_tls, or kafka_ca_file." if _speaks_tls(address) else None
    if any(word in _alert(error) for word in _CLIENT_CERTIFICATE_ALERTS):
        if security.kafka_cert_file:
            return "did not accept the client certificate in kafka_cert_file."
        return "wants a client certificate. Set kafka_cert_file and kafka_key_file."
    if alert := _alert(error):
        return f"ended the TLS handshake: {alert}."
    with suppress(OSError, KafkaError):
        _mechanisms(address, None)
        return "does not speak TLS on this port."
    return None


def _alert(error: Exception) -> str:
    reason = (error.reason or "") if isinstance(error, ssl.SSLError) else ""
    return reason if "ALERT" in reason else ""


def _speaks_tls(address: Address) -> bool:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # Nothing is sent.
    try:
        with socket.create_connection(address, _SECONDS) as plain, context.wrap_socket(plain):
            return True
    except OSError as error:
        return bool(_alert(error))


def _mechanisms(address: Address, context: ssl.SSLContext | None) -> list[str]:
    """The SASL mechanisms that the listener offers. Asked for one that it lacks, it lists them."""
    with _open(address, context) as connection:
        answer = _ask(connection, SaslHandshakeRequest(mechanism="NONE", version=1))
    return [] if answer.error_code == IllegalSaslStateError.errno else sorted(answer.mechanisms)


def _refuses_sign_in(address: Address, security: Security, context: ssl.SSLContext | None) -> bool:
    """A client can miss the refusal: it drops an answer that arrives with the connection's end."""
    name = security.kafka_sasl
    mechanism = get_sasl_mechanism(name)(**security_options(security))
    with suppress(OSError, KafkaError, ValueError), _open(address, context) as connection:
        _ask(connection, SaslHandshakeRequest(mechanism=name, version=1))
        while not mechanism.is_done():
            answer = _ask(connection, SaslAuthenticateRequest(mechanism.auth_bytes(), version=0))
            if answer.error_code:
                return True
            mechanism.receive(answer.auth_bytes)
    return False


@contextmanager
def _open(address: Address, context: ssl.SSLContext | None) -> Iterator[socket.socket]:
    with socket.create_connection(address, _SECONDS) as plain:
        if context is None:
            yield plain
            return
        with context.wrap_socket(plain, server_hostname=address[0].rstrip(".")) as secured:
            # TLS 1.3 refuses a client after the handshake. Writing first could lose the reason.
            secured.settimeout(_ALERT_SECONDS)
            with suppress(TimeoutError):
                secured.recv(1)
            secured.settimeout(_SECONDS)
            yield secured


def _ask(connection: socket.socket, request: Any) -> Any:
    protocol = KafkaProtocol(client_id="deadpan", receive_message_max_bytes=1 << 16)
    protocol.send_request(request)
    connection.sendall(protocol.send_bytes())
    while data := connection.recv(4096):
        if answers := protocol.receive_bytes(data):
            return answers[0][1]
    raise ConnectionResetError
