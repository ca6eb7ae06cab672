"""The Python API and the model commands, with the shipped weights."""

import asyncio
import io
import json
import re

import pytest
from PIL import Image
from typer.testing import CliRunner

from deadpan import Analyzer
from deadpan.analytics import feedback
from deadpan.cli import app
from deadpan.cli.demo.pictures import PICTURES
from deadpan.models.checkpoint import Checkpoint
from deadpan.records import Post, ToScore
from deadpan.streaming.pictures.settings import PictureSettings
from tests.drawing import screenshot
from tests.support import store

SARCASTIC = "I just love waiting 3 hours for a train that never comes. Thanks a lot @AcmeRail"
PLAIN = "The library opens at nine on Saturday"
COMPLAINT = "@acme my flight to Denver was cancelled on Monday and nobody has helped us"
PRAISE = "Perfect beach weather for our day out"
THINGS = ["train", "queue", "room", "bus", "lift"]


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer()


def command(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_sarcasm_is_flagged_and_explained_and_a_plain_post_is_not(analyzer):
    flagged, plain = analyzer.analyze([SARCASTIC, PLAIN])
    assert (flagged.sarcastic, plain.sarcastic, plain.explanation) == (True, False, None)
    assert "3 hours" in flagged.explanation
    assert "love" not in flagged.explanation


@pytest.mark.parametrize(
    ("text", "sarcastic", "sentiment"),
    [
        ("Thanks for the quick response!", False, "positive"),
        ("@acme my flight was cancelled and nobody helped", False, "negative"),
        ("@acme what time does boarding start?", False, "neutral"),
        ("@acme thanks for losing my bag again", True, "negative"),
        ("Brilliant, the train is cancelled again", True, "negative"),
    ],
)
def test_thanks_complaints_and_sarcasm_are_told_apart(analyzer, text, sarcastic, sentiment):
    [result] = analyzer.analyze([text], explain="none")
    assert (result.sarcastic, result.sentiment) == (sarcastic, sentiment)


def test_a_target_and_its_explanation_spell_a_handle_as_the_post_does(analyzer):
    [result] = analyzer.analyze(["Thanks @AcmeAir for losing my bag again"])
    assert result.target == "@AcmeAir"
    assert "@AcmeAir" in result.explanation


def test_the_picture_decides_whether_praise_is_meant(analyzer):
    wet, fine = analyzer.analyze([PRAISE] * 2, [PICTURES["rain"](), PICTURES["sunset"]()], "none")
    assert (wet.sarcastic, wet.sentiment) == (True, "negative")
    assert (fine.sarcastic, fine.sentiment) == (False, "positive")


def test_a_picture_that_cannot_matter_is_not_opened(analyzer):
    [result] = analyzer.analyze([COMPLAINT], [b"not even a picture"])
    assert (result.image_status, result.sentiment) == ("not_needed", "negative")


def test_a_picture_is_read_but_not_looked_at_where_no_sight_could_flag_the_words(analyzer):
    pictures = [PICTURES["rain"](), PICTURES["sunset"]()]
    wet, fine = analyzer.analyze(["My flight was cancelled"] * 2, pictures)
    assert (wet.score, wet.image_status) == (fine.score, None)
    wet, fine = analyzer.analyze([""] * 2, pictures)
    assert wet.score != fine.score


def test_the_words_in_a_picture_do_not_drown_a_sarcastic_caption(analyzer):
    notice = screenshot("The library opens at nine", "Members may borrow", "six books at a time")
    [result] = analyzer.analyze(["Great, another closed library"], [notice])
    assert (result.sarcastic, result.image_text[:11]) == (True, "The library")


def test_sarcasm_at_the_end_of_a_long_post_is_found_and_explained(analyzer):
    [result] = analyzer.analyze([f"{PLAIN}. " * 12 + SARCASTIC])
    assert (result.sarcastic, result.status) == (True, None)
    assert "3 hours" in result.explanation


def test_explain_chooses_which_posts_are_explained(analyzer):
    assert analyzer.analyze([PLAIN], explain="all")[0].explanation
    assert analyzer.analyze([SARCASTIC], explain="none")[0].explanation is None


def test_a_posts_result_does_not_depend_on_its_batch(analyzer):
    rain, meal = PICTURES["rain"](), PICTURES["meal"]()
    texts = [SARCASTIC, "Lovely weather /s", PLAIN * 30, "", "ok"]
    images = [None, rain, None, meal, [rain, meal]]
    for text, image, together in zip(texts, images, analyzer.analyze(texts, images), strict=True):
        [alone] = analyzer.analyze([text], [image])
        assert together.score == pytest.approx(alone.score, abs=1e-5)
        assert together.explanation == alone.explanation


def test_a_score_is_the_same_beside_posts_a_token_or_two_longer(analyzer):
    texts = [SARCASTIC + " so" * more for more in range(6)]
    other = Analyzer()  # Whose memory of them cannot answer for the batch.
    alone = [other.analyze([text], explain="none")[0].score for text in texts]
    together = [result.score for result in analyzer.analyze(texts, explain="none")]
    assert together == pytest.approx(alone, abs=1e-5)


def test_a_picture_counts_the_same_as_a_path_bytes_or_an_image(analyzer, tmp_path):
    image, file = PICTURES["rain"](), io.BytesIO()
    image.save(file, "PNG")
    (tmp_path / "rain.png").write_bytes(file.getvalue())
    forms = [image, file.getvalue(), tmp_path / "rain.png", None]
    *pictured, bare = (result.score for result in analyzer.analyze([PRAISE] * 4, forms))
    assert pictured == pytest.approx([pictured[0]] * 3, abs=1e-6)
    assert bare != pictured[0]


def test_an_unreadable_picture_leaves_the_post_scored_on_its_text(analyzer, tmp_path):
    broken, lost, bare = analyzer.analyze([PLAIN] * 3, [b"junk", tmp_path / "lost.png", None])
    assert (broken.image_status, lost.image_status) == ("unreadable", "gone")
    assert [broken.score, lost.score] == pytest.approx([bare.score] * 2, abs=1e-6)


def test_spacing_links_handles_and_tokenising_leave_the_score_alone(analyzer):
    forms = [
        "I can't wait for 3 more hours, @Acme! #delayed",
        "I  can’t wait for 3 more hours,\n@other_line! #delayed https://t.co/abc",
        "I ca n't wait for 3 more hours , <user> ! # delayed",
    ]
    assert len({result.score for result in analyzer.analyze(forms, explain="none")}) == 1


def test_a_memes_words_are_read_under_a_longer_caption(analyzer):
    meme = screenshot("I just love waiting", "3 hours for a train")
    bare, wordy = analyzer.analyze(["this @sam", PLAIN], [meme, meme])
    assert bare.image_text == wordy.image_text == "I just love waiting 3 hours for a train"
    assert bare.sarcastic
    assert "3 hours" in bare.explanation


@pytest.mark.parametrize(
    ("ocr", "text", "read"), [("always", COMPLAINT, "Closed"), ("never", "", None)]
)
@pytest.mark.slow
def test_ocr_can_be_forced_either_way(ocr, text, read):
    [result] = Analyzer(ocr=ocr).analyze([text], [screenshot("Closed")], explain="none")
    assert result.image_text == read


@pytest.mark.slow
def test_the_plot_has_a_panel_for_each_word(tmp_path):
    PICTURES["rain"]().save(picture := tmp_path / "rain.png")
    text = "Perfect beach weather for $5 or $6 today"
    command("analyze", text, "--image", picture, "--plot", tmp_path / "plot.png")
    assert Image.open(tmp_path / "plot.png").size == (1040, 840)


def test_a_frames_missing_values_are_no_text_and_no_picture(analyzer):
    nan = float("nan")
    results = analyzer.analyze([nan, None, PLAIN], [nan, None, nan], reply_to_text=[None, "a", nan])
    assert [result.status for result in results[:2]] == ["nothing_to_score"] * 2
    assert results[2] == analyzer.analyze([PLAIN])[0]


def test_it_works_inside_a_running_event_loop_as_in_a_notebook(analyzer):
    async def cell():
        return analyzer.analyze([PLAIN])

    assert asyncio.run(cell()) == analyzer.analyze([PLAIN])


def test_whole_posts_are_scored_as_a_replay_scores_them(analyzer):
    posts = [ToScore(Post(text=PLAIN)), ToScore(Post(text=PLAIN, images=(__file__,)))]
    plain, pictured = analyzer.analyze_posts(posts, PictureSettings())
    assert (plain, pictured.image_status) == (analyzer.analyze([PLAIN])[0], "blocked")


def test_nothing_to_score_is_no_error(analyzer):
    assert analyzer.analyze([]) == []
    assert analyzer.analyze([" "])[0].status == "nothing_to_score"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("one text",), "are lists"),
        ((["a", "b"], [None]), "2 texts but 1 images"),
        ((["a"], None, "some"), "'sarcastic', 'all' or 'none'"),
        (([7],), "not int"),
    ],
)
def test_a_wrong_call_says_what_is_expected(analyzer, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        analyzer.analyze(*arguments)


@pytest.mark.slow
def test_the_command_gives_the_same_result(analyzer):
    printed = json.loads(command("analyze", SARCASTIC, "--json"))
    assert printed["explanation"] == analyzer.analyze([SARCASTIC])[0].explanation
    assert command("analyze", PLAIN).startswith("Not sarcastic (score 0.")


@pytest.mark.slow
def test_calibrate_sets_the_threshold_for_a_share_of_unlabelled_posts(tmp_path):
    (tmp_path / "posts.csv").write_text("\n".join(["text", SARCASTIC, PLAIN, "Tea time", "Hello"]))
    report = command("calibrate", tmp_path / "posts.csv", "--share", 0.5, "--out", tmp_path / "m")
    assert "flags 50.0%" in report.splitlines()[2]
    own, shipped = Checkpoint.open(tmp_path / "m"), Checkpoint.open()
    assert own.detector.calibration.threshold < shipped.detector.calibration.threshold


@pytest.mark.slow
def test_calibrate_and_train_read_the_dashboards_answers(tmp_path):
    things = [f"{a} {b}" for a in ("wet", "cold", "late", "loud", "slow") for b in THINGS]
    labelled = {f"I just love this {thing}, thanks a lot": True for thing in things}
    labelled |= {f"There is a {thing} here": False for thing in things}
    store(tmp_path / "results", [{"key": text, "text": text} for text in labelled])
    for key, label in labelled.items():
        feedback.record(tmp_path / "results", key, label)

    report = command("calibrate", tmp_path / "results", "--precision", 1, "--out", tmp_path / "a")
    assert "On 50 scored posts" in report
    assert "precision 100%" in report.splitlines()[2]
    report = command("evaluate", "--labels", tmp_path / "results")
    assert float(re.search(r"AUC +50 +([\d.]+) \[.+?\] +\d", report)[1]) > 95
    report = command("train", "--labels", tmp_path / "results", "--out", tmp_path / "b")
    assert "before  after" in report
    assert Checkpoint.open(tmp_path / "b").id != Checkpoint.open().id
