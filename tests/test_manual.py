"""The manual against the code."""

import re

import pytest
import typer

from deadpan.cli import COMMANDS, app
from deadpan.settings import PART_OF, PREFIX
from tests.support import ROOT

PAGES = {
    path: path.read_text()
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
MANUAL = "\n".join(text for path, text in PAGES.items() if path.name != "CHANGELOG.md")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", PAGES[page]))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def flags_of(words):
    """Those of the command that `words` start with, such as `bridge x`."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and words and words[0] in command.commands:
        _, command, words = command.resolve_command(typer.Context(command), words)
    commands = [command, *getattr(command, "commands", {}).values()]
    found = {flag for one in commands for p in one.params for flag in p.opts + p.secondary_opts}
    return found | {"--help"}


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", PAGES[page]):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@each_page
def test_the_files_that_a_page_names_exist(page):
    folders = "actors|benchmarks|deadpan|deploy|models|streaming|tests"
    named = re.findall(rf"`((?:{folders})/[\w./]*)`", PAGES[page])
    named += [f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", PAGES[page])]
    assert [name for name in named if not (ROOT / name).exists()] == []


@each_page
def test_the_commands_on_a_page_have_the_flags_shown(page):
    lines = re.findall(r"(?m)(?:^|`)deadpan ([^`\n|#]+)", PAGES[page].replace("\\\n", " "))
    for line in lines:
        if (words := line.split())[0] in COMMANDS:
            assert set(re.findall(r"(?<!\S)--[a-z-]+", line)) <= flags_of(words), line


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES if page.name != "README.md"]
    assert [path for path in paths if f"]({path})" not in readme] == []


def test_every_command_and_setting_is_documented():
    assert [name for name in COMMANDS if not re.search(rf"deadpan {name}\b", MANUAL)] == []
    named = set(re.findall(r"(?<=`)\w+(?=`)|(?<=--)[a-z-]+", MANUAL))
    assert set(PART_OF) - {name.replace("-", "_") for name in named} == set()


def test_every_key_on_the_settings_page_and_every_variable_is_a_setting():
    rows = re.findall(r"(?m)^\| (`[^|]*)\|", PAGES[ROOT / "docs/reference/settings.md"])
    keys = set(re.findall(r"`(\w+)`", "".join(rows)))
    variables = {name.lower() for name in re.findall(rf"{PREFIX}([A-Z_]*[A-Z])\b", MANUAL)}
    assert keys
    assert (keys | variables) - {"mastodon_token", "x_token"} <= set(PART_OF)
