import numpy as np
import pytest

from deadpan.models import thresholds
from deadpan.models.config import Calibration, ScreenConfig
from deadpan.models.errors import ModelError
from deadpan.models.passages import Passage, Reading
from deadpan.models.verdicts import ASK_WITH_PICTURES, Finding, Query, Rules

CALIBRATION = Calibration(slope=2, intercept=-1, picture_shift=0.5, threshold=0.4)
RULES = Rules(CALIBRATION, "model")
OMEGA = [0.1, 0.2, 0.3]


def test_the_score_is_the_calibrated_logit_less_the_pictures_shift():
    assert RULES.judge(Query("a"), Finding(0.5, OMEGA), None).result.score == 0.5
    assert RULES.judge(Query("a"), Finding(1.0, OMEGA), np.zeros((1, 1))).result.score == 0.5


@pytest.mark.parametrize(
    ("logit", "explain", "explained", "status"),
    [
        (5, "sarcastic", True, None),
        (-5, "sarcastic", False, None),
        (-5, "all", True, None),
        (5, "none", False, "explanation_skipped"),
    ],
)
def test_only_what_was_asked_for_goes_to_the_explainer(logit, explain, explained, status):
    found = RULES.judge(Query("a", explain=explain), Finding(logit, OMEGA), None)
    assert (found.to_explain is not None, found.result.status) == (explained, status)


def test_a_marker_flags_the_post_and_leaves_its_score_alone():
    result = RULES.judge(Query("fine /s"), Finding(-5, OMEGA), None).result
    assert (result.sarcastic, result.marker) == (True, True)
    assert result.score < 0.01


def test_a_users_threshold_replaces_the_models():
    result = Rules(CALIBRATION, "model", 0.9).judge(Query("a"), Finding(1, OMEGA), None).result
    assert (result.sarcastic, result.threshold) == (False, 0.9)


@pytest.mark.parametrize(
    ("query", "status"),
    [
        (Query("hello", lang="en-GB"), None),
        (Query("lol"), None),
        (Query("hello", lang="de"), "unsupported_language"),
        (Query("El vuelo sale a las nueve y todavía estamos esperando."), "unsupported_language"),
        (Query("Gracias por nada", lang="en"), "unsupported_language"),
        (Query("Thanks a lot for losing my bag again", lang="de"), None),
        (Query("  "), "nothing_to_score"),
    ],
)
def test_posts_the_models_cannot_read_are_not_scored(query, status):
    outcome = RULES.at_a_glance(query)
    assert (outcome and outcome.result.status) == status


def test_a_result_names_the_language_of_the_text_where_the_stated_one_is_wrong():
    assert RULES.at_a_glance(Query("Danke für nichts", lang="en")).result.lang == "de"
    english = Query("Thanks a lot for losing my bag again", lang="en-GB")
    assert RULES.judge(english, Finding(0, OMEGA), None).result.lang == "en-GB"


@pytest.mark.parametrize(
    ("logit", "threshold", "expected"),
    [
        (5, None, ("negative", "@acme")),
        (-5, None, ("positive", None)),
        (-5, 0.0, ("positive", "@acme")),
        (5, 1.0, ("negative", None)),
    ],
)
def test_sarcasm_is_meant_negatively_whatever_the_users_threshold(logit, threshold, expected):
    finding = Finding(logit, OMEGA, "positive", "@acme")
    result = Rules(CALIBRATION, "model", threshold).judge(Query("a"), finding, None).result
    assert (result.sentiment, result.target) == expected


@pytest.mark.parametrize(
    ("query", "logit", "worst", "needed"),
    [
        (Query("a"), -5, -4, False),
        (Query("a"), -5, 0.5, True),
        (Query("a"), 0, -5, True),
        (Query("a /s"), -5, -5, True),
        (Query("a", explain="all"), -5, -5, True),
        (Query("https://a.example/b"), -5, -5, True),
        (Query("", picture_words="Closed"), -5, -5, False),
    ],
)
def test_pictures_are_needed_unless_the_words_are_plain_beside_any(query, logit, worst, needed):
    assert RULES.needs_pictures(query, Finding(logit, OMEGA, worst=worst)) == needed


def test_a_model_that_cannot_imagine_a_picture_needs_them_all():
    assert RULES.needs_pictures(Query("a"), Finding(-5, OMEGA))


@pytest.mark.parametrize(
    ("query", "asks"),
    [
        (Query("saw this on my way home from work today", unseen=True), True),
        (Query("", unseen=True), True),
        (Query("the meeting has moved " * 3 + "and so I leave you this", unseen=True), True),
        (Query("the meeting has moved " * 3 + "👇 https://a.example/b", unseen=True), True),
        (Query("the meeting has moved " * 3, unseen=True, explain="all"), True),
        (Query("the meeting has moved " * 3, unseen=True), False),
        (Query("look"), False),
    ],
)
def test_a_caption_that_is_short_or_points_always_asks_for_its_picture(query, asks):
    assert RULES.at_a_glance(query) == (ASK_WITH_PICTURES if asks else None)


def test_the_pictures_of_a_post_in_another_language_are_skipped():
    query = Query("Das Wetter ist heute wieder schön", lang="de", unseen=True)
    result = RULES.at_a_glance(query).result
    assert (result.status, result.image_status) == ("unsupported_language", "skipped")


@pytest.mark.parametrize(
    ("text", "logit", "chance", "threshold", "stands"),
    [
        ("a", -2, 0.9, None, True),
        ("a", -2, 0.6, None, False),
        ("a", -0.5, 0.9, None, False),
        ("a /s", -2, 0.9, None, False),
        ("a", -2, 0.9, 0.01, False),
        ("a", -0.5, 0.9, 1.0, False),
    ],
)
def test_the_screen_settles_only_plain_posts_whose_sentiment_is_clear(
    text, logit, chance, threshold, stands
):
    screen = ScreenConfig.model_construct(far_below=0.2, sure=0.7)
    finding = Finding(logit, OMEGA, chances=[chance, 1 - chance, 0])
    assert Rules(CALIBRATION, "model", threshold).screened(Query(text), finding, screen) == stands


@pytest.mark.parametrize(("chance", "stands"), [(0.75, False), (0.9, True)])
def test_the_screen_must_be_surer_of_praise(chance, stands):
    screen = ScreenConfig.model_construct(far_below=0.2, sure=0.6)
    finding = Finding(-2, OMEGA, sentiment="positive", chances=[1 - chance, 0, chance])
    assert RULES.screened(Query("a"), finding, screen) == stands


def test_a_model_without_intent_gives_no_sentiment_even_for_sarcasm():
    assert RULES.judge(Query("a /s"), Finding(5, OMEGA), None).result.sentiment is None


@pytest.mark.parametrize(
    ("first", "last", "target"),
    [(0, 0, None), (1, 1, "@acme"), (1, 2, "@acme"), (4, 4, "Heathrow"), (2, 5, "love Heathrow")],
)
def test_a_target_is_whole_words_of_the_post(first, last, target):
    spans = [(0, 11), (11, 15), (16, 21), (21, 24), (24, 25)]
    reading = Reading([Passage("@acme @sam love Heathrow!", [], spans)], whole=True)
    assert Finding.of(reading, [[0, 0, *OMEGA, 1, 0, 0, first, last]]).target == target


@pytest.mark.parametrize(
    ("text", "span", "target"),
    [("mail help@acme.com ok", (10, 14), "help@acme.com"), ("Thanks श्रीराम.", (7, 8), "श्रीराम")],
)
def test_a_target_never_cuts_an_address_or_a_name(text, span, target):
    reading = Reading([Passage(text, [], [span])], whole=True)
    assert Finding.of(reading, [[0, 0, *OMEGA, 1, 0, 0, 1, 1]]).target == target


def test_an_exclamation_is_no_target():
    reading = Reading([Passage("Oh yeah, that will work", [], [(0, 2), (2, 7)])], whole=True)
    assert Finding.of(reading, [[0, 0, *OMEGA, 1, 0, 0, 1, 2]]).target is None


def test_a_long_post_is_judged_by_its_most_sarcastic_passage_and_says_if_it_was_cut():
    reading = Reading([Passage(text, [], []) for text in "abc"], whole=False, long=True)
    outputs = [[logit, 0, *OMEGA, 0.2, 0.7, 0.1, 0, 0] for logit in (-4, 3, -2)]
    found = RULES.judge(Query("a b c"), Finding.of(reading, outputs), None)
    assert (found.result.sarcastic, found.to_explain.passage) == (True, "b")
    assert found.result.status == "text_cut"


def test_a_threshold_for_a_share_flags_that_share():
    assert thresholds.for_share([n / 100 for n in range(100)], 0.1) == 0.9


def test_a_threshold_for_a_precision_finds_the_most_that_it_can():
    scores = [n / 10 for n in range(10, 0, -1)]
    labels = [1, 1, 0, 1, 1, 1, 0, 0, 1, 0]
    assert thresholds.for_precision(scores, labels, 0.8) == 0.5
    with pytest.raises(ModelError, match=r"The best.* is 83%"):
        thresholds.for_precision(scores, labels, 0.9)
