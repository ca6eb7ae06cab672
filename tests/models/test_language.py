import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models.language import detect


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Great, the train is late again and nobody knows why", "en"),
        ("Qué bien, otra vez el vuelo con tres horas de retraso", "es"),
        ("Na toll, der Zug hat schon wieder Verspätung", "de"),
        ("Obrigado por perderem minha mala de novo", "pt"),
        ("J'adore attendre sous la pluie pendant des heures", "fr"),
        ("Harika, uçak yine rötar yaptı", "tr"),
        ("また電車が遅れてる、最高だね", "ja"),
        ("新しいiPhoneのバッテリー最悪", "ja"),
        ("今天的航班又延误了", "zh"),
        ("오늘도 기차가 늦네요", "ko"),
        ("Отлично, поезд снова опаздывает", "ru"),
        ("הרכבת שוב מאחרת הבוקר", "he"),
        (
            "@the_best_airline Danke für gar nichts\x00 #thanksfornothing https://a.example/the",
            "de",
        ),
    ],
)
def test_an_ordinary_sentence_is_recognised(text, code):
    assert detect(text) == code


@pytest.mark.parametrize(
    "text",
    [
        "",
        "lol",
        "🙃🙃🙃 123",
        "Los Angeles",
        "omg yasss queen slayyy",
        "sure ¯\\_(ツ)_/¯",
        "ಠ_ಠ",
        "(ノಠ益ಠ)ノ彡┻━┻",
        "great (ノಠ益ಠ)ノ彡┻━┻",
        "𝐰𝐡𝐚𝐭 𝐚 𝐥𝐨𝐯𝐞𝐥𝐲 𝐝𝐚𝐲",
        "@el_vuelo #otra #vez #con #retraso https://a.example/qué-bien-otra-vez",
        "Loved waiting two hours for a table at 東京ラーメン",
    ],
)
def test_slang_names_faces_and_tags_are_not_called_foreign(text):
    assert detect(text) in (None, "en")


@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_a_code_or_nothing(text):
    code = detect(text)
    assert code is None or len(code) == 2


def test_english_tweets_are_hardly_ever_called_foreign(shared):
    texts = [row["text"] for row in json.loads((shared / "data/mmsd2/valid.json").read_bytes())]
    assert sum(detect(text) not in (None, "en") for text in texts) <= 0.002 * len(texts)
