class SettingsError(Exception):
    """A setting is unknown, missing or invalid. The message is written for the user."""


class StreamError(Exception):
    """A file, broker or result table cannot be used. The message is written for the user."""


class StoreUnavailable(StreamError):
    """The result table is full or out of reach. It is worth waiting, and trying again."""


class PictureUnavailable(Exception):
    """A picture's bytes cannot be had. `status` becomes the post's `image_status`."""

    def __init__(self, status: str, detail: str = "") -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail
