"""What the default alerts make of a real week of posts to six airlines.

    python -m benchmarks.alert_backtest DATA/feeds/airline_*.jsonl

The posts are stored with the sentiment that people gave them, so this tests the rule alone. For
the models' too, replay the files with a watch for each airline, then run `alerts --backtest`.
"""

import sys
import tempfile

import polars as pl

from deadpan.delivery.alerts.checks import Checks
from deadpan.delivery.alerts.settings import AlertSettings
from deadpan.store.table import ResultTable

AIRLINES = r"@(?:united|usairways|americanair|southwestair|jetblue|virginamerica)\b"


def main() -> None:
    posts = pl.concat(
        (pl.read_ndjson(path, infer_schema_length=None) for path in sys.argv[1:]), how="diagonal"
    )
    named = pl.col("text").str.to_lowercase().str.extract_all(AIRLINES)
    rows = posts.select(
        "text",
        "author",
        "sentiment",
        "target",
        pl.col("created_at").str.to_datetime(time_zone="UTC"),
        kind=pl.lit("post"),
        key="id",
        sarcastic=pl.col("label").fill_null(0) == 1,
        watches=named.list.eval(pl.element().str.strip_prefix("@")).list.unique(),
    )
    with tempfile.TemporaryDirectory() as folder:
        ResultTable.create(folder).append(rows.to_dicts())
        for message in Checks(folder, AlertSettings(), print).backtest(None, None):
            print("\n".join(message.lines()))


if __name__ == "__main__":
    main()
