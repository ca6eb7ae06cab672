"""Reading what is in deploy/, and running the programs that check it."""

import shutil
import subprocess

import pytest
import typer
import yaml

from deadpan.cli import app
from deadpan.settings import PART_OF, PREFIX
from tests.support import ROOT

DEPLOY = ROOT / "deploy"


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def run(program, *arguments, cwd=DEPLOY, **options):
    """What the program printed. The test skips without the program, and fails with it."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    command = [program, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parse_command(arguments):
    """The flags of a deadpan command, which does not run. An unknown one is an error."""
    group = typer.main.get_command(app)
    name, command, rest = group.resolve_command(typer.Context(group), list(arguments))
    return command.make_context(name, rest).params


def settings_in(variables):
    found = {name.removeprefix(PREFIX).lower(): value for name, value in variables.items()}
    assert set(found) <= set(PART_OF)
    return found
