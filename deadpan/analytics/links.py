"""The address of a view of the dashboard, for alerts to link to."""

from datetime import UTC, datetime
from urllib.parse import urlencode


def time_in_address(time: datetime) -> str:
    """With its zone, so that it opens the same posts for every reader."""
    return time.astimezone(UTC).isoformat().removesuffix("+00:00").removesuffix(":00") + "Z"


def view_url(
    base: str, watch: str | None, since: datetime, until: datetime, show: str = "complaints"
) -> str:
    """`show` is a key of `kinds.KINDS`."""
    times = {"since": time_in_address(since), "until": time_in_address(until)}
    query = ({"watch": watch} if watch else {}) | times | {"show": show}
    return f"{base.rstrip('/')}/?{urlencode(query, safe=':')}"
