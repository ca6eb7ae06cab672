import os

import pytest

from deadpan.streaming.kafka.client import describe_topic, ensure_topic
from tests.processes import Running
from tests.support import DEADPAN, deadpan


@pytest.mark.slow
def test_topics_last_by_default_and_belong_to_one_broker(tmp_path, kafka_jars):
    variables, topics = os.environ | {"XDG_STATE_HOME": str(tmp_path)}, []
    for is_first in (True, False):
        with Running([*DEADPAN, "broker", "--port", "0"], tmp_path / "log", env=variables) as run:
            address = run.prints(r"ready at (\S+)\. ")[1]
            if is_first:
                ensure_topic(address, "posts", 1)
                assert "Another broker" in deadpan("broker", "--port", "0", env=variables).stderr
            topics.append(describe_topic(address, "posts"))
            assert run.interrupt() == 0
    assert topics[0] == topics[1]
