"""Invented posts in the layouts of public tools, each with what should be read from it.

An expected post is (id, author, text, number of pictures, parent). All are written at `TIME`.
"""

import json

TIME = "2024-03-25T08:05:00Z"
UNIX = 1711353900
PICTURE = "https://media.example/p.jpg"
AVATAR = "https://media.example/u/ada.png"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def discord(number, content, **more):
    author = {"id": "864655500791644223", "name": "ada", "nickname": "Ada", "avatarUrl": AVATAR}
    message = {"id": number, "type": "Default", "timestamp": "2024-03-25T00:05:00.642-08:00"}
    return message | {"timestampEdited": None, "content": content, "author": author} | more


def youtube(comment_id, text):
    snippet = {"videoId": "v1", "textDisplay": "<b>x</b>", "textOriginal": text}
    snippet |= {"authorDisplayName": "@ada", "authorProfileImageUrl": AVATAR, "publishedAt": TIME}
    comment = {"kind": "youtube#comment", "id": comment_id, "snippet": snippet}
    return {"id": comment_id, "snippet": {"videoId": "v1", "topLevelComment": comment}}


ROW = {"id": 7, "author": "ada", "body": "Lovely queue", "create_time": "2024-03-25 08:05:00"}
TITLED = {"id": "7", "title": "What a lovely queue", "selftext": "", "author": "ada"}
TITLED |= {"created_utc": UNIX, "url": PICTURE}
SIZES = [{"url": PICTURE, "width": 1080}, {"url": f"{PICTURE}?small", "width": 320}]
MAXWELL = {"database": "shop", "table": "reviews", "ts": 1760000000}
WAL = {"schema": "public", "table": "reviews"}

PRODUCERS = {
    "DiscordChatExporter": (
        json.dumps(
            {
                "guild": {"id": "1", "name": "Trains"},
                "channel": {"id": "2", "type": "GuildTextChat", "name": "general"},
                "exportedAt": "2025-01-01T00:00:00+00:00",
                "messages": [
                    discord("11", "Lovely queue", attachments=[{"id": "9", "url": PICTURE}]),
                    discord("12", "Indeed", reference={"messageId": "11", "channelId": "2"}),
                ],
            }
        ),
        [("11", "ada", "Lovely queue", 1, None), ("12", "ada", "Indeed", 0, "11")],
    ),
    "Discord's API": (
        lines(
            {
                "id": "12",
                "content": "Indeed",
                "channel_id": "2",
                "author": {"id": "3", "username": "ada", "avatar": "5806dc"},
                "attachments": [],
                "timestamp": TIME,
                "message_reference": {"channel_id": "2", "message_id": "11"},
                "referenced_message": {"id": "11", "content": "Hm", "author": {"username": "bo"}},
            }
        ),
        [("12", "ada", "Indeed", 0, "11")],
    ),
    "YouTube's commentThreads": (
        json.dumps({"items": [youtube("Ug1", "Nine adverts"), youtube("Ug2", "Ten")]}),
        [("Ug1", "ada", "Nine adverts", 0, None), ("Ug2", "ada", "Ten", 0, None)],
    ),
    "google-play-scraper": (
        "reviewId,userName,userImage,content,score,thumbsUpCount,at,replyContent,repliedAt\n"
        f"gp:A1,Ada L,{AVATAR},Crashes nicely,1,0,2024-03-25 08:05:00,Sorry,2024-03-26 09:00\n",
        [("gp:A1", "Ada L", "Crashes nicely", 0, None)],
    ),
    "Apify's Instagram scraper": (
        lines(
            {
                "id": "4033486384142812689",
                "type": "Video",
                "caption": "Sea view",
                "url": "https://www.instagram.com/p/Df50/",
                "timestamp": TIME,
                "displayUrl": PICTURE,
                "images": [],
                "ownerId": "7",
                "ownerFullName": "Ada L",
                "ownerUsername": "ada",
                "latestComments": [],
            }
        ),
        [("4033486384142812689", "ada", "Sea view", 1, None)],
    ),
    "Apify's TikTok scraper": (
        lines(
            {
                "id": "7430000000000000001",
                "text": "So restful",
                "textLanguage": "en",
                "createTime": UNIX,
                "createTimeISO": TIME,
                "authorMeta": {"id": "6", "name": "ada", "nickName": "Ada", "avatar": AVATAR},
                "musicMeta": {"musicName": "sound", "musicAuthor": "bo"},
                "videoMeta": {"coverUrl": PICTURE, "duration": 10},
                "webVideoUrl": "https://www.tiktok.com/@ada/video/7430000000000000001",
                "mediaUrls": [],
            }
        ),
        [("7430000000000000001", "ada", "So restful", 1, None)],
    ),
    "twitteR": (
        '"","text","favorited","favoriteCount","replyToSN","created","truncated","replyToSID",'
        '"id","replyToUID","statusSource","screenName","retweetCount","isRetweet"\n'
        '"1","@bo so &amp; so",FALSE,0,"bo",2024-03-25 08:05:00,FALSE,"501","502","9",'
        '"<a href=""https://x.example"">Web</a>","ada",0,FALSE\n',
        [("502", "ada", "@bo so & so", 0, "501")],
    ),
    "Maxwell": (
        lines(
            MAXWELL | {"type": "bootstrap-start", "data": {}},
            MAXWELL | {"type": "bootstrap-insert", "data": ROW},
            MAXWELL | {"type": "delete", "data": ROW | {"id": 6}},
        ),
        [("7", "ada", "Lovely queue", 0, None), "6"],
    ),
    "FiveThirtyEight's tweets": (
        "external_author_id,author,content,region,language,publish_date,harvested_date,followers,"
        "post_type,tweet_id,article_url\n"
        "9.06E+17,ADA,Great plan,Unknown,English,3/25/2024 8:05,3/25/2024 8:06,9,,"
        "914580356430536707,http://twitter.com/905874659358453760/statuses/914580356430536707\n",
        [("914580356430536707", "ADA", "Great plan", 0, None)],
    ),
    "Lemmy": (
        json.dumps(
            {
                "comments": [
                    {
                        "comment": {
                            "id": 41,
                            "creator_id": 3,
                            "post_id": 5,
                            "content": "Sure it will",
                            "deleted": False,
                            "published": TIME,
                        },
                        "creator": {"id": 3, "name": "ada", "avatar": AVATAR},
                        "post": {"id": 5, "name": "News", "body": "It will", "published": TIME},
                    }
                ]
            }
        ),
        [("41", "ada", "Sure it will", 0, "5")],
    ),
    "wal2json": (
        lines(
            {
                "change": [
                    WAL
                    | {"kind": "insert", "columnnames": [*ROW], "columnvalues": [*ROW.values()]},
                    WAL | {"kind": "delete", "oldkeys": {"keynames": ["id"], "keyvalues": [6]}},
                ]
            }
        ),
        [("7", "ada", "Lovely queue", 0, None), "6"],
    ),
    "Telethon": (
        lines(
            {
                "_": "Message",
                "id": 7,
                "date": TIME,
                "message": "Lovely queue",
                "from_id": {"_": "PeerUser", "user_id": 3},
                "reply_to": {"_": "MessageReplyHeader", "reply_to_msg_id": 5},
            }
        ),
        [("7", "3", "Lovely queue", 0, "5")],
    ),
    "Reddit's listings": (
        lines({"data": {"after": None, "children": [{"kind": "t3", "data": TITLED}]}}),
        [("7", "ada", "What a lovely queue", 1, None)],
    ),
    "Instaloader": (
        lines(
            {
                "node": {
                    "id": "7",
                    "display_url": PICTURE,
                    "edge_media_to_caption": {"edges": [{"node": {"text": "Sea view"}}]},
                    "taken_at_timestamp": UNIX,
                    "owner": {"id": "3", "username": "ada", "profile_pic_url": AVATAR},
                }
            }
        ),
        [("7", "ada", "Sea view", 1, None)],
    ),
    "Instagram's app": (
        lines(
            {
                "pk": "7",
                "taken_at": UNIX,
                "caption": {"pk": "9", "text": "Sea view", "created_at": UNIX + 1},
                "user": {"username": "ada"},
                "image_versions2": {"candidates": SIZES},
            }
        ),
        [("7", "ada", "Sea view", 1, None)],
    ),
    "VK": (
        lines(ROW | {"attachments": [{"type": "photo", "photo": {"sizes": SIZES}}]}),
        [("7", "ada", "Lovely queue", 1, None)],
    ),
    "Trustpilot": (
        lines(
            {
                "id": "7",
                "text": "Lovely queue",
                "dates": {"experiencedDate": "2024-03-20T00:00:00Z", "publishedDate": TIME},
                "consumer": {"id": "c1", "displayName": "ada", "imageUrl": AVATAR},
                "reply": {"message": "Sorry", "publishedDate": "2024-03-26T00:00:00Z"},
            }
        ),
        [("7", "ada", "Lovely queue", 0, None)],
    ),
    "Outscraper": (
        "name,place_id,review_id,author_title,author_image,review_text,owner_answer,review_timestamp\n"
        f"Cafe Blau,Ch1,7,ada,{AVATAR},Lovely queue,Thank you for coming,{UNIX}\n",
        [("7", "ada", "Lovely queue", 0, None)],
    ),
    "NodeXL": (
        "Vertex 1,Vertex 2,Tweet,Tweet Date (UTC),Twitter Page for Tweet,In-Reply-To Tweet ID\n"
        f"ada,shop,Lovely queue,{TIME},https://twitter.com/ada/status/7,5\n",
        [("7", "ada", "Lovely queue", 0, "5")],
    ),
    "Slack's export": (
        json.dumps(
            [
                {"type": "message", "subtype": "channel_join", "user": "U2", "text": "joined"},
                {
                    "client_msg_id": "c1",
                    "type": "message",
                    "user": "U1",
                    "text": "Fine &amp; dandy",
                    "ts": f"{UNIX}.000200",
                    "user_profile": {"name": "ada", "real_name": "Ada L", "image_72": AVATAR},
                },
            ]
        ),
        [("c1", "ada", "Fine & dandy", 0, None)],
    ),
}
