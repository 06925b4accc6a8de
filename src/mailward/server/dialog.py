"""The approval form that a client shows, and reading its answer."""

import re

from mcp import types

from mailward.jobs.review import ANSWERS_GOOGLE, LetterReview, Review
from mailward.mail.controls import reveal_controls
from mailward.services.account import AccountServices

# By hand, with no title and no default: some clients cancel on the one and accept the other unseen.
APPROVE_SCHEMA = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "description": "Go ahead with this?"}},
    "required": ["approve"],
}
_MAX_CHARACTERS = 20_000


def decision_in(answer: object) -> bool | None:
    """Return the decision in a dialog's answer. Only an explicit true or false is one."""
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return None
    value = (answer.content or {}).get("approve")
    return value if isinstance(value, bool) else None


def dialog_text(services: AccountServices, review: Review) -> str | None:
    """Return the dialog's text, what matters first, since some clients show only three lines.

    None where a yes would cover more than the dialog shows: the text is too long, or it holds a
    code, which a client may keep where the model can read it.
    """
    letters = [letter for letter in review.letters if letter.state == "waiting"]
    everyone = dict.fromkeys(one.email for each in letters for one in each.message.recipients)
    lines = [f"{review.title} to {', '.join(everyone)}?" if letters else f"{review.title}?"]
    lines += [line for letter in letters for line in _letter(letter)]
    lines += [line for entry in review.entries for line in (entry.title, *entry.lines)]
    lines += [*review.details, *review.reasons]
    if (question := review.question) and question.reading:  # not its preview, which can hold mail
        lines[0] = f"Google asks: {question.title}"
        answer = "always" if question.offers_always else "allow once"
        lines.insert(1, f'Your yes answers "{answer}".')
    elif services.asks:
        lines.insert(1, ANSWERS_GOOGLE)
    text = "\n".join(lines)
    has_secret = any(flag.kind == "secret" for letter in letters for flag in letter.flags)
    if has_secret or len(text) > _MAX_CHARACTERS:
        return None
    # Some clients render the text as Markdown.
    return re.sub(r"[\\\[\]<>]", r"\\\g<0>", reveal_controls(text))


def _letter(letter: LetterReview) -> list[str]:
    subject, *heading = letter.heading
    flags = [flag.text for flag in letter.flags if not flag.hidden_mail]
    return [
        subject,
        *(["; ".join(flags)] if flags else []),
        *heading,
        letter.message.text,
        *([f"As HTML:\n{letter.message.html_text}"] if letter.html_differs else []),
    ]
