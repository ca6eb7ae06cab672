import gzip
import os

import pytest

from deadpan.errors import PictureUnavailable
from deadpan.inputs.archives import Archives
from deadpan.inputs.formats.limits import MAX_PICTURE_BYTES
from tests.inputs.archives.reading import lines, tarred, zipped


def load(path, *names, **options):
    """Each picture's bytes or status, as the archive's first record sees them."""
    records, outcomes = iter(Archives([path], **options)), []
    record = next(records)
    for name in names:
        try:
            outcomes.append(record.load_picture(str(name)))
        except PictureUnavailable as error:
            outcomes.append(error.status)
    assert [later.parse()[0].text for later in records] == ["b"]
    return outcomes


@pytest.fixture
def posts(tmp_path):
    (tmp_path / "archive/images").mkdir(parents=True)
    (tmp_path / "archive/images/in.png").write_bytes(b"in")
    (tmp_path / "out.png").write_bytes(b"out")
    (tmp_path / "archive/link.png").symlink_to(tmp_path / "out.png")
    (tmp_path / "archive/posts").write_bytes(lines("a", "b"))
    return tmp_path / "archive/posts"


def test_paths_are_relative_to_the_file(posts):
    names = ["images/in.png", r"images\in.png", posts.parent / "images/in.png", "no.png", "a\0b"]
    assert load(posts, *names) == [b"in", b"in", b"in", "gone", "gone"]


def test_paths_that_leave_the_folder_need_an_image_root(posts, tmp_path):
    names = ["../out.png", tmp_path / "out.png", "link.png"]
    assert load(posts, *names, "../missing.png") == ["blocked"] * 4
    assert load(posts, *names, image_root=tmp_path) == [b"out"] * 3


def test_a_pipe_and_a_huge_file_are_refused(posts):
    os.mkfifo(posts.parent / "pipe")
    with (posts.parent / "huge.png").open("wb") as file:
        file.truncate(MAX_PICTURE_BYTES + 1)
    assert load(posts.parent, "pipe", "huge.png", "images") == ["blocked", "too_large", "blocked"]


@pytest.mark.parametrize(
    "pack",
    [zipped, tarred, lambda f: gzip.compress(tarred(f)), lambda f: zipped({"inner": tarred(f)})],
)
def test_pictures_come_from_anywhere_in_the_same_container(tmp_path, pack):
    files = {"top/1.png": b"before", "top/data/posts": lines("a", "b"), "top/data/2.png": b"after"}
    (tmp_path / "packed").write_bytes(pack(files))
    (tmp_path / "out.png").write_bytes(b"out")
    names = ["../1.png", "./2.png", "3.png", "../../../out.png", tmp_path / "out.png"]
    assert load(tmp_path / "packed", *names) == [b"before", b"after", "gone", "blocked", "blocked"]
