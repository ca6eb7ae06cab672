"""Invented feeds, with no randomness in them."""

from datetime import timedelta
from itertools import count

_numbers = count()


def posts(start, minutes, flagged_of_20, per_minute=30, topic="weather", **columns):
    rows = []
    for index in range(minutes * per_minute):
        number, sarcastic = next(_numbers), index % 20 < flagged_of_20
        row = {
            "key": f"x:{number}",
            "platform": "x",
            "id": str(number),
            "url": f"https://x.com/i/status/{number}",
            "created_at": start + timedelta(minutes=index / per_minute),
            "author": f"flyer{number}",
            "text": f"Great, {topic}, flight {number}" if sarcastic else f"Landed, flight {number}",
            "watches": ["air"],
            "score": 0.9 if sarcastic else 0.1,
            "sarcastic": sarcastic,
            "explanation": "The author is annoyed." if sarcastic else None,
            "model": "one",
            "threshold": 0.5,
        }
        rows.append(row | columns)
    return rows


def calm(end, minutes=60, **columns):
    return posts(end - timedelta(minutes=minutes), minutes, 1, **columns)


def spike(end, **columns):
    """An hour at 5%, then ten minutes at 20% about lost baggage."""
    onset = end - timedelta(minutes=10)
    return calm(onset, **columns) + posts(onset, 10, 4, topic="lost baggage", **columns)
