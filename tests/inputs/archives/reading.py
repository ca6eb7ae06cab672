"""Making small archives and reading them back."""

import io
import json
import tarfile
import zipfile

from deadpan.inputs import InputSettings
from deadpan.inputs.archives import Archives
from deadpan.records import Post, Rejected


def lines(*texts):
    return b"".join(json.dumps({"text": text}).encode() + b"\n" for text in texts)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


class Reading:
    """All that `Archives` makes of a path."""

    def __init__(self, path, image_root=None, columns=(), **options):
        settings = InputSettings(column=columns, **options)
        self.archives = Archives([path], settings, image_root=image_root)
        self.records, self.items = [], []
        for record in self.archives:
            self.records.append(record)
            self.items += record.parse()
        self.posts = [item for item in self.items if isinstance(item, Post)]
        self.texts = [post.text for post in self.posts]
        self.errors = [item.error for item in self.items if isinstance(item, Rejected)]
        self.notes = "\n".join(self.archives.notes)
