import os
import shutil
import uuid

import pytest
from hypothesis import HealthCheck, settings

from deadpan.streaming.kafka import jars
from deadpan.streaming.kafka.broker import local_broker
from tests.support import ROOT, SHARED

pytest_plugins = ["tests.s3"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


SLOW_FIXTURES = {"browser", "kafka_jars", "s3_server_if_installed"}
"""A test that asks for one of these starts a browser, a broker of its own or an S3 server."""
EXPECTED_SKIPS = ("../shared is not beside", "NLTK's WordNet", "this CPU trains in floats")
"""With `CI` set, a skip for any other reason fails."""


def pytest_itemcollected(item):
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


def refuse_skip(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        *_, reason = report.longrepr
        if not any(expected in reason for expected in EXPECTED_SKIPS):
            report.outcome, report.longrepr = "failed", f"Not an expected skip. {reason}"
    return report


@pytest.fixture(scope="session")
def kafka_jars():
    """Tests of Kafka never skip: without Java and Maven, this fails and says what to install."""
    jars.java()
    jars.locate(print)


@pytest.fixture(scope="session")
def brokers(request, tmp_path_factory):
    """The address of a real Kafka: the one in TEST_KAFKA, or one started for these tests."""
    if address := os.environ.get("TEST_KAFKA"):
        yield address
        return
    request.getfixturevalue("kafka_jars")
    with local_broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker.address


@pytest.fixture
def topic():
    """A topic name that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def shared():
    """The research data and format samples, which are not part of this repository."""
    if not SHARED.is_dir():
        pytest.skip("../shared is not beside this checkout")
    return SHARED


@pytest.fixture
def released(tmp_path):
    """A copy of what the last release stored. Its README lists the files."""
    return shutil.copytree(ROOT / "tests/fixtures/v0.1", tmp_path / "released")
