"""The kinds of post that are counted, each as a test of a row."""

import polars as pl

# It starts with "RT @". Unlike `starts_with`, a comparison reads only a string's inline prefix.
_IS_MARKED_A_REPOST = ((pl.col("text") >= "RT @") & (pl.col("text") < "RT A")).eq_missing(True)
IS_ORIGINAL = pl.col("repost_of").is_null() & ~_IS_MARKED_A_REPOST
"""A thousand reposts are one opinion. Some archives mark a repost only in its text."""

IS_SCORED = pl.col("sarcastic").is_not_null()
IS_SARCASTIC = pl.col("sarcastic").fill_null(False)
IS_COMPLAINT = pl.col("sentiment").eq_missing("negative")

KINDS = {
    "complaints": IS_COMPLAINT,
    "as_praise": IS_COMPLAINT & IS_SARCASTIC,
    "sarcastic": IS_SARCASTIC,
    "neutral": pl.col("sentiment").eq_missing("neutral"),
    "positive": pl.col("sentiment").eq_missing("positive"),
}
