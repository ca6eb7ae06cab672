"""Text in any encoding, as UTF-8."""

import codecs
import re
from collections.abc import Callable

from deadpan.inputs.archives.chunks import Chunks, Damaged, peek
from deadpan.inputs.formats.decoding import is_damaged_utf8, wide_encoding

# Windows, then Mac, Central European Windows and DOS. A tie goes to the first.
_LATIN = ("cp1252", "mac_roman", "cp1250", "cp850")
_OTHER_SCRIPTS = (
    *("cp1251", "cp932", "gb18030", "cp949", "cp950"),
    *("cp1253", "cp1255", "cp1256", "cp874", "koi8_r"),
)
# What a wrong Latin encoding makes of a word: rare signs, or capitals and signs within it.
_IMPLAUSIBLE = re.compile(
    r"[\ufffdƒ†‡ˆ‰˜¤¦¨¬¯¸¶\u2200-\u25ff]|[a-z][À-ÞŠŽŸŒ]|[a-zA-Z][‚„¡¿¢£¥§©±¹³¼¾·÷‹›][a-z]"
)
_LAST_CHARACTER_END = re.compile(rb".*[\x00-\x2f]", re.DOTALL)


def as_utf8(chunks: Chunks, note: Callable[[str], None]) -> Chunks:
    head, chunks = peek(chunks, 8)
    if encoding := wide_encoding(head):
        return (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    return _from_narrow(chunks, note)


def _from_narrow(chunks: Chunks, note: Callable[[str], None]) -> Chunks:
    """Line by line where need be, since files that were joined by hand mix encodings."""
    legacy = None
    for number, block in enumerate(_whole_characters(chunks)):
        block = block if number else block.removeprefix(codecs.BOM_UTF8)
        if _is_utf8(block):
            yield block
            continue
        lines = block.splitlines(keepends=True)
        odd = b"".join(line for line in lines if not _is_utf8(line))
        if legacy is None and not is_damaged_utf8(odd):
            legacy = _guess(odd)
            note(f"not UTF-8, so read as {legacy}. If letters look wrong, save it as UTF-8.")
        yield b"".join(
            line if _is_utf8(line) else line.decode(legacy or "utf-8", "replace").encode()
            for line in lines
        )


def _whole_characters(chunks: Chunks) -> Chunks:
    """Cut after a line, or failing that after a byte that is a character in every encoding."""
    rest = b""
    try:
        for chunk in chunks:
            end = chunk.rfind(b"\n") + 1
            if not end and (match := _LAST_CHARACTER_END.match(chunk)):
                end = match.end()
            if end:
                yield rest + chunk[:end]
                rest = chunk[end:]
            elif rest and (start := _utf8_start(chunk)):
                yield rest + chunk[:start]
                rest = chunk[start:]
            else:
                rest += chunk
    except Damaged:
        yield rest
        raise
    yield rest


def _utf8_start(chunk: bytes) -> int:
    """Where the last UTF-8 character starts."""
    for at in range(len(chunk) - 1, max(len(chunk) - 5, -1), -1):
        if not 0x80 <= chunk[at] < 0xC0:
            return at
    return len(chunk)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _guess(sample: bytes) -> str:
    # Latin scripts have an accent here and there; others fill whole words with high bytes.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(len(run) for run in runs if len(run) > 2) > sum(map(len, runs)) / 3:
        from charset_normalizer import from_bytes

        words = b" ".join(
            re.findall(rb"[\x80-\xff](?:[\x40-\x7e]?[\x80-\xff])*+[\x40-\x7e]?", sample)
        )
        if best := from_bytes(words, cp_isolation=list(_OTHER_SCRIPTS)).best():
            return best.encoding
    return min(_LATIN, key=lambda name: len(_IMPLAUSIBLE.findall(sample.decode(name, "replace"))))
