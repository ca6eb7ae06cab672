"""An alert as it is shown in a terminal, sent to a webhook, and sent to Slack."""

import html
import re
from dataclasses import dataclass
from typing import Any

import orjson

from deadpan.analytics.wording import explanation_label
from deadpan.delivery.alerts.alert import Alert, Spike
from deadpan.delivery.alerts.evidence import Evidence, Example
from deadpan.printable import printable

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

    def lines(self) -> list[str]:
        lines = [f"{self._headline()} [{self.id}]", *(f"  {line}" for line in self._details())]
        for example in self.evidence.examples:
            first, *rest = _quote(example)
            lines += [f"  - {first}", *(f"    {line}" for line in rest)]
            if link := _link(example):
                lines.append(f"    {link}")
        return lines

    def json(self) -> bytes:
        heading = {"format_version": FORMAT_VERSION, "id": self.id, "summary": self._headline()}
        content = heading | self.alert.model_dump() | vars(self.evidence)
        return orjson.dumps(content, option=orjson.OPT_UTC_Z)

    def slack(self) -> bytes:
        """Whatever a stranger wrote is escaped, and goes only where Slack parses nothing."""
        blocks: list[dict[str, Any]] = [
            {"type": "section", "text": _plain(line)}
            for line in (self._headline(), *self._details())
        ]
        for example in self.evidence.examples:
            first, *rest = map(_plain, _quote(example))
            if link := _link(example):
                markup = f"<{html.escape(link, quote=False)}|Open the post>"
                rest.append({"type": "mrkdwn", "text": markup, "verbatim": True})
            blocks += [{"type": "divider"}, {"type": "section", "text": first}]
            if rest:
                blocks.append({"type": "context", "elements": rest})
        blocks.append({"type": "context", "elements": [_plain(f"deadpan alert {self.id}")]})
        return orjson.dumps(
            {
                "text": _plain(self._headline())["text"],
                "mrkdwn": False,
                "unfurl_links": False,
                "unfurl_media": False,
                "blocks": blocks,
            }
        )

    def _headline(self) -> str:
        alert = self.alert
        if not isinstance(alert, Spike):
            return f"The feed is silent: no posts since {alert.since:%Y-%m-%d %H:%M} UTC."
        where = f" in {_shorten(alert.watch, 80)}" if alert.watch else ""
        return (
            f"Sarcasm is spiking{where}: {alert.flagged / alert.posts:.1%} of posts, up from "
            f"{alert.baseline_flagged / alert.baseline_posts:.1%}, "
            f"at {alert.at:%Y-%m-%d %H:%M} UTC."
        )

    def _details(self) -> list[str]:
        alert = self.alert
        if not isinstance(alert, Spike):
            stalled = f"Records waiting in Kafka: {alert.lag or 0:,}. The pipeline has stalled."
            return [stalled] if alert.lag else []
        counts = (
            f"{alert.flagged:,} of {alert.posts:,} posts since {alert.since:%H:%M} were flagged, "
            f"from {alert.authors:,} authors, against {alert.baseline_flagged:,} of "
            f"{alert.baseline_posts:,} before (p = {alert.p_value:.1g})."
        )
        terms = printable(", ".join(self.evidence.terms))
        return [counts, f"Driven by: {terms}" if terms else "No term stands out."]


def _quote(example: Example) -> list[str]:
    author = f"{_shorten(example.author, 80)}: " if example.author else ""
    lines = [author + (_shorten(example.text or "", _LONGEST_QUOTE) or "(a picture)")]
    if example.explanation:
        label = explanation_label(example.status)
        lines.append(f"{label}: {_shorten(example.explanation, _LONGEST_QUOTE)}")
    return lines


def _link(example: Example) -> str | None:
    return example.url if example.url and _SAFE_LINK.fullmatch(example.url) else None


def _plain(text: str) -> dict[str, Any]:
    escaped = html.escape(_shorten(text, _LONGEST_SLACK_TEXT), quote=False)
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _shorten(text: str, length: int) -> str:
    line = printable(text)
    return line if len(line) <= length else line[: length - 1] + "…"
