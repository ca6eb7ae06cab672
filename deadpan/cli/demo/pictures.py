"""The demo's pictures, drawn by code."""

from collections.abc import Callable

from PIL import Image, ImageDraw, ImageFont

_SIZE = (480, 320)


def _canvas(colour: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", _SIZE, colour)
    return image, ImageDraw.Draw(image)


def _departures() -> Image.Image:
    image, draw = _canvas("#10141f")
    font = ImageFont.load_default(28)
    draw.text((24, 20), "DEPARTURES", font=font, fill="white")
    flights = [("AC101 Lisbon", "DELAYED"), ("AC214 Oslo", "CANCELLED"), ("AC330 Rome", "DELAYED")]
    for row, (flight, state) in enumerate(flights):
        draw.text((24, 100 + 64 * row), flight, font=font, fill="#ffd24a")
        draw.text((456, 100 + 64 * row), state, font=font, fill="#ff5a4a", anchor="ra")
    return image


def _rain() -> Image.Image:
    image, draw = _canvas("#77818c")
    draw.rectangle((0, 250, 480, 320), fill="#9c9173")
    for left in range(-20, 480, 90):
        draw.ellipse((left, 10, left + 150, 95), fill="#454c55")
    for drop in range(120):
        x, y = drop * 67 % 480, 105 + drop * 41 % 190
        draw.line((x, y, x - 6, y + 18), fill="#d5e2ee", width=2)
    return image


def _sunset() -> Image.Image:
    image, draw = _canvas("#1c4a73")
    for y in range(220):
        draw.line((0, y, 480, y), fill=(110 + y * 145 // 220, 80 + y // 2, 150 - y // 3))
    draw.pieslice((180, 160, 300, 280), 180, 360, fill="#fff1b0")
    return image


def _meal() -> Image.Image:
    image, draw = _canvas("#5d6b7a")
    draw.ellipse((100, 20, 380, 300), fill="white", outline="#d0d4d9", width=14)
    for x, y in ((215, 150), (245, 165), (238, 132)):
        draw.ellipse((x, y, x + 18, y + 18), fill="#58a038")
    return image


PICTURES: dict[str, Callable[[], Image.Image]] = {
    "departures": _departures,
    "rain": _rain,
    "sunset": _sunset,
    "meal": _meal,
}
