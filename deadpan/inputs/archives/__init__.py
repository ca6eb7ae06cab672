"""Finding the records in files, folders and standard input.

`reader` walks the paths, `unpacking` opens containers, and `contents` hands each plain file to
the reader of its kind. What a record means is left to `deadpan.inputs.formats`.
"""

from deadpan.inputs.archives.reader import Archives
from deadpan.inputs.archives.record import Record

__all__ = ["Archives", "Record"]
