"""What a user can say about their input, where deadpan would otherwise guess."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    SecretStr,
    field_validator,
)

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

    @field_validator("date_order", mode="before")
    @classmethod
    def _in_any_case(cls, order: object) -> object:
        return order.lower() if isinstance(order, str) else order
