import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from deadpan.cli import app
from deadpan.errors import StoreUnavailable
from deadpan.store import repair as repair_module
from deadpan.store.checking import check_table
from deadpan.store.files import Damaged
from deadpan.store.log import entry_name
from deadpan.store.repair import repair
from deadpan.store.table import ResultTable, Span
from deadpan.store.upkeep import keep_up
from deadpan.store.view import raw_rows, scan

LANE = "kafka:topic-id:0"
END = 12
HARMS = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:150]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "gone": lambda path: path.unlink(),
}


def consume(folder):
    """As a run does, from the table's position to the topic's end."""
    table = ResultTable.create(folder)
    while (start := table.position(LANE)) != END:
        offsets = range(start or 0, min((start or 0) + 4, END))
        place = {"kind": "post", "source": "posts", "partition": 0}
        rows = [place | {"key": str(n), "offset": n, "text": f"words {n}"} for n in offsets]
        assert not table.commit({LANE: Span(start, offsets.stop, rows)})
    return table


def offsets(folder):
    return sorted(raw_rows(folder).collect()["offset"])


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.parametrize(
    ("target", "harm"),
    [
        *(("data", harm) for harm in HARMS),
        *((2, harm) for harm in HARMS),
        (0, "emptied"),
        (3, "emptied"),
    ],
)
def test_damage_is_named_and_after_a_repair_each_record_is_stored_once(
    tmp_path, monkeypatch, capfd, target, harm
):
    monkeypatch.setattr(repair_module, "_SLACK", repair_module._SLACK * 0)
    table = consume(tmp_path)
    name = table.data_files()[1].name if target == "data" else entry_name(target)
    HARMS[harm](tmp_path / name)
    for look in (scan, check_table):
        with pytest.raises(Damaged, match=f"{name} is damaged or missing: `deadpan repair"):
            look(tmp_path)
    assert "panicked" not in capfd.readouterr().err

    assert [loss.name for loss in repair(tmp_path).losses] == ([name] if target else [])
    assert len(offsets(tmp_path)) == (8 if target == "data" else END)
    check_table(tmp_path)
    consume(tmp_path)
    assert offsets(tmp_path) == list(range(END))


def test_an_interrupted_repair_goes_on_and_a_run_that_is_up_follows_it(tmp_path, monkeypatch):
    def interrupt(_table):
        raise KeyboardInterrupt

    run = consume(tmp_path)
    assert len(run.data_files()) == 3
    HARMS["emptied"](tmp_path / entry_name(2))
    with monkeypatch.context() as patch:
        patch.setattr(repair_module, "damaged_data", interrupt)
        with pytest.raises(KeyboardInterrupt):
            repair(tmp_path)
    with pytest.raises(StoreUnavailable, match="has yet to finish"):
        keep_up(tmp_path, at_once=True)
    assert len(repair(tmp_path).losses) == 1
    assert run.commit({LANE: Span(END, END + 1, [])}) == {LANE}
    assert len(offsets(tmp_path)) == END
    consume(tmp_path)
    assert offsets(tmp_path) == list(range(END))


def test_a_repair_goes_on_when_a_run_removes_its_uncommitted_file(tmp_path, monkeypatch):
    first, *_, last = (tmp_path / file.name for file in consume(tmp_path).data_files())
    stray = last.with_name("00000000-0000-4000-8000-000000000000.parquet")
    stray.write_bytes(last.read_bytes())
    HARMS["emptied"](first)
    is_whole = repair_module.is_whole

    def and_then_gone(files, name):
        whole = is_whole(files, name)
        if name.endswith(stray.name):
            stray.unlink()
        return whole

    monkeypatch.setattr(repair_module, "is_whole", and_then_gone)
    assert len(repair(tmp_path).losses) == 1
    assert not stray.exists()
    consume(tmp_path)
    assert offsets(tmp_path) == list(range(END))


def test_a_command_names_damage_in_a_column_that_only_it_reads(tmp_path):
    results = tmp_path / "results"
    path = results / consume(results).data_files()[0].name
    stored = pq.ParquetFile(path).metadata.row_group(0)
    [text] = [
        column for column in stored.to_dict()["columns"] if column["path_in_schema"] == "text"
    ]
    with path.open("r+b") as file:
        file.seek(text["dictionary_page_offset"])
        file.write(bytes(40))
    with pytest.raises(Damaged, match=path.name):
        command("export", results, "--to", tmp_path / "posts.jsonl")
    assert f"{path.name}: 4 posts, stored between" in command("repair", results)
    assert "Nothing in" in command("repair", results)


def test_a_damaged_checkpoint_costs_nothing_while_the_log_is_there(tmp_path):
    consume(tmp_path).delta.create_checkpoint()
    [checkpoint] = tmp_path.glob("_delta_log/*.checkpoint.parquet")
    HARMS["zeroed"](checkpoint)
    with pytest.raises(Damaged, match=checkpoint.name):
        scan(tmp_path)
    assert repair(tmp_path).losses == []
    assert (offsets(tmp_path), ResultTable(tmp_path).position(LANE)) == (list(range(END)), END)


@pytest.mark.parametrize("harm", ["zeroed", "gone"])
@pytest.mark.parametrize("entries_left", [0, 1, 2])
def test_the_only_checkpoint_is_made_again_from_the_files(tmp_path, harm, entries_left):
    consume(tmp_path).append([{"kind": "delete", "key": "3"}])
    keep_up(tmp_path)  # The files that it replaces stay for hours.
    before = raw_rows(tmp_path).collect().sort("processed_at")
    entries = sorted(tmp_path.glob("_delta_log/*.json"))
    for entry in entries[: len(entries) - entries_left]:
        entry.unlink()
    [checkpoint] = tmp_path.glob("_delta_log/*.checkpoint.parquet")
    HARMS[harm](checkpoint)
    with pytest.raises(Damaged):
        scan(tmp_path)
    repair(tmp_path)
    check_table(tmp_path)
    consume(tmp_path)
    keep_up(tmp_path, at_once=True)
    assert raw_rows(tmp_path).collect().sort("processed_at").equals(before)


def test_upkeep_names_damage_in_a_merged_file_which_a_repair_takes_from_its_parts(tmp_path):
    table = consume(tmp_path)
    keep_up(tmp_path)
    table.append([{"kind": "post", "key": "later", "offset": END}])
    merged = tmp_path / table.data_files()[0].name
    content = merged.read_bytes()
    stored = pq.ParquetFile(merged).metadata.row_group(0).to_dict()["columns"]
    [text] = [column for column in stored if column["path_in_schema"] == "text"]
    at = text["data_page_offset"] - 1
    merged.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    with pytest.raises(Damaged, match=merged.name):
        keep_up(tmp_path)
    assert f"Got {END} rows of that back" in command("repair", tmp_path)
    assert offsets(tmp_path) == list(range(END + 1))
