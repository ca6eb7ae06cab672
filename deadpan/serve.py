"""The builder that `ray_config.yaml` points at."""

import time
from collections.abc import Mapping

from ray import serve

from deadpan.actors import application
from deadpan.actors.feed import Feed
from deadpan.backoff import Backoff
from deadpan.errors import SettingsError, StoreUnavailable, StreamError
from deadpan.launch import prepare_feed, subscription
from deadpan.models.checkpoint import Checkpoint
from deadpan.settings import PART_OF, Settings, compose
from deadpan.streaming.kafka.client import check_topic_name
from deadpan.streaming.kafka.credentials import KafkaAccessError
from deadpan.terminal import say_waiting

_LONGEST_PAUSE_SECONDS = 15
_DONE_ELSEWHERE = {
    "alerts": "Give it to `deadpan alerts`, run beside Serve.",
    "handoff": "Give it to `deadpan handoff`, run beside Serve.",
    "ray": "Give the address to Serve itself.",
    "http_host": "Set the host in the config's http_options.",
    "http_port": "Set the port in the config's http_options.",
}
"""By part or by setting."""


def build(args: Mapping[str, object]) -> serve.Application:
    """The application that `deadpan run` starts. `args` are deadpan's settings."""
    settings = compose(args, "the Serve config's args", {})
    _refuse_what_would_be_ignored(settings)
    checkpoint = Checkpoint.open(settings.models.model)
    return application.build(settings.pipeline, checkpoint, _wait_for_feed(settings))


def _refuse_what_would_be_ignored(settings: Settings) -> None:
    for name in settings.given:
        keeps_a_pattern_off_it = name == "handoff_topic" and settings.stream.topic_pattern
        advice = _DONE_ELSEWHERE.get(name) or _DONE_ELSEWHERE.get(PART_OF[name])
        if advice and not keeps_a_pattern_off_it:
            raise SettingsError(f"{name} has no effect in a Serve application. {advice}")


def _wait_for_feed(settings: Settings) -> Feed:
    """Serve gives up on a builder that fails three times, and KubeRay never submits it again."""
    topics, backoff = subscription(settings), Backoff(longest=_LONGEST_PAUSE_SECONDS)
    for name in topics.names:
        check_topic_name(name)
    while True:
        kafka_answered = False
        try:
            topics.check()
            kafka_answered = True
            return prepare_feed(settings)
        except StreamError as error:
            is_wrong = kafka_answered and not isinstance(error, StoreUnavailable)
            if is_wrong or isinstance(error, KafkaAccessError):
                raise
            say_waiting(str(error))
        time.sleep(backoff.failed())
