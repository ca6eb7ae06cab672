"""The program that a part runs in. Its work comes on standard input, and it logs in JSON."""

import os
import pickle
import signal
import sys
import threading
from contextlib import suppress

from deadpan.cli import USERS_ERRORS
from deadpan.terminal import log_as_json, say


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    log_as_json(True)
    work, argument = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_stop_once_orphaned, daemon=True).start()
    try:
        work(argument)
    except USERS_ERRORS as error:
        say(str(error), "error", fatal=True)
        sys.exit(1)


def _stop_once_orphaned() -> None:
    """Standard input ends with the supervisor, even one that was killed."""
    os.read(0, 1)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
