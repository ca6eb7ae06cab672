"""Secrets and certificates, read on the node that connects."""

import socket
import ssl
from pathlib import Path

from deadpan.errors import StreamError
from deadpan.streaming.hosts import is_loopback
from deadpan.streaming.kafka.settings import Security

_MAX_SECRET_BYTES = 1 << 16


class KafkaAccessError(StreamError):
    """The security settings do not fit the broker. Unlike an outage, it takes a person to end."""


def would_expose_secret(security: Security, host: str) -> bool:
    """SCRAM proves a password without sending it. The other mechanisms send theirs."""
    return security.kafka_sasl in ("PLAIN", "OAUTHBEARER") and not (
        security.uses_tls or security.kafka_allow_cleartext or is_loopback(host)
    )


def secret(security: Security, name: str) -> str:
    """The setting `name`, or what the file in `name_file` holds now. Empty if neither is set."""
    if path := getattr(security, f"{name}_file"):
        return read_secret(path, f"{name}_file")
    value = getattr(security, name)
    return value.get_secret_value() if value else ""


def read_secret(path: Path, setting: str) -> str:
    # Messages leave the path out: it may be the secret itself, given to the wrong setting.
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_SECRET_BYTES).decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise _unreadable(f"the file in {setting}", error) from None
    except UnicodeDecodeError:
        text = ""
    if not text or "\n" in text:
        raise KafkaAccessError(f"The file in {setting} must hold one line of UTF-8 text.")
    return text


def tls_context(security: Security) -> ssl.SSLContext:
    """As kafka-python builds one for each connection, but it says which file is at fault."""
    for setting in ("kafka_ca_file", "kafka_cert_file", "kafka_key_file"):
        if path := getattr(security, setting):
            try:
                path.open("rb").close()
            except OSError as error:
                shown = "the file" if "-----BEGIN" in str(path) else path
                raise _unreadable(f"{shown} in {setting}", error) from None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if security.kafka_ca_file:
        try:
            context.load_verify_locations(security.kafka_ca_file)
        except ssl.SSLError:
            raise KafkaAccessError(
                f"{security.kafka_ca_file} in kafka_ca_file holds no PEM certificate."
            ) from None
    else:
        context.load_default_certs()
    if security.kafka_cert_file:
        # Never `None`, or OpenSSL would ask for the password on the terminal.
        password = secret(security, "kafka_key_password")
        try:
            context.load_cert_chain(security.kafka_cert_file, security.kafka_key_file, password)
        except (ssl.SSLError, ValueError):
            raise KafkaAccessError(
                "kafka_cert_file and kafka_key_file must hold a PEM certificate and its own key. "
                "An encrypted key needs the right kafka_key_password."
            ) from None
    return context


def _unreadable(what: str, error: OSError) -> KafkaAccessError:
    return KafkaAccessError(f"Cannot read {what} on {socket.gethostname()}: {error.strerror}.")
