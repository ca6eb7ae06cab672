"""An invented airline's day: a daily rhythm, a baggage failure, and one much reposted joke."""

import base64
import io
import math
import random
from datetime import UTC, datetime, timedelta

from PIL import Image, ImageDraw

START = datetime(2024, 3, 4, tzinfo=UTC)
FAILURE = (START + timedelta(hours=16), START + timedelta(hours=18))
CITIES = ["Lisbon", "Oslo", "Denver", "Osaka", "Nairobi", "Dublin", "Lima", "Perth"]
REGULARS = ["gate_b12", "middle_seat", "red_eye", "last_to_board"]
PLAIN = [
    ("Landed in {} ten minutes early.", ["travel"]),
    ("Is the evening flight to {} still on time?", []),
    ("The crew to {} looked after my mother so well. Thank you!", ["crew"]),
    ("Sunrise over {} from seat 14A.", ["travel", "windowseat"]),
    ("My flight to {} is late and nobody has told us why.", ["delayed"]),
    ("Where do I collect a suitcase in {}?", ["baggage"]),
    ("Can I pay for more legroom to {}?", ["legroom"]),
]
WRY = [
    ("Oh great, another delay. I always wanted to live at {} airport.", ["delayed"],
     "The author is annoyed at being stuck at the airport by another delay."),
    ("Truly generous legroom to {}. My knees and chin are finally close.", ["legroom"],
     "The author found the seat far too cramped."),
    ("Two hours on hold about {}. Best concert I have been to all year.", ["support"],
     "The author is fed up with waiting on the phone."),
]  # fmt: skip
BAGS = (
    "So glad my luggage enjoys {} without me. It deserved a holiday.",
    ["baggage", "lostluggage"],
    "The author is upset that the airline sent their luggage elsewhere.",
)


def picture(lines=("OSLO     DELAYED", "LIMA     DELAYED", "PERTH    DELAYED"), kind="PNG"):
    board = Image.new("RGB", (320, 240), "#15202b")
    for place, line in enumerate(lines):
        city, _, state = line.partition(" ")
        for left, word, ink in ((20, city, "#e8eef4"), (170, state.strip(), "#ffc940")):
            ImageDraw.Draw(board).text((left, 45 + 55 * place), word, ink, font_size=30)
    file = io.BytesIO()
    board.save(file, kind)
    return file.getvalue()


def data_uri(content, kind="image/png"):
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def post(number, sarcastic=False, **columns):
    """A scored post, one minute after the one before."""
    return {
        "key": f"x:{number}",
        "id": str(number),
        "platform": "x",
        "text": f"post {number}",
        "created_at": START + timedelta(minutes=number),
        "sarcastic": sarcastic,
        "score": {True: 0.8, False: 0.05, None: None}[sarcastic],
        "threshold": 0.3,
        "model": "aaaa1111",
    } | columns


def day(size=3000):
    chance = random.Random(7)
    minutes = range(24 * 60)
    rhythm = [1.3 - math.cos((minute - 180) / 1440 * math.tau) for minute in minutes]
    rows = []
    for number, minute in enumerate(sorted(chance.choices(minutes, rhythm, k=size))):
        time = START + timedelta(minutes=minute)
        bags = FAILURE[0] <= time < FAILURE[1] and chance.random() < 0.38
        sarcastic = bags or chance.random() < 0.11
        text, tags, *meaning = BAGS if bags else chance.choice(WRY if sarcastic else PLAIN)
        platform = chance.choice(["bluesky", "mastodon", "x"])
        sarcastic = sarcastic and chance.random() < 0.85  # No model catches them all.
        regular = chance.random() < (0.12 if meaning else 0.01)
        rows.append(
            post(
                number,
                sarcastic,
                key=f"{platform}:{number}",
                platform=platform,
                url=f"https://social.example/posts/{number}",
                author=chance.choice(REGULARS) if regular else f"flyer{chance.randrange(900)}",
                text=" ".join([text.format(chance.choice(CITIES)), *(f"#{tag}" for tag in tags)]),
                hashtags=tags,
                watches=["baggage" if "baggage" in tags else "flights"],
                created_at=time,
                score=chance.uniform(0.3, 0.93) if sarcastic else chance.uniform(0, 0.29),
                explanation=meaning[0] if sarcastic else None,
                model="aaaa1111" if minute < 7 * 60 else "bbbb2222",
            )
        )
    popular = size // 3
    joke = rows[popular] | {
        "text": "Love how consistent this airline is. #delayed",
        "hashtags": ["delayed"],
        "explanation": "The author is frustrated that every flight is delayed.",
        "images": [data_uri(picture())],
        "sarcastic": True,
        "score": 0.97,
    }
    reposts = [joke | {"key": f"r{n}", "id": f"r{n}", "repost_of": joke["id"]} for n in range(12)]
    foreign = post(size, None, text="Vol annulé.", status="unsupported_language", created_at=START)
    return [*rows[:popular], joke, *rows[popular + 1 :], *reposts, foreign]
