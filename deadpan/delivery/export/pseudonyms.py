"""Replacing whatever names an account, so that posts can still be grouped and threaded."""

import hmac
import re
import secrets

import polars as pl
from pydantic import BaseModel, Field

from deadpan.delivery.state import StateFile
from deadpan.store.location import Where
from deadpan.store.schema import Role, Row, names

_POST_IDS = [name for name in names(Role.IDENTITY) if name not in ("key", "author")]
_PROSE = ("text", "image_text", "reply_to_text", "explanation", "target")
# Content that is not disguised below is left out, so a new column cannot give an account away.
_KEPT = (*names(Role.IDENTITY, Role.FACT, Role.VERDICT), *_PROSE, "hashtags", "mentions")
_TOKEN = re.compile(
    r"(?P<link>(?:https?|at)://\S+)"
    r"|[@＠](?P<handle>\w++(?:[.@-]\w++)*+)"
    r"|(?P<did>did:\w++:[\w.:%-]++)"
    r"|(?P<word>[a-z0-9_]++(?:[.@+-][a-z0-9_]++)*+|[^\Wa-z0-9_]++)",
    re.IGNORECASE,
)
_BARE_LINK = re.compile(r"(?<![\w.-])[\w-]++(?:\.[\w-]++)++(?<=[a-z]{2})/\S+", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_SHORTEST_NAME = 3


class _Secret(BaseModel):
    key: str = Field(default_factory=lambda: secrets.token_hex(32), min_length=32)


def pseudonymise(posts: pl.LazyFrame, results: Where) -> pl.LazyFrame:
    """Pseudonyms are keyed by a secret beside the results, so they agree between exports."""
    file = StateFile(results, "pseudonyms", _Secret)
    if (secret := file.read()) is None:
        with file.locked():
            file.write(secret := file.read() or _Secret())
    disguise = _Disguise(secret.key.encode())
    return posts.select(name for name in posts.collect_schema() if name in _KEPT).map_batches(
        lambda batch: pl.DataFrame(map(disguise.post, batch.iter_rows(named=True)), batch.schema),
        streamable=True,
    )


class _Disguise:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def post(self, post: Row) -> Row:
        platform, author, mentions = post["platform"], post["author"], post["mentions"] or []
        words = " ".join(post[column] or "" for column in _PROSE)
        written = [match["handle"] for match in _TOKEN.finditer(words)]
        # An explanation, or the author, may use an account's name without its @.
        codes = {
            part: self._account(platform, account)
            for account in filter(None, (*written, *mentions, author))
            for part in _parts(account)
        }
        hidden: Row = {
            "key": self._code("post", None, post["key"]),
            "author": author and self._account(platform, author),
            "mentions": [self._account(platform, name) for name in mentions],
            "hashtags": [codes.get(tag, tag) for tag in post["hashtags"] or []],
        }
        for column in _POST_IDS:
            hidden[column] = post[column] and self._code("post", platform, post[column])
        for column in _PROSE:
            hidden[column] = post[column] and self._text(post[column], platform, codes)
        return post | hidden

    def _text(self, text: str, platform: str | None, codes: dict[str, str]) -> str:
        def replace(token: re.Match[str]) -> str:
            lower = token[0].lower()
            if token["link"]:
                return "[link]"
            if token["handle"]:
                return "@" + self._account(platform, token["handle"])
            if token["did"] or "@" in lower or lower.endswith(".bsky.social"):
                return self._account(platform, lower)
            return codes.get(lower) or _WORD.sub(known, token[0])

        def known(word: re.Match[str]) -> str:
            return codes.get(word[0].lower(), word[0])

        text = _TOKEN.sub(replace, _BARE_LINK.sub("[link]", text))
        return text if text.isascii() else _WORD.sub(known, text)

    def _account(self, platform: str | None, name: str) -> str:
        return self._code("user", platform, name.lower().removeprefix("@"))

    def _code(self, kind: str, platform: str | None, value: str) -> str:
        digest = hmac.digest(self._secret, repr((kind, platform, value)).encode(), "sha256")
        return f"{kind}_{digest[:8].hex()}"


def _parts(account: str) -> list[str]:
    """alice.example.com is also called alice, and Ada Byron is called Ada or Byron."""
    name = account.lower().removeprefix("@")
    own = name.rpartition(":")[2] if name.startswith("did:") else re.split("[.@]", name)[0]
    return [part for part in (name, *_WORD.findall(own)) if len(part) >= _SHORTEST_NAME]
