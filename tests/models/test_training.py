"""Training on invented data, with backbones small enough to learn it in seconds."""

import json
import random
import shutil

import pytest
import timm
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from deadpan import Analyzer
from deadpan.cli.models.evaluate import evaluate
from deadpan.models.checkpoint import Checkpoint
from deadpan.models.detector import DetectorNetwork
from deadpan.models.errors import ModelError
from deadpan.models.settings import ModelSettings
from deadpan.models.training import int8, run
from deadpan.models.training.corpus import Corpus, Explained, Labelled
from deadpan.models.training.feeds import FEEDS, Feeds, text_key
from deadpan.models.training.fine_tuning import fine_tune
from deadpan.models.training.fit import make_trainable
from deadpan.models.training.live_pairs import as_live
from deadpan.models.training.meaning_mixture import MeaningMixture
from deadpan.models.training.mixture import balance_picture_words, balance_pictures
from deadpan.models.training.picture_pools import PicturePools
from deadpan.models.training.recipes import DEFAULT, PAPER, QUICK
from deadpan.models.verdicts import Query

pytestmark = pytest.mark.slow

THINGS = ["rain", "queue", "bus", "tea", "work", "mud", "fog", "soup", "toll", "wind"]
WORDS = ["<s>", "<pad>", "</s>", "<unk>", "love", "saw", "hate", ".", *THINGS]
TEST_ID = 999


def posts(count, verb, chance):
    return [f"{verb} {' '.join(chance.choices(THINGS, k=4))}" for _ in range(count)]


def write_data(folder):
    chance = random.Random(0)

    def write(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    def lines(name, rows):
        write(name, "\n".join(map(json.dumps, rows)))

    def mixed():
        verbs = [("love", 1), ("saw", 0)]
        return [{"text": t, "label": y} for verb, y in verbs for t in posts(25, verb, chance)]

    for split, first in (("train", 0), ("valid", 100), ("test", TEST_ID)):
        rows = [row | {"image_id": number} for number, row in enumerate(mixed(), first)]
        write(f"mmsd2/{split}.json", json.dumps(rows))
        lines(f"irony/tweeteval_{split}.jsonl", mixed())
        ordinary, image = posts(10, "saw", chance), f"../images/{2 if split == 'test' else 0}.webp"
        lines(f"mvsa/{split}.jsonl", [{"text": text, "image": image} for text in ordinary])
        name = {"train": "train", "valid": "valid2", "test": "test2"}[split]
        published = [[str(row["label"]), row["text"], row["label"]] for row in rows]
        write(f"mmsd/{name}.txt", "\n".join(map(repr, published)))
    lines("irony/isarcasmeval_train.jsonl", mixed())
    lines("everyday/train.jsonl", [{"text": text} for text in posts(40, "saw", chance)])
    lines(
        "sign/pairs.jsonl",
        [{"text": t, "meaning": "hate hate hate"} for t in posts(20, "love", chance)],
    )
    for split, first in (("train", 0), ("val", 300), ("test", 400)):
        rows = [f"{n}\t{t}\thate hate hate" for n, t in enumerate(posts(40, "love", chance), first)]
        write(f"more/{split}_df.tsv", "\n".join([*rows, f"{TEST_ID}\tleaked\thate"]))
    for feed in FEEDS:
        for split in ("train", "valid"):
            meant = {"sentiment": "negative", "target": "rain", "meaning": "hate hate hate"}
            rows = [row | (meant if row["label"] else {"sentiment": "neutral"}) for row in mixed()]
            lines(f"feeds/{feed}_{split}.jsonl", rows)
    (folder / "images").mkdir()
    for number in range(3):
        Image.new("RGB", (40, 40), (120 * number, 90, 90)).save(folder / f"images/{number}.webp")
    shutil.copy(folder / "images/2.webp", folder / "images/3.webp")


def write_backbones(folder):
    torch.manual_seed(0)
    tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS)}, "<unk>"))
    tokenizer.add_special_tokens(WORDS[:4])
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    small = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    bart = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in
            [("layers", 1), ("attention_heads", 2), ("ffn_dim", 32)]}  # fmt: skip
    for name, network in {
        "text": hf.BertModel(hf.BertConfig(vocab_size=len(WORDS), hidden_size=16, **small)),
        "picture": hf.SiglipModel(
            hf.SiglipConfig(
                text_config={"vocab_size": len(WORDS), "hidden_size": 16, **small},
                vision_config={"image_size": 32, "hidden_size": 16, **small},
            )
        ),
        "bart": hf.BartForConditionalGeneration(
            hf.BartConfig(vocab_size=len(WORDS), d_model=32, init_std=0.2, **bart)
        ),
    }.items():
        network.save_pretrained(folder / name)
        tokenizer.save(str(folder / name / "tokenizer.json"))


def small(recipe, folder):
    changes = [f"detector.backbone={folder / 'text'}", f"explainer.backbone={folder / 'bart'}"]
    changes += ["detector.amif.width=16", "explainer.feed_forward=16"]
    for part in ("detector", "explainer"):
        changes += [f"{part}.pictures.pixels=32", f"{part}_schedule.epochs=4"]
        changes += [f"{part}_schedule.{rate}_rate=0.01" for rate in ("backbone", "head")]
    return recipe.changed([*changes, "detector_schedule.batch_size=16"])


@pytest.fixture(autouse=True, scope="module")
def in_torch():
    """Models made here are not worth an export in the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("deadpan.models.engines.choose", lambda settings: ("cpu", "fp32"))
        yield


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    write_data(folder / "data")
    write_backbones(folder)
    changes = [r"detector.lora.layers=.*(query|value|dense)", "amounts.other_posts=40"]
    for part in ("detector", "explainer"):
        changes += [f"{part}.pictures.backbone={folder / 'picture'}", f"{part}.pictures.width=16"]
    changes += ["feeds.pixels=48"]
    for number in range(len(DEFAULT.feeds.explainer_rounds)):
        changes += [f"feeds.explainer_rounds.{number}.customer_posts=0"]
    changes += [f"feeds.screen.backbone={folder / 'text'}", "feeds.screen.width=16"]
    changes += [f"feeds.screen.schedule.{rate}_rate=0.01" for rate in ("backbone", "head")]
    changes += ["feeds.screen.invented_posts=9", "feeds.screen.far_below=0.5"]
    changes += ["feeds.screen.schedule.epochs=10"]  # With fewer, its scores lie near the limit.
    for number in range(len(DEFAULT.feeds.rounds)):
        kinds = ("crossed", "invented", "customer")
        changes += [f"feeds.rounds.{number}.{kind}_posts=9" for kind in kinds]
        changes += [
            f"feeds.rounds.{number}.schedule.{rate}_rate=0.01" for rate in ("backbone", "head")
        ]
    recipe = small(DEFAULT, folder).changed(changes)
    report = run.train(folder / "data", folder / "model", recipe, "cpu", lambda step: None)
    return folder, recipe, report


def test_trained_models_load_and_have_learned_the_data(workshop):
    folder, _, report = workshop
    loved, seen = Analyzer(folder / "model").analyze(
        ["love rain mud fog tea", "saw rain mud fog tea"]
    )
    assert report.figures["Sarcasm found on brands' feeds"] > 0.9
    assert (loved.sentiment, seen.sentiment, report.left_out) == ("negative", "neutral", None)
    assert (loved.sarcastic, seen.sarcastic) == (True, False)
    assert loved.explanation.startswith("Hate")


def test_the_screen_settles_plain_posts_and_passes_sarcasm_on(workshop):
    texts = ["love rain mud fog tea", "saw rain mud fog tea"]
    quick, thorough = (
        Analyzer.from_settings(ModelSettings(model=workshop[0] / "model", shortcuts=shortcuts))
        for shortcuts in (True, False)
    )
    (flagged, settled), (same, plain) = quick.analyze(texts), thorough.analyze(texts)
    assert flagged == same
    assert settled.score != plain.score
    assert (settled.sarcastic, settled.sentiment) == (plain.sarcastic, plain.sentiment)


def test_a_screen_is_used_only_beside_the_detector_that_taught_it(workshop, tmp_path):
    model = Checkpoint.open(workshop[0] / "model")
    model.derive(tmp_path, model.detector.calibration.model_copy(update={"threshold": 0.9}))
    assert Checkpoint.open(tmp_path).screen == model.screen is not None
    model.derive(tmp_path, model.detector.calibration, b"other weights")
    assert Checkpoint.open(tmp_path).screen is None


def evaluate_detector(data, model, **flags):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEADPAN_PRECISION", "fp32")
        evaluate(data, only="detector", model=model, ocr="never", **flags)


def test_without_feeds_training_and_evaluation_say_what_they_left_out(workshop, tmp_path, capsys):
    data = shutil.copytree(workshop[0] / "data", tmp_path / "data")
    shutil.rmtree(data / "feeds")
    report = run.train(data, tmp_path / "model", workshop[1], "cpu", lambda step: None)
    assert "no feeds/" in report.left_out
    assert report.figures["AUC, MMSD2.0 text"] > 0.9
    assert Analyzer(tmp_path / "model").analyze(["love rain"])[0].sentiment is None
    evaluate_detector(data, tmp_path / "model", limit=20)
    assert "Real feeds were left out" in capsys.readouterr().out


def test_evaluation_leads_with_real_feeds_beside_the_baselines(workshop, capsys):
    evaluate_detector(workshop[0] / "data", workshop[0] / "model", limit=30, as_json=True)
    figures = json.loads(capsys.readouterr().out)["figures"]
    found = {(f["measure"], f["system"]): f["value"] for f in figures}
    assert figures[0]["section"] == "Real feeds"
    assert found["Average precision, airlines", "model"] > 90
    assert found["% right sentiment, airlines", "TF-IDF"] > 90
    assert found["The same, sarcastic complaints", "VADER"] == 0


def test_our_labels_find_their_posts_by_hash(workshop, tmp_path, monkeypatch):
    data = shutil.copytree(workshop[0] / "data", tmp_path / "data")
    (data / "feeds/unlabelled.jsonl").write_text('{"text": "love mud", "set": "support"}')
    first = json.loads((data / "feeds/airline_train.jsonl").read_text().splitlines()[0])["text"]
    (tmp_path / "train.txt").write_text(f"{text_key('love mud')} 2 no positive\nabc 1 sure\n")
    (tmp_path / "meanings.txt").write_text(f"{text_key(first)} Not {{0:4}}.\n")
    monkeypatch.setattr("deadpan.models.training.feeds.LABELS", tmp_path)
    given, *_, ours = Feeds(Corpus(data)).posts("train")
    assert given.meaning == "Not love."
    assert (ours.text, ours.feed, ours.sentiment, ours.round) == (
        "love mud",
        "support",
        "positive",
        2,
    )


def test_the_explainer_learns_only_meanings_that_keep_to_their_posts(workshop, tmp_path):
    data = shutil.copytree(workshop[0] / "data", tmp_path / "data")
    rows = ["1\tlovely #rain\tthe #rain is awful", "2\tlovely view\tthe snow hides the alps"]
    (data / "more/train_df.tsv").write_text("\n".join(rows))
    amounts = {"feed_posts": 2, "more_posts": 9, "customer_posts": 3}
    round_ = DEFAULT.feeds.explainer_rounds[0].model_copy(update=amounts)
    pairs = MeaningMixture(Corpus(data), [data / "images/0.webp"]).draw(round_, seed=0)
    assert len(pairs) == 2 + 1 + 3
    assert pairs[-1].meaning == "The rain is awful."


def test_the_paper_preset_trains_on_the_published_layouts_and_is_evaluated(workshop, capsys):
    folder, changes = workshop[0], ["pretraining_schedule.epochs=2"]
    for part, name, width in (("detector", "test_vit", 64), ("explainer", "vgg11", 512)):
        (home := folder / name).mkdir()
        options = {"img_size": 32} if name == "test_vit" else {}
        network = timm.create_model(name, num_classes=0, **options)
        description = {"architecture": name, "model_args": options, "pretrained_cfg": {}}
        (home / "config.json").write_text(json.dumps(description))
        save_file(network.state_dict(), home / "model.safetensors")
        changes += [f"{part}.pictures.backbone={home}", f"{part}.pictures.width={width}"]
    steps, out = [], folder / "paper"
    report = run.train(
        folder / "data", out, small(PAPER, folder).changed(changes), "cpu", steps.append
    )
    assert report.figures["Accuracy, MMSD"] > 0.95
    stages = list(dict.fromkeys(step.stage for step in steps if step.loss))
    assert stages == ["detector", "pretraining", "explainer"]
    assert "backbone.lm_head.weight" in load_file(out / "explainer.safetensors")

    [loved] = Analyzer(out).analyze(["love rain mud"], [folder / "data/images/1.webp"], "all")
    assert loved.explanation.startswith("Hate")
    evaluate_detector(folder / "data", out, limit=30, tsne=folder / "a.png", as_json=True)
    found = {(f["measure"], f["system"]): f for f in json.loads(capsys.readouterr().out)["figures"]}
    assert found["F1, MMSD test", "model"]["value"] > 95
    assert found["AUC, MMSD2.0 test text", "TF-IDF"]["low"] > 90
    assert Image.open(folder / "a.png").format == "PNG"


@pytest.mark.parametrize(
    ("change", "message"),
    [("detector.steps=2", "key of the recipe"), ("detector.amif.without=[all]", "'ugie'")],
)
def test_a_wrong_change_to_a_recipe_is_named(change, message):
    with pytest.raises(ModelError, match=message):
        DEFAULT.changed([change])


def test_after_balancing_having_words_in_a_picture_says_nothing_of_the_label():
    given = [Labelled("a", True, None, "meme")] * 500 + [Labelled("b", False, None, "sign")] * 100
    balanced = balance_picture_words(given + [Labelled("c", False)] * 900, seed=0)
    labels = [post.sarcastic for post in balanced if post.picture_words]
    assert sum(labels) / len(labels) == pytest.approx(1 / 3, abs=0.01)


def test_an_interrupted_run_resumes_to_the_same_weights(workshop, tmp_path, monkeypatch):
    folder, recipe, _ = workshop
    monkeypatch.setattr("deadpan.models.training.fit._SAVE_EVERY_SECONDS", 0)

    def interrupt(step):
        if (step.stage, step.done) == ("detector", 7):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.train(folder / "data", tmp_path, recipe, "cpu", interrupt)
    monkeypatch.undo()
    steps = []
    run.train(folder / "data", tmp_path, recipe, "cpu", steps.append)
    assert (steps[0].stage, steps[0].done) == ("detector", 8)
    assert Checkpoint.open(tmp_path).id == Checkpoint.open(folder / "model").id


@pytest.mark.parametrize("change", ["amounts.mmsd_posts=20", "seed=1"])
def test_state_from_other_settings_is_not_resumed(workshop, change):
    folder, recipe, _ = workshop
    with pytest.raises(ModelError, match="other settings or data"):
        run.train(folder / "data", folder / "model", recipe.changed([change]), "cpu", print)


def test_fine_tuning_starts_from_the_checkpoint_and_writes_a_new_model(workshop, tmp_path):
    start, chance = Checkpoint.open(workshop[0] / "model"), random.Random(1)
    texts = posts(40, "love", chance) + posts(40, "saw", chance)
    labels = [text.startswith("love") for text in texts]
    figures = fine_tune(start, [*map(Query, texts)], labels, tmp_path, "cpu", lambda step: None)
    assert min(figures["AUC"]) > 0.95
    tuned = Checkpoint.open(tmp_path)
    assert tuned.weights("detector").read_bytes() != start.weights("detector").read_bytes()
    with pytest.raises(ModelError, match="too few"):
        fine_tune(start, [*map(Query, texts[:5])], labels[:5], tmp_path, "cpu", print)


def test_a_post_of_any_test_split_is_kept_out_of_training(workshop):
    corpus = Corpus(workshop[0] / "data")
    tested = json.loads((corpus.folder / "mmsd2/test.json").read_text())[0]["text"]
    assert "leaked" not in [pair.text for pair in corpus.more("train")]
    assert corpus.without_test_texts([Labelled(tested.upper(), True)]) == []


def test_a_test_picture_is_kept_out_of_training_under_any_name(workshop):
    pools = PicturePools.choose(Corpus(workshop[0] / "data"), DEFAULT)
    assert {path.name for path in pools.all} == {"0.webp", "1.webp"}


@pytest.mark.skipif(not int8.available(torch.device("cpu")), reason="this CPU trains in floats")
def test_training_in_8_bits_follows_the_gradient_of_floats(workshop):
    torch.manual_seed(0)
    network = DetectorNetwork(workshop[1].detector)
    make_trainable(network)
    adapters = [p for p in network.eval().backbone.parameters() if p.requires_grad]
    for adapter in adapters:
        torch.nn.init.normal_(adapter, std=0.05)
    texts = network.tokenise(posts(8, "love", random.Random(0)))

    def loss():
        return network.amif.loss(network.read(texts, [None] * 8).amif, torch.arange(8.0) % 2)

    with int8.frozen_layers_in_int8(network.backbone, loss):
        rounded = torch.autograd.grad(loss(), adapters)
    for got, exact in zip(rounded, torch.autograd.grad(loss(), adapters), strict=True):
        assert 0 < (got - exact).norm() < 0.15 * exact.norm()


def test_models_that_could_not_share_a_picture_are_refused_before_training(tmp_path):
    with pytest.raises(ModelError, match="at 320 pixels"):
        run.train(
            tmp_path, tmp_path, DEFAULT.changed(["feeds.pixels=320"]), "cpu", print, ["detector"]
        )


def test_a_missing_data_file_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"mmsd2/train\.json"):
        run.train(tmp_path, tmp_path / "out", QUICK, "cpu", print)


def test_after_balancing_a_pictures_source_says_nothing_of_the_label():
    given = [Labelled("a", True, "meme")] * 100 + [Labelled("b", False)] * 300
    balanced = balance_pictures(given, PicturePools(["meme"], ["photo"], []), seed=0)
    for source in ("meme", "photo", None):
        labels = [post.sarcastic for post in balanced if post.picture == source]
        assert sum(labels) / len(labels) == 0.25


def test_training_pairs_have_no_placeholder_and_no_guessed_gender():
    pair = Explained(
        "<user> took <num> days", "the author says he is cross with <user> over his <num> days"
    )
    live = as_live(pair, random.Random(0))
    handle, _, number, _ = live.text.split()
    assert live.meaning == f"the author says they are cross with {handle} over their {number} days."


def test_only_whole_pronouns_are_replaced():
    meaning = "the author hates the weather, the weather in history."
    assert as_live(Explained("nice day", meaning), random.Random(0)).meaning == meaning
