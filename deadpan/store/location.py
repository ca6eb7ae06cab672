"""Where results are kept. The command line imports this, so it uses the standard library alone."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+]+):/+")  # `Path` turns s3:// into s3:/.
_BUCKET = re.compile(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]")
# Three libraries read the prefix as a URL, and each escapes other characters in its own way.
_SEGMENT = re.compile(r"(?!\.+$)[A-Za-z0-9._=-]+")


@dataclass(frozen=True, init=False)
class Location:
    """A local folder, or `s3://bucket/prefix`. Anything else is a `ValueError`."""

    address: str

    def __init__(self, where: "Where") -> None:
        text = where.address if isinstance(where, Location) else os.fspath(where)
        object.__setattr__(self, "address", _checked(text))

    def __str__(self) -> str:
        return self.address

    @property
    def is_local(self) -> bool:
        return not self.address.startswith("s3://")

    @property
    def path(self) -> Path:
        if not self.is_local:
            raise ValueError(f"{self} is not a local folder")
        return Path(self.address)

    @property
    def name(self) -> str:
        """The last part, for a title."""
        return self.path.resolve().name if self.is_local else self.address.rpartition("/")[2]

    def absolute(self) -> "Location":
        """The same place, for a process that has another working folder or home."""
        return Location(self.path.absolute()) if self.is_local else self

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, _handler: Any) -> Any:
        from pydantic_core import core_schema

        def validate(value: object) -> Location:
            if not isinstance(value, str | os.PathLike | Location):
                raise ValueError("give a folder, or s3://bucket/prefix")
            return cls(value)

        return core_schema.no_info_plain_validator_function(
            validate,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )


Where: TypeAlias = Location | str | os.PathLike[str]


def _checked(text: str) -> str:
    if not text:
        raise ValueError("give a folder, or s3://bucket/prefix")
    if not (scheme := _SCHEME.match(text)):
        return os.path.expanduser(Path(text))
    if scheme[1].lower() != "s3":
        raise ValueError(f"results go to a folder or to s3://bucket/prefix, not to {scheme[1]}://")
    bucket, *prefix = text[scheme.end() :].rstrip("/").split("/")
    if not _BUCKET.fullmatch(bucket):
        raise ValueError("a bucket's name has 3 to 63 lower-case letters, digits, dots or hyphens")
    if not all(map(_SEGMENT.fullmatch, prefix)):
        raise ValueError("a prefix on S3 has only letters, digits and . _ = - between its slashes")
    return "/".join(["s3:/", bucket, *prefix])
