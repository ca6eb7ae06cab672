"""Whether one consumer's loop could keep a GPU busy, with a stand-in for the scorer.

    python -m benchmarks.in_flight [--posts 40000] [--brokers HOST:PORT]

Kafka, the reading, the loop and the table are real. The stand-in answers any number of batches at
once, each after a third of a second, as the queues and models on a GPU might.
"""

import argparse
import json
import tempfile
import threading
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path

from deadpan.inputs.settings import InputSettings
from deadpan.models import language
from deadpan.records import Result, ToScore
from deadpan.store.table import ResultTable
from deadpan.streaming.blame import Blamed
from deadpan.streaming.kafka.broker import local_broker
from deadpan.streaming.kafka.client import ensure_topic, open_producer
from deadpan.streaming.kafka.reading import Reader
from deadpan.streaming.kafka.source import KafkaSource
from deadpan.streaming.kafka.topics import Subscription
from deadpan.streaming.pipeline import Pipeline
from deadpan.streaming.selection.selector import Selector
from deadpan.streaming.selection.settings import SelectionSettings
from deadpan.streaming.settings import POSTS_IN_FLIGHT_ON_GPUS, StreamSettings

_BATCH_SECONDS = 0.33
_SLOW_PICTURE_SECONDS = 10
_POSTS_PER_SLOW_PICTURE = 2_048


class _StandIn:
    def __init__(self, slow_pictures: bool) -> None:
        self._slow_pictures = slow_pictures
        self.asked: list[tuple[float, int]] = []

    def __call__(self, posts: Sequence[ToScore]) -> Future[list[Result | Blamed]]:
        self.asked.append((time.monotonic(), len(posts)))
        has_picture = any(int(one.post.id or 1) % _POSTS_PER_SLOW_PICTURE == 0 for one in posts)
        seconds = _SLOW_PICTURE_SECONDS if has_picture and self._slow_pictures else _BATCH_SECONDS
        results: Future[list[Result | Blamed]] = Future()
        threading.Timer(seconds, results.set_result, [[Result(score=0.1)] * len(posts)]).start()
        return results

    @property
    def rate(self) -> float:
        return sum(posts for _, posts in self.asked[1:]) / (self.asked[-1][0] - self.asked[0][0])


def _rate(topics: Subscription, posts: int, in_flight: int, slow_pictures: bool) -> float:
    scorer = _StandIn(slow_pictures)
    with ExitStack() as stack:
        table = ResultTable.create(stack.enter_context(tempfile.TemporaryDirectory()))
        reader = Reader(InputSettings(), Selector(SelectionSettings(), language.detect))
        stack.enter_context(closing(reader)).read([]).result()
        source = stack.enter_context(closing(KafkaSource(topics, reader, table)))
        loop = Pipeline(source, scorer, table, StreamSettings(max_posts_in_flight=in_flight))
        while loop.tally["post"] < posts:
            loop.step()
    return scorer.rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=40_000)
    parser.add_argument("--brokers", help="By default, it starts one.")
    asked = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = asked.brokers or stack.enter_context(local_broker(folder)).address
        ensure_topic(brokers, topic := f"in-flight-{uuid.uuid4().hex[:8]}", 4)
        with closing(open_producer(brokers)) as producer:
            for number in range(asked.posts):
                post = {"id": str(number), "text": f"Train {number} is late again, thanks @acme"}
                producer.send(topic, json.dumps(post).encode())
            producer.flush()

        on_cpus, first = StreamSettings().max_posts_in_flight, None
        print("In flight  Slow pictures  Posts a second to the scorer")
        for limit, slow in [
            (on_cpus, 0),
            (POSTS_IN_FLIGHT_ON_GPUS, 0),
            (POSTS_IN_FLIGHT_ON_GPUS, 1),
        ]:
            rate = _rate(Subscription(brokers, (topic,)), asked.posts, limit, bool(slow))
            first = first or rate
            pictures = f"1 in {_POSTS_PER_SLOW_PICTURE:,}" if slow else "none"
            print(f"{limit:9,}  {pictures:13}  {rate:,.0f} ({rate / first:.1f} times)", flush=True)


if __name__ == "__main__":
    main()
