"""What a database's or a service's event says has happened to the post in it."""

import re
from functools import lru_cache
from typing import Any, Literal

from deadpan.inputs.formats.envelopes import named_items, opened, unwrapped
from deadpan.inputs.formats.names import suggested
from deadpan.inputs.formats.times import is_time
from deadpan.inputs.formats.values import Json, flag, identifier, loose, object_at, text_at

_ROLES = re.compile(
    r"(?P<flag>(cdc)?(is)?(deleted|removed|tombstone)(flag)?|del(ete)?(flag|flg|ind)|isdel(ete)?)"
    r"|(?P<time>(cdc)?(deleted(at|on|time|date|datetime|ts)|datedeleted))"
    r"|(?P<operation>(cdc|dml|row)?op(eration)?(type|name|code)?|event(type|name)|rowkind|aenttyp|mzstate"
    r"|modtype|\w*change(type|name|oper|operation)|(metadata|cdc|dml)action)"
    r"|(?P<event>(sub|detail)?type|kind|event|action|verb|(moderation)?(status|state))"
    r"|(?P<group>(source|change|event|cdc)*(meta(data)?|headers?)|attributes)"
    r"|(?P<new>after(data|image)?|new(val|values?|image|row|record)?|payload|value|current)"
    r"|(?P<old>before(data|image)?|old(val|values?|image|row|record|keys)?|filter|previous)"
    r"|(?P<key>(document|primary)?keys?)|(?P<retraction>(mz)?diff|delta|sign|weight|delete)"
)
_DELETES = re.compile(
    r"(.*\b(post|comment|message|tweet|status|review|reply|note|mention|feedback|row|record|item"
    r"|entry|document)s? ?)?(delete|remove)d?( v\d)?"
)
_OUTDATES = re.compile(r"-U|update_?(preimage|before|delete)", re.IGNORECASE)
# What a column that cannot be null has instead of a time.
_NEVER = re.compile(r"^(0(\.0)?|-.*)$|(?<![\d.+])(0001|1753|1899|1900|1969|1970|2999|9999)(?!\d)")
_CODES = {
    "__$operation": {"1": "delete", "3": "update_before"},  # SQL Server
    "A_ENTTYP": {"DL": "delete", "UB": "update_before"},  # IBM
}
# Materialize, Pathway, ClickHouse, Timeplus and Feldera count a row's copies up and down.
_COUNT = re.compile(r"mz_diff|_+(tp_)?(diff|delta|sign|weight)", re.IGNORECASE)
_NEGATIVE = re.compile(r"[-−](\d+)([.,]0+)?([eE]\+00)?")
_NOTICE = re.compile("channel_(join|leave)|GuildMemberJoin|bootstrap-(start|complete)")

Change = Literal["deleted", "outdated", "retracted"]
"""An update may come as two rows, the old one outdated. A retracted row is either of the two."""


def change_in(record: Json, *, has_text: bool) -> Change | None:
    retraction: Change | None = None  # It gives way to a key that says why the row went.
    for key, value in named_items(record):
        if not (role := _role(key)):
            continue
        value = unwrapped(value)
        if role == "retraction" and _retracts(key, value, record, has_text):
            retraction = "retracted"
        elif role == "group" and isinstance(value, dict):
            if (change := change_in(value, has_text=has_text)) in ("deleted", "outdated"):
                return change
            retraction = retraction or change
        elif (role == "flag" and flag(value)) or (role == "time" and _is_set(value)):
            return "deleted"
        elif role in ("operation", "event"):
            name = _CODES[key].get(str(value), "") if key in _CODES else text_at(value)[:100]
            if _OUTDATES.fullmatch(name):
                return "outdated"
            subject = text_at(record, "item") if key == "verb" else ""  # It may be a mere like.
            # deadpan's own message keeps such a key for its user, as a moderator's label.
            is_remark = role == "event" and name == "delete" and "text" in record
            is_operation = role == "operation" or (key == "action" and not has_text)
            if _deletes(f"{subject} {name}", is_operation, has_text) and not is_remark:
                return "outdated" if flag(record.get("METADATA$ISUPDATE")) else "deleted"
        elif role == "new" and value in (None, {}) and not has_text and row_before(record):
            return "deleted"
    return retraction


def row_before(event: Json) -> Json:
    """What an event says of the row that it deletes, under the key that holds it."""
    for role in ("old", "key"):
        for key, value in named_items(event):
            if _role(key) == role and isinstance(row := opened(value), dict) and row:
                return {key: with_key(row, event)}
    return {}


def is_row_before(key: str) -> bool:
    return _role(key) == "old"


def with_key(row: Any, event: Json) -> Any:
    """Some feeds keep a row's key apart from its other columns."""
    keys = object_at(event, "keys")
    return keys | row if keys and isinstance(row, dict) else row


def _retracts(key: str, value: Any, record: Json, has_text: bool) -> bool:
    """Beside a post's text, a plain `diff`, `sign` or `weight` is more likely the user's own."""
    if key == "delete":  # Feldera's has the whole row, where others' have its id.
        texts = (cell for name, cell in named_items(object_at(value)) if "text" in suggested(name))
        return not has_text and any(map(text_at, texts))
    if not (fewer := _NEGATIVE.fullmatch(identifier(value) or "")):
        return False
    is_pathways = key == "diff" and (identifier(record.get("time")) or "").isdigit()
    is_plain = is_pathways or (key in ("diff", "weight") and not has_text)
    return bool(_COUNT.fullmatch(key)) or (is_plain and fewer[1] == "1")


def _is_set(time: Any) -> bool:
    return is_time(time) and not _NEVER.search(str(time))


def _deletes(name: str, is_operation: bool, has_text: bool) -> bool:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
    if words in ("d", "remove"):
        return is_operation or (words != "d" and not has_text)
    return bool(_DELETES.fullmatch(words))


@lru_cache(maxsize=4096)
def _role(key: str) -> str | None:
    """A tool marks its own columns with an underscore and its name, as in `_hoodie_is_deleted`."""
    names = key, re.sub("^_+[a-zA-Z]+_", "", key)
    return next((match.lastgroup for n in names if (match := _ROLES.fullmatch(loose(n)))), None)


def is_notice(record: Json, *, has_text: bool) -> bool:
    """Whether a chat, a stream or a database wrote it about itself."""
    kind = text_at(record, "subtype") or text_at(record, "type")
    is_boundary = record.get("action") in ("B", "C") and dict not in map(type, record.values())
    is_transaction = is_boundary or record.get("op") in ("t", "m")
    is_schema = record.get("isDdl") is True or "ddl" in record or kind in ("SCHEMA", "STATE")
    is_technical = is_transaction or is_schema or record.keys() == {"error"} or kind == "service"
    return bool(_NOTICE.fullmatch(kind)) or (is_technical and not has_text)
