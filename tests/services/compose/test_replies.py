"""Replies and forwards that are right from an id alone."""

import pytest
from support.letters import files_of, letter, parsed, text_of

pytestmark = pytest.mark.anyio


@pytest.fixture
def send(world, box):
    world.configure(send={"unattended": True})

    async def send(fields):
        async with world.serve() as assistant:
            assert (await assistant.send(fields))["state"] == "sent"
        return box.submissions[-1]

    return send


async def test_a_reply_joins_its_thread(box, send):
    first = box.receive(sender="ana@example.org", subject="Plan")
    second = box.receive(sender='"Café Ñ" <cafe@example.org>', reply_to=first, body="Shall we?")
    sent = await send({"in_reply_to": second.id, "body": "はい ✓"})
    mail = parsed(sent.raw)
    assert sent.message.thread_id == first.thread_id
    assert mail["In-Reply-To"] == second.header("Message-ID")
    assert mail["References"].split() == [first.header("Message-ID"), second.header("Message-ID")]
    assert (mail["To"], mail["Subject"]) == ("Café Ñ <cafe@example.org>", "Re: Plan")
    assert text_of(sent.raw).startswith("はい ✓")
    assert "> Shall we?" in text_of(sent.raw)


async def test_reply_to_all_from_the_alias_they_wrote_to_takes_one_call(world, box):
    box.add_alias("billing@example.com", name="Billing", signature="<b>The billing desk</b>")
    box.add_alias("press@example.com")
    mail = box.receive(
        sender="ana@example.org",
        to="billing@example.com",
        cc="bo@example.org, press@example.com, ME@example.com",
        headers={"Reply-To": "desk@example.org"},
    )
    async with world.serve() as assistant:
        fields = {"in_reply_to": mail.id, "reply_all": True, "body": "Paid."}
        (draft,) = (await assistant.save_drafts(messages=[fields]))["drafts"]
    assert draft["from"] == "Billing <billing@example.com>"
    assert (draft["to"], draft["cc"]) == (["desk@example.org"], ["bo@example.org"])
    assert draft["thread_id"] == mail.thread_id
    html = text_of(box.drafts[draft["draft_id"]].raw, "html")
    assert html.count("The billing desk") == html.count('data-smartmail="gmail_signature"') == 1


@pytest.mark.parametrize("where", ["letter", "settings"])
async def test_the_sender_must_be_a_verified_alias(world, box, where):
    box.add_alias("pending@example.com", verified=False)
    fields = letter(**{"from": "pending@example.com"}) if where == "letter" else letter()
    if where == "settings":
        world.configure(send={"from": "pending@example.com"})
    async with world.serve() as assistant:
        for tool in ("save_drafts", "prepare_send"):
            assert (await assistant.refused(tool, messages=[fields]))["error"] == "not_allowed"


@pytest.mark.parametrize(
    "fields",
    [
        letter(subject="Hi\r\nBcc: x@example.net"),
        letter(to=["ana@example.org\nBcc: x@example.net"]),
        letter(to=["not an address"]),
        letter(to=["a@example.org, b@example.org"]),
        letter(reply_all=True),
        letter(headers={"Bcc": "x@example.net"}),
        letter(to="ana@example.org"),
        {},
    ],
)
async def test_a_bad_letter_is_refused_and_the_good_ones_with_it(world, box, fields):
    async with world.serve() as assistant:
        for tool in ("save_drafts", "prepare_send"):
            refusal = await assistant.refused(tool, messages=[letter(1), fields])
            assert refusal["error"] == "invalid"
        assert (await assistant.list_outbox())["sends"] == []
    assert not box.drafts


@pytest.mark.parametrize("key", ["in_reply_to", "forward", "draft_id"])
@pytest.mark.parametrize("unknown", ["ffffffffffffffff", "../labels", "日本"])
async def test_an_unknown_id_is_not_found(world, key, unknown):
    async with world.serve() as assistant:
        refusal = await assistant.refused("save_drafts", messages=[letter(**{key: unknown})])
    assert refusal["error"] == "not_found"


async def test_a_forward_carries_the_originals_files(box, send):
    mail = box.receive(
        subject="Invoice",
        body="Due Friday",
        attachments=[("é.txt", "application/x-a", b"caf\xe9")],
    )
    sent = await send({"to": ["bo@example.org"], "forward": mail.id, "body": "FYI"})
    assert parsed(sent.raw)["Subject"] == "Fwd: Invoice"
    assert files_of(sent.raw) == {"é.txt": b"caf\xe9"}
    assert "Due Friday" in text_of(sent.raw)


async def test_the_model_cannot_write_a_remote_image(send):
    body = '**Hi** ![x](https://example.net/p.png) <img src="https://example.net/q.png">'
    html = text_of((await send(letter(body=body, markdown=True))).raw, "html")
    assert "<strong>Hi</strong>" in html
    assert "<img" not in html


async def test_files_come_only_from_the_attachment_folder(world, send, tmp_path):
    folder = tmp_path / "attach"
    folder.mkdir()
    (folder / "report.pdf").write_bytes(big := bytes(range(256)) * 30_000)
    (tmp_path / "secret").write_text("x")
    (folder / "link").symlink_to(tmp_path / "secret")
    async with world.serve() as assistant:
        unset = await assistant.refused(
            "save_drafts", messages=[letter(attach_paths=["report.pdf"])]
        )
        world.configure(files={"attach_from": str(folder)})
        for path in ("../secret", "link", str(tmp_path / "secret")):
            refusal = await assistant.refused(
                "prepare_send", messages=[letter(attach_paths=[path])]
            )
            assert refusal["error"] == unset["error"] == "not_allowed"
    assert files_of((await send(letter(attach_paths=["report.pdf"]))).raw) == {"report.pdf": big}


async def test_quoted_history_reaching_a_newcomer_is_shown_back(world, box):
    mail = box.receive(sender="ana@example.org", body="Our salaries are attached")
    async with world.serve() as assistant:
        fields = {"in_reply_to": mail.id, "cc": ["new@example.com"], "body": "OK"}
        (preview,) = (await assistant.prepare_send(messages=[fields]))["preview"]
    assert preview["quotes_history_to"] == ["new@example.com"]


@pytest.mark.parametrize("how", ["in_reply_to", "forward"])
@pytest.mark.parametrize(
    ("form", "written", "quoted"),
    [
        (
            "body",
            "<img src=a> vec![1] [a](http://x.test)",
            "<img src=a> vec![1] [a](http://x.test)",
        ),
        ("html", "!<b>[</b>1] &lt;img src=a> f[i](x)", "![1] <img src=a> f[i](x)"),
        ("html", "Wow!<a href='http://x.test'>a</a>", "Wow!a <http://x.test>"),
    ],
)
async def test_images_are_defused_for_the_model_and_not_for_the_recipient(
    world, box, how, form, written, quoted
):
    mail = box.receive(subject="An <img tag", **{form: written})
    async with world.serve() as assistant:
        saved = await assistant.save_drafts(messages=[{how: mail.id, "body": "OK"}])
        draft_id = saved["drafts"][0]["draft_id"]
        await assistant.search_mail()
        for quotes in (False, True):
            await assistant.read_mail(message_ids=[mail.id, draft_id], quotes=quotes)
    assert not [text for text in assistant.transcript if "<img" in text or "![" in text]
    raw = box.drafts[draft_id].raw
    assert quoted in text_of(raw)
    assert "< img" not in text_of(raw)
    assert "<img" not in text_of(raw, "html")
