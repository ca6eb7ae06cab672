"""Where Kafka is, and how to sign in to it."""

import os
import re
from dataclasses import dataclass, field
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

# Absolute, for replicas that start elsewhere. Links stay: Kubernetes rotates a secret by link.
_File = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)).absolute())]

_PASSWORD = ("kafka_password", "kafka_password_file")
_CLIENT_SECRET = ("kafka_client_secret", "kafka_client_secret_file")
_KEY_PASSWORD = ("kafka_key_password", "kafka_key_password_file")
_TOKEN = ("kafka_token_file", "kafka_token_url")

# A setting without its partner would be ignored, and the connection less safe than was meant.
_NEEDS_ONE_OF = {
    **dict.fromkeys(("kafka_key_file", *_KEY_PASSWORD), ("kafka_cert_file",)),
    **dict.fromkeys(_PASSWORD, ("kafka_username",)),
    **dict.fromkeys((*_CLIENT_SECRET, "kafka_scope"), ("kafka_token_url",)),
    "kafka_username": _PASSWORD,
    "kafka_token_url": ("kafka_client_id",),
    "kafka_client_id": _CLIENT_SECRET,
    "kafka_oauth_extensions": _TOKEN,
}


class Security(BaseModel):
    """Files are only named here. The process that connects reads them."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    kafka_tls: bool = False
    kafka_ca_file: _File | None = None
    kafka_cert_file: _File | None = None
    kafka_key_file: _File | None = None
    kafka_key_password: SecretStr | None = None
    kafka_key_password_file: _File | None = None

    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_password_file: _File | None = None

    kafka_token_file: _File | None = None
    kafka_token_url: str | None = None
    kafka_client_id: str | None = None
    kafka_client_secret: SecretStr | None = None
    kafka_client_secret_file: _File | None = None
    kafka_scope: str | None = None
    kafka_oauth_extensions: tuple[str, ...] = ()

    kafka_allow_cleartext: bool = False

    @property
    def uses_tls(self) -> bool:
        return bool(self.kafka_tls or self.kafka_ca_file or self.kafka_cert_file)

    @field_validator("kafka_sasl", mode="before")
    @classmethod
    def _in_any_case(cls, name: object) -> object:
        return name.upper() if isinstance(name, str) else name

    @field_validator("kafka_token_url")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/@?#]+(/\S*)?", url):
            raise ValueError("Give an https:// address with no password in it")
        return url

    @field_validator("kafka_oauth_extensions")
    @classmethod
    def _are_pairs(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[A-Za-z]+=[ -~]+", pair) for pair in pairs):
            raise ValueError("Write each as NAME=VALUE")
        return pairs

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        given = {name for name in Security.model_fields if getattr(self, name)}
        for pair in (_PASSWORD, _CLIENT_SECRET, _KEY_PASSWORD, _TOKEN):
            if given.issuperset(pair):
                raise ValueError(f"Give {' or '.join(pair)}, not both")
        for name, partners in _NEEDS_ONE_OF.items():
            if name in given and given.isdisjoint(partners):
                raise ValueError(f"{name} needs {' or '.join(partners)}")
        wants_token = self.kafka_sasl == "OAUTHBEARER"
        if wants_token == given.isdisjoint(_TOKEN):
            raise ValueError(f"kafka_sasl: OAUTHBEARER goes with {' or '.join(_TOKEN)}")
        if bool(self.kafka_sasl and not wants_token) != ("kafka_username" in given):
            raise ValueError(
                "kafka_sasl: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512 goes with kafka_username"
            )
        return self


@dataclass(frozen=True)
class Brokers:
    """All that a client needs to connect. As text it is only the address, never a secret."""

    servers: str
    security: Security = field(default_factory=Security, repr=False)

    def __str__(self) -> str:
        return self.servers
