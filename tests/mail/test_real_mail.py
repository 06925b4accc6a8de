"""Public test mail with model-labelled expectations, read as raw MIME and as Gmail's tree."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from mailward.mail.mime.headers import decode_header, is_bounce, sender_of, subject_of
from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import attachments_of, is_body, part_text
from mailward.mail.reading import notes
from mailward.mail.reading.render import render
from mailward.mail.types import Headers

EXPECTED = Path(__file__).resolve().parents[3] / "shared" / "mail" / "expected.json"
CASES = json.loads(EXPECTED.read_text(encoding="utf-8")) if EXPECTED.exists() else {"absent": {}}


def as_gmail_gives_it(part):
    data = part.data if is_body(part) else None
    if data is not None and part.content_type.startswith("text/"):
        data = part_text(part).encode()
    return replace(
        part,
        headers=Headers(tuple((name, decode_header(value)) for name, value in part.headers.fields)),
        data=data,
        transcoded=True,
        children=tuple(map(as_gmail_gives_it, part.children)),
    )


@pytest.mark.parametrize("shape", [lambda root: root, as_gmail_gives_it], ids=["raw", "tree"])
@pytest.mark.parametrize("name", CASES)
def test_real_mail_gives_its_expected_values(shared, name, shape):
    expected = CASES[name]
    root = shape(parse_message((shared / "mail" / name).read_bytes()))
    rendered = render(root)
    text, full_text = (" ".join(body.split()) for body in (rendered.text, rendered.full_text))

    assert expected["subject"] in (None, subject_of(root.headers))
    assert expected["from"] is None or sender_of(root.headers).key == expected["from"].lower()
    assert set(expected["attachments"]) <= {part.filename for part in attachments_of(root)}
    assert [wanted for wanted in expected["contains"] if wanted not in text] == []
    assert [old for old in expected["quoted"] if old in text or old not in full_text] == []
    assert not {notes.UNREADABLE, notes.PAST_LIMIT, notes.NOT_FETCHED} & set(rendered.notes)
    assert expected["kind"] != "bounce" or is_bounce(root.headers)
