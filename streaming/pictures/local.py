"""Pictures that need no network: data URIs and files."""

import base64
import os
from pathlib import Path
from urllib.parse import unquote_to_bytes

from deadpan.errors import PictureUnavailable

_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def read_data_uri(uri: str, limit: int) -> bytes:
    """Base64 may be wrapped, unpadded or URL-safe, as different tools write it."""
    if len(uri) > 4 * limit:
        raise PictureUnavailable("too_large")
    header, _, body = uri.partition(",")
    try:
        data = unquote_to_bytes(body)
        if header.rstrip().lower().endswith(";base64"):
            digits = data.translate(_FROM_URL_SAFE, delete=b" \t\r\n").rstrip(b"=")
            data = base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError as error:
        raise PictureUnavailable("unreadable", f"bad data URI: {error}") from None
    if len(data) > limit:
        raise PictureUnavailable("too_large")
    return data


def read_file(name: str, root: Path | None, limit: int) -> bytes:
    """A file that lies under `root` once links are followed."""
    if root is None or "://" in name:
        raise PictureUnavailable("blocked", "not under the image root")
    try:
        path = Path(os.path.realpath(Path(root, name)))
        if not path.is_relative_to(os.path.realpath(root)):
            raise PictureUnavailable("blocked", "not under the image root")
        size = path.stat().st_size
        if not path.is_file():  # Opening a pipe would wait for ever.
            raise PictureUnavailable("unreadable", "not a file")
        if size > limit:
            raise PictureUnavailable("too_large")
        with path.open("rb") as file:
            return file.read(size)
    except (FileNotFoundError, NotADirectoryError):
        raise PictureUnavailable("gone") from None
    except (OSError, ValueError) as error:
        raise PictureUnavailable("unreadable", str(error)) from None
