"""A snippet has no line breaks and may lack the cue, yet shows no secret that the body masks."""

import pytest
from view.test_masking import CODES, LINKS, case

pytestmark = pytest.mark.anyio

FILLER = "We are glad to have you with us. "
SHAPES = ["4821", "48291", "482 913", "48291375", "F7K2Q", "a8f3k2", "X7K9P2", "QXZ-PLM", "QXZP"]
ALONE = [
    f"Welcome\tHi Sam,\n\n{{{code}}}\n\n{following} {FILLER * 3}{padding}"
    "\nEnter the verification code above."
    for code in SHAPES
    for following in ("Thanks.", "thanks.", "(thanks)")
    for padding in ("", " ".join(["and so on"] * 9))
]
BELOW = [f"Welcome\tEnter the code below to sign in\n\n{{{code}}}\n\nthanks" for code in SHAPES]


@pytest.mark.parametrize("samples", [CODES + LINKS, ALONE + BELOW], ids=["cued", "alone"])
async def test_a_row_hides_what_reading_hides(world, box, samples):
    secrets = {}
    for marked in samples:
        (*subject, body), secret = case(marked)
        secrets[box.receive(subject="".join(subject), body=body).id] = (secret, marked)
    async with world.serve() as assistant:
        page = await assistant.search_mail()
        rows = page["threads"]
        while cursor := page.get("next_cursor"):
            page = await assistant.search_mail(cursor=cursor)
            rows += page["threads"]
        leaks, masked = [], 0
        for row in rows:
            secret, marked = secrets[row["message_id"]]
            (shown,) = (await assistant.read_mail(message_ids=[row["message_id"]]))["messages"]
            if secret not in shown["body"]:
                masked += 1
                leaks += [marked] if secret in row["snippet"] else []
    assert leaks == [] and masked > 0.9 * len(samples)
