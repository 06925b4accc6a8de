"""Within a thread, only words that an earlier message holds are cut."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.reading.repeats import GAP, Conversation

WROTE = "On Mon, Jan 5, 2026 at 9:30 AM Ann Lee <ann@x.test> wrote:"
OUTLOOK = "From: Ann <ann@x.test>\nSent: Monday, January 5, 2026 9:30 AM\nTo: Sam\nSubject: Plan"
OLD = (
    "Hi Sam,\n\nThe tiles arrive on Friday morning, see [the note](https://x.test/n).\n\n"
    "Is the yard open?\nYes or no will do.\n\nAnn"
)
PLAIN = OLD.replace("[the note](https://x.test/n)", "*the note* <https://x.test/n>")


def new_text(text, *earlier, subject="Re: Plan"):
    texts = [lambda each=each: each for each in earlier]
    return Conversation(texts).new_text(text, subject, len(earlier))


def quoted(text, mark="> "):
    return "\n".join(f"{mark}{line}".rstrip() for line in text.split("\n"))


@pytest.mark.parametrize(
    "history",
    [
        f"{WROTE}\n{quoted(OLD)}",
        f"{WROTE}\n{quoted(textwrap.fill(PLAIN, 34))}",
        f"{WROTE}\n{quoted(PLAIN, '| ')}",
        f"________\n{OUTLOOK}\n\n{PLAIN}",
        f"{WROTE}\n> Is the yard open?",
        OLD,
    ],
)
@pytest.mark.parametrize("own", ["Fine.", "See my notes below."])
def test_a_copy_is_cut_however_it_is_wrapped_or_marked(own, history):
    assert new_text(f"{own}\n\n{history}", OLD, "Another message") == own


@pytest.mark.parametrize("history", [f"{WROTE}\n{quoted(OLD)}", f"{OUTLOOK}\n\n{OLD}"])
def test_a_quotation_whose_original_is_not_there_stays(history):
    text = f"Adding Sam, can you take this?\n\n{history}"
    assert new_text(text) == new_text(text, "Something else entirely.") == text


@pytest.mark.parametrize("answer", ["\nYes", " Yes, from six.", "\n👍", "\n<https://x.test/map>"])
def test_an_answer_typed_into_the_old_text_stays_with_its_question(answer):
    typed = OLD.replace("open?", f"open?{answer}")
    shown = new_text(f"Thanks\n\n{OUTLOOK}\n\n{typed}", OLD)
    assert shown.endswith(f"Is the yard open?{answer}") and GAP in shown and "Hi Sam" not in shown


def test_inline_answers_keep_their_questions_and_the_writers_own_repeated_words():
    text = f"{WROTE}\n> Is the yard open?\n\nThe tiles arrive on Friday morning\n\n> Ann\n\nAnn"
    assert new_text(text, OLD) == text


def test_a_change_deep_in_old_history_stays():
    first = f"Noted.\n\n{WROTE}\n{quoted(OLD)}"
    text = f"Ok\n\n{WROTE}\n{quoted(first.replace('Friday', 'Sunday'))}"
    shown = new_text(text, OLD, first)
    assert "Sunday" in shown and "Yes or no" not in shown


def test_a_forward_stays_whole():
    text = f"FYI\n\n{OUTLOOK}\n\n{OLD}"
    assert new_text(text, OLD, subject="Fwd: Plan") == text


LINES = [WROTE, *OUTLOOK.split("\n"), *OLD.split("\n"), *quoted(OLD).split("\n"), "--", ">> Ann"]


@given(st.lists(st.sampled_from(LINES) | st.sampled_from(["{}", "> {}", ">> {}", "Ann {}"])))
def test_no_word_that_is_new_is_ever_cut(lines):
    text = "\n".join(line.format(f"new{number}x") for number, line in enumerate(lines))
    shown = new_text(text, OLD)
    assert [word for word in text.split() if word.startswith("new") and word not in shown] == []
