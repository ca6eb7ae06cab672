import asyncio
from types import SimpleNamespace

from deadpan.errors import PictureUnavailable
from deadpan.records import Deletion, Post, Rejected, Result
from deadpan.store.schema import Origin
from deadpan.streaming.blame import Blamed
from deadpan.streaming.pictures.settings import PictureSettings
from deadpan.streaming.pipeline import Entry
from deadpan.streaming.scoring import Scorer

GOOD, BAD = "data:image/png;base64,Z29vZA==", "data:image/png;base64,YmFk"


class Recorder:
    """Flags posts that say "sure", and notes what it is asked."""

    pictures_per_post = 2

    def __init__(self):
        self.shown, self.explained = [], []

    def reads(self, lang):
        return lang is None

    async def look(self, picture, post_text):
        if picture == b"bad":
            raise PictureUnavailable("unreadable")
        return picture

    async def detect(self, posts):
        self.shown += [pictures for _, pictures in posts]
        flagged = [post.text if "sure" in post.text else None for post, _ in posts]
        return [
            Blamed("it died")
            if post.text == "poison"
            else SimpleNamespace(result=Result(sarcastic=bool(text)), to_explain=text)
            for (post, _), text in zip(posts, flagged, strict=True)
        ]

    async def explain(self, queries):
        self.explained += queries
        return [{"explanation": f"not {query}"} for query in queries]


def score(items, attached=None, **settings):
    models = Recorder()
    entries = [Entry(item, Origin("s", 0, 0, 0, "k"), attached or {}) for item in items]
    return models, asyncio.run(Scorer(models, PictureSettings(**settings)).rows(entries))


def test_only_flagged_posts_reach_the_explainer_and_every_entry_gets_its_row():
    broken = Rejected(error="no JSON", raw=b"\xff{")
    items = [Post(text="sure a"), broken, Post(text="b"), Deletion(id="1"), Post(text="sure c")]
    models, rows = score(items)
    assert models.explained == ["sure a", "sure c"]
    assert [row.get("explanation") for row in rows] == [
        "not sure a",
        None,
        None,
        None,
        "not sure c",
    ]
    assert [row["kind"] for row in rows] == ["post", "rejected", "post", "delete", "post"]
    assert rows[1]["raw"] == "\\xff{"


def test_a_blamed_post_is_rejected_with_its_content_kept():
    _, [blamed, other] = score([Post(id="1", text="poison"), Post(text="sure")])
    assert (blamed["kind"], other["explanation"]) == ("rejected", "not sure")
    assert "it died" in blamed["error"]
    assert "poison" in blamed["raw"]


def test_a_bad_picture_leaves_the_post_scored_on_the_rest_with_the_reason():
    posts = [Post(images=images) for images in [(BAD, GOOD), ("/etc/hostname",), (GOOD,) * 3]]
    models, rows = score(posts)
    assert models.shown == [[b"good"], [], [b"good"] * 2]
    assert [row["image_status"] for row in rows] == ["unreadable", "blocked", None]


def test_an_archives_own_pictures_are_used_as_they_came():
    attached = {"a.png": b"own", "b.png": PictureUnavailable("gone")}
    models, [row] = score([Post(images=("a.png", "b.png"))], attached)
    assert (models.shown, row["image_status"]) == ([[b"own"]], "gone")


def test_pictures_are_skipped_when_unwanted_or_when_the_post_will_not_be_scored():
    for models, [row] in (
        score([Post(images=(GOOD,))], images=False),
        score([Post(images=(GOOD,), lang="de")]),
    ):
        assert (models.shown, row["image_status"]) == ([[]], "skipped")
