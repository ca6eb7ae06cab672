"""What a user can say about their input, where deadpan would otherwise guess."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    SecretStr,
    field_validator,
    model_validator,
)

from deadpan.inputs.formats.names import parse_choices
from deadpan.inputs.formats.reading import Context
from deadpan.inputs.formats.times import parse_zone

# Absolute, for replicas that start elsewhere.
_File = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class InputSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    column: tuple[str, ...] = ()
    date_order: Literal["dmy", "mdy"] | None = None
    timezone: str | None = None
    encoding: str | None = None
    schema_registry: str | None = None
    schema_registry_username: str | None = None
    schema_registry_password: SecretStr | None = None
    schema_registry_password_file: _File | None = None
    schema_registry_ca_file: _File | None = None

    def context(self) -> Context:
        zone = parse_zone(self.timezone) if self.timezone else None
        return Context(chosen=parse_choices(self.column), date_order=self.date_order, zone=zone)

    @field_validator("date_order", mode="before")
    @classmethod
    def _in_any_case(cls, order: object) -> object:
        return order.lower() if isinstance(order, str) else order

    @field_validator("column")
    @classmethod
    def _name_fields(cls, choices: tuple[str, ...]) -> tuple[str, ...]:
        parse_choices(choices)
        return choices

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        if name and not parse_zone(name):
            raise ValueError("Give a zone such as Europe/Berlin, or an offset such as +02:00")
        return name

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "text".encode(name or "utf-8")
        except LookupError:
            raise ValueError("Give an encoding such as utf-8, cp1250 or shift_jis") from None
        return name

    @field_validator("schema_registry")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[^\s/@?#]+(/\S*)?", url):
            raise ValueError("Give an http:// or https:// address with no password in it")
        return url

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        has_password = bool(self.schema_registry_password or self.schema_registry_password_file)
        if has_password != bool(self.schema_registry_username):
            raise ValueError("schema_registry_username and its password need each other")
        is_safe = re.match(
            r"https:|http://(localhost|127\.[\d.]+|\[::1\])(:|/|$)", self.registry_url
        )
        if has_password and not is_safe:
            raise ValueError("A registry's password needs a schema_registry at an https:// address")
        return self

    @property
    def registry_url(self) -> str:
        return (self.schema_registry or "").rstrip("/")
