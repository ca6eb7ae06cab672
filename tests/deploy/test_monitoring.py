import json
import re

from tests.deploy.files import DEPLOY, read, run
from tests.support import ROOT, metric_names

RULES = [rule for group in read("prometheus/alerts.yaml")["groups"] for rule in group["rules"]]
DASHBOARD = (DEPLOY / "grafana/deadpan.json").read_text()
MANUAL = ROOT / "docs/operate/deploy.md"


def metrics_in(text):
    return {re.sub("_(bucket|count|sum)$", "", name) for name in re.findall(r"deadpan_\w+", text)}


def test_the_rules_and_the_dashboard_use_the_metrics_that_are_served():
    assert metrics_in(" ".join(rule["expr"] for rule in RULES)) <= metric_names()
    assert metrics_in(DASHBOARD) == metrics_in(MANUAL.read_text()) == metric_names()


def test_every_alert_is_tested_and_explained():
    for text in ((DEPLOY / "prometheus/alerts.test.yaml").read_text(), MANUAL.read_text()):
        assert set(re.findall(r"Deadpan[A-Z]\w+", text)) == {rule["alert"] for rule in RULES}


def test_the_alerts_fire_when_they_should():
    assert "SUCCESS" in run("promtool", "test", "rules", "prometheus/alerts.test.yaml")


def test_prometheus_scrapes_the_compose_service_with_its_token():
    [job] = read("prometheus/prometheus.yml")["scrape_configs"]
    services = read("compose.yaml")["services"]
    [target] = job["static_configs"][0]["targets"]
    name, port = target.split(":")
    assert f"--http-port {port}" in services[name]["command"]
    token_file = services[name]["environment"]["DEADPAN_API_TOKEN_FILE"]
    assert job["authorization"]["credentials_file"] == token_file
    assert services["prometheus"]["secrets"] == services[name]["secrets"]
    checked = run("promtool", "check", "config", "--syntax-only", "prometheus/prometheus.yml")
    assert "SUCCESS" in checked


def test_every_query_of_the_dashboard_is_valid(tmp_path):
    filled = re.sub(r"\$__\w+", "5m", DASHBOARD)
    queries = [one["expr"] for panel in json.loads(filled)["panels"] for one in panel["targets"]]
    rules = [{"record": f"panel:{n}", "expr": query} for n, query in enumerate(queries)]
    file = tmp_path / "queries.yaml"
    file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(queries)} rules found" in run("promtool", "check", "rules", file)
