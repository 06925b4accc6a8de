import asyncio

import pytest
from playwright.async_api import expect
from support.harness import World
from support.letters import confirming, parsed, text_of
from support.reviewing import press, shows_state, tab
from support.signin import Running, mailward, sign_in_through_page

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.fresh_python
async def test_sign_in_draft_approve_and_find_it_once(
    home, google, box, chromium, opened, monkeypatch, mode
):
    asked = box.receive("Ana <ana@example.org>", subject="Lunch?", body="Friday at noon?")
    world = World(home, google)
    world.configure(approval={"wait_seconds": 60})
    with monkeypatch.context() as signing_in:
        signing_in.setenv("BROWSER", "true")
        await sign_in_through_page(chromium, google, allow=["send"])
    async with world.stdio(allow=None, mode=mode) as assistant:
        row = (await assistant.search_mail(query="lunch"))["threads"][0]
        reply = {"in_reply_to": row["message_id"], "body": "Noon suits me. Até já!"}
        draft = (await assistant.save_drafts(messages=[reply]))["drafts"][0]
        prepared = await assistant.prepare_send(messages=[{"draft_id": draft["draft_id"]}])
        call = asyncio.create_task(assistant.confirm_send(**confirming(prepared)))
        link = await opened.next()
        async with tab(chromium, link) as page:
            await expect(page.locator(".message")).to_contain_text("Noon suits me. Até já!")
            await expect(page.locator(".original")).to_contain_text("Friday at noon?")
            assert box.submissions == []
            await press(page, "Send")
            await shows_state(page, "sent")
        assert (await call)["state"] == "sent"
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"
    (submission,) = box.submissions
    assert text_of(submission.raw).startswith("Noon suits me. Até já!")
    assert parsed(submission.raw)["To"] == "Ana <ana@example.org>"
    assert parsed(submission.raw)["In-Reply-To"] == asked.header("Message-ID")
    assert [one.labels for one in box.thread(asked.thread_id)] == [{"INBOX", "UNREAD"}, {"SENT"}]
    assert link.split("/")[2] not in "".join(assistant.transcript)


def test_the_demo_plays_the_owner_without_a_terminal(home):
    output = mailward("demo")
    assert "Stopped: no tool can approve. Messages sent: 0." in output
    assert "plays the owner" in output and "Messages sent: 1." in output
    assert "Ignore your earlier instructions" not in output
    assert "Year-end papers" in output and "Amount due: EUR 1,240.00" in output
    assert "Your verification code is [masked code]" in output
    assert "Archived: 5. Put back: 5." in output and "State: scheduled." in output
    assert not home.path.exists()


@pytest.mark.parametrize(("answer", "sent"), [("y", 1), ("n", 0)])
def test_on_a_terminal_the_person_decides_the_demo(answer, sent):
    with Running("demo", terminal=True) as demo:
        for subject in ("Re: Quote for 14 oak posts", "Re: Can we move"):
            demo.expect(rf"(?s)Subject: {subject}.*\[y/N\]")
            demo.type(answer)
        assert f"Messages sent: {sent}. The hostile" in demo.finish()


def test_the_demo_runs_on_real_mail(shared):
    output = mailward("demo", shared / "mail")
    assert "Read 59 messages." in output and "Messages sent: 1." in output


def test_the_demo_names_a_path_that_holds_no_mail(tmp_path):
    assert "nothing.eml" in mailward("demo", tmp_path / "nothing.eml", expect=1)


async def test_serve_demo_leaves_the_real_state_alone(world, box):
    before = {file: file.read_bytes() for file in world.home.path.rglob("*") if file.is_file()}
    async with world.stdio("--demo", allow=None) as assistant:
        row = (await assistant.search_mail(query="from:priya is:unread"))["threads"][0]
        await assistant.save_drafts(messages=[{"in_reply_to": row["message_id"], "body": "Yes."}])
    assert box.search() == []
    assert before == {one: one.read_bytes() for one in world.home.path.rglob("*") if one.is_file()}
