"""Three invented airlines' week: a daily rhythm, a baggage failure, and a much reposted joke."""

import base64
import io
import math
import random
import re
from datetime import UTC, datetime, timedelta

from PIL import Image, ImageDraw

START = datetime(2024, 3, 4, tzinfo=UTC)
BAD_DAY = START + timedelta(days=6)
FAILURE = (BAD_DAY + timedelta(hours=12), BAD_DAY + timedelta(hours=20))
AIRLINES = {"acme": 0.34, "borealis": 0.46, "zephyr": 0.22}
"""The usual share of complaints."""
CITIES = ["Lisbon", "Oslo", "Denver", "Osaka", "Nairobi", "Dublin", "Lima", "Perth"]
REGULARS = ["gate_b12", "middle_seat", "red_eye", "last_to_board"]
OTHERS = [
    ("Landed in {} ten minutes early. #travel", "positive"),
    ("The crew to {} looked after my mother so well. Thank you!", "positive"),
    ("Sunrise over {} from seat 14A. #windowseat", "positive"),
    ("Is the evening flight to {} still on time?", "neutral"),
    ("Can I bring a guitar on the flight to {}?", "neutral"),
    ("Which terminal do you use in {}?", "neutral"),
]
# Each is a blunt complaint, or a sarcastic one with its target and meaning.
USUAL = [
    ["Delayed again in {}, and nobody has told us why."],
    ["Third delay this month. I will miss the wedding in {}."],
    ["Four hours of delays at {} with two toddlers. #delayed"],
    ["Fifty minutes on hold to change one letter of my name for {}."],
    ["Still on hold. I only want to move my {} trip by a day."],
    ["You cancelled my flight to {} and I found out from the screen."],
    ["Cancelled flight, no hotel, and a night on the floor in {}."],
    ["Six weeks, and no refund for {} yet."],
    ["Where is my refund? You promised it when I was in {}."],
    ["Oh great, another delay. I always wanted to live in {}. #delayed", "@{}",
     "The author is annoyed at being stuck by another delay."],
    ["Two hours on hold about {}. Best concert I have been to all year.", "the call centre",
     "The author is fed up with waiting on the phone."],
]  # fmt: skip
BAGS = [
    ["You lost my luggage on the way to {}. My medicine is in it."],
    ["Lost luggage again, and the desk in {} is shut. #lostluggage"],
    ["Half of us have lost luggage here in {}."],
    ["So glad my lost luggage is enjoying {} without me. #lostluggage", "baggage handlers",
     "The author is upset that the airline sent their luggage elsewhere."],
]  # fmt: skip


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


def week(daily=360):
    chance = random.Random(7)
    minutes = range(7 * 1440)
    rhythm = [1.3 - math.cos((minute - 180) / 1440 * math.tau) for minute in minutes]
    rows = []

    def add(time, airline, sentiment, text, target=None, meaning=None):
        platform, number = chance.choice(["bluesky", "mastodon", "x"]), len(rows)
        regular = chance.random() < (0.15 if meaning else 0.01)
        text = f"@{airline} {text.format(chance.choice(CITIES))}"
        rows.append(
            post(
                number,
                bool(meaning),
                key=f"{platform}:{number}",
                platform=platform,
                url=f"https://social.example/posts/{number}",
                author=chance.choice(REGULARS) if regular else f"flyer{chance.randrange(3000)}",
                text=text,
                hashtags=re.findall(r"#(\w+)", text),
                watches=[airline],
                created_at=time,
                score=chance.uniform(0.3, 0.93) if meaning else chance.uniform(0, 0.29),
                sentiment=sentiment,
                target=target and target.format(airline),
                explanation=meaning,
            )
        )

    for minute in chance.choices(minutes, rhythm, k=7 * daily):
        time, airline = START + timedelta(minutes=minute), chance.choice(list(AIRLINES))
        if chance.random() < AIRLINES[airline]:
            add(time, airline, "negative", *chance.choice([*USUAL, BAGS[0]]))
        else:
            text, sentiment = chance.choice(OTHERS)
            add(time, airline, sentiment, text)
    for _ in range(daily // 3):
        time = FAILURE[0] + (FAILURE[1] - FAILURE[0]) * chance.random()
        add(time, "acme", "negative", *chance.choice(BAGS))

    meaning = "The author is frustrated that every flight is delayed."
    add(BAD_DAY, "acme", "negative", "Love how consistent you are. #delayed", "@{}", meaning)
    joke = rows.pop() | {"images": [data_uri(picture())], "score": 0.97}
    reposts = [joke | {"key": f"r{n}", "id": f"r{n}", "repost_of": joke["id"]} for n in range(12)]
    foreign = post(-1, None, text="Vol annulé.", status="unsupported_language", created_at=START)
    return [*rows, joke, *reposts, foreign]
