import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.gmail_http import decode, pages, reason

from mailward.practice.loading import load


def walk(part):
    yield part
    for child in part.get("parts", []):
        yield from walk(child)


def header(payload, name):
    return next((h["value"] for h in payload.get("headers", []) if h["name"].lower() == name), "")


def test_empty_lists_leave_their_keys_out(api):
    for path in ("messages", "threads", "drafts"):
        assert api.get(path).json() == {"resultSizeEstimate": 0}
    assert api.get("settings/filters").content == b""


def test_paging_is_newest_first_and_the_estimate_sticks(api, box):
    wanted = box.fill(1100, sender="news@example.net")
    box.fill(300, sender="other@example.net")
    first = api.get("messages", params={"maxResults": 9999}).json()
    assert (len(first["messages"]), first["resultSizeEstimate"]) == (500, 201)
    found = pages(api, "messages", "messages", q="from:news@example.net", maxResults=500)
    assert [item["id"] for item in found] == [message.id for message in reversed(wanted)]


def test_a_thread_is_listed_once_across_pages(api, box):
    first = box.receive(subject="Plan")
    other = box.receive(subject="Other")
    last = box.write(reply_to=first, body="It's <fine>")
    threads = pages(api, "threads", "threads", maxResults=1)
    assert [thread["id"] for thread in threads] == [first.id, other.id]
    assert threads[0]["snippet"] == "It&#39;s &lt;fine&gt;"
    box.delete(last.id)
    assert int(api.get(f"threads/{first.id}").json()["historyId"]) > int(threads[0]["historyId"])


def test_spam_and_trash_are_listed_only_when_asked_for(api, box):
    trashed = box.receive(labels=["TRASH"])
    assert pages(api, "messages", "messages") == []
    assert pages(api, "messages", "messages", q="-in:spam") == []
    for params in ({"includeSpamTrash": "true"}, {"labelIds": "TRASH"}, {"q": "in:anywhere"}):
        assert [item["id"] for item in pages(api, "messages", "messages", **params)] == [trashed.id]


def test_formats_and_their_costs(api, box, google):
    message = box.receive(subject="Grüße")
    path = f"messages/{message.id}"
    assert "payload" not in api.get(path, params={"format": "minimal"}).json()
    chosen = api.get(path, params={"format": "metadata", "metadataHeaders": "subject"}).json()
    assert chosen["payload"]["headers"] == [{"name": "Subject", "value": "Grüße"}]
    assert decode(api.get(path, params={"format": "raw"}).json()["raw"]) == message.raw
    assert decode(api.get(path).json()["payload"]["body"]["data"]) == b"Hello.\r\n"
    api.get(f"threads/{message.id}")
    assert [call.units for call in google.calls] == [20, 20, 60, 60, 120]
    assert api.get(f"threads/{message.id}", params={"format": "raw"}).status_code == 400


def test_bad_and_unknown_ids(api, google):
    foreign = google.account("other@example.com").receive()
    assert reason(api.get("messages/not-hex")) == (400, "invalidArgument")
    assert reason(api.get(f"messages/{foreign.id}")) == (404, "notFound")
    assert api.get("messages", params={"labelIds": "Label_9"}).status_code == 400
    assert api.get("messages", params={"pageToken": "x"}).status_code == 400


def test_inline_text_is_utf8_but_a_large_body_keeps_its_bytes(api, box, google):
    message = box.add(b"Content-Type: text/plain; charset=iso-8859-1\r\n\r\ncaf\xe9")
    payload = api.get(f"messages/{message.id}").json()["payload"]
    assert decode(payload["body"]["data"]) == "café".encode()
    assert "iso-8859-1" in header(payload, "content-type")
    google.rest.inline_limit = 3
    body = api.get(f"messages/{message.id}").json()["payload"]["body"]
    assert "data" not in body
    fetched = api.get(f"messages/{message.id}/attachments/{body['attachmentId']}").json()
    assert decode(fetched["data"]) == b"caf\xe9"


def test_part_ids_stay_while_attachment_ids_change(api, box):
    files = [("a.bin", "image/png", b"\x00\xff"), ("m.eml", "message/rfc822", b"Subject: In\n\nx")]
    message = box.receive(body="a", html="<p>a</p>", attachments=files)
    first, second = (api.get(f"messages/{message.id}").json()["payload"] for _ in range(2))
    assert [part["partId"] for part in walk(first)] == ["", "0", "0.0", "0.1", "1", "2", "2.0"]
    assert header(first["parts"][2]["parts"][0], "subject") == "In"
    ids = {payload["parts"][1]["body"]["attachmentId"] for payload in (first, second)}
    assert len(ids) == 2
    for attachment_id in ids:
        reply = api.get(f"messages/{message.id}/attachments/{attachment_id}")
        assert decode(reply.json()["data"]) == b"\x00\xff"
        assert (
            api.get(f"messages/{box.receive().id}/attachments/{attachment_id}").status_code == 400
        )


def test_a_decoded_name_with_a_comma_stays_one_address(box):
    message = box.add(b"From: =?utf-8?q?Wei=C3=9F=2C_J?= <j@example.org>\n\n")
    assert message.header("From") == '"Weiß, J" <j@example.org>'


def test_fields_mask(api, box):
    newest = box.fill(3)[-1]
    params = {"maxResults": 1, "fields": "messages(id),resultSizeEstimate"}
    assert api.get("messages", params=params).json() == {
        "messages": [{"id": newest.id}],
        "resultSizeEstimate": 201,
    }
    assert api.get("drafts", params={"fields": "drafts/id"}).status_code == 204
    assert api.get("drafts", params={"fields": "drafts(id"}).status_code == 400


def test_history_filters_pages_and_expires(api, box):
    start = api.get("profile").json()["historyId"]
    assert api.get("history", params={"startHistoryId": start}).json() == {"historyId": start}
    message, sent = box.receive(), box.write()
    box.relabel(message.id, add=["STARRED"], remove=["INBOX"])
    box.delete(message.id)

    def history(**params):
        return pages(api, "history", "history", startHistoryId=start, maxResults=2, **params)

    kinds = [(record.keys() - {"id", "messages"}).pop() for record in history()]
    assert kinds == [*["messagesAdded"] * 2, "labelsAdded", "labelsRemoved", "messagesDeleted"]
    assert [record["messages"][0]["id"] for record in history(labelId="SENT")] == [sent.id]
    (removed,) = history(historyTypes="labelRemoved", labelId="INBOX")
    assert removed["labelsRemoved"][0]["labelIds"] == ["INBOX"]
    latest = api.get("profile").json()["historyId"]
    box.forget_history()
    assert api.get("history", params={"startHistoryId": latest}).status_code == 404


def test_real_mail_is_served(api, box, shared):
    expected = json.loads((shared / "mail/expected.json").read_text(encoding="utf-8"))
    messages = load(box, [shared / "mail" / name for name in expected])
    for (name, facts), message in zip(expected.items(), messages, strict=True):
        payload = api.get(f"messages/{message.id}").json()["payload"]
        if facts["subject"] is not None:
            assert header(payload, "subject") == facts["subject"], name
        assert set(facts["attachments"]) <= {part["filename"] for part in walk(payload)}, name


@pytest.mark.parametrize(
    "level",
    ["Content-Type: message/rfc822\n\n", "Content-Type: multipart/mixed; boundary={0}\n\n--{0}\n"],
)
def test_deep_nesting_is_served_to_a_limit(api, box, level):
    message = box.add("".join(level.format(f"b{n}") for n in range(2000)).encode())
    assert len(list(walk(api.get(f"messages/{message.id}").json()["payload"]))) == 201


FRAGMENTS = [
    *(b"Content-Type: ", b"multipart/mixed", b"message/rfc822", b"text/html", b"; boundary=b"),
    *(b"\n--b\n", b"\n--b--", b"\r\n", b"\n", b"; charset=", b"utf-16", b"iso-2022-kr", b'"'),
    *(b"\nContent-Transfer-Encoding: base64\n", b"; name*0*=", b"; name*=x''%ff", b"Subject: "),
    *(b"=?utf-8?b?", b"=?x?q?", b"?=", b"A", b"&#xd800;", b"<!--", b"From: ", b"; name*1="),
]


def test_any_bytes_are_served_and_searched(api, box):
    @given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=30))
    def check(pieces):
        message = box.add(b"".join(pieces))
        assert api.get(f"messages/{message.id}").json()["id"] == message.id
        assert box.search("absentword") == []

    check()
