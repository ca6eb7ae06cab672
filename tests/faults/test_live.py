"""Each fault once, on one run that every test leaves recovered."""

import pytest

from tests.faults.rig import FAULTS, Rig

pytestmark = pytest.mark.slow

CRITICAL = [Rig.kill_before_commit, Rig.kill_detector, Rig.fill_store]
SAID = {
    Rig.restart_broker: ["Kafka answers again"],
    Rig.fill_store: ["File too large", "Results can be stored again"],
}
CASES = [pytest.param(f, marks=[pytest.mark.critical] if f in CRITICAL else []) for f in FAULTS]


@pytest.fixture(scope="module")
def rig(kafka_jars, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("faults"), seed=0, per_second=20) as started:
        started.recover()
        yield started


@pytest.mark.parametrize("fault", CASES, ids=lambda fault: fault.__name__)
def test_every_record_is_stored_once_after(rig, fault):
    run, earlier = rig.run, len(rig.run.output)
    fault(rig)
    rig.recover()
    assert dict(rig.audit()) == {"lost": 0, "duplicated": 0, "misjudged": 0}
    run.until(lambda: all(words in run.output[earlier:] for words in SAID.get(fault, [])), 60)
    assert "Traceback" not in run.output[earlier:]
