"""What the name of a column or key suggests that it holds. `layout` checks that by its values."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from deadpan.inputs.formats.values import loose

_KIND = "(?:tweet|status|post|message|msg|comment|review|item|document|doc|mention|note|submission)"
_PERSON = (
    "(?:author|user|owner|from|sender|commenter|reviewer|poster|creator|account|profile|actor"
    "|(?:posted|created|written)?by|customer|consumer|writer|member|influencer|twitter"
    "|contributor|publisher(?=user|screen|handle)|autor|auteur|verfasser|benutzer|nutzer|usuario|utilisateur|utente|gebruiker|作者|用户)"
)
_BODY = "(?:fulltext|text|rawcontent|content|body|message|caption)"
_PARENT = (
    "(?:(?:in|is)?(?:repl(?:y|ied|ying|ies)|respon(?:se|ds|ding)|answer)(?:to|of|for)"
    "|(?:reply)?parent|referenced?(?=message))"
)
_ORIGINAL = f"(?:retweet|repost|reshar|reblogg)(?:ed)?{_KIND}?"
_POINTER = f"{_KIND}{{0,2}}(?:source)?(?:[sc]?id|identifier|uri|url)(?:str)?"
_MADE = "(?:creat(?:ed?|ion)|pub(?:lish|lished|lication)?|post(?:ed)?|sent|written|submitted|taken)"
_CLOCK = "(?:datetime|timestamp|date|time|ts)"
_MADE_AT = f"(?:{_MADE}(?:at|on)?{_CLOCK}?|{_CLOCK}(?:of)?{_MADE}?)"
_ADDRESS = r"(?:url|uri|link|path|file|filename|src|bytes)?s?(?:https)?\d?"
_PICTURES = (
    "(?:attachments?|extendedentities|entities|attached|full|display)?"
    rf"(?:media|image|photo|picture|pic|img|attachment|bild)s?\d?(?:entities)?{_ADDRESS}"
)

# Patterns for a name without case, punctuation or a leading `_KIND`. The likeliest comes first.
_NAMES = {
    "text": "fulltext textoriginal text rawcontent fullcontent content selftext body message "
    "(?:text|body|content)(?:text|plain|raw|display|html|rendered) (?:raw|plain|html)(?:text|body) "
    "tweet post comment review feedback msg reply hitsentence soundbitetext caption openingtext "
    "snippet cooked verbatim sentence utterance texte texto testo tekst inhalt nachricht "
    "kommentar commentaire comentario mensaje",
    "id": "idstr id restid pk guid uuid cid clientmsgid identifi(?:er|ant|cador) "
    f"(?:object|feedback|recommendation)id (?:{_KIND}|feedback)(?:no|nr|key|ref)",
    "created_at": f"{_MADE_AT}(?:utc|gmt|unix|unixtime|epoch) createdat datetime "
    f"{_MADE}(?:at|on)?(?:datetime|timestamp)? {_CLOCK}(?:of)?{_MADE} {_MADE_AT}(?:iso|ms|parsed) "
    f"{_MADE}(?:at|on)?date date {_MADE_AT} at|datum|fecha",
    "author": f"{_PERSON}*(?:screenname|handle|shortname|uniqueid|login|acct) {_PERSON}+username "
    f"username|userprofilename|nom(?:bre)?de?l?{_PERSON} (?:from|by)?{_PERSON}(?:posted)? "
    f"{_PERSON}+name {_PERSON}+(?:nick|nickname|(?:display|full)name|title|昵称) "
    f"(?:page|blog|display|nick|full)?name|who (?:{_PERSON}+d?id){{1,2}}",
    "url": "permalink(?:url)? url (?:twitter|web|share)url link",
    "images": f"{_PICTURES}(?<=s) {_PICTURES} displayurl",
    "lang": "lang language (?:iso)?lang(?:uage)?code langs sprache",
    "platform": "platform network socialnetwork pagetype",
    "repost_of": f"repostof referencedtweetsretweetedid {_ORIGINAL}{_POINTER}",
    "reply_to": f"replyto referencedtweetsrepliedtoid (?:{_PARENT}+|to){_POINTER} {_PARENT} "
    f"(?:conversation|thread)inreplyto{_POINTER}",
    "likes": "(?:num)?(?:like|favou?rite|digg)s?(?:count)?",
    "reposts": "(?:num)?(?:repost|retweet|share)s?(?:count)?",
    "title": "title headline subject titel titre",
    "reply_to_text": f"{_PARENT}{_KIND}?{_BODY} parent{_KIND}",
    "sensitive": "(?:is|possibly)?(?:sensitive|nsfw) over18",
    "edited_at": "(?:last)?edit(?:ed)?(?:at|on|date|time|timestamp)?",
    # These only complete a field above.
    "at_uri": "uri",
    "reply_id": f"repl(?:y|ied){_KIND}?(?:id|uri)(?:str)?",
    "time": f"{_MADE}?time uhrzeit",
    "zone": f"{_MADE_AT}?timezone tz utcoffset",
    "thumbnails": f"(?:media|video)?(?:thumbnail|thumb|previewimage|(?<=video)cover)s?{_ADDRESS}",
    "quote_of": f"quoteof quoted?{_POINTER}",
    "quote_text": f"quoted?{_KIND}?{_BODY}",
    "repost_text": f"{_ORIGINAL}{_BODY}",
    "repost_images": f"{_ORIGINAL}{_PICTURES}",
}
_PATTERNS = {field: list(map(re.compile, names.split())) for field, names in _NAMES.items()}
_ANY_NAME = re.compile("|".join(name for names in _NAMES.values() for name in names.split()))
FIELDS = tuple(_NAMES)[: tuple(_NAMES).index("at_uri")]
"""Those that `--column` can name."""
_NICKNAMES = {"date": "created_at", "time": "created_at", "image": "images", "language": "lang"}

_SHORT_FOR = {"txt": "text", "dt": "date", "nm": "name", "usr": "user", "cust": "customer"}
_SUFFIX = re.compile(r"(?<=\w)(__c|_[st])$|\(.*")  # Of Salesforce, of Solr, and "Date (UTC)".

FILLER = re.compile(
    "extra|attributes|meta|metadata|data|info|details|public|metrics|stats|statistics|snippet"
    "|legacy|fields|properties|engagement|dates|timestamps|deadpan"
)
"""Words for a mere group of a post's fields."""
_PERSON_WORDS = re.compile(
    rf"\b({_PERSON}|(user|screen|nick|display) ?name|handle|page|channel)\b(?!.*\bfor tweet$)"
)
_OTHERS_WORDS = re.compile(
    r"\b((in ?)?(reply|replied|response) ?to|parent|quoted?|retweet(ed)?|repost(ed)?|referenced?"
    r"|replies|comments|entities|mentions|place|geo|location|conversation|thread|root|query"
    r"|errors?|alt|ocr|translat\w+|voice to|before|old|previous|includes|card|pinned)\b"
    r"|^(to|response)\b(?! id$)"
)
_ANSWERS_WORDS = re.compile(rf"\brepl(y|ied) ?({_BODY}|{_MADE_AT}|at)$")
_ABOVE_A_COMMENT = re.compile(
    "(post|video|article|tweet|status|submission|story|page)(?!e[dr]|ing)"
)
_UNDER_OTHERS = ("comment", "review", "message", "msg", "note", "mention")
_MAYBE_TEXT = re.compile(r"\b(text|body|content|message|comment|review|desc|description|summary)$")


class Name(NamedTuple):
    folder: tuple[str, ...]
    """The keys of the objects around it."""
    words: str
    is_personal: bool
    """Whether it describes an account."""
    is_own: bool
    """Whether it describes the post itself, rather than an account or another post."""


def parse_choices(choices: Sequence[str]) -> dict[str, str]:
    """`--column FIELD=PATH` flags. An empty path says that the input lacks the field."""
    chosen = {}
    for choice in choices:
        name, equals, path = choice.partition("=")
        field = _NICKNAMES.get(name.strip().lower(), name.strip().lower())
        if not equals or field not in FIELDS:
            raise ValueError(f"Write {choice!r} as FIELD=COLUMN, with one of {', '.join(FIELDS)}")
        chosen[field] = path.strip().replace("[]", "")
    return chosen


@lru_cache(maxsize=8192)
def analyse(path: str) -> Name:
    path = _SUFFIX.sub("", path[:200]) or path[:200]
    parts = re.findall(r"[^\W_]+|(?<=\.)_$", re.sub("(?<=[a-z])(?=[A-Z])", " ", path).lower())
    words = " ".join(_SHORT_FOR.get(part, part) for part in parts)
    is_personal, is_others = bool(_PERSON_WORDS.search(words)), bool(_OTHERS_WORDS.search(words))
    folder = tuple(path.rstrip(". ").split(".")[:-1])
    return Name(folder, words, is_personal and not is_others, not is_personal and not is_others)


@lru_cache(maxsize=8192)
def suggested(path: str) -> dict[str, tuple[int, int]]:
    """The fields that a name may stand for, each with a rank. Lower is likelier."""
    *groups, last = analyse(path).words.split(" ")
    name = "".join(word for word in groups if not FILLER.fullmatch(word)) + last
    forms = [re.sub(f"^{_KIND}(?=.)", "", name), name]
    found: dict[str, tuple[int, int]] = {}
    for field, patterns in _PATTERNS.items() if any(map(_ANY_NAME.fullmatch, forms)) else ():
        matches = (at for at, pattern in enumerate(patterns) if any(map(pattern.fullmatch, forms)))
        if (rank := next(matches, None)) is not None:
            # In a brand's own export, the profile or account is often the brand's.
            is_second = forms[0] != name or name.startswith(("profile", "account"))
            found[field] = rank, 2 if path.startswith("_") else int(is_second)
    return found


@lru_cache(maxsize=64)
def text_candidates(paths: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The columns that are named as a post's text, best first, and those that only may be."""
    named, vague = [], []
    for path in paths:
        name, leaf = analyse(path), path.rpartition(".")[2] or path
        if (rank := suggested(leaf).get("text")) and (name.is_own or not name.folder):
            named.append((len(name.folder), rank, path))
        elif _MAYBE_TEXT.search(name.words) and not _OTHERS_WORDS.search(name.words):
            is_about_a_person = name.is_personal and re.search("desc|summary", name.words)
            if not (is_about_a_person or name.folder or re.search("image|link", name.words)):
                vague.append(path)
    texts = [path for *_, path in sorted(named, key=lambda entry: entry[:2])]
    if _holds_comments(paths, texts):
        texts = [path for path in texts if not _ABOVE_A_COMMENT.match(loose(path))]
        texts.sort(key=lambda path: not loose(path).startswith("comment"))
    return texts, [] if is_account(paths) else vague


def beside(paths: Iterable[str], path: str) -> list[str]:
    """Those in the same object as `path`."""
    return [other for other in paths if analyse(other).folder == analyse(path).folder]


def has_answer(paths: Iterable[str], reply_id: str) -> bool:
    """Whether a reply's text or time lies beside its id, as that of a shop's answer does."""
    return any(_ANSWERS_WORDS.search(analyse(path).words) for path in beside(paths, reply_id))


def is_account(paths: Iterable[str]) -> bool:
    words = "|".join(analyse(path).words for path in paths if "." not in path)
    return bool(re.search(r"follower|\bbio", words)) and not re.search("post id|comments", words)


@lru_cache(maxsize=64)
def candidates(
    paths: tuple[str, ...], text: str, is_table: bool
) -> tuple[dict[str, list[str]], list[str]]:
    """The columns named as each other field, best first, and all that describe the post itself.

    Those beside the `text` come first. For a comment, the post above it is another post.
    """
    home = tuple(takewhile("caption".__ne__, analyse(text).folder))  # It may have an id too.
    is_comment = _holds_comments(paths, [text])
    ranked: dict[str, list[tuple[bool, int, bool, tuple[int, int], int]]] = {}
    own = []
    for at, path in enumerate(paths):
        folder = analyse(path).folder
        shared = next(n for n in range(len(home), -1, -1) if folder[:n] == home[:n])
        name = path.split(".", shared)[-1]
        ranks = suggested(name)
        if is_comment and _ABOVE_A_COMMENT.match(loose(name)):
            ranks = {"reply_to_text": (9, 0)} if "text" in ranks else {}
            ranks |= {"above": (0, 0)} if "id" in suggested(name) else {}
        elif path != text and analyse(name).is_own:
            own.append(path)
        is_general = is_comment and not loose(name).startswith("comment")
        if "id" in ranks:
            ranks = ranks | {"id": (ranks["id"][0], _id_rank(name, text, is_table))}
        for field, rank in ranks.items():
            if field != "title" or (folder == home and not is_general):
                is_last_resort = field == "author" and loose(name).endswith("id")
                order = (is_last_resort and "unique" not in name, -shared, is_general, rank, at)
                ranked.setdefault(field, []).append(order)
    fields = filter(ranked.__contains__, (*FIELDS, *ranked))
    return {f: [paths[entry[-1]] for entry in sorted(ranked[f])] for f in fields}, own


def _id_rank(name: str, text: str, is_table: bool) -> int:
    """A table's `id` is often its row number. A `post_id` or `item_id` is often the one above."""
    if not (kind := re.match(_KIND, loose(name))):
        return 6 if name.startswith("_") else 5 if is_table else 1
    if kind[0] == "tweet":
        return 0
    return 2 if kind[0] in loose(text) else 3 if kind[0] in _UNDER_OTHERS else 4


def _holds_comments(paths: tuple[str, ...], texts: list[str]) -> bool:
    others = (loose(text) for text in texts if not _ABOVE_A_COMMENT.match(loose(text)))
    best = next(others, None)
    if best is None or (columns := set(map(loose, paths))) & {"commentid", "commenturl"}:
        return best is not None
    # Beside a tweet, a bare `comment` is more often a reader's remark on it.
    return best.startswith("comment") and (best != "comment" or not columns & {"tweet", "post"})
