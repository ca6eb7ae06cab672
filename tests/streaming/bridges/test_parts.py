from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from deadpan.errors import SettingsError, StreamError
from deadpan.settings import load
from deadpan.streaming.bridges.retry import Interrupted, Refused, Waits
from deadpan.streaming.bridges.tokens import Token
from deadpan.streaming.bridges.x_rules import to_rule
from deadpan.streaming.selection.watch import parse_watch


@pytest.mark.parametrize(
    ("error", "first", "longest"),
    [
        (Interrupted(), 0.25, 30),
        (Refused(503, {}, ""), 5, 320),
        (Refused(429, {"Retry-After": "soon"}, ""), 60, 960),
        (Refused(429, {"x-rate-limit-remaining": "9", "x-rate-limit-reset": "9e9"}, ""), 60, 960),
    ],
)
def test_waits_double_up_to_a_limit(error, first, longest):
    waits = Waits()
    for attempt in range(12):
        assert 1 <= waits.seconds_after(error) / min(longest, first * 2**attempt) <= 1.25


def test_a_wait_that_the_server_asks_for_is_kept_however_it_is_written():
    later = datetime.now(UTC) + timedelta(hours=1)
    for headers in (
        {"Retry-After": "3600"},
        {"Retry-After": format_datetime(later)},
        {"x-rate-limit-reset": str(int(later.timestamp()))},
        {"X-RateLimit-Reset": later.isoformat(), "X-RateLimit-Remaining": "0"},
    ):
        assert 3500 < Waits().seconds_after(Refused(429, headers, "")) <= 3600


def test_a_watch_becomes_a_rule_in_which_text_is_never_an_operator():
    watch = parse_watch('a=@acme,@acme.bsky.social,#Air,Straße,"is:reply)",lang:en,-jobs,-@bot')
    assert to_rule(watch) == (
        '(@acme OR from:acme OR #Air OR "is:reply)" OR "Straße") lang:en -@bot -from:bot -"jobs"'
    )
    with pytest.raises(StreamError, match="needs a word"):
        to_rule(parse_watch("a=lang:en"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "token").write_text("abc%2F\r\n", encoding)
    token = Token.read("x", tmp_path / "token")
    assert token.headers("https://api.example") == {"Authorization": "Bearer abc%2F"}
    assert "abc" not in repr(token)


def test_a_misplaced_token_is_refused_without_being_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("DEADPAN_X_TOKEN", "s3cret\nmore")
    for mistake in (
        lambda: Token.read("x", None),
        lambda: Token.read("x", tmp_path / "s3cret"),
        lambda: Token("s3cret").headers("http://api.example"),
        lambda: load(mastodon_url="https://toot.example?access_token=s3cret"),
        lambda: load(x_url="https://me:s3cret@api.example"),
    ):
        with pytest.raises((StreamError, SettingsError)) as raised:
            mistake()
        assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    "flags",
    [{"x_url": "ftp://a.example"}, {"bluesky_url": "a.example:x"}, {"mastodon_stream": ["direct"]}],
)
def test_a_bad_setting_is_named(flags):
    with pytest.raises(SettingsError, match=next(iter(flags)).replace("_", "-")):
        load(**flags)
