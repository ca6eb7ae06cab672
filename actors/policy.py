"""The autoscaling policy. Lag decides whether to scale, and where the time goes decides what.

Serve pickles this module by value and runs it in its controller, so it imports nothing of ours.
"""

import math
from statistics import fmean
from typing import Any

BUSY_WHEN_GROWING = 0.8
BUSY_WHEN_SHRINKING = 0.7
"""Lower, so that a load between the two changes nothing."""

SETTLE_SECONDS = 30
"""After replicas come or go, rates from before the change take this long to leave the reports."""

_MOST_GROWTH = 10


def by_lag(context: Any) -> tuple[int, dict[str, Any]]:
    size, now = context.current_num_replicas, context.current_time
    state = context.policy_state or {}
    since = state["since"] if state.get("size") == size else now
    wanted = _wanted(context) if now - since >= SETTLE_SECONDS else context.target_num_replicas
    return wanted, {"size": size, "since": since}


def _wanted(context: Any) -> int:
    """Each replica reports how `busy` it is, and repeats the run's `Load`."""
    target = context.target_num_replicas
    reports = {
        name: [value for replica, value in values.items() if replica in context.running_replicas]
        for name, values in (context.aggregated_metrics or {}).items()
    }
    if not reports.get("busy"):
        return target
    # The replicas that the work in hand fills, times how much more work is wanted. Replicas that
    # are still starting do no work and add nothing, so waiting for them never overshoots.
    needed = sum(reports["busy"]) * min(fmean(reports["demand"]), _MOST_GROWTH)
    useful = round(max(reports["useful"])) or math.inf
    behind = fmean(reports["behind"])
    if behind >= 0.5:
        return max(target, int(min(math.ceil(needed / BUSY_WHEN_GROWING), useful)))
    if behind > 0 or len(reports["busy"]) < min(target, context.current_num_replicas):
        return target
    return min(target, max(1, math.ceil(needed / BUSY_WHEN_SHRINKING)))
