"""A run's status in Prometheus's terms. docs/operate/deploy.md says what each metric means."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from deadpan.actors.status import Cause, RunStatus
from deadpan.streaming.timings import Histogram

_TALLIED = (
    ("sarcastic", "sarcastic", "Posts flagged."),
    ("picture_failures", "picture_failed", "Posts scored without one of their pictures."),
    ("offset_gaps", "gaps", "Times that retention removed unread records."),
)


class Metrics:
    def __init__(self, status: RunStatus, requests: Counter[int]) -> None:
        self._status, self._requests = status, requests

    def collect(self) -> Iterator[Any]:
        status, consumers = self._status, self._status.consumers
        lag = status.lag.by_topic if status.lag else {}
        waiting = {cause: cause in status.waiting for cause in get_args(Cause)}
        yield _gauge("lag_records", "Records in Kafka that are not stored yet.", lag, "topic")
        yield _gauge("waiting", "1 while the feed stands still, by its cause.", waiting, "on")
        yield _gauge("replicas", "Replicas that answer.", status.replicas, "deployment")
        for name, meaning, value in (
            ("commit_age_seconds", "Time since the last commit.", status.commit_age),
            ("explanations_pending", "Flagged posts still to be explained.", status.pending),
            ("delivery_failures", "Senders that cannot deliver.", len(status.delivery_failures)),
            ("upkeep_failed", "1 while the last upkeep has failed.", bool(status.upkeep_failure)),
        ):
            yield GaugeMetricFamily(f"deadpan_{name}", meaning, value)

        requests = {(str(code),): count for code, count in self._requests.items()}
        yield _counter("http_requests", "Requests to analyze posts.", requests, "code")
        kinds = ("post", "delete", "rejected")
        stored = {(one.replica, kind): one.tally[kind] for one in consumers for kind in kinds}
        yield _counter("records", "Rows stored.", stored, "replica", "kind")
        for name, key, meaning in _TALLIED:
            counts = {(one.replica,): one.tally[key] for one in consumers}
            yield _counter(name, meaning, counts, "replica")

        times = {(c.replica, n): spent for c in consumers for n, spent in c.timings.stages.items()}
        yield _histogram("stage_seconds", "A batch's time in a stage.", times, "replica", "stage")
        sizes = {(one.replica,): one.timings.batches for one in consumers}
        yield _histogram("batch_posts", "Posts in a batch.", sizes, "replica")


def _gauge(name: str, meaning: str, samples: Mapping[str, float], label: str) -> Any:
    family = GaugeMetricFamily(f"deadpan_{name}", meaning, labels=[label])
    for value, sample in samples.items():
        family.add_metric([value], sample)
    return family


def _counter(name: str, meaning: str, samples: Mapping[Any, int], *labels: str) -> Any:
    family = CounterMetricFamily(f"deadpan_{name}", meaning, labels=labels)
    for values, sample in samples.items():
        family.add_metric(values, sample)
    return family


def _histogram(name: str, meaning: str, samples: Mapping[Any, Histogram], *labels: str) -> Any:
    family = HistogramMetricFamily(f"deadpan_{name}", meaning, labels=labels)
    for values, sample in samples.items():
        bounds = [*(str(float(bound)) for bound in sample.bounds), "+Inf"]
        family.add_metric(
            values, [*zip(bounds, accumulate(sample.counts), strict=True)], sample.total
        )
    return family
