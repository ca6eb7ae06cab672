import subprocess
import sys

DIES_DURING_A_RETRY = """
import time
from deadpan.actors.watchdog import watched

cause = None
try:
    with watched(lambda: cause, lambda: None):
        try:
            raise TimeoutError
        except TimeoutError:
            cause = "the raylet ended"
            time.sleep(1)
        time.sleep(60)
finally:
    print("cleaned up")
"""


def test_a_death_while_an_error_is_handled_still_unwinds_the_command():
    command = [sys.executable, "-c", DIES_DURING_A_RETRY]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout == "cleaned up\n"
    assert "ClusterDied: the raylet ended" in done.stderr
