import re

import duckdb

from deadpan.store.view import raw_rows
from tests.support import ROOT

MANUAL = (ROOT / "docs/reference/results.md").read_text()


def by_the_manuals_sql(folder):
    [sql] = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)
    with duckdb.connect() as database:
        database.register("results", raw_rows(folder).collect().to_arrow())
        return database.sql(sql).pl()
