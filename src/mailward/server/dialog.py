"""The approval form that a client shows, and reading its answer."""

import re

from mcp import types

from mailward.desk.desk import Desk
from mailward.desk.review import ANSWERS_GOOGLE, LetterReview
from mailward.mail.controls import reveal_controls
from mailward.store.records import Item

# By hand, with no title and no default: some clients cancel on the one and accept the other unseen.
APPROVE_SCHEMA = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "description": "Go ahead with this?"}},
    "required": ["approve"],
}
_MOST_CHARACTERS = 20_000


def decision_in(answer: object) -> bool | None:
    """Only an explicit true or false decides."""
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return None
    value = (answer.content or {}).get("approve")
    return value if isinstance(value, bool) else None


async def dialog_text(desk: Desk, item: Item) -> str:
    """What matters comes first, since some clients show only three lines."""
    review = await desk.approvals.acts[item.kind].review(item)
    letters = [letter for letter in review.letters if letter.state == "waiting"]
    everyone = dict.fromkeys(one.email for each in letters for one in each.message.recipients)
    lines = [f"{review.title} to {', '.join(everyone)}?" if letters else f"{review.title}?"]
    lines += [line for letter in letters for line in _letter(desk, letter)]
    lines += [*review.details, *item.facts.get("reasons", ())]
    if desk.asks:
        lines.insert(1, ANSWERS_GOOGLE)
    text = "\n".join(lines)
    if len(text) > _MOST_CHARACTERS:
        text = f"Too long to show whole: use `mailward review`.\n{text[:_MOST_CHARACTERS]}"
    # Some clients render the text as Markdown.
    return re.sub(r"[\\\[\]<>]", r"\\\g<0>", reveal_controls(text))


def _letter(desk: Desk, letter: LetterReview) -> list[str]:
    """Masked, since a client may keep what it shows where the model can read it."""
    message = letter.message
    veil = desk.work.screen.veil_for_letter(message.subject, message.text, message.html_text)
    fields = {"From": [message.sender], "To": message.to, "Cc": message.cc, "Bcc": message.bcc}
    people = [f"{name}: {', '.join(one.email for one in of)}" for name, of in fields.items() if of]
    flags = [veil.line(flag.text) for flag in letter.flags]
    return [
        f"Subject: {veil.line(message.subject)}",
        *(["; ".join(flags)] if flags else []),
        *people,
        veil.text(message.text),
        *([f"As HTML:\n{veil.text(message.html_text)}"] if letter.html_differs else []),
    ]
