"""The engines against each other, with the shipped weights. The GPU's logic runs on the CPU."""

import numpy as np
import pytest
import torch

from deadpan.cli.demo.pictures import PICTURES
from deadpan.models import engines, looking
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.engines import eager
from deadpan.models.engines.graphs import Graphed
from deadpan.models.errors import ModelError
from deadpan.models.inference import Detector, Explainer
from deadpan.models.leash import plain_tokens
from deadpan.models.memo import Memo
from deadpan.models.settings import ModelSettings
from deadpan.models.verdicts import ExplainerQuery, Query, reads
from tests.support import ROOT

TEXTS = [
    "I just love waiting 3 hours for a train that never comes",
    "The library opens at nine",
    "Thanks a lot for losing my bag, @acme",
]


@pytest.fixture(scope="module")
def queries():
    seen = looking.Looker(Checkpoint.open().detector.pictures, "never")(PICTURES["rain"](), "")
    posts = (ROOT / "deadpan/cli/demo/posts.txt").read_text().splitlines()[:40]
    texts = [*TEXTS, *(post.partition(" [")[0] for post in posts if reads(post, None))]
    return [*map(Query, texts), Query("Perfect beach weather", (seen.pixels,))]


def settings(precision):
    return ModelSettings(device="cpu", precision=precision, cache_posts=0)


def scores(detector, queries):
    return [found.result.score for found in detector(queries)]


def assert_close(found, reference):
    """Rounding moves each score a little, either way. A fault moves many, or all one way."""
    moved = np.subtract(found, reference)
    assert np.abs(moved).mean() < 0.015
    assert abs(moved.mean()) < 0.008
    assert np.abs(moved).max() < 0.08


@pytest.fixture(scope="module")
def reference(queries):
    return scores(Detector(Checkpoint.open(), settings("fp32")), queries)


@pytest.mark.slow
def test_eight_bits_stay_close_to_fp32(queries, reference):
    int8 = Detector(Checkpoint.open(), settings("int8"))
    assert_close(scores(int8, queries), reference)


@pytest.mark.slow
def test_the_gpus_precision_and_padded_shapes_stay_close_to_fp32(queries, reference, monkeypatch):
    class AsOnGpu(eager.Placement):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.few_shapes, self.batch = True, 3

    monkeypatch.setattr(eager, "Placement", AsOnGpu)
    bf16 = Detector(Checkpoint.open(), settings("bf16"))
    assert_close(scores(bf16, queries[-8:]), reference[-8:])
    [explained] = Explainer(Checkpoint.open(), settings("bf16"))([ExplainerQuery(TEXTS[0], None)])
    assert "3 hours" in explained.text


@pytest.mark.slow
def test_a_decoder_step_gives_what_barts_own_decoder_does():
    engine = engines.explainer_engine(Checkpoint.open(), settings("fp32"))
    network = engine._memory.network
    own, padding = network.tokenizer.encode(" library bag train").ids[1:-1], 1
    words = np.array([[*own, padding]] * 3)
    decoder = engine([network.tokenizer.encode(text).ids for text in TEXTS], [None] * 3, words)
    written = [2, *network.tokenizer.encode("The author").ids[:-1]]
    for token in written:
        decoder(np.full(3, token), np.arange(3), np.arange(3))
    posts, last = np.array([0, 2, 2]), [16, 16, 21]  # One post has ended, and one has forked.
    chances, offered = decoder(np.array(last), posts, posts)

    memory, mask = network.encode([TEXTS[post] for post in posts], [None] * 3)
    logits = network.backbone(
        encoder_outputs=(memory,),
        attention_mask=mask,
        decoder_input_ids=torch.tensor([[*written, token] for token in last]),
    ).logits[:, -1]
    permitted = logits[:, [*plain_tokens(network.tokenizer), *own, 2]]
    expected = logits.gather(1, torch.tensor(offered)) - permitted.logsumexp(1, keepdim=True)
    np.testing.assert_allclose(chances, expected, atol=1e-3)


@pytest.mark.slow
def test_an_explanation_in_eight_bits_does_not_depend_on_its_batch(queries):
    explain = Explainer(Checkpoint.open(), settings("int8"))
    posts = [ExplainerQuery(query.text, None) for query in queries[:12]]
    assert explain(posts) == [explain([post])[0] for post in posts]


@pytest.mark.parametrize(
    ("gpu", "wanted", "chosen"),
    [
        (None, {}, ("cpu", "int8")),
        ("H100", {}, ("cuda", "bf16")),
        ("T4", {}, ("cuda", "fp32")),
        ("H100", {"precision": "int8"}, ("cpu", "int8")),
        ("H100", {"device": "cpu"}, ("cpu", "int8")),
        ("H100", {"precision": "fp32"}, ("cuda", "fp32")),
    ],
)
def test_the_engine_suits_the_machine(gpu, wanted, chosen, monkeypatch):
    monkeypatch.setattr(engines, "_torch_sees_a_gpu", lambda: gpu is not None)
    monkeypatch.setattr(engines, "_gpu_has_bf16", lambda: gpu == "H100")
    assert engines.choose(ModelSettings(**wanted)) == chosen


def test_bf16_on_a_card_without_it_is_an_error(monkeypatch):
    monkeypatch.setattr(engines, "_torch_sees_a_gpu", lambda: True)
    monkeypatch.setattr(engines, "_gpu_has_bf16", lambda: False)
    with pytest.raises(ModelError, match="this GPU lacks"):
        engines.choose(ModelSettings(precision="bf16"))


def test_cuda_without_a_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(engines, "_torch_sees_a_gpu", lambda: False)
    with pytest.raises(ModelError, match="no GPU"):
        engines.choose(ModelSettings(device="cuda"))


@pytest.mark.parametrize(
    ("replay_seconds", "used"), [(0.5, "graph"), (1.0, "eager"), (RuntimeError, "eager")]
)
def test_a_graph_is_kept_only_for_a_recurring_shape_where_it_pays(replay_seconds, used):
    captures = []

    def capture(forward, inputs):
        captures.append(inputs[0].shape)
        if replay_seconds is RuntimeError:
            raise RuntimeError("not capturable")
        return lambda x: "graph"

    def clock(forward, inputs):
        return replay_seconds if forward(*inputs) == "graph" else 1.0

    graphed = Graphed(lambda x: "eager", capture, clock)
    assert [graphed(torch.zeros(4)) for _ in range(5)] == ["eager", "eager", used, used, used]
    assert (graphed(torch.zeros(8)), captures) == ("eager", [(4,)])


def test_repeated_content_is_computed_once_and_only_so_much_is_kept():
    memo, computed = Memo(2), []

    def through(*keys):
        return memo.through(
            keys, lambda new: [computed.append(keys[i]) or keys[i] * 2 for i in new]
        )

    assert through("a", "b", "a") == ["aa", "bb", "aa"]
    for key in "acab":
        through(key)
    assert computed == ["a", "b", "c", "b"]
