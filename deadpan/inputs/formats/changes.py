"""What a database's or a service's event says has happened to the post in it."""

import re
from functools import lru_cache
from typing import Literal

from deadpan.inputs.formats.envelopes import named_items, unwrapped
from deadpan.inputs.formats.values import Json, flag, loose, text_at

_ROLES = re.compile(
    r"(?P<flag>(is|fivetran|sdc|abcdc|cdc)?(deleted|removed))"
    r"|(?P<time>(sdc|abcdc|cdc)?deleted(at|on|time|date))"
    r"|(?P<operation>(cdc|dml|row)?op(eration)?(type|name|code)?|event(type|name)|rowkind"
    r"|\w*change(type|name|oper|operation)|(metadata|cdc|dml)action)"
    r"|(?P<event>(sub|detail)?type|kind|event|action|verb|(moderation)?(status|state))"
    r"|(?P<group>(source|change|event|cdc)*(meta(data)?|headers?)|attributes)"
)
_DELETES = re.compile(
    r"(.*\b(post|comment|message|tweet|status|review|row|record|item)s? ?)?(delete|remove)d?( v\d)?"
)
_OUTDATES = re.compile(r"-U|update_(preimage|before)", re.IGNORECASE)
_SQL_SERVER = {"1": "delete", "3": "update_before"}
_NOTICE = re.compile("channel_(join|leave)|GuildMemberJoin|bootstrap-(start|complete)")


def change_in(record: Json, *, has_text: bool) -> Literal["deleted", "outdated"] | None:
    """Some feeds send an update as two rows, of which the one from before it is outdated."""
    for key, value in named_items(record):
        if not (role := _role(key)):
            continue
        value = unwrapped(value)
        if role == "group" and isinstance(value, dict):
            if change := change_in(value, has_text=has_text):
                return change
        elif (role == "flag" and flag(value)) or (role == "time" and re.match("[1-9]", str(value))):
            return "deleted"
        elif role in ("operation", "event"):
            name = (
                _SQL_SERVER.get(str(value), "") if key == "__$operation" else text_at(value)[:100]
            )
            if _OUTDATES.fullmatch(name):
                return "outdated"
            subject = text_at(record, "item") if key == "verb" else ""  # It may be a mere like.
            if _deletes(f"{subject} {name}", role == "operation", has_text):
                return "outdated" if flag(record.get("METADATA$ISUPDATE")) else "deleted"
    return None


def _deletes(name: str, is_operation: bool, has_text: bool) -> bool:
    """Beside a post's text, a bare `"action": "delete"` is its user's own note."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
    if words in ("d", "delete", "remove"):
        return is_operation or (words != "d" and not has_text)
    return bool(_DELETES.fullmatch(words))


@lru_cache(maxsize=4096)
def _role(key: str) -> str | None:
    return match.lastgroup if (match := _ROLES.fullmatch(loose(key))) else None


def is_notice(record: Json, *, has_text: bool) -> bool:
    """Whether a chat, a stream or a database wrote it about itself."""
    kind = text_at(record, "subtype") or text_at(record, "type")
    is_transaction = record.get("op") in ("t", "m") or record.get("action") in ("B", "C")
    is_technical = is_transaction or record.keys() == {"error"} or kind == "service"
    return bool(_NOTICE.fullmatch(kind)) or (is_technical and not has_text)
