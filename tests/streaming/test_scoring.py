import asyncio
from dataclasses import replace

import pytest

from deadpan.errors import PictureUnavailable
from deadpan.models.verdicts import Explanation
from deadpan.records import Post, Result, ToScore
from deadpan.streaming.blame import Blamed
from deadpan.streaming.pictures.fetcher import PictureFetcher
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.scoring import Scorer
from tests.streaming.recorder import Recorder

GOOD, BAD = "data:image/png;base64,Z29vZA==", "data:image/png;base64,YmFk"


def score(posts, attached=None, models=None, images=True, **options):
    models = models or Recorder()
    scorer = Scorer(models, PictureFetcher(PictureSettings()).fetch if images else None, **options)
    return models, asyncio.run(scorer.score([ToScore(post, attached or {}) for post in posts]))


def shown(models):
    return [list(query.pictures) for query in models.detected if not query.unseen]


def test_the_detectors_sentiment_and_target_reach_the_result():
    _, [result] = score([Post(text="sure")])

    assert (result.sentiment, result.target) == ("negative", "@acme")


def test_only_flagged_posts_reach_the_explainer_and_every_post_gets_its_own_result():
    texts = ["sure a", "b", "poison", "sure c", "d"]
    models, results = score([Post(text=text) for text in texts])

    assert [query.text for query in models.explained] == ["sure a", "sure c"]
    assert results.pop(2) == Blamed("it died")
    assert [result.explanation for result in results] == ["not sure a", None, "not sure c", None]


def test_many_posts_go_to_the_models_a_few_at_a_time():
    models, results = score([Post(text=f"sure {number}") for number in range(10)])

    assert models.batches == [4, 4, 2]
    assert [result.explanation for result in results] == [f"not sure {n}" for n in range(10)]


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (Explanation("so"), "text_cut"),
        (Blamed("it died"), "explanation_failed"),
    ],
)
def test_an_explanation_keeps_the_verdict_and_its_status_unless_it_has_one(answer, status):
    class Cutting(Recorder):
        async def detect(self, queries):
            [found] = await super().detect(queries)
            return [replace(found, result=replace(found.result, status="text_cut"))]

        async def explain(self, queries):
            return [answer]

    _, [result] = score([Post(text="sure")], models=Cutting())

    assert (result.sarcastic, result.status) == (True, status)


def test_a_verdict_does_not_wait_for_a_late_explanation():
    models = Recorder()
    models.explainer_is_up.clear()

    _, results = score([Post(text="sure"), Post(text="b")], models=models, explain_within=0.01)

    assert [result.status for result in results] == ["explanation_pending", None]


def test_a_stored_post_is_explained_from_all_that_was_stored():
    models, post = Recorder(), Post(text="sure")
    pending = Result(target="@acme", image_text="thing", status="explanation_pending")

    [result] = asyncio.run(Scorer(models, None).explain_stored([(post, pending)]))

    [query] = models.explained
    assert query.target == "@acme"
    assert (result.explanation, result.status) == ("not sure thing", None)


def test_a_bad_picture_leaves_the_post_scored_on_the_rest_with_the_reason():
    posts = [Post(images=images) for images in [(BAD, GOOD), (__file__,), (), (GOOD,) * 3]]
    models, results = score(posts)

    assert shown(models) == [[], [b"good"], [], [b"good"] * 2]
    assert [result.image_status for result in results] == ["unreadable", "blocked", None, None]


def test_an_archives_own_pictures_are_used_as_they_came():
    attached = {"a.png": b"own", "b.png": PictureUnavailable("gone")}
    models, [result] = score([Post(images=("a.png", "b.png"))], attached)

    assert (shown(models), result.image_status) == ([[b"own"]], "gone")


def test_pictures_are_skipped_when_unwanted():
    models, [result] = score([Post(images=(GOOD,))], images=False)

    assert (shown(models), result.image_status) == ([[]], "skipped")


def test_only_the_pictures_that_the_detector_asks_for_are_fetched():
    fetched = []

    async def fetch(image):
        fetched.append(image)
        return b"good"

    posts = [Post(text="plain", images=("first",)), Post(text="sure", images=("second",))]
    results = asyncio.run(Scorer(Recorder(), fetch).score([*map(ToScore, posts)]))

    assert fetched == ["second"]
    assert [result.explanation for result in results] == [None, "not sure"]
