"""Times as platforms, programs and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import parser

from deadpan.inputs.formats.decoding import Unreadable
from deadpan.inputs.formats.values import shown

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _FURTHEST_AHEAD = _EPOCH + timedelta(days=1), timedelta(days=366)
_X_EPOCH = datetime(2010, 11, 4, 1, 42, 54, 657_000, tzinfo=UTC)
# Names that mean several zones, as IST and CST do, are left out.
_ZONE_NAMES = {
    0: "Z UT UTC GMT WET", 1: "CET BST WEST WAT MEZ", 2: "CEST EET SAST CAT MESZ",
    3: "EEST MSK EAT TRT", 5: "PKT", 7: "ICT WIB", 8: "HKT SGT PHT MYT AWST", 9: "JST KST",
    10: "AEST", 11: "AEDT", 12: "NZST", 13: "NZDT", -2: "BRST", -3: "BRT ART ADT",
    -4: "EDT", -5: "EST CDT COT PET", -6: "MDT CentralStandardTime", -7: "MST PDT",
    -8: "PST AKDT", -9: "AKST", -10: "HST", 5.5: "IndiaStandardTime",
}  # fmt: skip
_ZONES = {
    name: timezone(timedelta(hours=hours))
    for hours, names in _ZONE_NAMES.items()
    for name in names.split()
}
_US_ZONES = {"ET": "America/New_York", "CT": "America/Chicago", "PT": "America/Los_Angeles"}
_INITIALLED = re.compile(r"(Eastern|Central|Mountain|Pacific|British|Coordinated)[A-Za-z]+Time")
_ZONE_NAME = re.compile(
    r"(?:(?<=:\d\d)|(?<=\.\d{3})|(?<=\d{4})|(?<=[AaPp][Mm])) *(?![AP]M\b|T\d)"
    r"((?:[A-Z][a-z.]+ ){1,4}Time|[A-Z]\w+/[\w/]+|[A-Z]{1,5}\b)(?= *(?:\d{4})?$)"
)
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4]):?([0-5]\d)?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)[./-] ?(\d\d?)[./-] ?(?:\d{4}|\d\d)(?!\d)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z.]*"
_WHOLE_DATE = re.compile(
    rf"\d{{4}}[./-](\d\d?|{_MONTH})[./-]\d|{_YEAR_LAST.pattern}|^\d{{8}}T"
    rf"|\d\D{{0,6}}{_MONTH}\W+\d\d(?!:)|{_MONTH} +\d\d?\D.*\b(\d{{4}}|(?<![:\d])\d\d(?![:\d]))",
    re.IGNORECASE,
)
_NOISE = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|(?<=\d) ?\(.*\)$|\[[\w/+-]+\]$| Uhr\b")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)?", re.A)
_X_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) ([\d:]{8}) \+0000 (\d{4})")


class DoubtfulTime(Unreadable):
    """It is a time, but only the user can say which."""


@lru_cache(maxsize=256)
def parse_zone(name: str) -> tzinfo | None:
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    name = name.replace(" ", "")
    initials = re.sub("[a-z]", "", name) if _INITIALLED.fullmatch(name) else name
    if zone := _ZONES.get(name) or _ZONES.get(initials.replace("CUT", "UTC")):
        return zone
    name = _US_ZONES.get(name, name)
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name) if "/" in name else None
    return None


def parse_time(value: Any, date_order: str | None = None, zone: tzinfo | None = None) -> datetime:
    """The time in UTC. One that names no zone is in `zone`, or else in UTC. Raises `Unreadable`."""
    moment = as_written(value, date_order, zone)
    moment = moment if moment.tzinfo else moment.replace(tzinfo=zone or UTC)
    # Programs write zero for "never", and clients choose their own times.
    if not _EARLIEST < moment < datetime.now(UTC) + _FURTHEST_AHEAD:
        raise Unreadable(f"{shown(value)} is before 1970 or more than a year ahead")
    return moment.astimezone(UTC)


def time_or_none(value: Any) -> datetime | None:
    try:
        return None if value is None else parse_time(value)
    except Unreadable:
        return None


def as_written(value: Any, date_order: str | None = None, zone: tzinfo | None = None) -> datetime:
    """With the zone that it names, if any. A name that is not known stands for `zone`."""
    try:
        match value:
            case str() if _ISO_TIME.fullmatch(value):
                return datetime.fromisoformat(value)
            case datetime():
                return value
            case date():
                return datetime(value.year, value.month, value.day)
            case int() | float() if not isinstance(value, bool):
                return _from_number(value)
            case [int(), int(), int(), *_] if len(value) <= 7:  # As Java's Jackson writes one.
                return datetime(*value[:6])
            case str() if len(value) < 100:
                return _from_text(" ".join(value.split()).strip("\"'"), date_order, zone)
    except DoubtfulTime:
        raise
    except (ValueError, ArithmeticError, TypeError):
        pass
    raise Unreadable(f"{shown(value)} is not a time like 2026-03-02T08:00:00Z")


def is_time(value: Any) -> bool:
    try:
        as_written(value)
    except Unreadable as error:
        return isinstance(error, DoubtfulTime)
    return True


def time_within(x_id: str) -> datetime:
    """When X issued an id."""
    return _X_EPOCH + timedelta(milliseconds=int(x_id) >> 22)


def possible_orders(value: Any) -> tuple[str, ...]:
    """The orders under which a date such as 03/04/2026 exists. Empty if order makes no odds."""
    match = _YEAR_LAST.search(value[:100]) if isinstance(value, str) else None
    if not match or int(match[1]) == int(match[2]):
        return ()
    months = {"dmy": int(match[2]), "mdy": int(match[1])}
    return tuple(order for order, month in months.items() if month <= 12)


def _from_number(number: float) -> datetime:
    if 19000101 <= number <= 21001231 or 1.9e13 < number < 2.1e13:
        return parser.parse(str(int(number)))
    if 0 < number < 1e8:  # More likely a year or a spreadsheet's day than 1970.
        raise ValueError
    per_second = next((unit for unit in (1, 10**3, 10**6) if abs(number) < 3e11 * unit), 10**9)
    exact = number if isinstance(number, int) else Decimal(number)
    return _EPOCH + timedelta(microseconds=int(exact * 10**6 // per_second))


@lru_cache(maxsize=256)  # Finding a field parses its value before reading it does.
def _from_text(text: str, date_order: str | None, zone: tzinfo | None) -> datetime:
    if number := re.fullmatch(r"(?:/Date\()?(\d{8,19}(\.\d+)?)(?:([+-]\d{4})?\)/)?", text):
        return _from_number(float(number[1]) if number[2] else int(number[1]))
    if x := _X_TIME.fullmatch(text):  # The commonest form of all skips the slow way.
        text = f"{x[4]}-{_MONTHS.index(x[1].lower()) + 1:02}-{x[2]}T{x[3]}Z"
    if not _WHOLE_DATE.search(text):
        raise ValueError
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    orders = possible_orders(text)
    if len(orders) > 1 and not date_order:
        raise DoubtfulTime(
            f"{shown(text)} could be day/month or month/day; "
            "write it year first, or give --date-order dmy or mdy"
        )
    if orders and date_order and date_order not in orders:
        raise ValueError
    is_day_first = bool(orders) and (date_order or orders[0]) == "dmy"
    # dateutil reads GMT+1 as west of Greenwich, and knows few zones by name.
    bare = _NOISE.sub(" ", text)
    name = _ZONE_NAME.search(bare)
    moment = parser.parse(_ZONE_NAME.sub(" ", bare), dayfirst=is_day_first)
    if moment.tzinfo or not name:
        return moment
    if not (zone := parse_zone(name[1]) or zone):
        raise DoubtfulTime(f"{shown(text)} names no single zone; give one with --timezone")
    return moment.replace(tzinfo=zone)
