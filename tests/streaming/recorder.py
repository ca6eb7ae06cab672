import asyncio

from deadpan.errors import PictureUnavailable
from deadpan.models.looking import Seen
from deadpan.models.verdicts import ASK_WITH_PICTURES, Detection, ExplainerQuery, Explanation
from deadpan.records import Result
from deadpan.streaming.blame import Blamed


class Recorder:
    """Models for a scorer. They flag posts that say "sure", and note what they are asked.

    They want the pictures of every post but "plain".
    """

    posts_at_once = 4
    pictures_per_post = 2

    def __init__(self):
        self.detected, self.explained, self.batches = [], [], []
        self.explainer_is_up = asyncio.Event()
        self.explainer_is_up.set()

    async def look(self, picture, post_text):
        if picture == b"bad":
            raise PictureUnavailable("unreadable")
        return Seen(picture, "")

    async def detect(self, queries):
        self.detected += queries
        self.batches.append(len(queries))
        return [*map(_detection, queries)]

    async def explain(self, queries):
        await self.explainer_is_up.wait()
        self.explained += queries
        return [Explanation(f"not {query.text}") for query in queries]


def _detection(query):
    if query.text == "poison":
        return Blamed("it died")
    if query.unseen and query.text != "plain":
        return ASK_WITH_PICTURES
    if "sure" not in query.text:
        return Detection(Result(sarcastic=False))
    flagged = Result(sarcastic=True, sentiment="negative", target="@acme")
    return Detection(flagged, ExplainerQuery(query.text, None))
