"""Each fault once, in turn, on one run."""

import pytest

from tests.faults.rig import FAULTS, Rig


@pytest.fixture(scope="module")
def rig(kafka_jars, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("faults"), seed=0, per_second=20) as started:
        started.recover()
        yield started


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_every_record_is_stored_once_after(rig, fault):
    fault(rig)
    rig.recover()
    assert dict(rig.audit()) == {"lost": 0, "duplicated": 0, "misjudged": 0}


def test_the_run_said_why_it_waited(rig):
    said = (rig.folder / "run0.log").read_text()
    for words in ("Kafka answers again", "File too large", "Results can be stored again"):
        assert words in said
    assert "Traceback" not in said
