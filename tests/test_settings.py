"""How settings are found, and who is told which."""

import pickle
from dataclasses import fields

import pytest

from deadpan import settings
from deadpan.errors import SettingsError
from deadpan.settings import PART_OF, Settings
from tests.support import ROOT


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "c.yaml").write_text("topic: file\nbrokers: file\nout: file\n")
    monkeypatch.setenv("DEADPAN_TOPIC", "variable")
    monkeypatch.setenv("DEADPAN_BROKERS", "variable")
    chosen = settings.load(tmp_path / "c.yaml", topic="flag", brokers=None)
    assert (chosen["topic"], chosen["brokers"], str(chosen["out"])) == ("flag", "variable", "file")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tpoic: posts", "unknown setting: tpoic. Did you mean topic"),
        ("threshold: 7", "threshold in .*c.yaml"),
        ("format_version: 2", "format_version"),
        ("topic: [", "not valid YAML"),
        ("just words", "name: value"),
    ],
)
def test_a_bad_config_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "c.yaml").write_text(content)
    with pytest.raises(SettingsError, match=message):
        settings.load(tmp_path / "c.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_file_saved_by_notepad_reads_the_same(tmp_path, encoding):
    (tmp_path / "c.yaml").write_bytes("topic: posts\r\n".encode(encoding))
    assert settings.load(tmp_path / "c.yaml").stream.topic == "posts"


def test_the_serve_config_is_a_config_file_too():
    assert settings.load(ROOT / "ray_config.yaml").stream.topic == "posts"


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("DEADPAN_TRESHOLD", "DEADPAN_TRESHOLD is not a setting. Did you mean DEADPAN_THRESHOLD"),
        ("DEADPAN_PORT", "DEADPAN_PORT is not a setting"),
    ],
)
def test_a_variable_that_is_no_setting_is_refused_by_name(monkeypatch, variable, message):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(SettingsError, match=message):
        settings.load()


def test_kubernetes_service_links_and_the_bridges_tokens_are_not_settings(monkeypatch):
    for name, value in {
        "PORT": "tcp://10.0.0.7:8000",
        "DASHBOARD_PORT": "tcp://10.0.0.8:8050",
        "DASHBOARD_PORT_8050_TCP_ADDR": "10.0.0.8",
        "HEAD_SVC_SERVICE_HOST": "10.0.0.9",
        "HEAD_SVC_SERVICE_PORT_SERVE": "8000",
        "X_TOKEN": "s3cret",
    }.items():
        monkeypatch.setenv(f"DEADPAN_{name}", value)
    assert settings.load().given == []


def test_no_key_belongs_to_two_parts():
    parts = [getattr(Settings.of(), part.name) for part in fields(Settings)]
    assert sum(len(type(part).model_fields) for part in parts) == len(PART_OF)


def test_a_change_keeps_the_other_keys_and_is_checked():
    chosen = Settings.of(topic="posts", watch=["air=delay"], api_token="s3cret" * 3)
    assert chosen.changed(explain=False).changed(explain=True) == chosen.changed(explain=True)
    assert chosen.changed(explain=False).selection == chosen.selection
    with pytest.raises(SettingsError, match="would loop"):
        chosen.changed(topic="posts, flagged", handoff_topic="flagged")


def test_the_deployments_settings_hold_no_secret_of_kafka_or_a_webhook():
    chosen = Settings.of(
        kafka_sasl="PLAIN",
        kafka_username="ada",
        kafka_password="s3cret",
        alert_slack="https://hooks.example/s3cret",
        handoff_webhook="https://hooks.example/s3cret",
        dashboard_token="s3cret",
    )
    assert b"s3cret" in pickle.dumps(chosen)
    assert b"s3cret" not in pickle.dumps(chosen.pipeline)
