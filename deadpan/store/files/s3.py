"""Results on S3, or on a server that speaks its API. Writers agree through conditional puts."""

import io
import random
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from cachetools import LRUCache

from deadpan.errors import StoreUnavailable, StreamError
from deadpan.store.files.aws import connection
from deadpan.store.files.base import Files, MayHaveLanded, Stamp
from deadpan.store.files.lease import Stored, leased
from deadpan.store.location import Location

if TYPE_CHECKING:
    import polars as pl
    from deltalake import DeltaTable

_MISSING = ("NoSuchKey", "404")
_OUTRUN = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_PROBE = "_deadpan-probe"
_APPEND_ATTEMPTS = 20
_ERASED_AT_ONCE = 8
# Left alone, delta-rs tries a dead server for three minutes.
_DELTA_RETRIES = {"max_retries": "3", "retry_timeout": "15s"}
_DOWNLOADED = LRUCache[str, bytes](256 << 20, getsizeof=len)
_DOWNLOADING = threading.Lock()


@dataclass
class _History:
    """What a bucket with versioning holds of one file."""

    versions: list[str] = field(default_factory=list)
    markers: list[str] = field(default_factory=list)
    removed_at: datetime | None = None

    def add(self, kind: str, entry: dict[str, Any]) -> None:
        is_marker = kind == "DeleteMarkers"
        (self.markers if is_marker else self.versions).append(entry["VersionId"])
        if is_marker and entry["IsLatest"]:
            self.removed_at = entry["LastModified"]


class S3Files(Files):
    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._bucket, _, prefix = location.address.removeprefix("s3://").partition("/")
        self._prefix = prefix and f"{prefix}/"
        with self._trying_to("reach"):
            self._aws = connection(self._bucket)

    def open(self, name: str) -> BinaryIO:
        if (stored := self.get(name)) is None:
            raise FileNotFoundError(self.uri(name))
        return io.BytesIO(stored.content)

    def stamp(self, name: str) -> Stamp | None:
        with self._trying_to("read"):
            reply = self._ask("head_object", name, _MISSING)
        return Stamp(reply["ContentLength"], reply["ETag"]) if reply else None

    def mapped(self, name: str) -> bytes | None:
        with _DOWNLOADING:
            content: bytes | None = _DOWNLOADED.get(self.uri(name)) or self.read(name)
            if content and len(content) < _DOWNLOADED.maxsize:
                _DOWNLOADED[self.uri(name)] = content
            return content

    def has_folder(self, name: str) -> bool:
        with self._trying_to("read"):
            return bool(next(self._pages(name, MaxKeys=1)).get("Contents"))

    def children(self, folder: str = "") -> list[str]:
        names = []
        with self._trying_to("read"):
            for page in self._pages(folder, Delimiter="/"):
                keys = [entry["Key"] for entry in page.get("Contents", [])]
                keys += [entry["Prefix"] for entry in page.get("CommonPrefixes", [])]
                names += [key.removeprefix(self._folder(folder)).rstrip("/") for key in keys]
        return [name for name in names if name]  # A console marks a folder with an empty object.

    def write(self, name: str, content: bytes) -> None:
        with self._trying_to("write"):
            self._ask("put_object", name, Body=content)

    def create(self, name: str, content: bytes) -> bool:
        return self.swap(name, content, None) is not None

    def add_line(self, name: str, line: bytes) -> None:
        for attempt in range(_APPEND_ATTEMPTS):
            old = self.get(name)
            if self.swap(
                name, (old.content if old else b"") + line + b"\n", old.etag if old else None
            ):
                return
            time.sleep(random.uniform(0, 0.02 * attempt))
        raise self._failure("write", f"others keep changing {name}")

    def delete(self, name: str) -> None:
        with self._trying_to("write"):
            self._ask("delete_object", name, _MISSING)

    def erase_removed(self, may_erase: Callable[[str, datetime], bool]) -> None:
        with ThreadPoolExecutor(_ERASED_AT_ONCE) as pool:
            for page in self._histories():
                removed = (
                    (name, history)
                    for name, history in page.items()
                    if history.removed_at and may_erase(name, history.removed_at)
                )
                list(pool.map(lambda file: self._delete_versions(*file), removed))

    def lock(self, name: str) -> AbstractContextManager[Callable[[], bool]]:
        return leased(self.uri(name), partial(self.get, name), partial(self.swap, name))

    def probe(self) -> None:
        name = f"{_PROBE}-{uuid.uuid4().hex}"
        with self._trying_to("write"):
            self._ask("put_object", name, Body=b"first")
            try:
                for header, condition in (("If-None-Match", "*"), ("If-Match", f'"{"0" * 32}"')):
                    if not self._refuses(name, {header.replace("-", ""): condition}):
                        raise StreamError(
                            f"The S3 server of {self.location} does not honour {header} on writes, "
                            "so writers would overwrite each other's commits. Upgrade it, or use "
                            "one that has conditional writes."
                        )
            finally:
                self._ask("delete_object", name)
        self._aws.is_checked = True

    def get(self, name: str) -> Stored | None:
        with self._trying_to("read"):
            if not (reply := self._ask("get_object", name, _MISSING)):
                return None
            date = reply["ResponseMetadata"]["HTTPHeaders"].get("date")
            now = parsedate_to_datetime(date) if date else datetime.now(UTC)
            return Stored(reply["Body"].read(), reply["ETag"], now - reply["LastModified"])

    def swap(self, name: str, content: bytes, etag: str | None) -> str | None:
        """Write if the file still has `etag`, or is still absent. Returns its new ETag if so."""
        if not self._aws.is_checked:
            self.probe()
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        with self._trying_to("write", MayHaveLanded):
            if reply := self._ask("put_object", name, _OUTRUN, Body=content, **condition):
                return reply["ETag"]
        try:  # A request that was repeated is outrun by its own first attempt.
            stored = self.get(name)
        except StoreUnavailable as error:
            raise MayHaveLanded(str(error)) from error
        return stored.etag if stored and stored.content == content else None

    def delta_options(self) -> dict[str, str]:
        with self._trying_to("reach"):
            return self._aws.options | self._aws.keys() | _DELTA_RETRIES

    def scan(self, names: Sequence[str], **options: Any) -> "pl.LazyFrame":
        return super().scan(names, **self._for_polars(), **options)

    def scan_table(self, delta: "DeltaTable") -> "pl.LazyFrame":
        """Given `delta` itself, polars would keep its keys, and the frame may outlive them."""
        import polars as pl

        return pl.scan_delta(str(self.location), version=delta.version(), **self._for_polars())

    def _for_polars(self) -> dict[str, Any]:
        return {
            "storage_options": dict(self._aws.options),
            "credential_provider": self._aws.keys_for_polars,
        }

    def _histories(self) -> Iterator[dict[str, _History]]:
        """Of the data files, a page at a time."""
        paginator = self._aws.client.get_paginator("list_object_versions")
        histories = defaultdict[str, _History](_History)
        with self._trying_to("list old versions of"):
            try:
                for page in paginator.paginate(Bucket=self._bucket, Prefix=f"{self._prefix}kind="):
                    for kind in ("Versions", "DeleteMarkers"):
                        for entry in page.get(kind, []):
                            histories[entry["Key"].removeprefix(self._prefix)].add(kind, entry)
                    # The last one may go on in the next page.
                    yield {name: histories.pop(name) for name in sorted(histories)[:-1]}
            except ClientError:
                # Otherwise it needs no leave to list them, and its server may be unable to.
                if self._keeps_versions():
                    raise
        yield histories

    def _keeps_versions(self) -> bool:
        """Asking the bucket itself would take another permission."""
        reply = self._ask("delete_object", _PROBE, _MISSING)
        return bool(reply and reply.get("DeleteMarker"))

    def _delete_versions(self, name: str, history: _History) -> None:
        with self._trying_to("erase old versions of"):
            for version in history.versions + history.markers:  # Or the file would return.
                self._ask("delete_object", name, (*_MISSING, "NoSuchVersion"), VersionId=version)

    def _refuses(self, name: str, condition: dict[str, str]) -> bool:
        try:
            return not self._ask("put_object", name, _OUTRUN, Body=b"second", **condition)
        except ClientError as error:
            if error.response["Error"].get("Code") == "NotImplemented":
                return False
            raise

    def _ask(self, method: str, name: str, expected: Sequence[str] = (), **fields: Any) -> Any:
        """The reply, or `None` for one of the `expected` error codes."""
        try:
            request = getattr(self._aws.client, method)
            return request(Bucket=self._bucket, Key=self._prefix + name, **fields)
        except ClientError as error:
            if error.response["Error"].get("Code") in expected:
                return None
            raise

    def _pages(self, folder: str, **fields: Any) -> Iterator[Any]:
        paginator = self._aws.client.get_paginator("list_objects_v2")
        return iter(paginator.paginate(Bucket=self._bucket, Prefix=self._folder(folder), **fields))

    def _folder(self, name: str) -> str:
        return self._prefix + (name and f"{name}/")

    @contextmanager
    def _trying_to(
        self, verb: str, kind: type[StoreUnavailable] = StoreUnavailable
    ) -> Iterator[None]:
        try:
            yield
        except NoCredentialsError:
            hint = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or use a role"
            raise self._failure(verb, f"found no AWS credentials. {hint}", kind) from None
        except ClientError as error:
            code, message = (error.response["Error"].get(part) for part in ("Code", "Message"))
            raise self._failure(verb, f"the server answered {code} ({message})", kind) from error
        # botocore raises the last two for a bad endpoint, and for a renewal that gave stale keys.
        except (BotoCoreError, OSError, ValueError, RuntimeError) as error:
            raise self._failure(verb, error, kind) from error
