import json

import pytest
from support.gmail_http import ROOT, decode, encode, letter, pages, reason


def send(api, raw, **fields):
    return api.post("messages/send", json={"raw": encode(raw), **fields})


def test_send_replaces_the_message_id_and_keeps_our_header(api, box):
    raw = letter(Message_ID="<ours@example.com>", X_Token="abc", Bcc="bo@example.net")
    sent = box.messages[send(api, raw).json()["id"]]
    assert [(it.raw, it.message) for it in box.submissions] == [(raw, sent)]
    assert sent.header("Message-ID").endswith("@mail.gmail.com>")
    assert (sent.header("X-Token"), sent.header("Bcc")) == ("abc", "bo@example.net")
    assert sent.labels == {"SENT"}
    assert sent.raw.endswith(b"\r\n\r\nText\r\n")


@pytest.mark.parametrize(
    ("sender", "kept"), [("ok@example.com", True), ("new@example.com", False), ("x@y.org", False)]
)
def test_from_must_be_a_verified_alias(api, box, sender, kept):
    box.add_alias("ok@example.com")
    box.add_alias("new@example.com", verified=False)
    sent = box.messages[send(api, letter(From=sender)).json()["id"]]
    assert sent.header("From") == (sender if kept else "Sam Rivers <me@example.com>")


@pytest.mark.parametrize("broken", [None, "threadId", "References", "In_Reply_To", "subject"])
def test_joining_a_thread_takes_all_three_rules(api, box, broken):
    parent = box.receive(subject="Plan")
    parent_id = parent.header("Message-ID")
    given = {"subject": "Re: Plan", "References": parent_id, "In_Reply_To": parent_id}
    fields = {} if broken == "threadId" else {"threadId": parent.thread_id}
    raw = letter(**{name: value for name, value in given.items() if name != broken})
    reply = send(api, raw, **fields).json()
    assert reply["threadId"] == (reply["id"] if broken else parent.id)


def test_bad_sends_are_refused_and_leave_nothing(api, box):
    assert send(api, letter(to="")).status_code == 400
    assert send(api, letter(to="nobody")).status_code == 400
    assert send(api, letter(), threadId="abc123").status_code == 404
    for body in (b"{", b"[]", b"{}", b'{"raw": 1}', b'{"raw": "!"}'):
        assert api.post("messages/send", content=body).status_code == 400
    assert (box.submissions, box.messages) == ([], {})


def test_uploads(api, box, google):
    url = f"{google.url}/upload{ROOT}messages/send"
    parent = box.receive()
    parent_id = parent.header("Message-ID")
    raw = letter(subject="Re: Hi", References=parent_id, In_Reply_To=parent_id)
    chunks = iter([raw[:9], raw[9:]])
    api.post(f"{url}?uploadType=media", content=chunks, headers={"Content-Type": "message/rfc822"})
    metadata = json.dumps({"threadId": parent.id}).encode()
    body = b"--b\r\nContent-Type: application/json\r\n\r\n%b\r\n" % metadata
    body += b"--b\r\nContent-Type: message/rfc822\r\n\r\n%b\r\n--b--" % raw
    headers = {"Content-Type": 'multipart/related; boundary="b"'}
    api.post(f"{url}?uploadType=multipart", content=body, headers=headers)
    landed = [(it.raw, it.thread_id == parent.id) for it in box.submissions]
    assert landed == [(raw, False), (raw, True)]


def test_held_mail_shows_up_late(api, box):
    start = box.history_id
    box.hold_sent()
    sent = send(api, letter()).json()
    assert pages(api, "messages", "messages") == []
    assert pages(api, "history", "history", startHistoryId=start) == []
    box.release_sent()
    assert [item["id"] for item in pages(api, "messages", "messages")] == [sent["id"]]
    assert len(pages(api, "history", "history", startHistoryId=start)) == 1


def test_a_draft_keeps_its_id_while_its_message_id_changes(api, box):
    draft = api.post("drafts", json={"message": {"raw": encode(letter())}}).json()
    path, second = f"drafts/{draft['id']}", letter(subject="Second")
    updated = api.put(path, json={"message": {"raw": encode(second)}}).json()
    assert list(box.messages) == [updated["message"]["id"]] != [draft["message"]["id"]]
    assert [item["id"] for item in pages(api, "drafts", "drafts", q="second")] == [draft["id"]]
    assert decode(api.get(path, params={"format": "raw"}).json()["message"]["raw"]) == second
    assert api.post("drafts/send", json={"id": draft["id"]}).json()["labelIds"] == ["SENT"]
    assert [it.raw for it in box.submissions] == [second]
    assert api.get(path).status_code == 404


def test_a_draft_that_the_owner_sent_still_resolves(api, box):
    draft_id = box.add_draft(letter())
    box.send_draft(draft_id)
    assert api.get(f"drafts/{draft_id}").json()["message"]["labelIds"] == ["SENT"]
    reply = api.post("drafts/send", json={"id": draft_id})
    assert reply.json()["error"]["message"] == "Message not a draft"


def test_the_owner_edits_a_draft_in_its_thread_and_deletes_it(api, box):
    parent = box.receive()
    parent_id = parent.header("Message-ID")
    raw = letter(subject="Re: Hi", References=parent_id, In_Reply_To=parent_id)
    draft_id = box.add_draft(raw, parent.thread_id)
    assert box.edit_draft(draft_id, raw + b"More").thread_id == parent.id
    assert api.delete(f"drafts/{draft_id}").status_code == 204
    assert (box.drafts, box.thread(parent.id)) == ({}, [parent])


def test_label_changes(api, box):
    first = box.receive()
    second = box.receive(reply_to=first)
    change = {"ids": [first.id, "abc"], "removeLabelIds": ["UNREAD"]}
    assert api.post("messages/batchModify", json=change).status_code == 204
    api.post(f"threads/{first.id}/modify", json={"addLabelIds": ["STARRED"]})
    assert (first.labels, second.labels) == ({"INBOX", "STARRED"}, {"INBOX", "STARRED", "UNREAD"})
    assert api.post(f"messages/{first.id}/trash").json()["labelIds"] == ["STARRED", "TRASH"]
    assert api.post(f"messages/{first.id}/untrash").json()["labelIds"] == ["STARRED"]
    for label in ("SENT", "DRAFT", "Leads"):
        reply = api.post(f"messages/{first.id}/modify", json={"addLabelIds": [label]})
        assert reply.status_code == 400
    too_many = {**change, "ids": [first.id] * 1001}
    assert api.post("messages/batchModify", json=too_many).status_code == 400
    api.delete(f"messages/{first.id}")
    api.post("messages/batchDelete", json={"ids": [first.id, second.id]})
    assert (box.messages, box.threads) == ({}, {})


def test_label_names_and_colours(api, box):
    label = api.post("labels", json={"name": "Work/Leads"}).json()
    path = f"labels/{label['id']}"
    assert reason(api.post("labels", json={"name": "work-leads"})) == (409, "aborted")
    assert api.post("labels", json={"name": "Archive"}).status_code == 400
    color = {"textColor": "#ffffff", "backgroundColor": "#4a86e8"}
    assert api.patch(path, json={"color": color}).json() == {**label, "color": color}
    for bad in ({"textColor": "#ffffff"}, {**color, "textColor": "#123456"}):
        assert api.patch(path, json={"color": bad}).status_code == 400
    assert "color" not in api.put(path, json={"name": "Leads"}).json()
    message = box.receive(labels=["Leads", "UNREAD"])
    assert api.get(path).json()["threadsUnread"] == 1
    assert api.delete("labels/INBOX").status_code == 400
    api.delete(path)
    assert message.labels == {"UNREAD"}
    assert label["id"] not in {it["id"] for it in api.get("labels").json()["labels"]}


def test_filters_act_on_new_mail_only(api, box):
    old, leads = box.receive(), box.label("Leads")
    action = {"addLabelIds": [leads], "removeLabelIds": ["INBOX"]}
    rule = {"criteria": {"from": "ana@example.org"}, "action": action}
    made = api.post("settings/filters", json=rule).json()
    assert api.get("settings/filters").json() == {"filter": [made]}
    assert (old.labels, box.receive().labels) == ({"INBOX", "UNREAD"}, {leads, "UNREAD"})
    for bad in (action, {"forward": "x@example.net"}, {"addLabelIds": [leads, box.label("B")]}):
        assert api.post("settings/filters", json={**rule, "action": bad}).status_code == 400
    api.delete(f"settings/filters/{made['id']}")
    assert box.filters == {}


def test_aliases(api, box):
    box.set_signature("<b>Sam</b>")
    box.add_alias("billing@example.com", default=True)
    primary, alias = api.get("settings/sendAs").json()["sendAs"]
    assert (primary["isPrimary"], primary["signature"]) == (True, "<b>Sam</b>")
    assert "isDefault" not in primary
    assert (alias["isDefault"], alias["verificationStatus"]) == (True, "accepted")
    assert api.get("settings/sendAs/billing%40example.com").json() == alias
