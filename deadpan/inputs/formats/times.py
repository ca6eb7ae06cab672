"""Times as platforms, programs and spreadsheets write them."""

import re
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any

from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.formats.values import shown
from deadpan.moments import as_utc

DATE_ORDERS = ("dmy", "mdy")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_ZONE_HOURS = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9,
    "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|at|of|t|uhr")
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?|(?=\s*[ap]\.?m\b))"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?"
    r"\s*(?:(?:utc|gmt)?\s*(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b(?:\s*\(.*\))?)?"
)
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)[./-] ?(\d\d?)[./-] ?(?:\d{4}|\d\d)(?!\d)")
_X_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) ([\d:]{8}) \+0000 (\d{4})")
_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")


class AmbiguousDate(Unreadable):
    pass


def parse_time(value: Any, date_order: str | None = None) -> datetime:
    """The time in UTC, which is also what no zone means. Raises `Unreadable`."""
    try:
        match value:
            case datetime():
                return as_utc(value)
            case date():
                return datetime(value.year, value.month, value.day, tzinfo=UTC)
            case int() | float() if not isinstance(value, bool):
                return _from_number(value)
            case str() if len(value) < 100:
                return _from_text(value.strip(), date_order)
    except AmbiguousDate:
        raise
    except (ValueError, OverflowError):
        pass
    raise Unreadable(f"{shown(value)} is not a time like 2026-03-02T08:00:00Z")


def time_or_none(value: Any) -> datetime | None:
    """For platforms' records, whose posts are worth keeping without a time."""
    try:
        return None if value is None else parse_time(value)
    except Unreadable:
        return None


def possible_orders(value: Any) -> tuple[str, ...]:
    """The orders under which a date such as 03/04/2026 exists. Empty if order makes no odds."""
    match = _YEAR_LAST.search(value[:100]) if isinstance(value, str) else None
    if not match or int(match[1]) == int(match[2]):
        return ()
    months = {"dmy": int(match[2]), "mdy": int(match[1])}
    return tuple(order for order, month in months.items() if month <= 12)


def _from_number(number: float) -> datetime:
    if 19000101 <= number <= 21001231:
        return as_utc(datetime.fromisoformat(str(number)))
    if number < 1e8 and number != 0:  # More likely a year or a spreadsheet's day than 1970.
        raise ValueError
    for per_second in (1, 10**3, 10**6, 10**9):
        if number < 1e11 * per_second:
            return _EPOCH + timedelta(microseconds=number * 10**6 // per_second)
    raise ValueError


def _from_text(text: str, date_order: str | None) -> datetime:
    if (x := _X_TIME.fullmatch(text)) and (month := _MONTHS.get(x[1].lower())):
        text = f"{x[4]}-{month:02}-{x[2]}T{x[3]}"  # The commonest form of all skips the slow way.
    elif re.fullmatch(r"(19|20)\d{12}", text):
        text = f"{text[:8]}T{text[8:]}"
    if number := _NUMBER.fullmatch(text):
        return _from_number(float(text) if number[1] else int(text))
    try:
        return as_utc(datetime.fromisoformat(text))
    except ValueError:
        return _from_words(text, date_order)


def _from_words(text: str, date_order: str | None) -> datetime:
    rest, since_midnight, offset = text.lower(), timedelta(), None
    if clock := _CLOCK.search(rest):
        rest = f"{rest[: clock.start()]} {rest[clock.end() :]}"
        since_midnight = _time_of_day(clock)
        if clock["sign"]:
            offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
            offset *= -1 if clock["sign"] == "-" else 1
    month = None
    for word in re.findall(r"[^\W\d]+", rest):
        if word in _MONTHS:
            month = _MONTHS[word]
        elif word in _ZONE_HOURS:
            offset = timedelta(hours=_ZONE_HOURS[word]) if offset is None else offset
        elif not _FILLER.fullmatch(word):
            raise ValueError
    numbers = re.findall(r"\d+", rest)
    if month:
        day, year = reversed(numbers) if numbers and len(numbers[0]) == 4 else numbers
    elif numbers and len(numbers[0]) == 4:
        year, month_digits, day = numbers
        month = int(month_digits)
    else:
        first, second, year = numbers
        orders = (date_order,) if date_order else possible_orders(text)
        if len(orders) > 1:
            raise AmbiguousDate(
                f"{shown(text)} could be day/month or month/day; "
                "write it year first, or give --date-order dmy or mdy"
            )
        day, month = (second, int(first)) if orders == ("mdy",) else (first, int(second))
    zone = timezone(offset or timedelta())
    return as_utc(datetime(_full_year(year), month, int(day), tzinfo=zone) + since_midnight)


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError
    return timedelta(hours=hour, minutes=minute, seconds=second)


def _full_year(digits: str) -> int:
    if len(digits) == 2:
        return int(digits) + (2000 if int(digits) < 70 else 1900)
    if len(digits) != 4:
        raise ValueError
    return int(digits)
