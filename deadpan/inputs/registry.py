"""Values framed for a Schema Registry: a zero byte, a schema's id in four, and then the body."""

import re
import ssl
import time
from typing import IO, Any
from urllib.parse import quote

from deadpan.errors import StreamError
from deadpan.inputs.formats.decoding import Unreadable, load_json, storable
from deadpan.inputs.settings import InputSettings

FRAME_BYTES = 5
FRAMED_JSON = re.compile(rb'\0....\s*(\[\s*)?\{\s*"', re.DOTALL)
"""JSON Schema values need no registry."""

_TIMEOUT_SECONDS = 2.5
_REST_SECONDS = 2
_NO_SUCH_SCHEMA = 40403


class RegistryAway(StreamError):
    """The registry does not answer, or refuses us. The message is fine: wait, and read it again."""


def is_framed(head: bytes) -> bool:
    """UTF-16 and UTF-32 text can begin with a zero byte too."""
    is_wide_text = head[2:4] == b"\xfe\xff" or head[4:7] == b"\0\0\0"
    has_id = head[:2] == b"\0\0" and len(head) > FRAME_BYTES and not is_wide_text
    return has_id or bool(FRAMED_JSON.match(head))


class Registry:
    def __init__(self, settings: InputSettings) -> None:
        self._settings, self._url = settings, settings.registry_url
        self._schemas: dict[int, Any] = {}
        self._away, self._away_until = "", 0.0

    def read_avro(self, framed: IO[bytes]) -> Any:
        """The next value. Raises `Unreadable` or `RegistryAway`."""
        import fastavro

        schema_id = int.from_bytes(framed.read(FRAME_BYTES)[1:])
        if not self._url:
            raise Unreadable(
                f"it is Avro or Protobuf from a Schema Registry, with schema id {schema_id}; "
                "give the registry's address with --schema-registry URL"
            )
        if schema_id not in self._schemas:
            self._schemas[schema_id] = self._get(f"schemas/ids/{schema_id}", {})
        if isinstance(schema := self._schemas[schema_id], str):
            raise Unreadable(f"schema {schema_id} {schema}")
        try:
            return storable(fastavro.schemaless_reader(framed, schema))
        except (EOFError, ValueError, LookupError, OverflowError, StopIteration) as error:
            raise Unreadable(f"the value does not fit Avro schema {schema_id} ({error})") from None

    def _get(self, path: str, named: dict[str, Any]) -> Any:
        """A parsed schema, or why there is none to use. It adds its named types to `named`."""
        import fastavro

        entry = self._request(path)
        if "schema" not in entry:
            raise Unreadable(f"the Schema Registry at {self._url} does not know {path}")
        if entry.get("schemaType") == "PROTOBUF":
            return "is Protobuf, which deadpan does not read; produce Avro, JSON Schema or JSON"
        if entry.get("schemaType") == "JSON":
            return "is JSON Schema, but the value is no JSON object"
        for other in entry.get("references") or ():
            if other["name"] not in named:
                subject = quote(other["subject"], safe="")
                self._get(f"subjects/{subject}/versions/{other['version']}?deleted=true", named)
        schema = load_json(entry["schema"])
        return fastavro.parse_schema({"type": schema} if isinstance(schema, str) else schema, named)

    def _request(self, path: str) -> dict[str, Any]:
        import httpx

        if time.monotonic() < self._away_until:
            raise RegistryAway(self._away)
        try:
            tls = ssl.create_default_context(cafile=self._settings.schema_registry_ca_file)
            url, auth = f"{self._url}/{path}", self._credentials()
            response = httpx.get(url, auth=auth, verify=tls, timeout=_TIMEOUT_SECONDS)
            cause = f"answers {response.status_code} {response.reason_phrase}"
            if response.status_code in (401, 403):
                cause += "; check schema_registry_username and its password"
            elif response.status_code in (200, 404):
                entry: dict[str, Any] = response.json()
                if "schema" in entry or entry.get("error_code") == _NO_SUCH_SCHEMA:
                    return entry
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = f"cannot be reached ({error or type(error).__name__})"
        except (ValueError, AttributeError, TypeError):
            cause = "does not answer as a registry does"
        self._away = f"The Schema Registry at {self._url} {cause}."
        self._away_until = time.monotonic() + _REST_SECONDS
        raise RegistryAway(self._away)

    def _credentials(self) -> tuple[str, str] | None:
        file = self._settings.schema_registry_password_file  # Read anew, as it may be rotated.
        secret = self._settings.schema_registry_password
        password = file.read_text().strip() if file else secret and secret.get_secret_value()
        return (self._settings.schema_registry_username or "", password) if password else None
