"""Invented feeds, with no randomness in them."""

from datetime import timedelta
from itertools import count

import numpy as np
import polars as pl
import pyarrow as pa

from deadpan.store.schema import SCHEMA

_numbers = count()
OFFICE_HOURS = [0] * 7 + [10, 30] + [60] * 10 + [30, 20, 10, 0, 0]
"""Posts in each hour of a day."""


def post(time, sarcastic=False, /, topic="weather", **columns):
    number = next(_numbers)
    row = {
        "key": f"x:{number}",
        "platform": "x",
        "id": str(number),
        "url": f"https://x.com/i/status/{number}",
        "created_at": time,
        "author": f"flyer{number}",
        "text": f"Great, {topic}, flight {number}" if sarcastic else f"Landed, flight {number}",
        "watches": ["air"],
        "score": 0.9 if sarcastic else 0.1,
        "sarcastic": sarcastic,
        "explanation": "The author is annoyed." if sarcastic else None,
        "model": "one",
        "threshold": 0.5,
    }
    return row | columns


def posts(start, minutes, flagged_of_20, per_minute=30, **columns):
    return [
        post(start + timedelta(minutes=index / per_minute), index % 20 < flagged_of_20, **columns)
        for index in range(minutes * per_minute)
    ]


def calm(end, minutes=60, **columns):
    return posts(end - timedelta(minutes=minutes), minutes, 1, **columns)


def spike(end, **columns):
    """A feed's first hour at 5% sarcastic, then ten minutes at 20% about lost baggage."""
    onset = end - timedelta(minutes=10)
    return calm(onset, **columns) + posts(onset, 10, 4, topic="lost baggage", **columns)


def complaints(start, hours, per_hour, **columns):
    steps = np.arange(hours * per_hour) / per_hour
    columns = {"sentiment": "negative"} | columns
    return [post(start + timedelta(hours=step), **columns) for step in steps]


def days(start, number, by_hour=OFFICE_HOURS, **columns):
    """Days of complaints with one rhythm."""
    return [
        row
        for hour, per_hour in enumerate(by_hour * number)
        if per_hour
        for row in complaints(start + timedelta(hours=hour), 1, per_hour, **columns)
    ]


def frame(rows):
    return pl.from_arrow(pa.Table.from_pylist([r | {"kind": "post"} for r in rows], SCHEMA)).lazy()
