"""Unicode normalisation that strangers' text cannot make slow."""

import re
import unicodedata

# Every character that decomposes to combining marks is outside ASCII and no word character, but
# for the two half-width kana marks. Thirty is the limit of Unicode's stream-safe text.
_LONG_RUN = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30}")


def nfkc(text: str) -> str:
    """NFKC in linear time. Python sorts a run of marks by insertion, so long runs go in pieces."""
    if text.isascii():
        return text
    cuts = [run.end() for run in _LONG_RUN.finditer(text)]
    pieces = (text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    return "".join(unicodedata.normalize("NFKC", piece) for piece in pieces)
