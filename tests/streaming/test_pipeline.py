import tempfile
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deadpan.errors import StoreUnavailable
from deadpan.records import Deletion, Post, Rejected, Result
from deadpan.store.schema import Origin
from deadpan.store.table import ResultTable
from deadpan.store.view import raw_rows
from deadpan.streaming.blame import Blamed
from deadpan.streaming.pipeline import Batch, Entry
from tests.streaming.pipelines import pipeline, stored

LENGTH = 6


class Member:
    """A pipeline on a source of numbered posts, whose scoring finishes when the test says."""

    def __init__(self, folder, lanes="a", stride=1, **limits):
        self.table, self.stride, self.waiting = ResultTable.create(folder), stride, []
        self.cursors = {lane: self.table.position(lane) for lane in lanes}
        self.loop = pipeline(self, self.table, self.score, **limits)
        self.exhausted = False

    def poll(self, room):
        batches = []
        for lane, start in self.cursors.items():
            if room and (numbers := range(start or 0, min((start or 0) + self.stride, LENGTH))):
                entries = [Entry(Post(id=f"{lane}{n}"), Origin("s", 0, n, 0, "k")) for n in numbers]
                batches.append(Batch(lane, start, numbers.stop, entries, size=100))
                self.cursors[lane] = numbers.stop
        return batches

    def stored(self, positions):
        assert all(self.table.position(lane) >= end for lane, end in positions.items())

    def refused(self, lane):
        self.cursors[lane] = self.table.position(lane)

    def score(self, posts):
        self.waiting.append((Future(), posts))
        return self.waiting[-1][0]

    def finish(self, index=0):
        results, posts = self.waiting.pop(index)
        if not results.cancelled():
            results.set_result([Result()] * len(posts))

    def step(self, times=1):
        for _ in range(times):
            self.loop.step()


def test_a_slow_batch_holds_back_its_own_lane_only(tmp_path):
    member = Member(tmp_path, "ab")
    member.step(2)
    for index in (3, 2, 1):
        member.finish(index)
    member.step()
    assert stored(tmp_path) == ["b0", "b1"]
    member.finish()
    member.step()
    assert stored(tmp_path) == ["b0", "b1", "a0", "a1"]


@pytest.mark.parametrize("limit", [{"max_posts_in_flight": 2}, {"max_bytes_in_flight": 4_000}])
def test_reading_pauses_while_too_much_is_in_flight(tmp_path, limit):
    member = Member(tmp_path, **limit)
    member.step(4)
    assert member.cursors == {"a": 2}
    member.finish()
    member.step(2)
    assert member.cursors == {"a": 3}


@pytest.mark.parametrize(("most_bytes", "read"), [(1 << 20, LENGTH), (8_000, 4)])
def test_work_that_is_finished_behind_a_slow_batch_counts_only_by_its_bytes(
    tmp_path, most_bytes, read
):
    member = Member(tmp_path, max_posts_in_flight=2, max_bytes_in_flight=most_bytes)
    member.step()
    for _ in range(LENGTH - 1):
        member.step()
        if member.waiting[1:]:
            member.finish(1)
    assert (member.cursors, stored(tmp_path)) == ({"a": read}, [])


def one_batch(folder, items, score):
    entries = [Entry(item, Origin("s", 0, 0, n, f"k{n}")) for n, item in enumerate(items)]
    batches, rooms = [Batch("a", None, 1, entries, 0)], []
    source = SimpleNamespace(
        poll=lambda room: rooms.append(room) or [batches.pop() for _ in batches],
        stored=lambda positions: None,
    )
    loop = pipeline(source, ResultTable.create(folder), score)
    loop.step()
    loop.step()
    return rooms


def test_a_record_of_very_many_posts_leaves_room_for_the_other_lanes(tmp_path):
    assert one_batch(tmp_path, [Post()] * 5_000, lambda posts: Future()) == [True, True]


def test_each_entry_becomes_one_row_and_a_blamed_post_is_rejected_with_its_content(tmp_path):
    items = [Rejected(error="no JSON", raw=b"\xff{"), Post(text="poison"), Deletion(id="1"), Post()]
    results = Future()
    results.set_result([Blamed("it died"), Result(sentiment="negative", target="@acme")])

    one_batch(tmp_path, items, lambda posts: results)

    garbage, blamed, deletion, post = raw_rows(tmp_path).sort("item").collect().to_dicts()
    assert (garbage["raw"], deletion["kind"], blamed["kind"]) == ("\\xff{", "delete", "rejected")
    assert ("it died" in blamed["error"], "poison" in blamed["raw"]) == (True, True)
    assert (post["sentiment"], post["target"]) == ("negative", "@acme")


def test_an_idle_pipeline_commits_nothing(tmp_path):
    member = Member(tmp_path, lanes="")
    member.step(3)
    assert ResultTable(tmp_path).delta.version() == 0


def test_stopping_stores_what_is_ready_and_gives_up_on_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr("deadpan.streaming.pipeline.STOP_GRACE_SECONDS", 0)
    member = Member(tmp_path)
    member.step(2)
    member.finish()
    member.loop.stop()
    member.loop.run()
    assert (stored(tmp_path), member.table.position("a")) == (["a0"], 1)
    assert member.waiting[0][0].cancelled()


def test_a_scoring_error_ends_the_run_without_moving_past_its_posts(tmp_path):
    member = Member(tmp_path)
    member.step()
    member.waiting[0][0].set_exception(MemoryError())
    with pytest.raises(MemoryError):
        member.loop.run()
    assert member.table.position("a") is None


def test_while_the_store_is_away_the_loop_waits_says_why_and_offers_the_same_commit(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("deadpan.streaming.pipeline._STORE_PAUSE_SECONDS", 0)
    member, offered = Member(tmp_path), []

    def full(spans):
        offered.append(spans)
        raise StoreUnavailable("No space left")

    with monkeypatch.context() as away:
        away.setattr(member.table, "commit", full)
        for _ in range(3):
            member.step()
            member.finish()
    assert (member.loop.waiting, offered[0]) == ("No space left", offered[1])
    member.exhausted = True
    member.loop.run()
    assert (member.loop.waiting, stored(tmp_path)) == (None, ["a0", "a1", "a2"])


ACTIONS = st.tuples(
    st.integers(0, 1), st.sampled_from(["step", "step", "oldest", "newest", "crash", "rebalance"])
)


@settings(max_examples=20)
@given(st.lists(ACTIONS, min_size=10, max_size=40))
def test_rivals_crashes_and_any_order_of_answers_store_each_post_once(actions):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        members = [Member(folder, "ab", stride) for stride in (1, 2)]
        for who, action in actions:
            member = members[who]
            if action == "step":
                member.step()
            elif action == "crash":
                members[who] = Member(folder, "ab", member.stride)
            elif action == "rebalance":
                member.refused("a")
            elif member.waiting:
                member.finish(0 if action == "oldest" else -1)
        survivor = members[0]
        while [survivor.table.position(lane) for lane in "ab"] != [LENGTH, LENGTH]:
            while survivor.waiting:
                survivor.finish()
            survivor.step()
        assert sorted(stored(folder)) == [f"{lane}{n}" for lane in "ab" for n in range(LENGTH)]
