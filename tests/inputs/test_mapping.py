"""Finding the fields of tables and JSON that nobody has told deadpan about."""

import json
from datetime import datetime

import pytest

from deadpan.errors import StreamError
from deadpan.inputs import InputSettings
from deadpan.records import Post
from tests.inputs.producers import AVATAR, PICTURE, PRODUCERS, TIME, UNIX, lines

MOMENT = datetime.fromisoformat(TIME)
TWEET = "https://x.com/ada/status/1772172819900149817"


@pytest.mark.parametrize("producer", PRODUCERS)
def test_public_tools_are_read(read, producer):
    data, expected = PRODUCERS[producer]
    reading = read(data)
    assert expected == [
        (i.id, i.author, i.text, len(i.images), i.reply_to) if isinstance(i, Post) else i.id
        for i in reading.items
    ]
    assert {post.created_at for post in reading.posts} == {MOMENT}


def as_table(*records):
    rows = [records[0], *(record.values() for record in records)]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize(
    "record",
    [
        {"msg_id": 7, "msg": "Oh joy", "sent": TIME, "sender": "ada", "pic": PICTURE},
        {"ID": 7, "Body": "Oh joy", "zeit": TIME, "from_user_name": "ada", "anhang": PICTURE},
        {"id": 7, "tweet": "Oh joy", "pub_ts": UNIX, "username": "@ada", "photos": [PICTURE]},
        {"REVIEW_NO": 7, "REVIEW_TXT": "Oh joy", "NEW_DT": TIME, "CUST_NM": "ada", "IMG": PICTURE},
        {"Id": 7, "Content__c": "Oh joy", "At__c": TIME, "Handle__c": "ada", "Pic__c": PICTURE},
        {
            "video_id": 1,
            "video_title": "Kettles",
            "post_text": "Buy it",
            "post_date": UNIX - 9,
            "post_author": "shop",
            "comment_id": 7,
            "comment": "Oh joy",
            "comment_time": TIME,
            "comment_author": "ada",
            "author_avatar": AVATAR,
            "comment_image": PICTURE,
        },
        {
            "user": {"id": 1, "login": "ada", "created_at": UNIX - 9, "photo": AVATAR},
            "id": 7,
            "content": "Oh joy",
            "scraped_at": UNIX + 9,
            "when": TIME,
            "media": [PICTURE],
        },
    ],
)
def test_tables_and_json_are_read_alike(read, saved, record):
    reading = read(saved(record))
    [post] = reading.posts
    assert (post.id, post.text, post.created_at) == ("7", "Oh joy", MOMENT)
    assert (post.author, post.images) == ("ada", (PICTURE,))
    assert "columns text=" in reading.notes


def test_a_posts_fields_may_be_spread_over_groups(read):
    record = {"id": 7, "meta": {"created": TIME}, "content": {"text": "Oh joy"}, "place": {"id": 1}}
    [post] = read(lines(record)).posts
    assert (post.id, post.text, post.created_at) == ("7", "Oh joy", MOMENT)


def test_an_id_that_different_posts_share_gives_way_to_one_that_is_unique(read):
    rows = [{"post_id": 1, "entry id": n, "text": f"say {n}"} for n in range(4)]
    assert [post.id for post in read(as_table(*rows)).posts] == ["0", "1", "2", "3"]


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize("above", [{"post_id": 7381000000000000411}, {"url": TWEET}])
def test_comments_that_name_only_the_post_above_are_never_merged(read, saved, above):
    posts = read(saved(*(above | {"text": f"say {n}"} for n in range(4)))).posts
    keys = [post.key for post in posts if post.key]
    assert (len(posts), len(keys)) == (4, len(set(keys)))


@pytest.mark.parametrize("saved", [lines, as_table])
def test_two_plausible_times_are_asked_about(read, saved):
    data = saved({"text": "Oh joy", "abflug": "2024-03-26 10:00", "zeit": TIME})
    asked = read(data)
    assert asked.posts[0].created_at is None
    assert "'abflug' or 'zeit' could be it" in asked.notes
    assert read(data, columns=["created_at=zeit"]).posts[0].created_at == MOMENT


def test_a_column_that_looks_like_the_author_is_pointed_out(read):
    assert "'user ref' could be it" in read("text,user ref\nOh joy,ada\n").notes


def test_two_columns_of_prose_are_asked_about(read):
    with pytest.raises(StreamError, match=r"no one column of text.*--column text=HEADER"):
        read("Nr,Pro,Contra\n1,it is very cheap,it fell apart\n")
    assert read("Nr,Pro\n1,it is very cheap\n").texts == ["it is very cheap"]


def test_a_number_names_a_column_and_never_a_cell(read):
    reading = read("1,fine\n2,also fine\n3,2\n", columns=["text=2", "id=1"])
    assert [(post.id, post.text) for post in reading.posts] == [
        *[("1", "fine"), ("2", "also fine"), ("3", "2")]
    ]
    assert read("a,b\n1,fine\n", columns=["text=2"]).texts == ["fine"]


@pytest.mark.parametrize("prefix", ["", "payload."])
def test_a_path_leads_from_the_post_or_from_its_envelope(read, prefix):
    post = {"words": {"en": "Oh joy"}, "by": [{"nick": "ada"}], "shots": [{"at": PICTURE}] * 2}
    paths = ["text={}words.en", "author={}by.0.nick", "images={}shots[].at", "created_at=stamp"]
    record = {"stamp": TIME, "payload": post}
    [post] = read(lines(record), columns=[path.format(prefix) for path in paths]).posts
    assert (post.text, post.author, post.created_at) == ("Oh joy", "ada", MOMENT)
    assert post.images == (PICTURE, PICTURE)


def test_a_choice_overrides_a_platforms_field(read):
    tweet = {"id_str": "5", "text": "Oh joy", "user": {"screen_name": "ada", "name": "Ada L"}}
    [post] = read(lines(tweet), columns=["author=user.name"]).posts
    assert (post.key, post.author) == ("x:5", "Ada L")


def test_a_path_that_names_nothing_is_refused(read):
    data = lines({"text": "a"}, {"text": "b", "user": {"nick": "ada"}})
    assert read(data, columns=["author=user.nick"]).texts == ["a", "b"]
    with pytest.raises(StreamError, match=r"--column author=user\.nik names nothing"):
        read(data, columns=["author=user.nik"])


@pytest.mark.parametrize(
    "setting",
    [{"column": ["colour=Nr"]}, {"timezone": "Mars"}, {"encoding": "runes"}, {"date_order": "y"}],
)
def test_a_choice_that_means_nothing_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        InputSettings(**setting)


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize(
    ("written", "zone"),
    [
        ("2024-03-25 09:05", "Europe/Berlin"),
        ("2024-03-25 13:35:00 IST", "Asia/Kolkata"),
        ("2024-03-25 03:05", "-05:00"),
        (TIME, "Asia/Tokyo"),
        ("2024-03-25 01:05:00 Pacific Daylight Time", None),
        ("25 March 2024, 7:05 PM AEDT", None),
        ("2024-03-25 08:05:00 +0000 UTC", None),
        ("2024-03-25T09:05:00+01:00[Europe/Paris]", None),
    ],
)
def test_zones(read, saved, written, zone):
    [post] = read(saved({"text": "a", "date": written}), timezone=zone).posts
    assert post.created_at == MOMENT


def test_a_zone_of_several_meanings_is_asked_about(read):
    reading = read("text,date\na,2024-03-25 13:35:00 IST\n")
    assert reading.posts[0].created_at is None
    assert "--timezone" in reading.notes


def test_an_x_id_shows_the_zone_that_a_tool_left_out(read):
    reading = read(f"text,date,url\na,2024-03-25 10:05:00,{TWEET}\n")
    assert reading.posts[0].created_at == MOMENT
    assert "UTC+2" in reading.notes


def test_an_impossible_time_in_a_table_is_kept_in_extra(read):
    [post] = read("text,date\na,9999-12-31\n").posts
    assert (post.created_at, post.extra) == (None, {"date": "9999-12-31"})


@pytest.mark.parametrize(
    ("title", "text", "whole"),
    [
        ("Best landlord ever", "He has a bucket.", "Best landlord ever\n\nHe has a bucket."),
        ("Best landlord ever", "", "Best landlord ever"),
        ("Best landlord ever", "[removed]", "Best landlord ever"),
        ("Comment", "Quite so", "Quite so"),
        ("Ada (@ada): He fixed the leak with…", "He fixed the leak with tape", None),
    ],
)
def test_a_title_joins_its_text_unless_it_is_an_excerpt(read, title, text, whole):
    record = {"id": "a1", "author": "ada", "title": title, "selftext": text}
    assert read(as_table(record)).texts == read(lines(record)).texts == [whole or text]


def test_html_becomes_text_but_other_brackets_stay(read):
    cells = ['<p>It&#39;s <a href="//a.example">fine</a><br>really</p>', "a <sigh> 1 < 2"]
    reading = read(as_table(*({"n": 1, "text": cell} for cell in cells)))
    assert reading.texts == ["It's fine\nreally", "a <sigh> 1 < 2"]


def test_rows_of_totals_are_no_posts(read):
    rows = ["1,Total,5", "2,total nonsense,1", "Total,,6", ",Grand total:,6", "Sum,2 posts,6"]
    reading = read("\n".join(["id,text,likes", *rows]))
    assert (reading.texts, reading.errors) == (["Total", "total nonsense"], [])
    assert reading.archives.skipped["rows of totals"] == 3


def test_an_empty_text_column_is_named(read):
    with pytest.raises(StreamError, match="'Message' is empty"):
        read("id,Message,Blurb\n1,,it is over here\n")


def test_posts_that_were_sorted_above_the_header_are_read(read):
    reading = read(f"Report\n{TIME},so very early\ndate,text\n{TIME},later\n")
    assert reading.texts == ["so very early", "later"]
    assert reading.archives.skipped["rows above a header"] == 1


@pytest.mark.parametrize(
    ("held", "reply_to", "quote_of"),
    [
        ({"parent_id": 6, "parent_comment": "Late again"}, "6", None),
        ({"reply_to_message": {"message_id": 6, "text": "Late again"}}, "6", None),
        ({"quotedTweet": {"id": 6, "rawContent": "Late again", "user": {"name": "bo"}}}, None, "6"),
    ],
)
def test_a_parent_that_the_record_holds_is_passed_on_and_kept_nowhere_else(
    read, held, reply_to, quote_of
):
    [post] = read(lines({"id": 7, "content": "Oh joy", "user": "ada"} | held)).posts
    assert (post.reply_to_text, post.reply_to, post.quote_of) == ("Late again", reply_to, quote_of)
    assert (post.id, post.author) == ("7", "ada")
    assert "Late again" not in json.dumps(post.extra)


def test_a_scrapers_repost_has_its_originals_text(read):
    original = {"id": 6, "text": "The whole of it", "media": [PICTURE]}
    [post] = read(lines({"id": 7, "text": "RT @bo: The wh…", "retweeted_tweet": original})).posts
    assert (post.text, post.repost_of, post.images) == ("The whole of it", "6", (PICTURE,))


def test_metas_escaped_bytes_become_letters(read):
    text = "Café 🙄".encode().decode("latin-1")
    assert read(lines({"timestamp": UNIX, "data": [{"post": text}]})).texts == ["Café 🙄"]


@pytest.mark.parametrize("padding", ["", "x" * 300_000])
def test_private_chats_of_an_accounts_export_are_skipped(read, padding):
    def chat(kind, text):
        messages = [{"id": 1, "from": "ada", "text": text, "pad": padding}]
        return {"name": "chat", "type": kind, "id": 1, "messages": messages}

    chats = [chat("personal_chat", "psst"), chat("public_channel", "news"), chat("bot_chat", "no")]
    reading = read(json.dumps({"about": "Your data", "chats": {"about": "…", "list": chats}}))
    assert (reading.texts, reading.errors) == (["news"], [])
    assert reading.archives.skipped["private messages"] == 2


def test_a_title_beside_only_a_picture_is_the_apps_own(read):
    shots = [{"data": [{"media": {"uri": "posts/media/p.jpg"}}]}]
    record = {"timestamp": UNIX, "attachments": shots, "data": [], "title": "Ada added a photo."}
    assert [(p.text, p.images) for p in read(lines(record)).posts] == [("", ("posts/media/p.jpg",))]


def test_a_comments_own_time_is_not_taken_for_the_posts_above(read):
    assert read(f"Comment,Posted At\nOh joy,{TIME}\n").posts[0].created_at == MOMENT
    assert "'Post Date' could be it" in read(f"Comment,Post Date\nOh joy,{TIME}\n").notes


@pytest.mark.parametrize("saved", [lines, as_table])
def test_a_guessed_id_that_repeats_far_down_merges_nothing(read, saved):
    rows = [{"item_id": n % 210, "date": "2024-03-25", "text": f"say {n}"} for n in range(212)]
    assert len({post.key for post in read(saved(*rows)).posts}) == 212


def test_a_column_named_like_a_text_gives_way_to_one_that_has_words(read):
    assert read(f"Post,Review,Caption\n{TWEET},5,Oh joy\n").texts == ["Oh joy"]


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize(
    ("above", "own", "text"),
    [("post_id", "id", "body"), ("item_id", "review_id", "body"), ("status_id", "msg_id", "msg")],
)
def test_a_rows_own_id_comes_before_that_of_what_it_belongs_to(read, saved, above, own, text):
    rows = [{above: 3, own: n, text: f"say {n}"} for n in (7, 8)]
    assert [post.id for post in read(saved(*rows)).posts] == ["7", "8"]


def test_a_text_of_no_telling_name_is_found_unless_other_records_name_theirs(read):
    signed = {"user": "ada", "time": UNIX, "com": "What a lovely long queue"}
    assert read(json.dumps({"found": [signed]})).texts == ["What a lovely long queue"]
    assert read(lines(signed | {"body": "Oh joy"}, signed)).texts == ["Oh joy"]
    with pytest.raises(StreamError, match="has no text"):
        read(lines(signed | {"followers": 3}))


def test_records_with_the_same_keys_are_each_judged_by_their_values(read):
    cells = [TIME, PICTURE, "soon", TWEET, TIME]
    posts = read(lines(*({"body": "Oh joy", "misc": cell} for cell in cells))).posts
    assert [post.created_at or post.images or post.url for post in posts] == [
        *(MOMENT, (PICTURE,), None, TWEET, MOMENT)
    ]


def test_a_column_of_clocks_completes_the_dates_unless_it_is_a_duration(read):
    data = "text,Date,Video length,Hrs\nOh joy,2024-03-25,03:20,08:05\n"
    assert read(data).posts[0].created_at == MOMENT


def test_a_header_below_titles_is_found_although_it_names_no_text(read):
    titles = "Report:,Mentions\nBrand:,Shop\nLabel:,Weekly\n"
    data = f"{titles}Date,Title,Author,Wortlaut\n{TIME},What a lovely…,ada,What a lovely queue\n"
    assert read(data).texts == ["What a lovely queue"]


def test_a_rounded_parent_is_none(read):
    [post] = read(lines({"body": "Oh joy", "parent_id": 1278028832378788159.0})).posts
    assert post.reply_to is None


@pytest.mark.parametrize(
    ("header", "clock"),
    [
        ("Date (EST)", "03:05"),
        ("Sent (PT)", "01:05"),
        ("Date (GMT+01:00)", "09:05"),
        ("DATE", "08:05"),
    ],
)
def test_a_header_may_name_the_zone(read, header, clock):
    assert read(f"text,{header}\na,2024-03-25 {clock}\n").posts[0].created_at == MOMENT


def test_an_id_loses_the_mark_that_kept_it_from_being_a_number(read):
    assert read("status_id,text\nx1772172819900149817,a\n").posts[0].id == "1772172819900149817"


@pytest.mark.parametrize(
    "time",
    [
        f"/Date({UNIX}000)/",
        [2024, 3, 25, 8, 5],
        {"epochSecond": UNIX, "nano": 0},
        {"date": "2024-03-25 09:05:00.000000", "timezone_type": 3, "timezone": "Europe/Berlin"},
    ],
)
def test_times_as_programming_languages_write_them(read, time):
    assert read(lines({"body": "Oh joy", "posted": time})).posts[0].created_at == MOMENT


def test_a_key_that_is_named_as_a_time_but_holds_none_is_pointed_out(read):
    assert "'posted' could be it" in read(lines({"body": "Oh joy", "posted": "lately"})).notes


def test_a_scraper_may_keep_a_tweets_user_and_rename_the_rest(read):
    tweet = {"id": 7, "text": "a", "user": {"screen_name": "ada"}, "created_at": TIME}
    [post] = read(lines(tweet | {"media": [{"original": PICTURE}], "in_reply_to": 5})).posts
    assert (post.key, post.images, post.reply_to) == ("x:7", (PICTURE,), "5")


def test_an_author_comes_before_the_profile_that_was_written_to(read):
    assert read("Profile name,Author name,Content\nShop,ada,Oh joy\n").posts[0].author == "ada"


def test_a_post_that_counts_its_authors_followers_is_no_account(read):
    record = {"post_id": "t3_7", "user_posted": "ada", "description": "Oh joy", "followers": 3}
    [post] = read(lines(record | {"photos": [PICTURE]})).posts
    assert (post.id, post.author, post.text) == ("7", "ada", "Oh joy")


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize(
    "name", ["replyId", "reply_msg_id", "repliedId", "replyOf", "answer_to", "respondingToId"]
)
def test_a_parent_goes_by_many_names(read, saved, name):
    [post] = read(saved({"id": 7, "body": "Oh joy", name: 5})).posts
    assert (post.id, post.reply_to) == ("7", "5")


@pytest.mark.parametrize("saved", [lines, as_table])
def test_a_reply_id_may_be_the_posts_own(read, saved):
    [post] = read(saved({"replyId": 7, "body": "Oh joy", "commentId": 5})).posts
    assert (post.id, post.reply_to) == ("7", None)


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize("others", [{"id": 7, "reply_text": "Sorry"}, {"review_id": 7}])
def test_a_reply_id_that_may_be_an_answers_is_asked_about(read, saved, others):
    reading = read(saved(others | {"body": "Oh joy", "reply_id": 5}))
    assert [(post.id, post.reply_to) for post in reading.posts] == [("7", None)]
    assert "'reply_id' could be it" in reading.notes


def test_a_reply_id_that_names_another_row_is_the_parent(read):
    posts = read("comment_id,text,reply_id\n5,a,\n7,b,5\n").posts
    assert [post.reply_to for post in posts] == [None, "5"]


def test_the_parent_beside_its_reply_id_is_kept_nowhere_else(read):
    record = {"id": 7, "text": "Oh joy", "replyId": 5, "reply": {"id": 5, "text": "Late again"}}
    [post] = read(lines(record)).posts
    assert (post.reply_to, post.reply_to_text) == ("5", "Late again")
    assert "Late again" not in json.dumps(post.extra)


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize(
    "columns",
    [
        {"picURL": PICTURE, "userDisplayName": "Ada"},
        {"PHOTOURL": PICTURE, "DISPLAYNAME": "Ada"},
        {"image": "https://media.example/users/7.jpg?s=40"},
        {"pic": "https://media.example/static/none.png"},
        {"bildchen": "https://media.example/members/7.jpg"},
    ],
)
def test_a_picture_that_seems_the_authors_is_asked_about(read, saved, columns):
    name, data = next(iter(columns)), saved({"body": "Oh joy"} | columns)
    asked = read(data)
    assert asked.posts[0].images == ()
    assert f"{name!r} could be it" in asked.notes
    assert read(data, columns=[f"images={name}"]).posts[0].images == (columns[name],)


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize("avatar", ["photoURL", "userpic", "pfp", "headImgUrl", "portrait"])
def test_a_posts_picture_is_found_beside_an_avatar(read, saved, avatar):
    record = {"body": "Oh joy", "displayName": "Ada", avatar: f"{PICTURE}?me", "anhang": PICTURE}
    assert read(saved(record)).posts[0].images == (PICTURE,)


def test_a_nested_display_name_makes_no_avatar_of_the_posts_picture(read):
    record = {"body": "Oh joy", "user": {"display_name": "Ada"}, "photo_url": PICTURE}
    assert read(lines(record)).posts[0].images == (PICTURE,)


@pytest.mark.parametrize(
    ("authors", "pictures", "has_pictures"),
    [("aabb", "1122", False), ("aabb", "1212", True), ("abcd", "1122", True)],
)
def test_a_picture_that_follows_its_author_is_an_avatar(read, authors, pictures, has_pictures):
    rows = [
        {"user": author, "text": f"say {n}", "pic": f"{PICTURE}?{picture}"}
        for n, (author, picture) in enumerate(zip(authors, pictures, strict=True))
    ]
    assert {bool(post.images) for post in read(as_table(*rows)).posts} == {has_pictures}


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize(
    ("name", "text"),
    [("target", "Oh joy"), ("recipient_handle", "Oh joy"), ("airline", "Thanks, {}.")],
)
def test_whom_a_post_addresses_is_not_its_author(read, saved, name, text):
    reading = read(saved(*({"text": text.format(who), name: who} for who in ("@Acme", "@zed"))))
    assert [post.author for post in reading.posts] == [None, None]
    assert "author" not in reading.notes


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize("written", [float, "{}.0".format, "{},00".format])
def test_ids_lose_the_point_that_a_tool_gave_them(read, saved, written):
    def record(spelled):
        return {"id": spelled(7), "body": "a", "parent_id": spelled(5), "user_id": spelled(3)}

    reading = read(saved(record(written)))
    [post], [plain] = reading.posts, read(saved(record(int))).posts
    assert (post.id, post.key, post.reply_to, post.author) == ("7", plain.key, "5", "3")
    assert "lost digits" not in reading.notes


@pytest.mark.parametrize("saved", [lines, as_table])
def test_ids_with_a_thousands_separator_stay_apart(read, saved):
    ids = ["5", "5,000", "5.000"]
    posts = read(saved(*({"id": name, "body": "a"} for name in ids))).posts
    assert [post.id for post in posts] == ids


def test_a_string_id_in_deadpans_own_format_is_kept_as_written(read):
    ids = ["1", "1.0", "1.00", "1.2e18"]
    posts = read(lines(*({"id": name, "text": "a"} for name in ids))).posts
    assert [post.id for post in posts] == ids
    assert len({post.key for post in posts} - {None}) == len(ids)


@pytest.mark.parametrize("saved", [lines, as_table])
@pytest.mark.parametrize("rounded", [1.2e18, "1.2e18", "1,2E+18", "1278028832378788096.0"])
def test_ids_that_have_lost_digits_name_nothing(read, saved, rounded):
    record = {"id": rounded, "body": "a", "parent_id": rounded, "user_id": rounded}
    reading = read(saved(record | {"deleted": 0}, record | {"deleted": 1}))
    [post] = reading.posts
    assert (post.id, post.key, post.reply_to, post.author) == (str(rounded), None, None, None)
    assert post.extra.keys() >= {"parent_id", "user_id"}
    assert "lost digits" in reading.notes
    assert reading.errors == ["the deletion names no post exactly: its id has lost digits"]
