"""Language codes, as platforms, tools and people write them."""

import re

_CODE = re.compile(r"[a-z]{2,3}([-_][a-z0-9]{1,8}){0,4}")
# Undetermined, no language, several, and X's private codes for posts of only links or tags.
_NO_LANGUAGE = re.compile(r"(und|zxx|mul|mis|art|nan|q[a-t][a-z])([-_].*)?")
# Listening tools spell languages out. Any other name is left to language detection.
_NAMES = {
    "english": "en", "eng": "en", "german": "de", "french": "fr", "spanish": "es",
    "italian": "it", "portuguese": "pt", "dutch": "nl", "russian": "ru", "turkish": "tr",
    "arabic": "ar", "hindi": "hi", "japanese": "ja", "korean": "ko", "chinese": "zh",
}  # fmt: skip


def language_code(stated: object) -> str | None:
    """In lower case, with its region: `en-gb`. `None` for whatever names no language."""
    code = stated.strip().lower() if isinstance(stated, str) else ""
    code = _NAMES.get(code, code)
    return code if _CODE.fullmatch(code) and not _NO_LANGUAGE.fullmatch(code) else None


def primary_language(stated: object) -> str | None:
    """The code without its region or script: `en`."""
    code = language_code(stated)
    return code and re.split("[-_]", code)[0]
