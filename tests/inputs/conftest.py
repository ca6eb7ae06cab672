import pytest

from tests.inputs.archives.reading import Reading


@pytest.fixture
def read(tmp_path):
    """Reads bytes or text from a file whose name says nothing about them."""

    def read(data, **options):
        path = tmp_path / "input"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return Reading(path, **options)

    return read
