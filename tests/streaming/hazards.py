"""Code for worker processes that some input kills or hangs. It imports little, as they do."""

import os
import signal
import time
from pathlib import Path


def no_language(_):
    return None


def obey(text):
    """As a language detector, it knows no language."""
    if "die" in text:
        os.kill(os.getpid(), signal.SIGKILL)
    if "hang" in text:
        time.sleep(600)
    while "spin" in text:
        pass
    if "raise" in text:
        raise KeyError("unforeseen")


def prepare():
    return lambda text: obey(text) or os.getpid()


def prepare_at_the_second_try(marker):
    if not Path(marker).exists():
        Path(marker).touch()
        raise MemoryError
    return prepare()
