"""Google's questions reach a person, and only that person's choice goes back."""

import anyio
import pytest
from support.hosted import NobodyAnswered, Person, hosted, letter

from mailward.config import Capability
from mailward.errors import Conflict, NotAllowed, Unavailable
from mailward.mail.types import Criteria, Filter, Label
from mailward.providers.protocol import ALLOW_ONCE, DENY_ONCE, Detail, Query, ThreadRef

pytestmark = pytest.mark.anyio

ALWAYS = "ALLOW_TOOL_ALWAYS"

ACTS = {
    "search_threads": lambda it, mail: it.mailbox.list_threads(Query(), 5),
    "get_message": lambda it, mail: it.mailbox.get_messages([mail.id], Detail.FULL),
    "get_thread": lambda it, mail: it.mailbox.get_threads([ThreadRef(mail.id)], Detail.HEADERS),
    "update_message_labels": lambda it, mail: it.mailbox.relabel([mail.id], [], ["INBOX"]),
    "trash_message": lambda it, mail: it.mailbox.relabel([mail.id], ["TRASH"], ["INBOX"]),
    "mark_message_spam": lambda it, mail: it.mailbox.relabel([mail.id], ["SPAM"], ["INBOX"]),
    "create_filter": lambda it, mail: it.mailbox.create_filter(Filter(Criteria("a"), ("STARRED",))),
    "send_message": lambda it, mail: it.sender.send(letter(Subject="Hidden words"), ""),
}


def state_of(box):
    return box.history_id, len(box.filters), len(box.submissions)


@pytest.mark.parametrize("tool", ACTS)
async def test_one_yes_answers_one_question(google, box, tool):
    mail, before = box.receive(), state_of(box)
    async with hosted(google, box, Person(ALLOW_ONCE), reading_allowed=False) as it:
        await ACTS[tool](it, mail)
    (question,) = it.person.asked
    assert it.account.answers == [(tool, ALLOW_ONCE)]
    assert question.reading == tool.startswith(("get", "search")) == (state_of(box) == before)
    assert "Mailward" in question.title
    assert {ALLOW_ONCE, DENY_ONCE} <= dict(question.choices).keys()


@pytest.mark.parametrize("raised", [NobodyAnswered(), NotAllowed("Not answered yet.")])
@pytest.mark.parametrize("tool", ACTS)
async def test_what_ask_raises_passes_unchanged_and_nothing_happens(google, box, tool, raised):
    mail, before = box.receive(), state_of(box)
    async with hosted(google, box, Person(raised), reading_allowed=False) as it:
        with pytest.raises(type(raised)) as caught:
            await ACTS[tool](it, mail)
    assert caught.value is raised
    assert it.account.answers == []
    assert state_of(box) == before


@pytest.mark.parametrize("tool", ACTS)
async def test_a_refusal_reaches_google_and_ends_the_call(google, box, tool):
    mail, before = box.receive(subject="Hidden words"), state_of(box)
    async with hosted(google, box, Person(DENY_ONCE), reading_allowed=False) as it:
        with pytest.raises(NotAllowed, match="declined") as caught:
            await ACTS[tool](it, mail)
    assert it.account.answers == [(tool, DENY_ONCE)]
    assert state_of(box) == before
    assert "Hidden" not in caught.value.message + caught.value.hint


@pytest.mark.parametrize("ending", [DENY_ONCE, NobodyAnswered()])
async def test_a_batch_asks_no_more_once_it_has_been_stopped(google, box, ending):
    ids = [mail.id for mail in box.fill(12)]
    async with hosted(google, box, Person(ALLOW_ONCE, ALLOW_ONCE, ending, usual=ALLOW_ONCE)) as it:
        with pytest.raises((NotAllowed, NobodyAnswered)):
            await it.mailbox.relabel(ids, ["TRASH"], [])
    assert len(it.person.asked) == 3
    assert len(box.search("in:trash")) == 2


async def test_questions_come_one_at_a_time(google, box):
    ids = [mail.id for mail in box.fill(10)]
    async with hosted(google, box, Person(usual=ALLOW_ONCE)) as it:
        await it.mailbox.relabel(ids, ["TRASH"], [])
    assert (len(it.person.asked), it.person.most_at_once) == (10, 1)
    assert len({question.key for question in it.person.asked}) == 10


async def test_after_always_the_waiting_calls_go_on_unasked(google, box):
    ids = [mail.id for mail in box.fill(12)]
    async with hosted(google, box, Person(ALLOW_ONCE, ALWAYS), reading_allowed=False) as it:
        fetched = await it.mailbox.get_messages(ids, Detail.FULL)
    assert list(fetched.found) == ids
    assert len(it.person.asked) == 2


async def test_an_approved_act_does_not_wait_behind_a_reading_question(google, box):
    asked, sent = anyio.Event(), anyio.Event()

    class Slow(Person):
        async def __call__(self, question):
            if question.reading:
                asked.set()
                await sent.wait()
            return await super().__call__(question)

    async with hosted(google, box, Slow(usual=ALLOW_ONCE), reading_allowed=False) as it:
        with anyio.fail_after(10):
            async with anyio.create_task_group() as group:
                group.start_soon(it.mailbox.list_threads, Query(), 5)
                await asked.wait()
                await it.sender.send(letter(), "")
                sent.set()
    assert [tool for tool, _ in it.account.answers] == ["send_message", "search_threads"]


async def test_the_same_call_has_the_same_key(google, box):
    async with hosted(google, box, reading_allowed=False) as it:
        for text in ("a", "a", "b"):
            with pytest.raises(NobodyAnswered):
                await it.mailbox.list_threads(Query(text), 5)
    first, again, other = (question.key for question in it.person.asked)
    assert first == again != other


async def test_a_choice_that_was_not_offered_is_not_sent(google, box):
    mail = box.receive()
    async with hosted(google, box, Person(ALWAYS)) as it:
        with pytest.raises(Conflict):
            await it.mailbox.relabel([mail.id], ["TRASH"], [])
    assert it.account.answers == []


async def test_a_stale_answer_is_asked_for_again_not_replayed(google, box):
    google.hosted.of(box).stale_answers = 1
    async with hosted(google, box, Person(ALLOW_ONCE, ALLOW_ONCE)) as it:
        await it.sender.send(letter(), "")
    assert (len(it.person.asked), len(box.submissions)) == (2, 1)


async def test_endless_questions_stop_after_three(google, box):
    google.hosted.of(box).stale_answers = 99
    async with hosted(google, box, Person(usual=ALLOW_ONCE)) as it:
        with pytest.raises(Unavailable, match="Nothing was done"):
            await it.sender.send(letter(), "")
    assert (len(it.person.asked), box.submissions) == (3, [])


async def test_a_thread_allowed_once_raises_no_question_for_each_message(google, box):
    first = box.receive(body="One")
    for _ in range(5):
        box.receive(reply_to=first)
    async with hosted(google, box, Person(ALLOW_ONCE), reading_allowed=False) as it:
        fetched = await it.mailbox.get_threads([ThreadRef(first.id)], Detail.FULL)
    assert len(fetched.found[first.id].messages) == 6
    assert it.tools_called == ["get_thread", "get_thread", "get_message"]


async def test_answers_given_one_call_at_a_time_reach_mail_with_files(google, box):
    mail = box.receive(attachments=[("a.pdf", "application/pdf", b"%PDF")])
    person = Person(ALLOW_ONCE, NobodyAnswered(), ALLOW_ONCE)
    async with hosted(google, box, person, reading_allowed=False) as it:
        with pytest.raises(NobodyAnswered):
            await it.mailbox.get_messages([mail.id], Detail.FULL)
        assert (await it.mailbox.get_messages([mail.id], Detail.FULL)).found
    assert person.asked[1].key == person.asked[2].key


WRITES = {
    Capability.DRAFT: lambda mailbox, mail: mailbox.create_draft(letter(), ""),
    Capability.ORGANIZE: lambda mailbox, mail: mailbox.relabel([mail.id], ["Label_1"], []),
    Capability.FILTERS: lambda mailbox, mail: mailbox.filters(),
}


@pytest.mark.parametrize("needed", WRITES)
async def test_a_tool_outside_the_capabilities_is_never_posted(google, box, needed):
    mail = box.receive()
    async with hosted(google, box, capabilities=frozenset(Capability) - {needed}) as it:
        with pytest.raises(NotAllowed):
            await WRITES[needed](it.mailbox, mail)
    assert google.calls == []


async def test_the_processed_label_opens_labelling_but_not_trash_or_sending(google, box):
    mail, only_read = box.receive(), frozenset({Capability.READ})
    async with hosted(google, box, capabilities=only_read, processed_label="Seen") as it:
        seen = await it.mailbox.save_label(Label("", "Seen"))
        await it.mailbox.relabel([mail.id], [seen.id], [])
        with pytest.raises(NotAllowed):
            await it.mailbox.relabel([mail.id], ["TRASH"], [])
    assert mail.labels == {"INBOX", "UNREAD", seen.id}
    assert it.sender is None
