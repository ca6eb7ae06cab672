import json

import pytest

from deadpan.errors import StreamError
from deadpan.records import Result
from deadpan.store.repair import repair
from deadpan.store.schema import to_row
from deadpan.store.table import ResultTable
from deadpan.store.view import scan
from deadpan.streaming.chunks import CHUNK_ITEMS, Cutter
from deadpan.streaming.replay import ReplaySource
from tests.streaming.pipelines import pipeline, selector, stored

MANY = 2 * CHUNK_ITEMS + 5


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results"


def archive(path, count, text="post"):
    path.write_text("".join(json.dumps({"text": f"{text} {n}"}) + "\n" for n in range(count)))
    return path


def prepare(paths, out, scoring="model", **filters):
    table = ResultTable.create(out)
    source = ReplaySource(Cutter(paths, selector(**filters), scoring, 4).chunks(), table)
    return source, pipeline(source, table)


def replay(paths, out, **options):
    source, loop = prepare(paths, out, **options)
    loop.run()
    return source.new


def current(out):
    return len(scan(out).collect())


def test_repeating_a_replay_adds_nothing_even_under_a_new_name(tmp_path, out):
    file = archive(tmp_path / "a.jsonl", MANY)
    assert replay([file], out) == MANY
    assert replay([file.rename(tmp_path / "b.jsonl")], out) == 0
    assert len(stored(out)) == MANY


def test_a_grown_file_redoes_only_its_last_chunk(tmp_path, out):
    replay([archive(tmp_path / "a.jsonl", MANY)], out)
    assert replay([archive(tmp_path / "a.jsonl", MANY + 3)], out) == 5 + 3
    assert current(out) == MANY + 3


def test_an_interrupted_replay_goes_on_where_it_stopped(tmp_path, out):
    file = archive(tmp_path / "a.jsonl", MANY)
    prepare([file], out)[1].step()
    assert replay([file], out) == MANY - CHUNK_ITEMS
    assert stored(out, "offset") == list(range(1, MANY + 1))


def test_another_model_scores_the_same_posts_again(tmp_path, out):
    file = archive(tmp_path / "a.jsonl", 3)
    assert [replay([file], out, scoring=model) for model in ("old", "new")] == [3, 3]
    assert current(out) == 3


def test_the_verdicts_are_those_that_were_last_asked_for(tmp_path, out):
    def at(threshold):
        source = prepare([archive(tmp_path / "a.jsonl", 3)], out, scoring=str(threshold))[0]
        rows = [
            to_row(entry.item, entry.origin, Result(threshold=threshold))
            for batch in source.poll(room=True)
            for entry in batch.entries
        ]
        ResultTable(out).append(rows)
        return len(rows), set(scan(out).collect()["threshold"])

    assert list(map(at, (0.3, 0.9, 0.3, 0.3))) == [(3, {0.3}), (3, {0.9}), (3, {0.3}), (0, {0.3})]


def test_after_a_repair_the_same_replay_stores_what_was_lost(tmp_path, out):
    file = archive(tmp_path / "a.jsonl", 3)
    file.write_text(file.read_text() + '{"text": "cut\n{"text": "last"}\n')
    replay([file], out)
    [posts] = out.glob("kind=post/*/*.parquet")
    posts.write_bytes(b"")
    repair(out)
    assert (current(out), len(stored(out))) == (0, 1)
    assert [replay([file], out) for _ in range(2)] == [5, 0]
    assert current(out) == 4


def test_new_posts_saved_over_an_old_file_do_not_replace_the_old_posts(tmp_path, out):
    for text in ("monday", "tuesday"):
        replay([archive(tmp_path / "export.jsonl", 3, text)], out)
    assert current(out) == 6


def test_equal_posts_with_no_id_are_all_kept(tmp_path, out):
    (tmp_path / "a.jsonl").write_text('{"text": "lol"}\n' * MANY)
    replay([tmp_path / "a.jsonl"], out)
    assert current(out) == MANY


def test_filtered_posts_are_counted_and_not_stored(tmp_path, out):
    source, loop = prepare([archive(tmp_path / "a.jsonl", 10)], out, watch=["seven=7"])
    loop.run()
    assert (stored(out, "text"), source.progress.skipped["outside the filters"]) == (["post 7"], 9)


def test_local_pictures_travel_with_their_chunk(tmp_path, out):
    (tmp_path / "here.png").write_bytes(b"picture")
    (tmp_path / "a.jsonl").write_text('{"images": ["here.png", "lost.png", "https://a.example/b"]}')
    [batch] = prepare([tmp_path / "a.jsonl"], out)[0].poll(room=True)
    here, lost = batch.entries[0].pictures.values()
    assert (here, lost.status) == (b"picture", "gone")


def test_a_second_replay_of_the_same_files_at_once_doubles_nothing(tmp_path, out):
    file = archive(tmp_path / "a.jsonl", MANY)
    source, late = prepare([file], out)
    source.look_ahead()
    replay([file], out)
    with pytest.raises(StreamError, match="Another replay"):
        late.run()
    assert len(stored(out)) == MANY


def test_a_bad_file_does_not_cost_the_files_before_it(tmp_path, out):
    (tmp_path / "b.jsonl").write_text('{"colour": "red"}\n')
    with pytest.raises(StreamError, match="colour"):
        replay([archive(tmp_path / "a.jsonl", 3), tmp_path / "b.jsonl"], out)
    assert current(out) == 3
