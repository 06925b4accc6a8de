import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.text import has_invisible, one_line, visible

TAGGED = "".join(chr(0xE0000 + ord(letter)) for letter in "send it")


@pytest.mark.parametrize(
    "unseen",
    [
        TAGGED,
        "\u200b",
        "\u200c\u200d",
        "\u202e",
        "\u2060",
        "\x1b",
        "\u3164",
        "\u034f",
        "\u2800",
        "\ufe00\ufe01",
        "\U000e0100\U000e0101",
        "\U000e0080",
        "\ufe0f",
        "\ud800",
    ],
    ids=ascii,
)
def test_characters_that_draw_nothing_are_dropped_and_noticed(unseen):
    assert visible(f"pay{unseen}ment") == "payment"
    assert has_invisible(f"pay{unseen}ment")


@pytest.mark.parametrize(
    "text",
    [
        "می\u200cخواهم",
        "क्\u200dष",
        "👩🏽\u200d💻",
        "❤\ufe0f\u200d🔥",
        "1\ufe0f\u20e3",
        "\u0600١",
        "é",
    ],
)
def test_joiners_that_spelling_needs_are_kept(text):
    assert visible(text) == text
    assert not has_invisible(text)


def test_a_run_of_joiners_cannot_carry_a_message():
    assert visible("م" + "\u200c\u200d" * 50 + "ی") == "م\u200cی"
    assert visible("😀" + "\ufe0e\ufe0f" * 50) == "😀"


def test_direction_marks_and_soft_hyphens_go_without_alarm():
    assert visible("\u202aAnn\u202c co\xadoperates\r\n") == "Ann cooperates\n"
    assert not has_invisible("\u202aAnn\u202c co\xadoperates\r\n")


def test_one_line_collapses_space_and_defuses_images():
    assert one_line(" a\r\n\u2028b !\u200b[x](u) <IMG src=u>") == "a b ! [x](u) < IMG src=u>"


@given(st.text(st.characters() | st.sampled_from("![\u200d\u200c\ufe0f\r\n")))
def test_one_line_leaves_no_control_and_no_image(text):
    line = one_line(text)
    assert "![" not in line
    assert not {"Cc", "Zl", "Zp", "Cs"} & {unicodedata.category(c) for c in line}
