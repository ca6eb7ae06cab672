"""A run's status in Prometheus's terms. docs/operate/deploy.md says what each metric means."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from deadpan.actors.status import Cause, RunStatus
from deadpan.streaming.timings import Histogram

_GAUGES = {
    "deadpan_lag_records": "Records in Kafka that are not stored yet.",
    "deadpan_commit_age_seconds": "Time since the last commit.",
    "deadpan_explanations_pending": "Flagged posts stored without their explanation.",
    "deadpan_waiting": "1 while the feed stands still, by what it waits for.",
    "deadpan_delivery_failures": "Hand-offs and alert senders that cannot deliver just now.",
    "deadpan_upkeep_failed": "1 from a failed upkeep until the next that succeeds.",
    "deadpan_replicas": "Replicas that answer.",
}
_COUNTERS = {
    "deadpan_records_total": "Rows stored.",
    "deadpan_sarcastic_total": "Posts flagged.",
    "deadpan_picture_failures_total": "Posts scored without one of their pictures.",
    "deadpan_offset_gaps_total": "Times that retention removed unread records.",
    "deadpan_http_requests_total": "Requests to analyze posts.",
}
_HISTOGRAMS = {
    "deadpan_stage_seconds": "Time that a batch spends in each stage, queueing included.",
    "deadpan_batch_posts": "Posts in a batch.",
}
NAMES = (*_GAUGES, *_COUNTERS, *_HISTOGRAMS)

Samples = dict[Any, Any]
"""By a tuple of label values."""


def exposition(status: RunStatus, requests: Counter[int]) -> bytes:
    families: Any = SimpleNamespace(collect=lambda: _families(status, requests))
    return generate_latest(families)


def _families(status: RunStatus, requests: Counter[int]) -> Iterator[Any]:
    lag = status.lag.by_topic if status.lag else {}
    yield _family("lag_records", ["topic"], {(topic,): count for topic, count in lag.items()})
    yield _family("commit_age_seconds", [], {(): status.commit_age})
    yield _family("explanations_pending", [], {(): status.pending})
    yield _family("waiting", ["on"], {(on,): on in status.waiting for on in get_args(Cause)})
    yield _family("delivery_failures", [], {(): len(status.delivery_failures)})
    yield _family("upkeep_failed", [], {(): bool(status.upkeep_failure)})
    yield _family("replicas", ["deployment"], {(k,): n for k, n in status.replicas.items()})
    yield _family("http_requests_total", ["code"], {(str(k),): n for k, n in requests.items()})

    consumers, kinds = status.consumers, ("post", "delete", "rejected")
    stored = {(one.replica, kind): one.tally[kind] for one in consumers for kind in kinds}
    yield _family("records_total", ["replica", "kind"], stored)
    for name, tallied in (
        ("sarcastic_total", "sarcastic"),
        ("picture_failures_total", "picture_failed"),
        ("offset_gaps_total", "gaps"),
    ):
        yield _family(name, ["replica"], {(one.replica,): one.tally[tallied] for one in consumers})
    stages = {
        (one.replica, k): spent for one in consumers for k, spent in one.timings.stages.items()
    }
    yield _family("stage_seconds", ["replica", "stage"], stages)
    yield _family("batch_posts", ["replica"], {(c.replica,): c.timings.batches for c in consumers})


def _family(suffix: str, labels: list[str], samples: Samples) -> Any:
    name = f"deadpan_{suffix}"
    if name in _HISTOGRAMS:
        histograms = HistogramMetricFamily(name, _HISTOGRAMS[name], labels=labels)
        for values, histogram in samples.items():
            histograms.add_metric(values, _buckets(histogram), histogram.total)
        return histograms
    kind = GaugeMetricFamily if name in _GAUGES else CounterMetricFamily
    family = kind(name, (_GAUGES | _COUNTERS)[name], labels=labels)
    for values, sample in samples.items():
        if sample is not None:
            family.add_metric(values, float(sample))
    return family


def _buckets(histogram: Histogram) -> list[tuple[str, float]]:
    bounds = [*(str(float(bound)) for bound in histogram.bounds), "+Inf"]
    return list(zip(bounds, accumulate(histogram.counts), strict=True))
