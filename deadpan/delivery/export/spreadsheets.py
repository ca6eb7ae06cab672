"""CSV and xlsx that a spreadsheet shows as they were written."""

from pathlib import Path

import polars as pl
import polars.selectors as cs
from xlsxwriter import Workbook
from xlsxwriter.exceptions import XlsxFileError

from deadpan.errors import StreamError

MOST_ROWS = 1_048_575
"""Excel's limit, less the header."""

_LONGEST_CELL = 32_767
_FIRST_EXCEL_YEAR = 1900
_FORMULA = r"^(?:[\t\r]|[\s\x00-\x1f]*[=+\-@＝＋－＠])"
# Where Excel expects semicolons it ignores our quotes, and so starts cells inside a text.
_INNER_FORMULA = r'([;\t\r\n][" ]*)(=|[+\-@][^;\t\r\n]*[(|])'
_NUMBER_OR_DATE = r"^\d[\d.,:/eE+\- ]*$"
_SAFE_NUMBER = r"^[1-9]\d{0,10}$"
_WIDTHS = {"text": 70, "explanation": 50, "url": 30}


def inert(text: pl.Expr) -> pl.Expr:
    """CSV has no types, so a leading apostrophe has to say that a cell is text."""
    fragile = text.str.contains(_NUMBER_OR_DATE) & ~text.str.contains(_SAFE_NUMBER)
    inner = text.str.replace_all(_INNER_FORMULA, "${1}'${2}")
    return pl.when(text.str.contains(_FORMULA) | fragile).then("'" + inner).otherwise(inner)


def write_csv(posts: pl.LazyFrame, path: Path) -> None:
    cells = _flat(posts).with_columns(inert(cs.string()).name.keep())
    cells.with_columns(_fit(cs.string())).sink_csv(
        path, include_bom=True, line_terminator="\r\n", datetime_format="%Y-%m-%dT%H:%M:%SZ"
    )


def write_xlsx(posts: pl.LazyFrame, path: Path) -> None:
    """Every string is a text cell. Times are UTC, since Excel has no zones."""
    posts = _flat(posts).with_columns(_fit(cs.string()), cs.datetime().dt.replace_time_zone(None))
    columns = posts.collect_schema().names()
    options = {
        "constant_memory": True,
        "use_zip64": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    book = Workbook(path, options)
    sheet = book.add_worksheet("posts")
    # Without the format, editing a cell would make a formula or a number of it after all.
    as_text, bold = book.add_format({"num_format": "@"}), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(columns):
        sheet.set_column(column, column, _WIDTHS.get(name, 20))
        sheet.write_string(0, column, name, bold)
    row = 0
    for batch in posts.collect_batches():
        for values in batch.iter_rows():
            row += 1
            for column, value in enumerate(values):
                if getattr(value, "year", _FIRST_EXCEL_YEAR) < _FIRST_EXCEL_YEAR:
                    sheet.write_string(row, column, value.isoformat(), as_text)
                elif isinstance(value, str):
                    sheet.write_string(row, column, value, as_text)
                elif value is not None:
                    sheet.write(row, column, value)
    sheet.autofilter(0, 0, row, len(columns) - 1)
    try:
        book.close()
    except XlsxFileError as error:
        raise StreamError(f"Cannot write the workbook: {error}") from None


def _flat(posts: pl.LazyFrame) -> pl.LazyFrame:
    if "images" in posts.collect_schema():
        inline = pl.element().str.contains("^(?i)data:")
        short = pl.when(inline).then(pl.lit("(inline picture)")).otherwise(pl.element())
        posts = posts.with_columns(pl.col("images").list.eval(short))
    return posts.with_columns(cs.list().list.join(", ").replace("", None))


def _fit(text: pl.Expr) -> pl.Expr:
    """Excel counts an emoji as two characters."""
    length = text.str.len_chars() + text.str.count_matches(r"[\x{10000}-\x{10FFFF}]")
    cut = text.str.slice(0, _LONGEST_CELL // 2 - 10) + " [cut]"
    return pl.when(length > _LONGEST_CELL).then(cut).otherwise(text).name.keep()
