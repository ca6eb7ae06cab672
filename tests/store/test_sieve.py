import pytest

from deadpan.store import index, sieve
from deadpan.store.table import ResultTable
from deadpan.store.upkeep import keep_up
from deadpan.store.view import scan
from tests.support import store


def uri(number):
    return f"at://did:plc:{number}/app.bsky.feed.post/1"


def post(number, **columns):
    return {"key": f"bluesky:{uri(number)}", "platform": "bluesky", "id": uri(number)} | columns


def shown(folder):
    return sorted(scan(folder).collect()["id"])


def deletions_read(folder):
    return len(sieve.relevant_deletions(ResultTable(folder)).collect())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "LARGE_FILE_BYTES", 0)
    account = {"key": "bluesky:account:did:plc:900", "id": None, "author": "did:plc:900"}
    deletions = [post(number, kind="delete") for number in range(1, 500)]
    store(tmp_path, [post(0), post(1), *deletions, post(900, kind="delete") | account])
    keep_up(tmp_path)
    return tmp_path


def test_queries_skip_deletions_that_concern_no_stored_post(folder):
    assert (shown(folder), deletions_read(folder)) == ([uri(0)], 1)
    store(folder, [post(600), post(0, kind="delete")])
    assert (shown(folder), deletions_read(folder)) == ([uri(600)], 2)


@pytest.mark.parametrize("late", [post(7), post(900), post(601, repost_of=uri(7))])
def test_a_skipped_deletion_still_hides_a_post_that_comes_later(folder, late):
    store(folder, [late])
    assert shown(folder) == [uri(0)]
    keep_up(folder)
    assert (shown(folder), deletions_read(folder)) == ([uri(0)], 2)


@pytest.mark.parametrize("pattern", ["*.parquet.*", "deletions.*"])
def test_a_damaged_cache_hides_no_deletion(folder, pattern):
    for path in [*(folder / index.FOLDER).glob(pattern)] or [None]:
        path.write_bytes(path.read_bytes()[:16])
    store(folder, [post(7)])
    assert shown(folder) == [uri(0)]
    keep_up(folder)
    assert deletions_read(folder) == 2
