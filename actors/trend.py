"""How a feed moves, told from its offsets alone, so that no cause of a stall is overlooked."""

from collections import deque

from deadpan.printable import counted
from deadpan.streaming.kafka.lag import Lag, advance

STALL_SECONDS = 60
_RATE_SECONDS = 15
_MOST_NAMED = 8


class Trend:
    def __init__(self) -> None:
        self._seen: deque[tuple[float, Lag]] = deque()

    def add(self, lag: Lag, now: float) -> None:
        self._seen.append((now, lag))
        while len(self._seen) > 1 and now - self._seen[1][0] >= STALL_SECONDS:
            self._seen.popleft()

    def rates(self) -> tuple[float, float]:
        """Records a second: arriving, and stored."""
        now, lag = self._seen[-1]
        old_enough = (seen for seen in reversed(self._seen) if now - seen[0] >= _RATE_SECONDS)
        then, earlier = next(old_enough, self._seen[0])
        arrived, stored = advance(earlier.ends, lag.ends), advance(earlier.stored, lag.stored)
        return arrived / max(now - then, 1), stored / max(now - then, 1)

    def stall(self) -> str | None:
        """Which partitions have had records waiting for a while, and stored none."""
        (then, earlier), (now, lag) = self._seen[0], self._seen[-1]
        if now - then < STALL_SECONDS:
            return None
        stuck = []
        for lane in earlier.stored.keys() & lag.stored.keys():
            waited = earlier.ends[lane] - earlier.stored[lane]
            moved = lag.stored[lane] - earlier.stored[lane]
            if 0 < moved < 2 * waited:  # A backlog is worked off one partition after another.
                return None
            if waited > 0 and moved == 0:
                stuck.append(lane)
        if not stuck:
            return None
        places = [
            f"{topic}/{number} at offset {offset}"
            for (topic, number), offset in sorted((lag.partitions[s], lag.stored[s]) for s in stuck)
        ]
        if more := places[_MOST_NAMED:]:
            places[_MOST_NAMED:] = [f"and {counted(len(more), 'other')}"]
        return f"Nothing was stored for {STALL_SECONDS} s from {', '.join(places)}."
