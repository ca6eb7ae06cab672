"""`deadpan status`: how a results folder and its run stand. It reads only the folder."""

import json
from datetime import UTC, datetime
from typing import Any

import typer

from deadpan.cli import options
from deadpan.printable import counted, printable
from deadpan.store.heartbeat import Heartbeat
from deadpan.store.location import Location
from deadpan.store.pending import PendingExplanations
from deadpan.store.table import ResultTable
from deadpan.store.troubles import read_troubles
from deadpan.terminal import duration


def status(results: options.Results, as_json: options.Json = False) -> None:
    found = _read(results)
    typer.echo(json.dumps(found) if as_json else _in_words(found))
    is_healthy = found["running"] and not (found["waiting"] or found["delivery_failures"])
    raise typer.Exit(0 if is_healthy else 1)


def _read(results: Location) -> dict[str, Any]:
    table, beat = ResultTable(results), Heartbeat.read(results)
    pending = PendingExplanations(results)
    committed = table.last_commit_at
    return {
        "running": beat is not None,
        "waiting": beat and beat.waiting,
        "lag": beat and beat.lag,
        "replicas": beat.replicas if beat else {},
        "api_url": beat and beat.api_url,
        "commit_age_seconds": committed and round((datetime.now(UTC) - committed).total_seconds()),
        "explanations_pending": pending.count(),
        "upkeep_failure": beat and beat.upkeep_failure,
        "delivery_failures": {one.name: one.cause for one in read_troubles(results)},
        "files": len(table.data_files()),
    }


def _in_words(status: dict[str, Any]) -> str:
    age, lag = status["commit_age_seconds"], status["lag"]
    state = "up" if status["running"] else "none has been heard of for 30 s"
    lines = {
        "Run": f"waiting. {status['waiting']}" if status["waiting"] else state,
        "Lag": None if lag is None else counted(lag, "record"),
        "Replicas": ", ".join(f"{name} {count}" for name, count in status["replicas"].items()),
        "API": status["api_url"],
        "Last commit": "none yet" if age is None else f"{duration(age)} ago",
        "Pending": counted(status["explanations_pending"], "explanation"),
        "Table": counted(status["files"], "file"),
        "Upkeep": status["upkeep_failure"],
        "Undelivered": " ".join(f"{to}: {why}" for to, why in status["delivery_failures"].items()),
    }
    return "\n".join(f"{name:<13}{printable(text)}" for name, text in lines.items() if text)
