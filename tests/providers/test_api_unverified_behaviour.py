"""The REST adapter against the practice mailbox, with the unknowns turned the other way."""

import re

import pytest

from mailward.practice.errors import Refusal
from mailward.practice.rest import api
from mailward.practice.rest.context import Context
from mailward.practice.wire import Response
from mailward.providers.protocol import Detail

pytestmark = pytest.mark.anyio


def without(value, *names):
    if isinstance(value, list):
        return [without(each, *names) for each in value]
    if not isinstance(value, dict):
        return value
    return {name: without(each, *names) for name, each in value.items() if name not in names}


def reword(patch, change):
    trim = api.trim
    patch.setattr(api, "trim", lambda value, mask: change(trim(value, mask)))


def masks_ignored(google, patch):
    patch.setattr(api, "parse_mask", lambda text: {})


def flat_masks_only(google, patch):
    def refuse(call):
        if call.params.get("fields", "").count("(") > 1:
            raise Refusal(400, "Invalid field selection")

    google.on("*", refuse)


def no_versions(google, patch):
    def change(reply):
        is_profile = reply and "emailAddress" in reply
        return reply if is_profile else without(reply, "historyId", "sizeEstimate")

    reword(patch, change)


def short_pages(google, patch):
    number = Context.number
    patch.setattr(
        Context,
        "number",
        lambda self, name, *rest: 1 if name == "maxResults" else number(self, name, *rest),
    )


def no_batches(google, patch):
    google.mount("/batch/gmail/v1", lambda request: Response(501))


def small_numbers_are_no_dates(google, patch):
    def refuse(call):
        if re.search(r"after:[0-9]{1,4}\b", call.params.get("q", "")):
            raise Refusal(400, "Invalid query")

    google.on("*", refuse)


@pytest.fixture(
    params=[
        masks_ignored,
        flat_masks_only,
        no_versions,
        short_pages,
        no_batches,
        small_numbers_are_no_dates,
    ]
)
def reading(request, google, monkeypatch):
    request.param(google, monkeypatch)


@pytest.mark.usefixtures("reading")
async def test_a_days_work(world, box):
    answered = box.receive(subject="Answered", body="Hello")
    box.write(reply_to=answered)
    mail = box.receive(subject="Offer", body="Hello")
    before = set(mail.labels)
    async with world.serve() as assistant:
        rows = (await assistant.search_mail(query="in:inbox"))["threads"]
        assert [row["count"] for row in rows] == [1, 2]
        rows = (await assistant.triage_mail(view="needs_reply", days=36_500))["threads"]
        assert [row["subject"] for row in rows] == ["Offer"]
        assert (await assistant.triage_mail(view="senders", days=36_500))["count"] == 2

        reply = {"in_reply_to": mail.id, "body": "Yes."}
        (draft,) = (await assistant.save_drafts(messages=[reply]))["drafts"]
        (read,) = (await assistant.read_mail(message_ids=[draft["draft_id"]]))["messages"]
        assert (read["body"], read["thread_id"]) == ("Yes.", mail.thread_id)

        change = await assistant.organize_mail(query="in:inbox", actions=["star"], spare=True)
        assert (mail.labels, "STARRED" in answered.labels) == (before | {"STARRED"}, False)
        await assistant.undo_change(change_id=change["change_id"])
        assert mail.labels == before


async def test_short_pages_hide_no_mail_and_confirm_no_code(world, google, box, monkeypatch):
    far_down = "We are glad to have you with us. " * 12 + "Your verification code is 739184."
    mails = [box.receive(body=body) for body in (far_down, far_down, far_down, "We are glad.")]
    short_pages(google, monkeypatch)
    async with world.serve() as assistant:
        found = await assistant.search_mail(query="glad")
        guessed = await assistant.search_mail(query="739184")
    assert {row["thread_id"] for row in found["threads"]} == {mail.thread_id for mail in mails}
    assert guessed["threads"] == []


@pytest.mark.parametrize(
    ("status", "tries"), [(404, 1), (405, 1), (501, 1), (200, 2), (302, 2), (400, 2), (415, 2)]
)
async def test_a_batch_that_is_not_understood_goes_singly(google, box, connect_api, status, tries):
    asked = []
    google.mount("/batch/gmail/v1", lambda it: asked.append(it) or Response(status, b"<html>"))
    ids = [message.id for message in box.fill(5)]
    mailbox, _ = connect_api()
    for _ in range(2):
        assert list((await mailbox.get_messages(ids, Detail.HEADERS)).found) == ids
    assert (len(asked), len(google.calls)) == (tries, 10)


async def test_history_is_whole_and_moves_on(google, box, connect_api, monkeypatch):
    mailbox, _ = connect_api()
    mail = box.receive()
    marker = await mailbox.sync_token()
    box.relabel(mail.id, remove=["INBOX"])
    box.relabel(mail.id, add=["STARRED"])
    no_versions(google, monkeypatch)
    history = await mailbox.changes_since(marker)
    assert [(each.added, each.removed) for each in history.events] == [
        (set(), {"INBOX"}),
        ({"STARRED"}, set()),
    ]
    after = await mailbox.changes_since(history.sync_token)
    assert (after.events, after.sync_token) == ([], history.sync_token)
