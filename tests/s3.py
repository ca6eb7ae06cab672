"""A real S3 server for tests: SeaweedFS on loopback, and a proxy that makes it misbehave."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import uuid
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from deadpan.store.location import Location
from tests.support import wait_for

BUCKET = "results"
KEYS = {"first-key": "first-secret", "second-key": "second-secret"}
_SERVICES = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class S3Server:
    endpoint: str
    pid: int

    @property
    def environment(self):
        """With these, no client reads the user's own files or asks for an instance's role."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "first-key",
            "AWS_SECRET_ACCESS_KEY": KEYS["first-key"],
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def client(self):
        session = boto3.Session("first-key", KEYS["first-key"], region_name="us-east-1")
        once = Config(retries={"total_max_attempts": 1})
        return session.client("s3", endpoint_url=self.endpoint, config=once)

    def new_location(self):
        return Location(f"s3://{BUCKET}/{uuid.uuid4().hex[:12]}")


@contextmanager
def seaweedfs(host="127.0.0.1"):
    # Not pytest's folder: the path of a Unix socket has to be short.
    with tempfile.TemporaryDirectory() as name:
        folder, ports = Path(name), iter(_free_ports(2 * len(_SERVICES)))
        identities = [
            {
                "name": key,
                "credentials": [{"accessKey": key, "secretKey": secret}],
                "actions": ["Admin", "Read", "Write", "List"],
            }
            for key, secret in KEYS.items()
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        flags = {
            **{f"{on}.port{kind}": next(ports) for on in _SERVICES for kind in ("", ".grpc")},
            **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), host),
            **{f"{on}.localSocket": folder / f"{on}.sock" for on in ("filer", "s3")},
            "dir": folder,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
            "volume.minFreeSpace": 0,
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        command = ["weed", "server", "-s3", *(f"-{flag}={value}" for flag, value in flags.items())]
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
        ):
            try:
                server = S3Server(f"http://{host}:{flags['s3.port']}", process.pid)
                _make_bucket(server, process, folder / "log")
                yield server
            finally:
                process.kill()


@pytest.fixture(scope="session")
def s3_server_if_installed():
    with seaweedfs() if shutil.which("weed") else nullcontext() as server:
        yield server


@pytest.fixture(scope="session")
def s3_server(s3_server_if_installed):
    return s3_server_if_installed or pytest.skip("SeaweedFS's `weed` is not on PATH")


@pytest.fixture
def s3(s3_server, monkeypatch):
    """A new location on the server, which this process and its children are set up to reach."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server.new_location()


@contextmanager
def faulty_proxy(endpoint):
    """Passes requests on to `endpoint`, from its own `url`, and lists the `keys` that signed them.

    Set `refuses` or `loses_answer` to a function of the method and path, to answer 503 before or
    after passing a request on, or `denies` for 403.
    A server that `ignores` a header is stood in for by an overwrite.
    With a `region`, it redirects requests that are signed for another, as S3 does.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            key, _, region = self.headers["Authorization"].partition("=")[2].split("/")[:3]
            proxy.keys.append(key)
            where = ("x-amz-bucket-region", proxy.region)
            if proxy.region not in (None, region):
                return self.answer(301, [where, ("Content-Length", "0")])
            if proxy.region and self.command == "HEAD" and self.path.count("/") == 1:
                return self.answer(200, [where, ("Content-Length", "0")])
            if proxy.denies(self.command, self.path):
                return self.answer(403)
            if proxy.refuses(self.command, self.path):
                return self.answer(503)
            if proxy.ignores and proxy.ignores in self.headers:
                return self.answer(200, [("ETag", '"overwritten"'), ("Content-Length", "0")])
            server = http.client.HTTPConnection(urlsplit(endpoint).netloc)
            server.request(self.command, self.path, body, dict(self.headers))
            reply = server.getresponse()
            content = reply.read()
            server.close()
            if proxy.loses_answer(self.command, self.path):
                return self.answer(503)
            headers = [pair for pair in reply.getheaders() if pair[0] != "Transfer-Encoding"]
            if not reply.getheader("Content-Length"):
                headers.append(("Content-Length", str(len(content))))
            return self.answer(reply.status, headers, content)

        def answer(self, status, headers=(("Content-Length", "0"),), content=b""):
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.url, proxy.keys, proxy.ignores = f"http://127.0.0.1:{proxy.server_port}", [], None
        proxy.region = None
        proxy.denies = proxy.refuses = proxy.loses_answer = lambda method, path: False
        threading.Thread(target=proxy.serve_forever, args=(0.05,)).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def _free_ports(count):
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def _make_bucket(server, process, log):
    client = server.client()

    def takes_a_file():
        assert process.poll() is None, log.read_text()[-2000:]
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=BUCKET)
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket=BUCKET, Key="ready", Body=bytes(100_000))
        return None

    wait_for(takes_a_file, 120)
