"""A long run under random faults: what was lost or doubled, recovery times, and memory.

    python -m benchmarks.soak [--posts 250000] [--faults 100] [--seed 0] [--shipped-models]

The broker and Ray are real. Unless the shipped models are asked for, a tiny one reads every post,
and its score is replaced by a checksum of the text, so that a score in the wrong row shows.
The faults are those of `tests/faults/rig.py`: each kind once, and then more of the quick ones.
Each comes straight after a burst of posts, so that it finds work in flight.
Ctrl-C ends the faults early, and what was sent until then is still audited.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

from benchmarks.usage import memory_gb
from tests.faults.rig import FAULTS, QUICK_FAULTS, TEXTS, Rig
from tests.support import DEADPAN, ROOT

_POSTS_A_SECOND = 5
"""Beside the bursts."""


def soak(rig: Rig, posts: int, faults: int) -> bool:
    # The whole run is killed early, so that a leak has time to show. The topic is made anew last,
    # since a repair after that reads all of it again.
    plan = [fault for fault in FAULTS if fault not in (Rig.kill_run, Rig.recreate_topic)]
    plan += rig.chance.choices(QUICK_FAULTS, k=max(0, faults - len(FAULTS)))
    rig.chance.shuffle(plan)
    plan = [*plan[: faults // 3], Rig.kill_run, *plan[faults // 3 :], Rig.recreate_topic]
    recoveries, surprises, started = defaultdict(list), 0, time.monotonic()
    rig.recover()
    print("minute  posts sent  fault                    seconds  memory, GB")
    with suppress(KeyboardInterrupt):
        for fault in plan[:faults]:
            rig.send(rig.chance.choices(TEXTS, k=posts // faults))
            began = time.monotonic()
            try:
                fault(rig)
                rig.recover()
            except AssertionError:  # The audit still says whether it cost a post.
                traceback.print_exc(file=sys.stdout)
                surprises += 1
                rig.reset_switches()
            recoveries[fault.__name__].append(seconds := time.monotonic() - began)
            print(
                f"{(time.monotonic() - started) / 60:6.1f}{len(rig.sent):12,}  {fault.__name__:25}"
                f"{seconds:7.0f}{memory_gb(rig.run.family()):12.2f}",
                flush=True,
            )
    faults = sum(map(len, recoveries.values()))
    found = rig.audit()
    print("\nSeconds from a fault's start until all replicas are back and the lag is gone:")
    for name, seconds in sorted(recoveries.items()):
        spread = f"median {median(seconds):.0f}, most {max(seconds):.0f}"
        print(f"  {name:25}{len(seconds):3} times, {spread}")
    print(
        f"{len(rig.sent):,} posts, {faults} faults: {found['lost']} lost, "
        f"{found['duplicated']} duplicated, {found['misjudged']} wrongly scored or blamed. "
        f"{surprises} faults did not end as expected. "
        f"Memory at the end: {memory_gb(rig.run.family()):.2f} GB."
    )
    return not found.total() and not surprises


def use_tiny_model(folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "tests.tiny_model", folder], check=True, cwd=ROOT)
    os.environ["DEADPAN_MODEL"] = str(folder.absolute())
    subprocess.run([*DEADPAN, "prepare"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=250_000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shipped-models", action="store_true")
    parser.add_argument("--folder", type=Path, help="An empty one, to keep the table and logs in.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = asked.folder or Path(scratch)
        if not asked.shipped_models:
            use_tiny_model(folder / "model")
        with Rig(folder, asked.seed, _POSTS_A_SECOND, asked.shipped_models) as rig:
            whole = soak(rig, asked.posts, asked.faults)
    sys.exit(0 if whole else 1)


if __name__ == "__main__":
    main()
