"""The README's shell and Python blocks, run in order in one folder. Bluesky is on loopback."""

import os
import re
import shlex
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import httpx
import openpyxl
import pytest

import deadpan
from deadpan.cli.demo.pictures import PICTURES
from tests.demo_results import check_demo
from tests.processes import START_SECONDS, Running
from tests.streaming.bridges.platforms import FakePlatform, jetstream
from tests.support import DEADPAN, ROOT

README = (ROOT / "README.md").read_text()
SARCASTIC = "I just love waiting 3 hours for a train that never comes. Thanks a lot @acme"


def blocks(language):
    found = re.findall(rf"(?s)```{language}\n(.*?)```", README)
    assert found
    return found


COMMANDS = [shlex.split(line, True) for block in blocks("sh") for line in block.splitlines()]


def texts(results):
    return sorted(deadpan.scan(results).collect()["text"])


class Reader:
    """Types each command, and looks at what comes of it. A command with no method here fails."""

    def __init__(self, folder, bluesky):
        self.folder = folder
        self.variables = os.environ | {
            "DEADPAN_BLUESKY_URL": bluesky.url,
            "DEADPAN_DASHBOARD_PORT": "0",
            "DEADPAN_HTTP_PORT": "0",
            "XDG_STATE_HOME": str(folder / "state"),
        }

    def start(self, command):
        return Running(command, self.folder / "log", cwd=self.folder, env=self.variables)

    def output(self, command):
        with self.start(command) as running:
            assert running.process.wait(2 * START_SECONDS) == 0, running.output
        return running.output

    def demo(self, command):
        check_demo(self.folder / "demo-results", self.output(command))
        assert deadpan.scan(self.folder / "demo-results").collect()["source"][0] == "demo-posts"

    def monitor(self, command):
        with self.start(command) as running:
            running.prints("The dashboard is at")
            running.until(lambda: texts(self.folder / "results") == [SARCASTIC])
            assert running.interrupt() == 0

    def report(self, command):
        assert SARCASTIC in " ".join(self.output(command).split())

    def annotate(self, command):
        self.output(command)
        header, row = openpyxl.load_workbook(self.folder / "scored.xlsx").active.values
        assert dict(zip(header, row, strict=True))["deadpan_sarcastic"] is True

    def replay(self, command):
        self.output(command)
        assert texts(self.folder / "archive") == [SARCASTIC, "Landed on time"]

    def dashboard(self, command):
        with self.start(command) as running:
            address = running.prints(r"The dashboard is at (\S+)")[1]
            assert "never comes" in httpx.get(address, timeout=60, trust_env=False).text

    def analyze(self, command):
        assert re.search(r"(?i)sarcastic \(score \d\.\d\d", self.output(command))


def write_files(folder):
    (folder / "mentions.csv").write_text(f'text,date\n"{SARCASTIC}",2026-03-02 12:00\n')
    book = openpyxl.Workbook()
    book.active.append(["text"])
    book.active.append([SARCASTIC])
    book.save(folder / "mentions.xlsx")
    tweet = '{"id_str": "1371370001234567891", "full_text": "Landed on time"}'
    with zipfile.ZipFile(folder / "twitter-archive.zip", "w") as archive:
        archive.writestr("data/tweets.js", f'window.YTD.tweets.part0 = [{{"tweet": {tweet}}}]')
    PICTURES["rain"]().save(folder / "lift.jpg")


def test_the_make_targets_run_the_demo_and_the_quick_tests():
    targets = [target for program, *targets in COMMANDS if program == "make" for target in targets]
    done = subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, capture_output=True, text=True)
    assert re.search(r'(?s)bin/deadpan demo\n.*bin/pytest -m "not slow"', done.stdout), done.stderr


@pytest.mark.slow
def test_every_example_does_what_it_says(kafka_jars, tmp_path):
    write_files(tmp_path)
    with FakePlatform().serving() as bluesky:
        bluesky.scripts = [
            [jetstream(2, 1, "a", SARCASTIC, createdAt=datetime.now(UTC).isoformat())]
        ]
        reader = Reader(tmp_path, bluesky)
        for command in COMMANDS:
            if command != ["make", "test"]:  # The test above shows that `make demo` is the demo.
                getattr(reader, command[1])([*DEADPAN, *command[1:]])
    [example] = blocks("python")
    printed = reader.output([sys.executable, "-c", example])
    assert re.search(r"(?m)^True 0\.\d+ \w", printed)
    assert "delayed" in printed
