"""The gmail-mcp tools that change mail, labels and filters."""

import pytest
from mcp.types import ElicitResult
from support.gmail_mcp import field, gmail_mcp

from mailward.policy.capabilities import MODIFY

pytestmark = pytest.mark.anyio

UNKNOWN = "0123456789abcdef"


@pytest.fixture
async def assistant(world):
    world.configure(approval={"channels": ["terminal"]})
    async with gmail_mcp(world) as assistant:
        yield assistant


def tally(text):
    return tuple(int(field(text, name).split()[0]) for name in ("processed", "process"))


async def test_modify_email_and_the_owners_undo(world, box, assistant):
    mail, work = box.receive(), box.label("Work")
    answer = await assistant.modify_email(
        messageId=mail.id, labelIds=[work], addLabelIds=["STARRED"], removeLabelIds=["UNREAD"]
    )
    assert mail.id in answer
    assert set(mail.labels) == {"INBOX", "STARRED", work}
    async with world.owner() as owner:
        await owner.finish((await owner.undo(owner.undoable()[0], "terminal")).restoring)
    assert set(mail.labels) == {"INBOX", "UNREAD"}
    await assistant.modify_email(messageId=mail.id, addLabelIds=["TRASH"])
    assert "TRASH" in mail.labels


async def test_modify_email_reports_what_it_could_not_do(box, assistant):
    mail, draft = box.receive(), box.drafts[box.add_draft(b"Subject: a\r\n\r\nb")]
    for message_id, label, cause in [
        (UNKNOWN, "STARRED", "no such message"),
        (draft.id, "STARRED", "draft"),
        (mail.id, "Label_9", "list_email_labels"),
    ]:
        refusal = await assistant.refused("modify_email", messageId=message_id, labelIds=[label])
        assert cause in refusal


async def test_modify_thread(box, assistant):
    first = box.receive()
    second, other = box.receive(reply_to=first), box.receive(subject="Other")
    await assistant.modify_thread(threadId=first.thread_id, removeLabelIds=["INBOX"])
    assert ["INBOX" in each.labels for each in (first, second, other)] == [False, False, True]


@pytest.mark.parametrize("size", [3, 40])
async def test_batch_modify_emails_names_its_failures(box, assistant, size):
    mails = [box.receive() for _ in range(size)]
    box.relabel(mails[0].id, ["STARRED"])
    ids = [*(each.id for each in mails), UNKNOWN]
    answer = await assistant.batch_modify_emails(messageIds=ids, addLabelIds=["STARRED"])
    assert tally(answer) == (size, 1)
    assert f"- {UNKNOWN}... (There is no such message.)" in answer
    assert all("STARRED" in each.labels for each in mails)
    assert tally(await assistant.batch_modify_emails(messageIds=[], addLabelIds=["X"])) == (0, 0)


async def test_a_batch_that_gmail_refuses_is_not_sent_again(box, google, assistant):
    mails = [box.receive() for _ in range(3)]
    google.fail("messages.batchModify", 400)
    ids = [each.id for each in mails]
    await assistant.refused("batch_modify_emails", messageIds=ids, addLabelIds=["STARRED"])
    assert [call.method for call in google.calls].count("messages.batchModify") == 1
    assert not any("STARRED" in each.labels for each in mails)


async def test_move_to_spam(box, assistant):
    mail = box.receive()
    assert mail.id in await assistant.move_to_spam(messageId=mail.id)
    assert set(mail.labels) == {"SPAM", "UNREAD"}


async def test_move_to_spam_batch_waits_past_the_owners_threshold(world, box, assistant):
    mails = [box.receive() for _ in range(30)]
    ids = [each.id for each in mails]
    assert tally(await assistant.move_to_spam_batch(messageIds=ids[:2])) == (2, 0)
    request = await assistant.waiting("move_to_spam_batch", messageIds=ids[2:])
    assert sum("SPAM" in each.labels for each in mails) == 2
    await world.approve(request)
    assert all("SPAM" in each.labels for each in mails)
    assert tally(await assistant.move_to_spam_batch(messageIds=ids[2:])) == (28, 0)


async def test_delete_email_needs_the_owner(world, box, assistant):
    mail = box.receive()
    request = await assistant.waiting("delete_email", messageId=mail.id)
    assert mail.id in box.messages
    await world.approve(request)
    assert mail.id not in box.messages
    assert "deleted" in await assistant.delete_email(messageId=mail.id)
    assert "no such" in await assistant.refused("delete_email", messageId=mail.id)


async def test_deletes_that_are_approved_within_the_call_report_it(world, box):
    one, *others = ids = [box.receive().id for _ in range(3)]
    async with approving(world) as assistant:
        assert one in await assistant.delete_email(messageId=one)
        assert tally(await assistant.batch_delete_emails(messageIds=ids)) == (2, 1)
        assert tally(await assistant.batch_delete_emails(messageIds=others)) == (0, 2)
    assert not box.messages


def approving(world):
    async def yes(context, params):
        return ElicitResult(action="accept", content={"approve": True})

    world.configure(approval={"channels": ["client"]})
    return gmail_mcp(world, elicitation_callback=yes)


async def test_labels_are_made_listed_found_and_changed(box, assistant):
    made = await assistant.create_label(name="Work", labelListVisibility="labelHide")
    label_id = field(made, "ID")
    assert (field(made, "Name"), field(made, "Type")) == ("Work", "user")
    assert box.labels[label_id].in_label_list == "labelHide"
    assert "exists" in await assistant.refused("create_label", name="work")

    found = await assistant.get_or_create_label(name="WORK")
    assert ("found existing" in found, field(found, "ID")) == (True, label_id)
    new = await assistant.get_or_create_label(name="Home")
    assert ("created new" in new, field(new, "ID")) == (True, box.label_named("Home").id)

    await assistant.update_label(id=label_id, name="Job", messageListVisibility="hide")
    label = box.labels[label_id]
    shown = (label.name, label.in_label_list, label.in_message_list)
    assert shown == ("Job", "labelHide", "hide")
    await assistant.refused("update_label", id="INBOX", name="Mine")

    system, own = (await assistant.list_email_labels()).split("User Labels:")
    assert f"Found {len(box.labels)} labels ({len(box.labels) - 2} system, 2 user)" in system
    assert "ID: INBOX\nName: INBOX" in system
    assert f"ID: {label_id}\nName: Job" in own


async def test_delete_label_works_with_the_modify_scope(world, box):
    world.connect(box, [MODIFY])
    world.configure(approval={"channels": ["terminal"]})
    work, home = box.label("Work"), box.label("Home")
    async with gmail_mcp(world) as assistant:
        assert "own labels" in await assistant.refused("delete_label", id="INBOX")
        request = await assistant.waiting("delete_label", id=work)
    assert work in box.labels
    await world.approve(request)
    async with approving(world) as assistant:
        assert '"Home"' in await assistant.delete_label(id=home)
    assert not {work, home} & set(box.labels)


async def test_a_filter_is_made_listed_shown_and_deleted(box, assistant):
    work = box.label("Work")
    criteria = {"from": "ana@example.org", "negatedQuery": "lunch", "hasAttachment": True}
    made = await assistant.create_filter(
        criteria=criteria | {"sizeComparison": "unspecified"}, action={"addLabelIds": [work]}
    )
    filter_id = field(made, "ID")
    rule = {"id": filter_id, "criteria": criteria, "action": {"addLabelIds": [work]}}
    assert box.filters == {filter_id: rule}
    shown = await assistant.get_filter(filterId=filter_id)
    assert (
        field(shown, "Criteria")
        == "from: ana@example.org, negatedQuery: lunch, hasAttachment: true"
    )
    assert field(shown, "Actions") == f"addLabelIds: {work}"
    assert await assistant.list_filters() == f"Found 1 filters:\n\n{shown}"
    assert filter_id in await assistant.delete_filter(filterId=filter_id)
    assert box.filters == {}
    assert "no such filter" in await assistant.refused("get_filter", filterId=filter_id)


async def test_a_filter_never_forwards_and_hides_only_with_approval(world, box, assistant):
    criteria = {"from": "ana@example.org"}
    forward = {"forward": "bo@example.org"}
    assert "forwards" in await assistant.refused("create_filter", criteria=criteria, action=forward)
    archive = {"criteria": criteria, "action": {"removeLabelIds": ["INBOX"]}}
    request = await assistant.waiting("create_filter", **archive)
    assert box.filters == {}
    await world.approve(request)
    assert [field(await assistant.create_filter(**archive), "ID")] == list(box.filters)


@pytest.mark.parametrize(
    ("template", "given", "criteria", "added", "removed"),
    [
        ("fromSender", {"senderEmail": "a@example.org"}, {"from": "a@example.org"}, [], None),
        ("fromSender", {"senderEmail": "a", "archive": True}, {"from": "a"}, [], ["INBOX"]),
        ("withSubject", {"subjectText": "a", "markAsRead": True}, {"subject": "a"}, [], ["UNREAD"]),
        ("withAttachments", {}, {"hasAttachment": True}, [], None),
        ("largeEmails", {"sizeInBytes": 9}, {"size": 9, "sizeComparison": "larger"}, [], None),
        (
            "containingText",
            {"searchText": 'a" OR "b', "markImportant": True},
            {"query": '"a  OR  b"'},
            ["IMPORTANT"],
            None,
        ),
        ("mailingList", {"listIdentifier": "d"}, {"query": "list:d OR subject:[d]"}, [], ["INBOX"]),
        (
            "mailingList",
            {"listIdentifier": "d", "archive": False},
            {"query": "list:d OR subject:[d]"},
            [],
            None,
        ),
    ],
)
async def test_the_templates(world, box, template, given, criteria, added, removed):
    work = box.label("Work")
    async with approving(world) as assistant:
        answer = await assistant.create_filter_from_template(
            template=template, parameters=given | {"labelIds": [work]}
        )
    rule = box.filters[field(answer, "ID")]
    assert (field(answer, "Template"), rule["criteria"]) == (template, criteria)
    assert rule["action"]["addLabelIds"] == [*added, work]
    assert rule["action"].get("removeLabelIds") == removed


async def test_a_template_names_the_parameter_it_lacks(assistant):
    arguments = {"template": "fromSender", "parameters": {"labelIds": ["STARRED"]}}
    assert "senderEmail" in await assistant.refused("create_filter_from_template", **arguments)
