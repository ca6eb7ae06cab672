"""Text and counts, made fit to print. It imports nothing heavy, so any command may use it."""

import re

# Control codes can move the cursor or retitle the window; bidi overrides can reorder a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line with no control codes. Give it to rich as `Text`, never as markup."""
    return _UNSAFE.sub("\ufffd", " ".join(text.split()))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, length: int) -> str:
    line = printable(text)
    return line if len(line) <= length else line[: length - 1] + "…"


def how_ended(status: int) -> str:
    """A child process's return code, in words."""
    return f"by signal {-status}" if status < 0 else f"with exit status {status}"
