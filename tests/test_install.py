"""A wheel, and an install from a git URL where git makes no symbolic links, as on Windows."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.demo_results import check_demo
from tests.processes import START_SECONDS, Running
from tests.support import DEADPAN, ROOT

pytestmark = pytest.mark.slow

LINKED = ("actors", "models", "streaming")
NO_LINKS = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.symlinks",
    "GIT_CONFIG_VALUE_0": "false",
}


def run(*command, cwd, variables=None):
    environment = os.environ | (variables or {})
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in found if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in ("deadpan", *LINKED):
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=caches)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Source"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def site(request, source, tmp_path_factory):
    """The folder that deadpan was installed into."""
    folder = tmp_path_factory.mktemp(request.param)
    wanted = f"git+{source.as_uri()}"
    if request.param == "wheel":  # By way of the source distribution, as for a release.
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", ".", source, cwd=folder)
        [wanted] = folder.glob("*.whl")
    only_this = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    install = [sys.executable, "-m", "pip", "install", *only_this, "--target", "site", wanted]
    run(*install, cwd=folder, variables=NO_LINKS)
    return folder / "site"


@pytest.mark.critical
def test_it_is_one_whole_package_that_works_from_another_folder(site, source, tmp_path):
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "deadpan"}
    linked = {f"{name}/{path}" for name in LINKED for path in files(source / name)}
    assert files(site / "deadpan") == files(source / "deadpan") | linked

    installed = {"PYTHONPATH": str(site)}
    code = "from deadpan.models.checkpoint import Checkpoint; print(Checkpoint.open().folder)"
    assert str(site) in run(sys.executable, "-c", code, cwd=tmp_path, variables=installed)
    (tmp_path / "posts.jsonl").write_text('{"text": "Great, another delay"}')
    said = run(site / "bin/deadpan", "inspect", "posts.jsonl", cwd=tmp_path, variables=installed)
    assert "Great, another delay" in said


def test_it_replays_the_demo_where_there_is_no_java(site, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))  # Ray starts its workers through it.
    bare = {"PATH": str(tmp_path / "bin"), "JAVA_HOME": "", "PYTHONPATH": str(site)}
    with Running([*DEADPAN, "demo"], tmp_path / "log", cwd=tmp_path, env=os.environ | bare) as demo:
        assert demo.process.wait(2 * START_SECONDS) == 0, demo.output
    assert re.search("needs Java.*Replaying the posts from a file", demo.output)
    check_demo(tmp_path / "demo-results", demo.output)
