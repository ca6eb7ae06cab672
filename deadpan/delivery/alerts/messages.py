"""An alert as it is shown in a terminal, sent to a webhook, and sent to Slack."""

import html
import re
from dataclasses import dataclass

import orjson

from deadpan.analytics.wording import explanation_label
from deadpan.delivery.alerts.alert import Alert
from deadpan.delivery.alerts.evidence import Evidence, Example
from deadpan.printable import printable, shortened

FORMAT_VERSION = 1

_LONGEST_QUOTE = 300
_LONGEST_SLACK_TEXT = 600
"""Slack takes 3,000 characters in a block, and escaping can turn one into five."""
_SAFE_LINK = re.compile(r"https?://[\w.~:/?#@&=%+-]{1,500}", re.ASCII)


@dataclass(frozen=True)
class Message:
    id: str
    alert: Alert
    evidence: Evidence
    link: str
    """To the dashboard's view of it."""

    def lines(self) -> list[str]:
        lines = [f"{self.alert.headline()} [{self.id}]", *(f"  {line}" for line in self._details())]
        for example in self.evidence.examples:
            first, *rest = _quote(example)
            lines += [f"  - {first}", *(f"    {line}" for line in rest)]
            if link := _link(example):
                lines.append(f"    {link}")
        return [*lines, f"  Dashboard: {self.link}"]

    def json(self) -> bytes:
        own = {"id": self.id, "summary": self.alert.headline(), "link": self.link}
        told = own | self.alert.model_dump() | vars(self.evidence)
        content = {"format_version": FORMAT_VERSION} | told
        return orjson.dumps(content, option=orjson.OPT_UTC_Z)

    def slack(self) -> bytes:
        """Whatever a stranger wrote is escaped, and goes only where Slack parses nothing."""
        blocks: list[dict[str, object]] = [
            {"type": "section", "text": _plain(line)}
            for line in (self.alert.headline(), *self._details())
        ]
        for example in self.evidence.examples:
            first, *rest = map(_plain, _quote(example))
            if link := _link(example):
                rest.append(_anchor(link, "Open the post"))
            blocks += [{"type": "divider"}, {"type": "section", "text": first}]
            if rest:
                blocks.append({"type": "context", "elements": rest})
        footer = [_anchor(self.link, "Open the dashboard"), _plain(f"deadpan alert {self.id}")]
        blocks.append({"type": "context", "elements": footer})
        return orjson.dumps(
            {
                "text": _plain(self.alert.headline())["text"],
                "mrkdwn": False,
                "unfurl_links": False,
                "unfurl_media": False,
                "blocks": blocks,
            }
        )

    def _details(self) -> list[str]:
        named = {"Driven by": self.evidence.terms, "Aimed at": self.evidence.targets}
        about = [printable(f"{name}: {', '.join(words)}") for name, words in named.items() if words]
        return [*self.alert.details(), *about]


def _quote(example: Example) -> list[str]:
    author = f"{shortened(example['author'], 80)}: " if example["author"] else ""
    lines = [author + (shortened(example["text"] or "", _LONGEST_QUOTE) or "(a picture)")]
    if explanation := example["explanation"]:
        label = explanation_label(example["status"])
        lines.append(f"{label}: {shortened(explanation, _LONGEST_QUOTE)}")
    return lines


def _link(example: Example) -> str | None:
    return (safe := _SAFE_LINK.fullmatch(example["url"] or "")) and safe[0]


def _anchor(link: str, label: str) -> dict[str, object]:
    text = f"<{html.escape(link, quote=False)}|{label}>"
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _plain(text: str) -> dict[str, object]:
    escaped = html.escape(shortened(text, _LONGEST_SLACK_TEXT), quote=False)
    return {"type": "plain_text", "text": escaped, "emoji": False}
