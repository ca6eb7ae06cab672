import polars as pl

from deadpan.analytics.kinds import IS_ORIGINAL


def test_only_a_text_that_starts_with_the_mark_is_a_repost():
    reposts = ["RT @", "RT @ada: so good", "RT @\U0010ffff"]
    originals = [None, "", "RT", "RT ?", "RT A", "RT if you agree", "rt @ada", "So good RT @ada"]
    posts = pl.DataFrame({"text": reposts + originals, "repost_of": None})
    assert posts.filter(IS_ORIGINAL)["text"].to_list() == originals
