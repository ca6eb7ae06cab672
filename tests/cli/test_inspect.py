import json
import subprocess
import sys
from contextlib import closing

from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.streaming.kafka.client import ensure_topic, open_producer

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
        "author": None,
        "images": [],
        "reply_to": None,
        "reply_to_text": None,
        "error": None,
    }
    assert (rejected["kind"], rejected["text"]) == ("rejected", None)
    assert result.stdout.isascii()
    assert "text=Blurb" in result.stderr


def test_the_overview_shows_the_guess_the_posts_and_where_the_rejects_are():
    output = inspect(*CHOICES).stdout
    assert "created_at=Date" in output
    assert "post (1, 2026-04-03 00:00:00 UTC): Lovely \ufffd[2J\ufffd day" in output
    assert "rejected: -:3: the post has neither text nor a picture: 'Blurb' is empty" in output
    assert output.endswith("Read 1 post; 1 rejected.\n")


def test_a_topics_latest_messages_are_shown_as_they_would_be_read(brokers, topic):
    ensure_topic(brokers, topic, 1)
    with closing(open_producer(brokers)) as producer:
        for number in range(205):
            row = {"id": number, "blurb": "Lovely", "by": {"nick": "ada"}}
            producer.send(topic, json.dumps({"op": "c", "after": row}).encode())
        producer.send(topic, None, key=b'{"id": 7}')
    command = ["inspect", "--brokers", brokers, "--topic", topic, "--column", "text=blurb"]
    output = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert "columns text=blurb, id=id, author=by.nick." in output
    assert "post (6, no time, @ada): Lovely" in output
    assert output.endswith("Read 199 posts, 1 deletion; 0 rejected.\n")
    refusal = CliRunner().invoke(app, [*command, "--column", "author=who"]).exception
    assert "--column author=who names nothing" in str(refusal)


def test_reading_text_loads_no_table_library():
    code = "import sys, deadpan.inputs.archives; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pyarrow", "deltalake", "openpyxl"} & set(loaded)
