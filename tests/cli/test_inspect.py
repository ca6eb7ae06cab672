import json
import subprocess
import sys

from typer.testing import CliRunner

from deadpan.cli import app

TABLE = "Nr,Blurb,Date\n1,Lovely \x1b[2J\u202e day,03/04/2026\n2,,\n"
CHOICES = ["--column", "text=Blurb", "--column", "id=Nr", "--date-order", "dmy"]


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", "-", *arguments], TABLE, catch_exceptions=False)


def test_json_goes_to_stdout_and_the_rest_to_stderr():
    result = inspect("--json", *CHOICES)
    post, rejected = map(json.loads, result.stdout.splitlines())
    assert post == {
        "kind": "post",
        "id": "1",
        "created_at": "2026-04-03T00:00:00Z",
        "text": "Lovely \x1b[2J\u202e day",
        "images": [],
        "error": None,
    }
    assert (rejected["kind"], rejected["text"]) == ("rejected", None)
    assert result.stdout.isascii()
    assert "text=Blurb" in result.stderr


def test_the_overview_shows_the_guess_the_posts_and_where_the_rejects_are():
    output = inspect(*CHOICES).stdout
    assert "created_at=Date" in output
    assert "post (1, 2026-04-03 00:00:00 UTC): Lovely \ufffd[2J\ufffd day" in output
    assert "rejected: -:3: the post has neither text nor a picture" in output
    assert output.endswith("Read 1 post; 1 rejected.\n")


def test_reading_text_loads_no_table_library():
    code = "import sys, deadpan.inputs.archives; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pyarrow", "deltalake", "openpyxl"} & set(loaded)
