"""What the demo must leave behind, however it was installed or started."""

import polars as pl

import deadpan
from deadpan.records import PICTURES_FINE
from tests.support import ROOT


def check_demo(folder, output):
    posts = deadpan.scan(folder).collect()
    written = (ROOT / "deadpan/cli/demo/posts.txt").read_text().splitlines()
    assert len(posts) == len(written)
    flagged = posts.filter("sarcastic")
    assert 0.1 <= len(flagged) / len(posts) <= 0.5
    explanations = flagged["explanation"].drop_nulls()
    assert len(explanations) == posts["explanation"].count() >= 0.8 * len(flagged)
    assert set(posts.filter(pl.col("images").list.len() > 0)["image_status"]) == {*PICTURES_FINE}
    assert any(explanation[:30] in " ".join(output.split()) for explanation in explanations)
    assert "deadpan dashboard" in output
