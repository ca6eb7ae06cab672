"""What users stored with the last release opens, and means the same."""

import json
from dataclasses import asdict

import pytest
import yaml

import deadpan
from deadpan import settings


@pytest.mark.slow
@pytest.mark.critical
def test_a_model_folder_gives_the_same_results(released, monkeypatch):
    monkeypatch.chdir(released)
    posts = json.loads((released / "model_results.json").read_text())
    chosen = settings.load(model="model", device="cpu", precision="fp32", ocr="never")
    results = deadpan.Analyzer.from_settings(chosen.models).analyze(
        [post["text"] for post in posts], [post["image"] for post in posts], explain="all"
    )
    for post, result in zip(posts, results, strict=True):
        then, now = post["result"], asdict(result)
        del then["explanation"], then["status"]  # Every model's decoder is on a leash now.
        assert (result.sentiment, result.target) == (None, None)
        assert {name: now[name] for name in then} == pytest.approx(then, abs=1e-5)


def test_a_config_file_opens_with_each_of_its_values(released):
    chosen = settings.load(released / "config.yaml")
    written = yaml.safe_load((released / "config.yaml").read_text())
    assert {"format_version", *chosen.given} == set(written)
    assert (chosen["threshold"], chosen["watch"]) == (0.5, written["watch"])
    assert chosen.kafka.security.kafka_sasl == "SCRAM-SHA-512"
