"""Telling which unreadable records may hold what is forgotten."""

import json

import polars as pl

_SHORTEST_CLUE = 12
"""Characters. An id or a text that nobody asked for, such as "thanks", fits too many records."""
_SHORTEST_INSIDE_A_WORD = 8
"""Anything shorter, such as the id 7 or the name ann, counts only as a word of its own."""
_JSON_ESCAPE = r"\\(?:u[0-9a-f]{4}|.)"


def has_trace(asked_for: list[str], clues: list[str | None]) -> pl.Expr:
    """Whether `raw` has a name from the request, or the id or opening words of a post it means."""
    names = asked_for + [clue for clue in clues if clue and len(clue) >= _SHORTEST_CLUE]
    traces = {form.lower() for name in names for form in (name, json.dumps(name)[1:-1])}
    long = {trace for trace in traces if len(trace) >= _SHORTEST_INSIDE_A_WORD}
    raw = pl.col("raw").str.to_lowercase()
    found = raw.str.contains_any(list(long)) if long else pl.lit(False)
    if short := "|".join(map(pl.escape_regex, traces - long)):
        found |= raw.str.contains(rf"(?:^|\W|{_JSON_ESCAPE})(?:{short})(?:\W|$)")
    return found
