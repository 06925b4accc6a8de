"""What reading through the REST adapter costs, and the shapes that Gmail's answers may take."""

import asyncio
import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.errors import AnswerLost, Unavailable
from mailward.mail.mime.parts import attachments_of
from mailward.mail.reading.notes import NOT_FETCHED
from mailward.mail.reading.render import render
from mailward.mail.types import Address, Alias
from mailward.practice.wire import Response
from mailward.providers.gmail_api.batch import unpack
from mailward.providers.protocol import Detail, Query, ThreadRef

pytestmark = pytest.mark.anyio

API = "/gmail/v1/users/me/"


@pytest.fixture
def mailbox(connect_api):
    return connect_api()[0]


def cost(google):
    spent = google.requests, google.units
    google.reset_counts()
    return spent


async def search(mailbox, detail=Detail.HEADERS):
    page = await mailbox.list_threads(Query(), 20)
    return list((await mailbox.get_threads(page.items, detail)).found.values())


async def read(mailbox, message_id):
    return (await mailbox.get_messages([message_id], Detail.FULL)).found[message_id]


def answer(google, path, value):
    google.mount(API + path, lambda request: Response.json(value))


def full(payload):
    return {"id": "a1", "threadId": "a1", "internalDate": "0", "payload": payload}


def inline(data):
    return {"size": len(data), "data": base64.urlsafe_b64encode(data).decode().rstrip("=")}


async def test_a_repeated_search_is_one_request_and_never_stale(google, box, mailbox):
    newest = box.fill(25)[-1]
    first = await search(mailbox)
    assert cost(google) == (2, 10 + 20 * 40)
    assert await search(mailbox) == first
    assert cost(google) == (1, 10)
    box.relabel(newest.id, ["STARRED"], ["UNREAD"])
    assert (await search(mailbox))[0].messages[0].labels == {"INBOX", "STARRED"}
    assert cost(google) == (2, 10 + 40)


async def test_our_own_change_shows_even_under_an_old_version(box, mailbox):
    message = box.receive()
    refs = (await mailbox.list_threads(Query(), 1)).items
    await mailbox.get_threads(refs, Detail.HEADERS)
    await mailbox.relabel([message.id], ["STARRED"], [])
    thread = (await mailbox.get_threads(refs, Detail.HEADERS)).found[message.thread_id]
    assert "STARRED" in thread.messages[0].labels


async def test_a_thread_read_in_full_is_not_paid_for_again(google, box, mailbox):
    first = box.receive(body="One")
    second = box.receive(body="Two", reply_to=first)
    await search(mailbox, Detail.FULL)
    assert cost(google) == (2, 10 + 120)
    await search(mailbox)
    await search(mailbox, Detail.FULL)
    assert cost(google) == (2, 20)
    box.receive(body="Three", reply_to=second)
    box.relabel(first.id, ["STARRED"])
    (thread,) = (await mailbox.get_threads([ThreadRef(first.id)], Detail.FULL)).found.values()
    assert cost(google) == (2, 40 + 60)
    assert [render(message.root).text for message in thread.messages] == ["One", "Two", "Three"]
    assert "STARRED" in thread.messages[0].labels
    assert (await search(mailbox))[0].messages[0].headers.get("Subject") == "Hi"
    assert cost(google) == (1, 10)


async def test_a_second_read_fetches_only_the_labels(google, box, mailbox):
    message = box.receive(body="Hello.")
    first = await read(mailbox, message.id)
    assert cost(google) == (1, 60)
    box.relabel(message.id, [], ["UNREAD"])
    second = await read(mailbox, message.id)
    assert cost(google) == (1, 20)
    assert (second.root, second.headers, second.labels) == (first.root, first.headers, {"INBOX"})
    box.delete(message.id)
    assert not (await mailbox.get_messages([message.id], Detail.FULL)).found


async def test_a_body_held_back_is_fetched_and_a_file_is_not(google, box, mailbox):
    google.rest.inline_limit = 10
    files = [("a.pdf", "application/pdf", b"%PDF" * 100)]
    message = box.receive(body="Doors open 19:30", attachments=files)
    root = (await read(mailbox, message.id)).root
    assert cost(google) == (2, 60 + 20)
    assert render(root).text == "Doors open 19:30"
    (part,) = attachments_of(root)
    assert (part.data, part.size) == (None, 400)
    assert await mailbox.get_part(message.id, part.id) == b"%PDF" * 100
    assert cost(google) == (1, 20)
    google.fail("attachments.get", 400, message="Invalid attachment token")
    assert await mailbox.get_part(message.id, part.id) == b"%PDF" * 100
    assert cost(google) == (3, 60 + 20)


async def test_a_body_that_will_not_come_spoils_only_its_own_message(google, box, mailbox):
    google.rest.inline_limit = 10
    first = box.receive(body="Short.")
    second = box.receive(body="Doors open 19:30", reply_to=first)
    google.fail("attachments.get", 500, times=None)
    for _ in range(2):
        (thread,) = await search(mailbox, Detail.FULL)
        good, bad = (render(message.root) for message in thread.messages)
        assert (good.text, bad.notes) == ("Short.", (NOT_FETCHED,))
    google.clear_faults()
    google.fail("attachments.get", 400, message="Invalid attachment token", times=None)
    assert render((await read(mailbox, second.id)).root).text == "Doors open 19:30"


async def test_very_many_bodies_cost_one_raw_message(google, box, mailbox):
    google.rest.inline_limit = 1
    parts = "".join(f"--b\r\n\r\nPart {n}\r\n" for n in range(50))
    message = box.add(f"Content-Type: multipart/mixed; boundary=b\r\n\r\n{parts}--b--".encode())
    text = render((await read(mailbox, message.id)).root).text
    assert [line for line in text.splitlines() if line] == [f"Part {n}" for n in range(50)]
    assert cost(google) == (2, 120)


async def test_inline_text_is_fetched_in_its_own_charset(box, mailbox):
    body = "会議".encode("shift_jis")
    message = box.add(b"Content-Type: text/plain; charset=shift_jis\r\n\r\n" + body)
    assert (await read(mailbox, message.id)).root.transcoded
    assert await mailbox.get_part(message.id, "") == body


@pytest.mark.parametrize("label", ["iso-8859-1", "windows-1252"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Café ©2002 – ‘so’", "utf-8"), ("Café ©2002", "latin-1"), ("Ã la carte", "latin-1")],
)
async def test_text_under_a_western_label_reads_right(box, mailbox, label, text, encoding):
    message = box.add(f"Content-Type: text/plain; charset={label}\r\n\r\n{text}".encode(encoding))
    assert render((await read(mailbox, message.id)).root).text == text


async def test_a_long_attachment_id_is_accepted(google, mailbox):
    handle = "A-_9" * 100
    file = {"mimeType": "application/pdf", "body": {"size": 3, "attachmentId": handle}}
    answer(google, "messages/a1", full({"mimeType": "multipart/mixed", "parts": [file]}))
    answer(google, f"messages/a1/attachments/{handle}", {"data": "-_8A"})
    (part,) = attachments_of((await read(mailbox, "a1")).root)
    assert (part.filename, await mailbox.get_part("a1", part.id)) == ("part-0.pdf", b"\xfb\xff\x00")


async def test_an_enclosed_message_given_as_one_file_is_read(google, mailbox):
    inner = b"Subject: Inside\r\n\r\nThe enclosed words."
    file = {"mimeType": "message/rfc822", "body": {"size": len(inner), "attachmentId": "h"}}
    answer(google, "messages/a1", full({"mimeType": "multipart/mixed", "parts": [file]}))
    answer(google, "messages/a1/attachments/h", inline(inner))
    assert "The enclosed words." in render((await read(mailbox, "a1")).root).text
    assert await mailbox.get_part("a1", "0") == inner


async def test_an_enclosed_message_given_as_children_has_its_own_bytes(google, mailbox):
    inner = b"Subject: Inside\r\n\r\nWords."
    raw = b"Content-Type: message/rfc822\r\n\r\n" + inner
    child = {"mimeType": "text/plain", "body": inline(b"Words.")}
    both = full({"mimeType": "message/rfc822", "body": {"size": 0}, "parts": [child]})
    answer(google, "messages/a1", both | {"raw": inline(raw)["data"]})
    assert (await read(mailbox, "a1")).root.size > 0
    assert await mailbox.get_part("a1", "") == inner


@pytest.mark.parametrize("depth", [300, 100_000])
async def test_deep_nesting_troubles_only_its_own_message(google, box, mailbox, depth):
    payload = '{"mimeType":"multipart/mixed","parts":[' * depth + "{}" + "]}" * depth
    body = json.dumps(full("?")).replace('"?"', payload).encode()
    google.mount(API + "messages/a1", lambda request: Response(200, body))
    google.fail("batch", 404)
    good = box.receive()
    got = await mailbox.get_messages(["a1", good.id], Detail.FULL)
    assert good.id in got.found
    if depth == 300:
        assert len(list(got.found["a1"].root.walk())) == 301
    else:
        assert isinstance(got.missing["a1"], Unavailable)


@pytest.mark.parametrize("body", [b"<html>Sign in to this network", b"[]", b'{"labels": [7]}'])
async def test_an_answer_that_is_not_gmails_is_an_error_of_ours(google, mailbox, body):
    for path in ("labels", "drafts"):
        google.mount(API + path, lambda request: Response(200, body))
    with pytest.raises(Unavailable, match="cannot read"):
        await mailbox.labels()
    with pytest.raises(AnswerLost):
        await mailbox.create_draft(b"x", "")


async def test_the_filter_list_has_a_singular_key(google, mailbox):
    answer(google, "settings/filters", {"filter": [{"id": "f1"}]})
    assert [rule.id for rule in await mailbox.filters()] == ["f1"]


async def test_only_verified_aliases_are_given(box, mailbox):
    box.add_alias("billing@example.com", "Billing", "<b>B</b>", default=True, reply_to="r@a.test")
    box.add_alias("pending@example.com", verified=False)
    assert await mailbox.aliases() == [
        Alias(Address("me@example.com", "Sam Rivers")),
        Alias(Address("billing@example.com", "Billing"), True, "<b>B</b>", "r@a.test"),
    ]


async def test_drafts_are_listed_only_if_they_carry_the_labels(box, mailbox):
    box.add_draft(b"Subject: Kept\r\n\r\n")
    binned = box.add_draft(b"Subject: Binned\r\n\r\n")
    box.relabel(box.drafts[binned].id, ["TRASH"])
    assert not (await mailbox.list_drafts(Query(label_ids=(box.label("Leads"),)), 10)).items
    page = await mailbox.list_drafts(Query("", ("TRASH",), spam_and_trash=True), 10)
    assert [ref.id for ref in page.items] == [binned]


async def test_calls_started_together_share_a_request(google, box, mailbox):
    ids = [message.id for message in box.fill(3)]

    async def nested():
        await asyncio.gather(mailbox.aliases(), mailbox.get_messages(ids, Detail.HEADERS))

    await asyncio.gather(mailbox.labels(), nested(), mailbox.list_threads(Query(), 5))
    assert (google.requests, len(google.calls)) == (1, 6)
    google.fail("batch", 403, "domainPolicy", times=None)
    assert await mailbox.labels()


async def test_reads_and_writes_together_stay_within_twenty(google, box, mailbox):
    google.delay = 0.02
    ids = [message.id for message in box.fill(45)]
    await asyncio.gather(
        *(mailbox.get_messages(ids[start::3], Detail.HEADERS) for start in range(3)),
        *(mailbox.create_draft(b"Subject: x\r\n\r\n", "") for _ in range(25)),
    )
    assert google.peak_in_flight <= 20
    assert [call.status for call in google.calls] == [200] * 70


async def test_without_a_batch_endpoint_calls_go_singly(google, box, mailbox):
    asked = []
    google.mount("/batch/gmail/v1", lambda request: asked.append(request) or Response(404))
    ids = [message.id for message in box.fill(30)]
    assert list((await mailbox.get_messages(ids, Detail.HEADERS)).found) == ids
    assert (len(asked), len(google.calls)) == (1, 30)


async def test_a_cancelled_caller_leaves_the_others_their_answers(google, box, mailbox):
    ids = [message.id for message in box.fill(60)]
    kept = asyncio.ensure_future(mailbox.get_messages(ids[:5], Detail.HEADERS))
    dropped = asyncio.ensure_future(mailbox.get_messages(ids[5:], Detail.HEADERS))
    loop = asyncio.get_running_loop()
    google.on("batch", lambda call: loop.call_soon_threadsafe(dropped.cancel), times=1)
    google.stall("batch", 0.05)
    assert list((await kept).found) == ids[:5]
    assert dropped.cancelled()
    assert len(google.calls) == 20
    google.reset_counts()
    assert len((await mailbox.get_messages(ids[:20], Detail.HEADERS)).found) == 20
    assert google.requests == 1


def batch_answer(bodies, order, newline="\r\n", named=True, preamble=""):
    parts = "".join(
        f"--b_1\nContent-Type: application/http\n{f'Content-ID: <response-{n}>' * named}"
        f"{newline[-1] * named}\nHTTP/1.1 200 OK\nVary: Origin\n\n{json.dumps(bodies[n])}\n"
        for n in order
    )
    return f"{preamble}{parts}--b_1--\n".replace("\n", newline).encode()


@given(st.data(), st.lists(st.text() | st.just("\n--b_1\nHTTP/1.1 500 X"), min_size=1, max_size=20))
def test_batch_answers_find_their_requests(data, bodies):
    named = data.draw(st.booleans())
    order = data.draw(st.permutations(range(len(bodies)))) if named else range(len(bodies))
    newline, preamble = (data.draw(st.sampled_from(s)) for s in (["\n", "\r\n"], ["", "\n", "x\n"]))
    content = batch_answer(bodies, order, newline, named, preamble)
    kind = data.draw(st.sampled_from(["m/m; boundary=b_1", 'm/m; Boundary="b_1"; charset=x']))
    assert {n: json.loads(a.body) for n, a in unpack(kind, content, len(bodies)).items()} == dict(
        enumerate(bodies)
    )
    cut = content[: data.draw(st.integers(0, len(content)))]
    assert all(json.loads(a.body) == bodies[n] for n, a in unpack(kind, cut, len(bodies)).items())
