import pytest

from deadpan.analytics import feedback, review
from deadpan.errors import StreamError
from deadpan.store.view import scan
from tests.analytics.airline import post
from tests.support import store


@pytest.fixture
def log(tmp_path):
    store(tmp_path, [post(n, n < 10, images=[f"{n}.png"]) for n in range(40)] + [post(40, None)])
    return tmp_path / "_deadpan" / "feedback.jsonl"


def test_the_latest_answer_counts_and_withdrawn_or_deleted_ones_do_not(tmp_path, log):
    feedback.record(tmp_path, "x:1", True, reviewed=True)
    for key, label in [("x:1", False), ("x:2", True), ("x:3", True), ("x:3", None), ("x:4", True)]:
        feedback.record(tmp_path, key, label)
    store(tmp_path, [{"kind": "delete", "key": "x:4", "id": "4", "platform": "x"}])

    labelled = feedback.labelled_posts(tmp_path).select(
        "key", "text", "images", "label", "reviewed"
    )
    assert labelled.rows() == [
        ("x:1", "post 1", ["1.png"], False, True),
        ("x:2", "post 2", ["2.png"], True, False),
    ]
    assert "post" not in log.read_text()


def test_without_answers_there_are_no_labelled_posts(tmp_path, log):
    assert feedback.labelled_posts(tmp_path).is_empty()


def test_a_torn_line_costs_no_other_answer(tmp_path, log):
    feedback.record(tmp_path, "x:1", True)
    log.write_bytes(log.read_bytes() + b'{"format_version":1,"ke')
    feedback.record(tmp_path, "x:2", False)
    assert list(feedback.answers(tmp_path).marks) == ["x:1", "x:2"]


def test_a_bad_line_is_named_and_only_a_later_format_stops_training(tmp_path, log):
    feedback.record(tmp_path, "x:1", True)
    log.write_bytes(log.read_bytes().rstrip() + b"\n[1]\n")
    assert "from line 2" in feedback.answers(tmp_path).trouble
    assert len(feedback.labelled_posts(tmp_path)) == 1
    log.write_text('{"format_version": 2}')
    with pytest.raises(StreamError, match="Upgrade"):
        feedback.labelled_posts(tmp_path)


def test_a_draw_offers_every_scored_post_that_is_not_reviewed(tmp_path, log):
    feedback.record(tmp_path, "x:0", True, reviewed=True)
    feedback.record(tmp_path, "x:1", None, reviewed=True)
    feedback.record(tmp_path, "x:2", True)
    posts, answers = scan(tmp_path), feedback.answers(tmp_path)
    first, second = (review.draw(posts, answers, 100)["key"].to_list() for _ in range(2))
    assert set(first) == {f"x:{n}" for n in range(2, 40)}
    assert first != second


def test_estimates_come_from_the_random_sample_alone(tmp_path, log):
    truly_sarcastic = {0, 1, 2, 20, 21}
    for n in [*range(4), *range(20, 36)]:
        feedback.record(tmp_path, f"x:{n}", n in truly_sarcastic, reviewed=True)
    feedback.record(tmp_path, "x:8", None, reviewed=True)
    for key, mark in [("x:9", False), ("x:0", False), ("x:1", None)]:
        feedback.record(tmp_path, key, mark)

    found = review.estimate(scan(tmp_path), feedback.answers(tmp_path))
    assert (found.true_rate.value, found.precision.value, found.recall.value) == (0.25, 0.75, 0.6)
    assert (found.reviewed, found.unsure) == (20, 1)
