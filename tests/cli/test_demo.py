"""The README's promises: the demo with Kafka, the demo from a wheel without it, and its Python."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import polars as pl
import pytest

import deadpan
from tests.processes import START_SECONDS, Running
from tests.support import DEADPAN, ROOT

pytestmark = pytest.mark.slow

FOLDERS = ("actors", "analytics", "app", "models", "streaming")


def check_results(folder, output):
    posts = deadpan.scan(folder).collect()
    assert len(posts) == len((ROOT / "deadpan/cli/demo/posts.txt").read_text().splitlines())
    flagged = posts.filter("sarcastic").sort("score", descending=True)
    assert 5 <= len(flagged) <= 20
    assert posts["explanation"].count() == flagged["explanation"].count() == len(flagged)
    assert posts.filter(pl.col("images").list.len() > 0)["image_status"].to_list() == [None] * 6
    assert flagged["explanation"][0][:30] in " ".join(output.split())
    assert "deadpan dashboard" in output


def test_the_demo_goes_through_kafka_and_the_readmes_python_reads_it(brokers, tmp_path):
    with Running([*DEADPAN, "demo"], tmp_path / "log", cwd=tmp_path) as demo:
        demo.until(lambda: demo.family() == [], 2 * START_SECONDS)
        assert demo.process.wait() == 0, demo.output
    check_results(tmp_path / "demo-results", demo.output)
    assert deadpan.scan(tmp_path / "demo-results").collect()["source"][0] == "demo-posts"

    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    done = subprocess.run(
        [sys.executable, "-c", example], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("True")
    assert "delayed" in done.stdout


def test_the_wheel_is_whole_and_replays_the_demo_where_there_is_no_java(tmp_path):
    source = tmp_path / "source"
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {
        "deadpan/" + str(path.relative_to(source)).removeprefix("app/")
        for path in source.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(build, check=True, capture_output=True, cwd=tmp_path)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "site")

    # Ray starts its workers through bash.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    bare = {"PATH": str(tmp_path / "bin"), "JAVA_HOME": "", "PYTHONPATH": str(tmp_path / "site")}
    with Running([*DEADPAN, "demo"], tmp_path / "log", cwd=tmp_path, env=os.environ | bare) as demo:
        assert demo.process.wait(2 * START_SECONDS) == 0, demo.output
    assert re.search("needs Java.*Replaying the posts from a file", demo.output)
    check_results(tmp_path / "demo-results", demo.output)
