"""The cases in which it is easy to be wrong about who owes a reply."""

import time

import pytest

from mailward.app import App, Options
from mailward.practice.large.templates import template

pytestmark = pytest.mark.anyio

BULK = {"List-Unsubscribe": "<https://example.net/u>"}
GROUP = {"List-Id": "<maps.lists.example>", "List-Post": "<mailto:maps@lists.example>"}


def ago(days):
    return time.time() - days * 86_400


async def subjects(world, view="needs_reply", **serving):
    async with world.serve(**serving) as assistant:
        result = await assistant.triage_mail(view=view)
    assert result["complete"]
    return sorted(row["subject"] for row in result["threads"])


def react(box, to, sender, labels):
    parent = to.header("Message-ID")
    mail = template(
        *(sender, to.header("From"), f"Re: {to.header('Subject')}", "👍\n\nReacted via Gmail"),
        (("In-Reply-To", parent), ("References", parent)),
        ("text/vnd.google.email-reaction+json", '{"emoji":"👍","version":1}'.encode()),
    )
    return box.add(mail.text, labels)


async def test_a_post_to_a_group_needs_a_reply_if_the_owner_knows_its_author(world, box, via):
    def post(author, subject, **more):
        headers = GROUP | more.pop("headers", {})
        return box.receive(author, "maps@lists.example", subject=subject, headers=headers, **more)

    box.write("bo@example.org", received=ago(200))
    post("bo@example.org", "Correspondent")
    post("noor@example.com", "Colleague")
    post("Bo via Maps <maps@lists.example>", "Rewritten", headers={"Reply-To": "bo@example.org"})
    post("ivo@example.net", "Stranger")
    post("no-reply@example.com", "Program")
    post("ivo@example.net", "Re: Mine", reply_to=box.write("maps@lists.example", subject="Mine"))
    assert await subjects(world) == ["Colleague", "Correspondent", "Re: Mine", "Rewritten"]


async def test_a_forward_answers_only_someone_whom_it_reaches(world, box, via):
    for subject, to in (("Passed on", "bo@example.org"), ("Copied", "bo@x.org, ana@example.org")):
        asked = box.receive(subject=subject, received=ago(5))
        box.write(to, subject=f"Fwd: {subject}", reply_to=asked, received=ago(1))
    for n in range(12):  # quicker answers, so that only its subject gives the forward away
        box.write(reply_to=box.receive(received=ago(4 - n / 10)), received=ago(3.99 - n / 10))
    assert await subjects(world) == ["Passed on"]


async def test_a_late_out_of_office_reply_is_no_answer(world, box):
    asked = box.receive(subject="Question", received=ago(5))
    for n in range(12):
        box.write(reply_to=box.receive(received=ago(4 - n / 10)), received=ago(3.99 - n / 10))
    away = {"Auto-Submitted": "auto-replied"}
    box.add(
        box.write(subject="Out of office Re: Question", headers=away, labels=["TRASH"]).raw,
        ["SENT"],
        thread_id=asked.thread_id,
    )
    assert await subjects(world) == ["Question"]


async def test_a_sender_is_ruled_out_unread_unless_the_owner_has_written_to_it(
    world, google, box, via
):
    box.write("shop@example.net", received=ago(300))
    box.fill(150, "news@example.net", headers=BULK, received=ago(3))
    box.fill(15, "shop@example.net", headers=BULK, received=ago(2))
    box.receive("shop@example.net", subject="Your question")
    box.fill(12, "ivo@example.net", to="maps@lists.example", headers=GROUP, received=ago(1))
    box.receive("ivo@example.net", subject="Off the list")
    assert await subjects(world) == ["Off the list", "Your question"]
    assert sum(call.method.endswith((".get", "get_message")) for call in google.calls) < 45


async def test_an_answer_to_the_owner_counts_whatever_its_category(world, box):
    box.receive(reply_to=box.write(subject="Quote"), labels=["INBOX", "CATEGORY_PROMOTIONS"])
    assert await subjects(world) == ["Re: Quote"]


async def test_a_reaction_needs_no_reply_and_awaits_none(world, box):
    react(box, box.write(subject="Liked"), "ana@example.org", ["INBOX"])
    react(box, box.receive(subject="I liked it"), box.address, ["SENT"])
    react(box, box.receive(subject="Still open"), "bo@example.org", ["INBOX"])
    box.receive(reply_to=box.write(subject="Words"), body="👍 And when?", html="👍 And when?")
    assert await subjects(world) == ["Re: Words", "Still open"]
    assert await subjects(world, "awaiting_reply") == []


async def test_a_reaction_is_no_attachment(world, box):
    liked = react(box, box.write(subject="Liked"), "ana@example.org", ["INBOX"])
    async with world.serve() as assistant:
        (message,) = (await assistant.read_mail(message_ids=[liked.id]))["messages"]
    assert "👍" in message["body"] and "attachments" not in message


async def test_later_mail_outside_the_fence_ends_the_wait_for_an_answer(world, box):
    inside = ["Leads"]
    box.receive(reply_to=box.write(subject="Answered", labels=inside))
    box.receive(reply_to=box.write(reply_to=box.receive(subject="Both outside", labels=inside)))
    box.write(reply_to=box.receive(subject="Mine outside", labels=inside))
    box.write(subject="Silent", labels=inside)
    assert await subjects(world, "awaiting_reply", label="Leads") == ["Mine outside", "Silent"]


async def test_a_busy_sender_that_must_be_read_does_not_keep_people_off_the_first_page(world, box):
    box.write("shop@example.net", received=ago(300))
    box.fill(260, "shop@example.net", headers=BULK, received=ago(2))
    box.receive(subject="Question")
    async with world.serve() as assistant:
        page = await assistant.triage_mail(view="needs_reply")
    assert ([row["subject"] for row in page["threads"]], page["complete"]) == (["Question"], False)


async def test_the_view_names_later_mail_outside_the_fence_by_id(world, box):
    earlier = box.receive()
    lead = box.receive(reply_to=earlier, labels=["Leads"])
    box.write(reply_to=lead)
    box.receive(reply_to=lead, labels=["Leads"])
    outside = box.receive(reply_to=lead)
    app = App(world.home, Options(overrides={"label": "Leads"}))
    (services,) = app.router().served
    try:
        assert await services.context.mail.later_outside(lead.thread_id, lead.id) == [outside.id]
    finally:
        await services.close()
        await app.close()
