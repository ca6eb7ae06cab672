"""A platform's access token. It goes into one request header and nowhere else."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from deadpan.errors import StreamError
from deadpan.streaming.hosts import is_loopback

_MAX_FILE_BYTES = 8192


@dataclass(frozen=True)
class Token:
    secret: str = field(default="", repr=False)
    """Empty when there is no token."""
    advice: str = ""
    """How the user gives one."""

    @classmethod
    def read(cls, platform: str, file: Path | None) -> "Token":
        """From the file if one is named, or else from the platform's variable."""
        variable, flag = f"DEADPAN_{platform.upper()}_TOKEN", f"--{platform}-token-file"
        text = _read_file(file, flag) if file else os.environ.get(variable, "")
        secret = text.strip().strip("\"'").removeprefix("Bearer ")
        if (file or secret) and not re.fullmatch("[!-~]+", secret):
            origin = f"The file in {flag}" if file else variable
            raise StreamError(f"{origin} must hold one token and nothing else.")
        return cls(secret, f"Give a valid token in {variable} or with {flag}.")

    def headers(self, url: str) -> dict[str, str]:
        if not self.secret:
            return {}
        parts = urlsplit(url)
        if parts.scheme in ("http", "ws") and not is_loopback(parts.hostname):
            raise StreamError(f"A token is not sent unencrypted to {parts.hostname}. Use https.")
        return {"Authorization": f"Bearer {self.secret}"}

    def scrub(self, message: str) -> str:
        """Servers can quote a token back in their errors."""
        return message.replace(self.secret, "[token]") if self.secret else message


def _read_file(path: Path, flag: str) -> str:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(_MAX_FILE_BYTES)
    except OSError as error:
        # Not the path: it may be the token itself, pasted after the wrong flag.
        raise StreamError(f"Cannot read the file in {flag}: {error.strerror}.") from None
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))  # As PowerShell saves text.
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
