import json
import os
import re
import shlex
import sys
import tomllib

import pytest

from deadpan.settings import load
from deadpan.streaming.kafka.client import MAX_MESSAGE_BYTES
from tests.deploy.files import DEPLOY, parse_command, read, run, settings_in
from tests.support import ROOT

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SERVICES = read("compose.yaml")["services"]


def test_the_dockerfile_passes_hadolint():
    assert run("hadolint", "Dockerfile") == ""


def test_the_image_prepares_its_models_as_the_user_that_runs_them():
    steps = re.findall(r"^(USER .*|RUN deadpan .*|ENV HF_HUB_OFFLINE.*)", DOCKERFILE, re.MULTILINE)
    assert steps == ["USER 10001:10001", "RUN deadpan prepare", "ENV HF_HUB_OFFLINE=1"]
    parse_command(["prepare"])


def test_the_dockerfile_reads_the_dependencies_from_the_project():
    [script] = re.findall(r'python -c "(.*)"', DOCKERFILE)
    listed = run(sys.executable, "-c", script, input=(ROOT / "pyproject.toml").read_text())
    assert listed.splitlines() == PROJECT["project"]["dependencies"]
    picked = re.findall(r"grep '(.*?)' /opt/requirements.txt", DOCKERFILE)
    assert [len(re.findall(pattern, listed, re.MULTILINE)) for pattern in picked] == [1, 1]


def test_the_build_is_sent_all_that_it_needs_and_nothing_else():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    folders = PROJECT["tool"]["setuptools"]["package-dir"].values()
    needed = {*folders, PROJECT["project"]["readme"], "pyproject.toml", "ray_config.yaml"}
    assert "*" in lines
    assert {line[1:] for line in lines if line.startswith("!")} == needed


def test_every_image_is_of_this_version():
    text = " ".join(path.read_text() for path in DEPLOY.rglob("*.yaml")) + DOCKERFILE
    assert set(re.findall(r"deadpan:(\S+)-[cg]pu", text)) == {PROJECT["project"]["version"]}


def test_the_compose_files_fit_the_compose_specification():
    checker = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "compose-spec"]
    assert "ok" in run(*checker, "compose.yaml", "compose.gpu.yaml")


def test_compose_merges_the_gpu_file_and_publishes_on_loopback_only():
    files = ["-f", "compose.yaml", "-f", "compose.gpu.yaml", "--profile", "monitoring"]
    variables = os.environ | {"DEADPAN_DASHBOARD_TOKEN": "token"}
    merged = run("docker-compose", *files, "config", "--format", "json", env=variables)
    services = json.loads(merged)["services"]
    assert services["deadpan"]["build"]["args"]["VARIANT"] == "gpu"
    assert services["dashboard"]["image"] == services["deadpan"]["image"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


@pytest.mark.parametrize("name", ["deadpan", "dashboard"])
def test_a_service_uses_real_flags_and_settings(name):
    service = SERVICES[name]
    flags = parse_command(shlex.split(service["command"]))
    [published] = service["ports"]
    assert published.endswith(f":{flags.get('http_port') or flags['port']}")
    assert settings_in(service["environment"])


def test_compose_runs_the_serve_config_of_the_project_on_the_topic_that_it_creates():
    [copied] = re.findall(r"^COPY ray_config.yaml (\S+)", DOCKERFILE, re.MULTILINE)
    assert f"--config {copied} " in SERVICES["deadpan"]["command"]
    assert f"--topic {load(ROOT / 'ray_config.yaml').stream.topic} " in SERVICES["topic"]["command"]
    kafka = SERVICES["kafka"]["environment"]
    brokers = SERVICES["deadpan"]["environment"]["DEADPAN_BROKERS"]
    assert f"//{brokers}," in kafka["KAFKA_ADVERTISED_LISTENERS"]
    assert kafka["KAFKA_MESSAGE_MAX_BYTES"] == MAX_MESSAGE_BYTES


def test_what_compose_mounts_exists():
    mounts = [mount for service in SERVICES.values() for mount in service.get("volumes", ())]
    paths = [DEPLOY / mount.split(":")[0] for mount in mounts if mount.startswith(".")]
    assert {path.exists() for path in paths} == {True}
