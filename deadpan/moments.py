"""Times as users type them in `--since` and `--until`."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from deadpan.errors import StreamError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def as_utc(moment: datetime) -> datetime:
    """A time with no zone is in UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_age(text: str) -> timedelta | None:
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    return timedelta(**{_UNITS[match[2]]: float(match[1])}) if match else None


def lacks_zone(text: str) -> bool:
    """Whether this is a date or time whose meaning depends on a zone."""
    try:
        return datetime.fromisoformat(text.strip()).tzinfo is None
    except ValueError:
        return False


def parse_moment(text: str, zone: tzinfo = UTC) -> datetime:
    """An ISO date or time, in `zone` if it names none, or an age such as `24h`, back from now."""
    try:
        if (age := parse_age(text)) is not None:
            return datetime.now(UTC) - age
        moment = datetime.fromisoformat(text.strip())
        return as_utc(moment if moment.tzinfo else moment.replace(tzinfo=zone))
    except (ValueError, OverflowError):
        raise StreamError(
            f"{text!r} is not a time. Write 2026-03-02, 2026-03-02T08:00+01:00, or an age like 24h."
        ) from None
