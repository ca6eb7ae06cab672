"""What training text and live text are brought to before a model reads them.

The research sets are pre-tokenised, each in its own way, and those habits correlate with their
labels. Whatever differs only by habit is removed here. A model folder names its normaliser:
1 lower-cases, and 2 keeps the author's capitals.
"""

import html
import re

import emoji

from deadpan.unicode import nfkc

MAX_CHARACTERS = 4_000
"""The models read this much of a post."""

FEW_WORDS = 4
_CAPTION_WORDS = 10

HANDLE = re.compile(r"(?<![\w@])@\w+(?:[.-]\w+)*(?:@\w+(?:[.-]\w+)+)?")
# The last form is a link that an old retweet cut short.
_LINK = re.compile(r"https?://\S*|\bwww\.\S+|\bpic\.twitter\.com/\S+|<url>|\bhttps?[ :/.]*$", re.I)
_MARKER = re.compile(r"[#＃] ?sarcas(?:m|tic)\b|(?<!\S)/s(?:arcasm)?(?=[.!)]*(?:\s|$))", re.I)
_POINTING = re.compile(
    r"\b(?:this|these|here|look|see|saw|seen|spotted|found|says|said|when you|me when"
    r"|(?:pic|picture|photo|image|meme|sign|screenshot)s?)\b|[:👇⬇]$",
    re.I,
)
_REPOST_PREFIX = re.compile(r"^\s*rt\s+(?:@\S+|<user>)\s*:?", re.I)
_LITERAL_ESCAPE = re.compile(r"\\u(00[2-7][0-9a-f]|20[0-9a-f]{2})")
_NUMBER = re.compile(r"<num>|\d+(?:[.,:]\d+)*")
_SAME_EMOJI = re.compile(r"( \[[^\[\]]{1,80}\] )(?:\s*\1)+")  # Five of one say no more.
_SKIN_TONE = re.compile(r" [\w-]+ skin tone")
_TYPOGRAPHY = str.maketrans("‘’`“”–—", "'''\"\"--", "\u200b\ufe0f\ufeff\u2800")
_UNDO_TOKENISING = [
    (re.compile(r"\bemoji_\d+"), " "),
    (re.compile(r"\s+"), " "),
    (re.compile(r" n't\b"), "n't"),
    (re.compile(r"(?<=[\w>]) ?' ?(s|t|m|d|re|ve|ll)\b"), r"'\1"),
    (re.compile(r"\b(gon|wan) na\b"), r"\1na"),
    (re.compile(r"\bgot ta\b"), "gotta"),
    (re.compile(r"\by 'all\b"), "y'all"),
    (re.compile(r'(?<!\S)" ([^"]+) "(?!\w)'), r'"\1"'),
    (re.compile(r"([#$(]) (?=[\w<])"), r"\1"),
    (re.compile(r" (?=[.,!?%]|[:;)](?: |$))"), ""),
]


def has_marker(text: str) -> bool:
    """Whether the author says outright that the post is sarcastic."""
    return _MARKER.search(_LINK.sub(" ", text)) is not None


def too_long(text: str) -> bool:
    return len(text) > MAX_CHARACTERS


def tidy(text: str) -> str:
    """Ordinary spacing, with no links, markers or repost prefix."""
    return _spaced(_plain(text))


def normalise(text: str) -> str:
    """Tidy, and in lower case."""
    return _spaced(_plain(text).lower())


def _plain(text: str) -> str:
    text = text[:MAX_CHARACTERS].encode(errors="replace").decode()
    text = _LITERAL_ESCAPE.sub(lambda match: chr(int(match[1], 16)), html.unescape(text))
    return nfkc(text)[: 2 * MAX_CHARACTERS].translate(_TYPOGRAPHY)  # One sign can become 18.


def _spaced(text: str) -> str:
    text = _MARKER.sub(" ", _LINK.sub(" ", _REPOST_PREFIX.sub("", text)))
    for pattern, replacement in _UNDO_TOKENISING:
        text = pattern.sub(replacement, text)
    return text.strip()


def few_words(text: str, most: int = FEW_WORDS) -> bool:
    """Whether a post says so little that its picture probably does the talking."""
    own = re.sub(r"#\w+|<user>", " ", HANDLE.sub(" ", for_explainer(text)))
    return len(re.findall(r"\w[\w']*", own)) <= most


def leans_on_picture(text: str) -> bool:
    """Whether a post may only introduce a meme or a screenshot, whose own words then decide."""
    return few_words(text, _CAPTION_WORDS) or _POINTING.search(tidy(text)) is not None


def with_picture_words(text: str, picture_words: str | None) -> str:
    """The words in a picture follow the post's own, so a screenshot of a post reads as one."""
    return (
        f"{_LINK.sub(' ', text[:MAX_CHARACTERS])} {picture_words}".strip()
        if picture_words
        else text
    )


def for_detector(text: str) -> str:
    """Also hides who is addressed and which number is given, and spells emoji out."""
    text = HANDLE.sub("<user>", normalise(text))
    text = re.sub(r"(?:<user>\s*)+", " @ ", _NUMBER.sub(" 2 ", text))
    if not text.isascii():
        text = emoji.demojize(text, delimiters=(" [", "] ")).lower()
        text = _SAME_EMOJI.sub(r"\1", text)
    text = re.sub(r"([.!?])\1{3,}", r"\1\1\1", text.replace("#", " ").replace("_", " "))
    return " ".join(re.findall(r"\w+(?:'\w+)?|\S", text))


def for_explainer(text: str, normaliser: int = 1) -> str:
    """Keeps handles and numbers, which the explanation has to repeat."""
    if normaliser == 1:
        return " ".join(emoji.replace_emoji(normalise(text), " ").split())
    spelt = emoji.replace_emoji(tidy(text), lambda symbol, _: spelt_out(symbol))
    return " ".join(_SAME_EMOJI.sub(r"\1", spelt).split())


def spelt_out(symbol: str) -> str:
    name = emoji.demojize(symbol, delimiters=("", "")).lower().replace("_", " ")
    return f" [{_SKIN_TONE.sub('', name)}] "
