"""The files of a results folder, the same on a disk and on S3."""

from deadpan.store.files.base import Busy, Damaged, Files, MayHaveLanded
from deadpan.store.files.local import LocalFiles
from deadpan.store.location import Location, Where

__all__ = ["STATE_FOLDER", "Busy", "Damaged", "Files", "MayHaveLanded", "files_at"]

STATE_FOLDER = "_deadpan"
"""For what lives beside the table. Delta's vacuum leaves names with a leading _ alone."""


def files_at(where: Where) -> Files:
    location = Location(where).absolute()
    if location.is_local:
        return LocalFiles(location)
    from deadpan.store.files.s3 import S3Files  # boto3 is slow to import.

    return S3Files(location)
