import pickle
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from deadpan.store.location import Location

ADAPTER = TypeAdapter(Location)


@pytest.mark.parametrize("given", ["s3://bucket/a/b", "S3://bucket/a/b/", Path("s3://bucket/a/b")])
def test_an_s3_address_survives_paths_settings_and_pickling(given):
    location = pickle.loads(pickle.dumps(ADAPTER.validate_python(given))).absolute()
    assert ADAPTER.dump_python(location) == "s3://bucket/a/b"
    assert (location.is_local, location.name) == (False, "b")


def test_a_folder_is_local():
    assert Location("a b/").absolute().path == Path.cwd() / "a b"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("gs://bucket", "not to gs://"),
        ("s3://", "bucket's name"),
        ("s3://bucket/a b", "prefix on S3"),
        ("s3://bucket/../b", "prefix on S3"),
        ("", "give a folder"),
        (3, "give a folder"),
    ],
)
def test_what_is_neither_is_refused(given, cause):
    with pytest.raises(ValidationError, match=cause):
        ADAPTER.validate_python(given)
