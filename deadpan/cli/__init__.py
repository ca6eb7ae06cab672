"""The `deadpan` command.

Only the module of the command that was typed is imported, so `--help` answers at once. A command
imports Ray or torch only when it runs, so that its own `--help` is quick too.
"""

import os
import signal
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from deadpan.errors import SettingsError, StreamError
from deadpan.models.errors import ModelError

USERS_ERRORS = (ModelError, SettingsError, StreamError, OSError)
"""Their messages are written for the user, who is shown no traceback."""

COMMANDS = {
    "demo": ("demo.command", "Run invented posts through the whole pipeline, then report."),
    "monitor": ("monitor.command", "Watch Bluesky live, with Kafka, alerts and the dashboard."),
    "analyze": ("analyze.command", "Score and explain one post, with no cluster."),
    "annotate": ("annotate", "Copy your own file, with verdicts beside its rows. No cluster."),
    "run": ("run", "Monitor Kafka topics, and serve the HTTP API."),
    "replay": ("replay", "Score archives, or an earlier results folder. Resumes."),
    "check": ("check", "Test Kafka, the store, the models and the cluster, and say what to fix."),
    "status": ("status", "Show lag, replicas and last commit. Exits with 1 unless all is well."),
    "prepare": ("models.prepare", "Download and convert the backbones, ahead of first use."),
    "inspect": ("inspect", "Show what is understood in files, without models or downloads."),
    "publish": ("publish", "Send archives into Kafka, with their local pictures."),
    "broker": ("broker", "Run a single-node Apache Kafka on loopback until interrupted."),
    "bridge": ("bridge", "Carry a platform's live stream into Kafka until interrupted."),
    "report": ("report", "Summarise results: totals, trends, hashtags and the strongest posts."),
    "dashboard": ("dashboard", "Serve a live page of charts, posts and health until interrupted."),
    "alerts": ("alerts", "Say when complaints or sarcasm spike, or the feed goes silent."),
    "handoff": ("handoff", "Send flagged posts to a Kafka topic or a webhook. Resumes."),
    "export": ("export", "Write posts to a file for a spreadsheet or a script."),
    "forget": ("forget.command", "Erase posts and their reposts for good, by author or id."),
    "compact": ("compact", "Merge small files, and erase deleted posts from the disk."),
    "repair": ("repair", "Mend a damaged results folder, and say what was lost."),
    "train": ("models.train", "Train the models, or fine-tune one on your labels. Resumes."),
    "evaluate": ("models.evaluate", "Measure a model and baselines on research sets or your own."),
    "calibrate": ("models.calibrate", "Choose the threshold for your own feed."),
}
"""Each command's module in this folder, which defines it under its own name, and its summary."""


class _LoadedWhenTyped(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        assert name
        module, summary = COMMANDS[name]
        command = getattr(import_module(f"deadpan.cli.{module}"), name)
        holder = typer.Typer(rich_markup_mode=None)
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=name, help=summary)
        else:
            holder.command(name, help=summary)(command)
        return name, typer.main.get_group(holder).commands[name], rest


app = typer.Typer(
    cls=_LoadedWhenTyped,
    help="Flags sarcastic social posts from their text and picture, and says what they mean.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, (_, _summary) in COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)  # Only for the list in `--help`.


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Child processes then end in order.
    try:
        app(prog_name="deadpan")
    except BrokenPipeError:  # As in `deadpan inspect … | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except USERS_ERRORS as error:
        from deadpan.terminal import say

        say(f"deadpan: {error}", "error")
        sys.exit(1)
