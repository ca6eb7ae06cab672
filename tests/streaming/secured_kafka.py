"""A real Kafka with one listener for each way of securing it, and a token endpoint."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote_plus

import trustme
from cryptography.hazmat.primitives import serialization as pem
from kafka.admin import UserScramCredentialUpsertion

from deadpan.streaming.hosts import free_port
from deadpan.streaming.kafka.broker import local_broker
from deadpan.streaming.kafka.client import admin, describe_topic, ensure_topic

PASSWORD = "s3cret pa+ss:wörd"
# 127.1 is loopback to the system, but a name like any other to deadpan.
FAR = "127.1"

_LISTENERS = {
    "TLS": ("SSL", "127.0.0.1"),
    "MUTUAL": ("SSL", "127.0.0.1"),
    "SASL": ("SASL_SSL", "127.0.0.1"),
    "SCRAM": ("SASL_PLAINTEXT", FAR),
    "CLEAR": ("SASL_PLAINTEXT", FAR),
    "MISNAMED": ("SSL", "localhost"),
}
_SECURITY = "org.apache.kafka.common.security"
_SCRAM = f"{_SECURITY}.scram.ScramLoginModule required;"
_PLAIN = f'{_SECURITY}.plain.PlainLoginModule required user_ada="{PASSWORD}";'
_OAUTH = (
    f'{_SECURITY}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b";'
)
_PROPERTIES = f"""
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,{{protocols}}
num.network.threads=1
ssl.keystore.type=PEM
ssl.keystore.location=broker.pem
ssl.truststore.type=PEM
ssl.truststore.location=ca.pem
connections.max.reauth.ms=3600000
listener.name.mutual.ssl.client.auth=required
listener.name.sasl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl.plain.sasl.jaas.config={_PLAIN}
listener.name.sasl.scram-sha-256.sasl.jaas.config={_SCRAM}
listener.name.sasl.scram-sha-512.sasl.jaas.config={_SCRAM}
listener.name.sasl.oauthbearer.sasl.jaas.config={_OAUTH}
listener.name.scram.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.scram.scram-sha-512.sasl.jaas.config={_SCRAM}
listener.name.clear.sasl.enabled.mechanisms=PLAIN
listener.name.clear.plain.sasl.jaas.config={_PLAIN}
""".replace("ö", r"\u00f6")


@contextmanager
def secured_broker(folder):
    """Gives each listener's address by its name, `plaintext` among them, and the `folder`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("ada.test")
    (folder / "broker.pem").write_bytes(_key(server) + server.cert_chain_pems[0].bytes())
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    (folder / "client.key").write_bytes(_key(client, PASSWORD))
    stranger = trustme.CA().issue_cert("stranger.test")
    stranger.private_key_and_cert_chain_pem.write_to_path(folder / "stranger.pem")

    ports = set()
    while len(ports) < len(_LISTENERS) + 2:
        ports.add(free_port())
    plain, controller = ports.pop(), ports.pop()
    ports = dict(zip(_LISTENERS, ports, strict=True))
    listening = ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())
    advertised = ",".join(f"{name}://{at}:{ports[name]}" for name, (_, at) in _LISTENERS.items())
    protocols = ",".join(f"{name}:{protocol}" for name, (protocol, _) in _LISTENERS.items())
    properties = _PROPERTIES.format(protocols=protocols) + (
        f"listeners=PLAINTEXT://127.0.0.1:{plain},CONTROLLER://127.0.0.1:{controller},{listening}\n"
        f"advertised.listeners=PLAINTEXT://127.0.0.1:{plain},{advertised}\n"
        f"controller.quorum.voters=1@127.0.0.1:{controller}\n"
    )
    with local_broker(folder, plain, properties=properties) as broker:
        set_password(broker.address, "ada", PASSWORD)
        addresses = {name.lower(): f"127.0.0.1:{port}" for name, port in ports.items()}
        yield SimpleNamespace(folder=folder, plaintext=broker.address, **addresses)


def set_password(address, user, password):
    for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
        with admin(address, "set a password") as client:
            change = UserScramCredentialUpsertion(user, mechanism, password)
            assert client.alter_user_scram_credentials([change]) == {user: None}
    # The broker applies changes in order, so it knows the password once it knows this topic.
    marker = f"marker-{time.time_ns()}"
    ensure_topic(address, marker, 1)
    describe_topic(address, marker)


def _key(certificate, password=None):
    """As PKCS #8, the only form that Kafka reads."""
    key = pem.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    lock = pem.BestAvailableEncryption(password.encode()) if password else pem.NoEncryption()
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, lock)


def token(seconds=3600):
    """An unsigned JWT, which Kafka's default validator takes until it expires."""
    parts = [{"alg": "none"}, {"sub": "ada", "exp": time.time() + seconds}]
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts]
    return ".".join(part.rstrip("=") for part in encoded) + "."


class _Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        basic = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        client, secret = map(unquote_plus, basic.split(":"))
        if (client, secret) == ("ada", PASSWORD):
            status = server.status
            answer = {"access_token": token(server.life), "expires_in": server.life}
        else:
            status, answer = 401, {"error": "invalid_client", "error_description": secret}
        server.requests.append(form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def token_endpoint():
    with HTTPServer(("127.0.0.1", 0), _Endpoint) as server:
        server.requests, server.life, server.status = [], 3600, 200
        server.url = f"http://127.0.0.1:{server.server_port}/{time.time_ns()}/token"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
