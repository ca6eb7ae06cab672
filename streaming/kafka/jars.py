"""Finding Java and Kafka's jars: in `KAFKA_HOME`, or resolved once by Maven into the cache."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

from deadpan.errors import StreamError

KAFKA_VERSION = "4.4.0"
_LOG4J_VERSION = "2.25.4"
_OLDEST_JAVA = 17

# Kafka's own distribution adds the logging bridge; its Maven artifacts do not name one.
_LOGGING = ("log4j-api", "log4j-core", "log4j-slf4j-impl", "log4j-1.2-api")
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


class KafkaUnavailable(StreamError):
    """This machine lacks what a local broker needs."""


def java() -> str:
    home = os.environ.get("JAVA_HOME")
    found = (home and shutil.which("java", path=Path(home) / "bin")) or shutil.which("java")
    needed = f"A local Kafka needs Java {_OLDEST_JAVA} or later"
    if not found:
        raise KafkaUnavailable(f"{needed}, and none was found.")
    banner = subprocess.run([found, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < _OLDEST_JAVA:
        raise KafkaUnavailable(f"{needed}, which {found} is not.")
    return found


def locate(say: Callable[[str], None]) -> Path:
    """The folder that holds Kafka's jars."""
    if home := os.environ.get("KAFKA_HOME"):
        libs = Path(home).absolute() / "libs"
        if not any(libs.glob("kafka_*.jar")):
            raise KafkaUnavailable(f"KAFKA_HOME is {home}, but {libs} holds no kafka_*.jar.")
        return libs
    return fetch("kafka", {"kafka_2.13": KAFKA_VERSION}, say)


def fetch(name: str, parts: dict[str, str], say: Callable[[str], None]) -> Path:
    """The cache's folder for some of Kafka's Maven artifacts, with all that they need."""
    cached = platformdirs.user_cache_path("deadpan") / f"{name}-{KAFKA_VERSION}"
    if not cached.is_dir():
        maven = shutil.which("mvn")
        if not maven:
            raise KafkaUnavailable(
                "A local Kafka needs Maven to fetch it, or KAFKA_HOME set to a Kafka 4 release."
            )
        say(f"Fetching Apache Kafka {KAFKA_VERSION} with Maven, once, into {cached}")
        _resolve(maven, parts, cached)
    return cached


def _resolve(maven: str, parts: dict[str, str], target: Path) -> None:
    artifacts = [("org.apache.kafka", part, version) for part, version in parts.items()]
    artifacts += [("org.apache.logging.log4j", part, _LOG4J_VERSION) for part in _LOGGING]
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, name, version in artifacts
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as work:
        (Path(work) / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>deadpan</groupId>"
            "<artifactId>broker</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        command = [maven, "-B", "-q", _COPY, "-DincludeScope=runtime", "-DoutputDirectory=libs"]
        done = subprocess.run(command, cwd=work, capture_output=True, text=True)
        if done.returncode:
            errors = (line for line in done.stdout.splitlines() if "ERROR" in line)
            reason = next(errors, done.stderr)
            raise KafkaUnavailable(f"Maven could not fetch Kafka {KAFKA_VERSION}: {reason[:400]}")
        # One rename, so that an interrupted download is never mistaken for a whole one.
        try:
            (Path(work) / "libs").rename(target)
        except OSError:
            if not target.is_dir():
                raise
