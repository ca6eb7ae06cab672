"""The `deadpan` command.

Command modules import their work inside the command, so that `--help` answers at once.
"""

import os
import signal
import sys

import typer

from deadpan.cli import bridge, handoff, inspect, kafka, models, monitor, operating, scoring, upkeep
from deadpan.errors import SettingsError
from deadpan.models.errors import ModelError
from deadpan.streaming.errors import StreamError

app = typer.Typer(
    help="Flags sarcastic social posts from their text and picture, and says what they mean.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (scoring, operating, inspect, kafka, bridge, monitor, handoff, upkeep, models):
    app.add_typer(module.commands)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Child processes then end in order.
    try:
        app(prog_name="deadpan")
    except BrokenPipeError:  # As in `deadpan inspect … | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ModelError, SettingsError, StreamError, OSError) as error:
        from deadpan.terminal import say

        say(f"deadpan: {error}", "error")
        sys.exit(1)
