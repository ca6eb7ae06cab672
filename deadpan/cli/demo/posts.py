"""An invented morning in the mentions of an invented airline."""

import json
import re
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path

from deadpan.cli.demo.pictures import PICTURES

_APART = timedelta(minutes=5)


def write_archive(folder: Path) -> Path:
    """The posts of posts.txt as deadpan's own messages, ending now, with their pictures."""
    for name, draw in PICTURES.items():
        draw().save(folder / f"{name}.png")
    posts = files("deadpan.cli.demo").joinpath("posts.txt").read_text(encoding="utf-8").splitlines()
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    lines = []
    for number, post in enumerate(posts, 1):
        text, *pictures = re.split(r" \[(\w+)\]$", post)[:2]
        message = {
            "id": f"demo-{number}",
            "platform": "demo",
            "author": f"traveller{number}",
            "created_at": (now - _APART * (len(posts) - number)).isoformat(),
            "text": text,
            "images": [f"{name}.png" for name in pictures],
        }
        lines.append(json.dumps(message))
    archive = folder / "posts.jsonl"
    archive.write_text("\n".join(lines) + "\n")
    return archive
