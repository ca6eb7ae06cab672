"""The hashtags, accounts and phrases that are unusually sarcastic.

Every ranking has the columns `term`, `posts`, `sarcastic`, `rate` and `lower_bound`, and is
ordered by the last: the rate that the evidence supports, so 80 of 100 beats 1 of 1.
"""

from math import log

import polars as pl

from deadpan.analytics.rates import wilson

MOST_TEXTS = 12_000

_MARKERS = r"[#＃] ?sarcas(?:m|tic)\b|(?:^|\s)/s(?:arcasm)?\b"
# Links, handles and punctuation are tokens too, so that no phrase reaches across them.
_TOKEN = r"https?://\S+|@[\w.@-]+|#?\w+(?:['’]\w+)*|[^\w\s]+"
_WORD = r"^#?\p{L}[\w'’]{0,39}$"
_FILLERS = """
    a about all am an and are as at be been but by can did do for from had has have he her him his
    how i i'm i've if in into is it it's its me my of on or our rt s she so t than that that's the
    their them then there they this to up us was we were what when which who will with would you
    you're your
""".split()  # noqa: SIM905


def count_terms(uses: pl.LazyFrame) -> pl.LazyFrame:
    """From one row for each use of a `term` in a post that has a `sarcastic` verdict."""
    rate = pl.col("sarcastic") / pl.col("posts")
    return (
        uses.drop_nulls(["term", "sarcastic"])
        .group_by("term")
        .agg(posts=pl.len(), sarcastic=pl.col("sarcastic").sum())
        .with_columns(rate=rate, lower_bound=wilson(rate, pl.col("posts"))[0].clip(0))
    )


def count_hashtags(posts: pl.LazyFrame) -> pl.DataFrame:
    uses = posts.select("sarcastic", term="hashtags").explode("term")
    return count_terms(uses).collect(engine="streaming")


def unusual(counts: pl.DataFrame, usual_rate: float, top: int) -> pl.DataFrame:
    """The terms whose rate is too far above `usual_rate` to be the luckiest of so many."""
    counts = counts.filter(pl.col("posts") >= 2)
    if not 0 < usual_rate < 1 or counts.is_empty():
        return counts.clear()
    rate = pl.col("rate")
    divergence = rate * (rate / usual_rate).log() + (
        (1 - rate) * ((1 - rate) / (1 - usual_rate)).log()
    ).fill_nan(0)
    # Chernoff's bound: luck gives such a rate with a chance under exp(-posts × divergence).
    return (
        counts.filter(
            pl.col("sarcastic") >= 2,
            pl.col("lower_bound") > usual_rate,
            pl.col("posts") * divergence > log(len(counts)),
        )
        .sort("lower_bound", "term", descending=[True, False])
        .head(top)
    )


def unusual_hashtags(counts: pl.DataFrame, usual_rate: float, top: int) -> pl.DataFrame:
    """#sarcasm decides the verdict, so its rate is no news."""
    return unusual(counts.filter(~pl.col("term").is_in(["sarcasm", "sarcastic"])), usual_rate, top)


def unusual_accounts(posts: pl.LazyFrame, usual_rate: float, top: int) -> pl.DataFrame:
    counts = count_terms(posts.select("sarcastic", term="author")).filter(pl.col("posts") >= 2)
    return unusual(counts.collect(engine="streaming"), usual_rate, top)


def unusual_terms(posts: pl.LazyFrame, top: int, *, distinct: bool = False) -> pl.DataFrame:
    """Words, #hashtags and two-word phrases that are more sarcastic than `posts` as a whole.

    Reads `text` and `sarcastic`. Every row counts once, so leave reposts out first. Beyond
    `MOST_TEXTS` posts, the counts are those of an evenly spaced sample. With `distinct`, a term
    is dropped when a better one covers nearly all its posts, as with a much copied joke.
    """
    texts = posts.select("text", "sarcastic").drop_nulls()
    size = texts.select(pl.len()).collect(engine="streaming").item()
    sample = texts.gather_every(size // (MOST_TEXTS + 1) + 1).collect(engine="streaming")
    tokens = _tokens(sample)
    uses = _uses(tokens)
    counts = count_terms(uses.lazy()).filter(pl.col("posts") >= 2).collect()
    ranked = unusual(counts, float(sample["sarcastic"].sum() / max(len(sample), 1)), top * 30)
    flagged_uses = (
        uses.filter("sarcastic", pl.col("term").is_in(ranked["term"].implode()))
        .group_by("term")
        .agg(pl.col("place", "length").first(), found_in="post")
    )
    words = tokens["word"]
    named = ranked.join(flagged_uses, on="term").with_columns(
        term=pl.struct("place", "length").map_elements(
            lambda use: " ".join(words.slice(use["place"], use["length"])), pl.String
        )
    )
    # Of equals, the longest says most.
    named = named.sort("lower_bound", pl.col("term").str.len_chars(), "term", descending=True)
    return named.filter(_says_something_new(named, distinct)).select(counts.columns).head(top)


def _tokens(texts: pl.DataFrame) -> pl.DataFrame:
    """Each token, with a `code` if it is a telling word. Numbers count faster than strings."""
    text = pl.col("text").str.slice(0, 2000).str.to_lowercase().str.replace_all(_MARKERS, " . ")
    word, code = pl.col("word"), pl.col("code")
    tokens = (
        texts.with_row_index("post")
        .select("post", "sarcastic", word=text.str.extract_all(_TOKEN))
        .explode("word")
        .with_columns(code=word.hash())
    )
    telling = tokens.filter(code.is_first_distinct()).filter(
        word.str.contains(_WORD), ~word.str.replace("’", "'").is_in(_FILLERS)
    )
    return tokens.with_columns(code=pl.when(code.is_in(telling["code"].implode())).then(code))


def _uses(tokens: pl.DataFrame) -> pl.DataFrame:
    """Each post's first use of each term, and its `place` and `length` among the tokens."""
    code, post = pl.col("code"), pl.col("post")
    plain = pl.when(~pl.col("word").str.starts_with("#")).then(code)
    pair = pl.when(post == post.shift(-1)).then((plain // 2).xor(plain.shift(-1)))
    placed = tokens.lazy().with_row_index("place")
    uses = pl.concat(
        placed.select("post", "sarcastic", "place", length=length, term=term)
        for length, term in ((1, code), (2, pair))
    )
    is_first = pl.col("term").xor(post.cast(pl.UInt64)).is_first_distinct()
    return uses.drop_nulls("term").filter(is_first).collect(engine="in-memory")


def _says_something_new(ranked: pl.DataFrame, distinct: bool) -> pl.Series:
    """After "another delay", neither "delay" nor "yet another" does."""
    words: set[str] = set()
    covered: list[set[int]] = []
    keep = []
    for term, found_in in ranked.select("term", "found_in").iter_rows():
        own = set(found_in)
        echo = distinct and any(len(own & other) > 0.8 * len(own) for other in covered)
        keep.append(words.isdisjoint(term.split()) and not echo)
        if keep[-1]:
            words.update(term.split())
            covered.append(own)
    return pl.Series(keep, dtype=pl.Boolean)
