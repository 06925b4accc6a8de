"""Each method of the view leaves hidden mail out by itself, and takes no outage for a no."""

from dataclasses import replace

import pytest
from support.organizing import ids

from mailward.app import App
from mailward.errors import Invalid, LimitReached, NotAllowed, NotFound, Unavailable
from mailward.jobs.records import Grant
from mailward.mail.types import Headers
from mailward.providers.protocol import Detail, Query, ThreadRef
from mailward.view.fence import FEW
from mailward.view.files import savable_source

pytestmark = pytest.mark.anyio
BANK = "alerts@bank.example"


@pytest.fixture
async def view_of(world, box):
    app = App(world.home)
    yield lambda fence="": app.services(box.address, Grant(("read",), fence)).context.mail
    await app.close()


def draft_to(box, address):
    return box.add_draft(f"To: {address}\r\nSubject: Mine\r\n\r\nMy own words".encode())


async def test_many_ids_are_held_to_the_fence(box, view_of):
    inside, outside = box.fill(FEW, labels=["Leads"]), box.fill(2)
    assert await view_of("Leads").among(ids(inside + outside)) == ids(inside)


async def test_a_system_label_is_no_fence(view_of):
    with pytest.raises(Invalid, match="reserves"):
        await view_of("INBOX").label_ids()


async def test_filters_are_not_listed_under_a_fence(box, view_of):
    with pytest.raises(NotAllowed, match="not available here"):
        await view_of("Leads").filters()


async def test_under_a_fence_only_mailwards_own_drafts_and_sends_are_there(box, view_of):
    box.receive(labels=["Leads"])
    view, (ours, _) = view_of("Leads"), (box.write(), box.write())
    view._own.note_sent(ours.id)
    owners, first, second = (draft_to(box, "bo@example.org") for _ in range(3))
    assert ids(await view.own_matches(Query())) == [ours.id]
    for each in (first, second):
        view._own.note_draft(each, box.drafts[each].id, each, False)
    assert set(ids(await view.drafts())) == {first, second}
    assert ids(await view.drafts_among([owners, first])) == [first]
    with pytest.raises(NotFound):
        await view.get_draft(owners)


async def test_a_draft_to_a_withheld_sender_is_not_there(world, box, view_of):
    world.configure(withhold_from=[BANK])
    hidden, shown = draft_to(box, BANK), draft_to(box, "bo@example.org")
    assert ids(await view_of().drafts()) == [shown]
    with pytest.raises(NotFound):
        await view_of().get_draft(hidden)


async def test_later_mail_outside_is_only_what_is_hidden(box, view_of):
    first = box.receive(labels=["Leads"])
    box.receive(reply_to=first, labels=["Leads"])
    outside = box.receive(reply_to=first)
    assert await view_of("Leads").later_outside(first.thread_id, first.id) == [outside.id]


async def test_more_than_a_call_can_check_is_refused_or_narrowed(world, box, view_of, monkeypatch):
    monkeypatch.setattr("mailward.view.withholding.MAX_HEADERS_READ", 2)
    world.configure(withhold_from=[BANK])
    shown, hidden = ids(box.fill(6)), ids(box.fill(3, BANK))
    withholding = view_of().withholding
    assert await withholding.without(shown + hidden) == shown
    for _ in range(2):  # each call goes on from the last
        with pytest.raises(LimitReached):
            await withholding.without(shown, exactly=True)
    assert await withholding.without(shown, exactly=True) == shown


QUESTIONS = {
    "among": lambda view, mail: view.among([mail.id]),
    "without": lambda view, mail: view.withholding.without([mail.id]),
    "get_message": lambda view, mail: view.get_message(mail.id, Detail.HEADERS),
    "later_outside": lambda view, mail: view.later_outside(mail.thread_id, mail.id),
    "any_match": lambda view, mail: view.outside.any_match("in:sent", bool),
    "any_later": lambda view, mail: view.outside.any_later(mail.thread_id, mail.id, bool),
    "written_in": lambda view, mail: view.outside.written_in([mail.thread_id]),
    "written_to_among": lambda view, mail: view.outside.written_to_among(["ana@example.org"]),
}


@pytest.mark.parametrize("question", QUESTIONS)
async def test_mail_that_cannot_be_read_is_not_taken_for_absent(
    world, google, box, view_of, question
):
    world.configure(withhold_from=[BANK], gmail={"backoff_seconds": 0.001})
    view, mail = view_of(), box.write("ana@example.org")
    view._mailbox.just_listed = lambda ids: list(map(ThreadRef, ids))  # as on the hosted way
    for method in ("messages.get", "threads.get"):
        google.fail(method, 503, times=None)
    with pytest.raises(Unavailable):
        await QUESTIONS[question](view, mail)


async def test_the_source_of_a_message_with_a_code_is_not_given_out(box, view_of):
    mail, view = box.receive(body="Your verification code is 482913."), view_of()
    with pytest.raises(NotAllowed, match="source"):
        await savable_source(view, await view.get_message(mail.id, Detail.FULL))


async def test_a_thread_that_came_without_a_header_still_loses_what_is_withheld(
    world, box, view_of
):
    def without_sender(message):
        fields = tuple(field for field in message.headers.fields if field[0] != "Sender")
        return replace(message, headers=Headers(fields), partial_headers=True)

    async def get_threads(refs, detail):
        fetched = await real(refs, detail)
        found = {
            key: replace(thread, messages=tuple(map(without_sender, thread.messages)))
            for key, thread in fetched.found.items()
        }
        return replace(fetched, found=found)

    world.configure(withhold_from=[BANK])
    first, view = box.receive(), view_of()
    box.receive("clerk@example.org", headers={"Sender": BANK}, reply_to=first)
    real, view._mailbox.get_threads = view._mailbox.get_threads, get_threads
    fetched = await view.get_threads([ThreadRef(first.thread_id)], Detail.HEADERS)
    assert ids(fetched.found[first.thread_id].messages) == [first.id]
