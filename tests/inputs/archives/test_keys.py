import json

import pytest

from deadpan.inputs.formats import to_message
from deadpan.records import Deletion


def as_csv(*rows):
    return "id,text\n" + "".join(f"{post_id},{text}\n" for post_id, text in rows)


def as_json(*rows):
    return "".join(json.dumps({"id": post_id, "text": text}) + "\n" for post_id, text in rows)


def keys(reading):
    return [item.key for item in reading.items]


@pytest.mark.parametrize("saved", [as_csv, as_json])
def test_files_that_each_count_from_one_share_only_the_posts_that_both_hold(read, saved):
    january = keys(read(saved((1, "snow again"), (2, "lovely"))))
    february = keys(read(saved((1, "rain again"), (2, "splendid"))))
    overlapping = keys(read(saved((2, "lovely"), (3, "new"))))
    assert len({*january, *february}) == 4
    assert set(overlapping) & set(january) == {january[1]}


def test_an_edit_and_a_deletion_find_their_post_within_a_file(read):
    deletion = to_message(Deletion(id="1", key="1")).decode()
    assert len(set(keys(read(as_json((1, "tpyo"), (1, "typo")) + deletion)))) == 1


def test_exports_that_were_joined_keep_both_posts_with_an_id(read):
    reading = read("id,author,text\n1,ada,snow\nid,author,text\n1,bob,rain\n")
    assert len(set(keys(reading))) == 2


def test_an_id_that_is_unique_anywhere_is_the_key(read):
    assert keys(read(as_csv((1500000000000012345, "hi")))) == ["1500000000000012345"]
