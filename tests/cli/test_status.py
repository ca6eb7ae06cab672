import pytest
from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.table import ResultTable
from deadpan.store.troubles import TroubleNote


@pytest.mark.parametrize(
    ("waiting", "undelivered", "exit_code", "line"),
    [
        (None, None, 0, "Run          up"),
        ("Nothing was stored.", None, 1, "Run          waiting. Nothing was stored."),
        (None, "It answered 401.", 1, "Undelivered  Hand-off: It answered 401."),
    ],
)
def test_a_run_is_healthy_only_while_it_stores_and_delivers(
    tmp_path, waiting, undelivered, exit_code, line
):
    ResultTable.create(tmp_path)
    Heartbeat(api_url=None, lag=0, waiting=waiting).write(tmp_path)
    TroubleNote(tmp_path, "Hand-off").keep(undelivered)

    done = CliRunner().invoke(app, ["status", str(tmp_path)])

    assert (done.exit_code, line in done.stdout.splitlines()) == (exit_code, True)
