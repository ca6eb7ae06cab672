"""Guessing from a table's header which column holds what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from deadpan.errors import StreamError
from deadpan.inputs.formats.values import loose

# The likeliest header comes first. Headers are compared without case, spaces or punctuation.
_HEADERS = {
    "text": "fulltext text tweettext posttext messagetext rawcontent fullcontent content body "
    "message tweet post tweetcontent postcontent postmessage commenttext comment statustext "
    "hitsentence soundbitetext caption snippet texte texto testo tekst inhalt nachricht",
    "id": "idstr tweetid statusid postid id messageid restid",
    "created_at": "createdat datetime createdtime creationdate publishedat postedat published "
    "publisheddate publishdate postdate tweettime date timestamp created posted time createdutc "
    "datum fecha",
    "author": "authorusername userscreenname screenname authorhandle twitterscreenname username "
    "handle author authorname user account influencer autor auteur",
    "url": "tweeturl posturl statusurl permalink url link postlink tweetlink",
    "images": "attachmentsmedia images imageurls imageurl mediaurls mediaurl mediaurlhttps image "
    "imagepath photos photo photourl pictures picture media",
    "lang": "lang language languagecode tweetlanguage sprache",
    "platform": "platform network socialnetwork pagetype",
    "repost_of": "repostof referencedtweetsretweetedid retweetedstatusid retweetid",
    "reply_to": "replyto referencedtweetsrepliedtoid inreplytostatusidstr inreplytostatusid "
    "inreplytoid",
    "likes": "likes publicmetricslikecount likecount likescount favoritecount favouritescount",
    "reposts": "reposts publicmetricsretweetcount retweetcount retweetscount retweets shares",
}
_CANDIDATES = {field: headers.split() for field, headers in _HEADERS.items()}
_NICKNAMES = {"date": "created_at", "time": "created_at", "image": "images", "language": "lang"}


@dataclass(frozen=True)
class Columns:
    headers: list[str]
    """Distinct, and never empty."""
    fields: dict[str, int]
    """The column of each field that has one. `time` is a clock beside a date."""

    def __str__(self) -> str:
        return ", ".join(f"{field}={self.headers[at]}" for field, at in self.fields.items())


def parse_choices(choices: Sequence[str]) -> dict[str, str]:
    """`--column FIELD=HEADER` flags. An empty header says that the table lacks the field."""
    chosen = {}
    for choice in choices:
        name, equals, header = choice.partition("=")
        field = _NICKNAMES.get(name.strip().lower(), name.strip().lower())
        if not equals or field not in _HEADERS:
            raise StreamError(
                f"--column {choice}: write FIELD=HEADER, with one of {', '.join(_HEADERS)}."
            )
        chosen[field] = header.strip()
    return chosen


def guess_columns(cells: Sequence[object], chosen: Mapping[str, str]) -> Columns:
    """What the columns would hold if `cells` were the header."""
    headers = ["" if cell is None else str(cell).strip() for cell in cells]
    free: dict[str, int] = {}
    for position, header in enumerate(headers):
        if len(header) <= 200:
            free.setdefault(loose(header.partition("(")[0]), position)  # As in "Date (UTC)".
    fields = {}
    for field, header in chosen.items():
        matches = [at for at, found in enumerate(headers) if loose(found[:200]) == loose(header)]
        if header and matches:
            fields[field] = headers.index(header) if header in headers else matches[0]
    free = {name: at for name, at in free.items() if at not in fields.values()}
    for field, candidates in _CANDIDATES.items():
        name = next((name for name in candidates if name in free), None)
        if name and field not in chosen:
            fields[field] = free.pop(name)
    if "created_at" in fields and "time" in free:
        fields["time"] = free["time"]
    return Columns(_distinct(headers), fields)


def _distinct(headers: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, header in enumerate(headers, 1):
        name = header or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)
