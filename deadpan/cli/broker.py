"""`deadpan broker`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from deadpan.streaming.kafka.broker import default_folder, local_broker
from deadpan.terminal import say


def broker(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 9092,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep topics here. [default: your state folder]"),
    ] = None,
) -> None:
    folder = data or default_folder(str(port))
    with suppress(KeyboardInterrupt), local_broker(folder, port, say) as running:
        typer.echo(f"Kafka is ready at {running.address}. Ctrl-C stops it.")
        say(f"Its topics are kept in {folder}.")
        running.process.wait()
        raise running.failure()
