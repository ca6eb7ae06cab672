"""Writing a user's file whole, or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deadpan.errors import StreamError


@contextmanager
def replacing(to: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `to` only if the block succeeds."""
    target = to.resolve()
    partial = target.with_name(f".deadpan-{secrets.token_hex(8)}.partial")
    try:
        partial.touch()
        with suppress(FileNotFoundError):  # A private file stays private.
            partial.chmod(target.stat().st_mode | stat.S_IWUSR)
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written)
        partial.replace(target)
    except OSError as error:
        raise StreamError(f"Cannot write {to}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()
