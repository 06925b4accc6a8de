"""The phone channel: a paired passkey decides, and nothing else sends or shows anything."""

import asyncio
import json
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest
from playwright.async_api import expect
from support.doctoring import doctor
from support.harness import eventually
from support.later import DAY, daemon, iso, schedule, stage
from support.letters import letter, subjects_sent, text_of
from support.lists import plant_lists
from support.network import certificate
from support.phone import PROXY_HEADERS, free_port, https_proxy, ntfy_server, phone
from support.reviewing import press, shows_state
from support.signin import Running, mailward

from mailward.admin.activity import Activity
from mailward.admin.decisions import Verb
from mailward.admin.devices import OFFER_SECONDS, Devices
from mailward.admin.notifier import GATHER_SECONDS
from mailward.app import App
from mailward.errors import NotAllowed
from mailward.web.phone.passkeys import CHALLENGE_SECONDS
from mailward.web.phone.site import IDLE_SECONDS, PhoneSite

pytestmark = pytest.mark.anyio


@pytest.fixture
def origin(world, tmp_path, monkeypatch):
    """The address of a proxy to the phone port. Only the port is in the settings."""
    port, files = free_port(), certificate(tmp_path)
    world.configure(phone={"port": port})
    monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
    with https_proxy(port, files) as address:
        yield address


@pytest.fixture
async def site(world, clock, origin):
    world.configure(phone={"origin": origin}, approval={"channels": ["terminal", "phone"]})
    app = App(world.home)
    async with PhoneSite(app, app.settings.current().phone) as served:
        yield served
    await app.close()


@pytest.fixture
async def paired(chromium, world, site):
    async with phone(chromium) as device:
        await device.pair(world.home, site.origin)
        yield device


async def waiting(world, *letters):
    async with world.serve() as assistant:
        return (await stage(assistant, *letters))["send_id"]


@asynccontextmanager
async def local_program(site, device=None):
    """A client that goes straight to the port with the proxy's headers, and a phone's cookie."""
    headers = PROXY_HEADERS | {"Host": urlsplit(site.origin).netloc, "Origin": site.origin}
    for cookie in await device.page.context.cookies() if device else ():
        headers["Cookie"] = f"{cookie['name']}={cookie['value']}"
    address = f"http://127.0.0.1:{site.port}"
    async with httpx2.AsyncClient(base_url=address, headers=headers, verify=False) as client:
        yield client


async def signed(device, site, item, button="Send"):
    """Press a button, and return the path and the signed form, which never reach the server."""
    page = device.page
    await page.goto(f"{site.origin}/items/{item}")
    await page.route(
        f"{site.origin}/items/*/decide/*",
        lambda route: route.fulfill(body="", content_type="text/html"),
        times=1,
    )
    async with page.expect_navigation() as held:
        await press(page, button)
    request = (await held.value).request
    return urlsplit(request.url).path, parse_qsl(request.post_data, keep_blank_values=True)


def changed(form, **values):
    kept = [(name, value) for name, value in form if name not in values]
    return kept + [(name, value) for name, value in values.items() if value is not None]


async def post(client, path, form, **headers):
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    return await client.post(path, content=urlencode(form), headers=headers)


async def refused(client, path, form):
    answer = await post(client, path, form)
    assert answer.status_code == 409 and "passkey did not confirm" in answer.text


async def state_of(world, item):
    async with world.owner() as owner:
        return owner.get(item).state


async def test_a_phone_is_paired_is_rung_and_sends_once(
    chromium, world, box, clock, origin, tmp_path
):
    def ask(terminal, question, answer):
        terminal.expect(question)
        terminal.type(answer)

    with ntfy_server(tmp_path) as ntfy:
        async with daemon(world), phone(chromium) as device:
            page = device.page
            with Running("phone", "pair", "--name", "Sam's phone", terminal=True) as terminal:
                await asyncio.to_thread(ask, terminal, "that it shows: ", "http://laptop")
                await asyncio.to_thread(ask, terminal, "should be an HTTPS address", origin)
                link = await asyncio.to_thread(terminal.expect, r"█(?s:.*)(https://\S+#\S+)\s")
                code = await device.register(link)
                await press(page, "Open the Outbox")
                await expect(page.get_by_role("alert")).to_contain_text("not paired")
                await asyncio.to_thread(ask, terminal, "code on the phone: ", "0")
                await asyncio.to_thread(ask, terminal, "not its code", code)
                await asyncio.to_thread(ask, terminal, "no notices: ", ntfy.topic)
                await asyncio.to_thread(terminal.finish)

            await waiting(world, letter())
            while len(ntfy.notices()) < 2:
                clock.advance(GATHER_SECONDS)
                await asyncio.sleep(0.2)
            assert ntfy.texts()[1] == "1 item to decide."
            await page.goto(ntfy.notices()[1]["click"])
            await press(page, "Unlock")
            await page.get_by_role("link", name="Note 0").tap()
            await page.get_by_role("button", name="Send").dblclick()
            await shows_state(page, "sent")
            report = await asyncio.to_thread(doctor)

    assert subjects_sent(box) == ["Note 0"]
    assert "answers through the proxy, for 1 phone" in report.words("phone", "ok")
    assert "localhost" not in report.text and "mailward-test" not in report.text
    log = App(world.home).store.audit.latest(None)
    lines = [(each.action, each.outcome, each.subject) for each in log if each.actor == "phone"]
    assert lines == [("passkey", "approve", "Sam's phone"), ("approve", "phone", "Note 0")]
    sent, pairing = Activity(App(world.home)).events()[0]
    assert sent.lines[-1] == "Decided on Sam's phone"
    assert pairing.title == "You paired a phone: Sam's phone"


async def test_editing_a_note_and_a_batch_work(world, box, clock, site, paired):
    page, item = paired.page, await waiting(world, letter(0), letter(1))
    await page.goto(f"{site.origin}/items/{item}")
    await page.get_by_role("link", name="Edit").first.tap()
    await page.get_by_label("Text").fill("Olá,\n\nsee you & bye.")
    await page.context.clear_cookies()  # the page locks while the owner is typing
    await press(page, "Unlock")
    await press(page, "Save changes")
    await expect(page.get_by_text("Edited by you")).to_be_visible()
    await page.locator('[name="include"]').last.uncheck()
    await page.get_by_label("A note for your assistant").fill("Not the second")
    await press(page, "Send 1 of 2")
    await eventually(lambda: box.submissions)
    assert [text_of(each.raw).strip() for each in box.submissions] == ["Olá,\n\nsee you & bye."]
    async with world.owner() as owner:
        assert owner.get(item).payload.note == "Not the second"


async def test_scheduled_mail_can_be_moved(world, box, clock, site, paired):
    world.configure(time_zone="UTC")
    page, item = paired.page, await schedule(world, letter(), send_at=iso(clock.now() + DAY))
    later = (clock.now() + 2 * DAY) // 60 * 60
    await page.goto(f"{site.origin}/items/{item}")
    await page.get_by_label("Another time").fill(iso(later)[:16])
    async with page.expect_navigation():
        await press(page, "Move")
    async with world.owner() as owner:
        assert (owner.get(item).run_at, box.submissions) == (later, [])


async def test_an_assertion_counts_once_and_for_its_own_form(world, box, clock, site, paired):
    one, other = await waiting(world, letter(0), letter(1)), await waiting(world, letter(2))
    async with local_program(site, paired) as client:
        path, form = await signed(paired, site, one)
        for verb in Verb:
            await refused(client, path, changed(form, action=verb, assertion=None))
        for broken in ("", "[]", '{"response": {"clientDataJSON": "e30"}}'):
            await refused(client, path, changed(form, assertion=broken))

        await refused(client, path, changed(form, include="0"))
        await refused(client, path, form)  # the wrong answer has used it up

        path, form = await signed(paired, site, one, "Reject")
        await refused(client, path, changed(form, action="approve"))

        their_path, their_form = await signed(paired, site, other)
        path, form = await signed(paired, site, one)
        await refused(client, their_path, changed(their_form, assertion=dict(form)["assertion"]))

        path, form = await signed(paired, site, one)
        clock.advance(CHALLENGE_SECONDS)
        await refused(client, path, form)
        assert box.submissions == [] and await state_of(world, one) == "waiting"

        path, form = await signed(paired, site, one)
        world.pause()
        assert "paused" in (await post(client, path, form)).text
        world.pause(False)
        await refused(client, path, form)  # a replay, while the item still waits
        assert box.submissions == []

        assert (await post(client, *await signed(paired, site, other))).status_code == 303
        assert await eventually(lambda: subjects_sent(box)) == ["Note 2"]


async def test_an_assertion_does_not_outlive_an_edit(world, box, site, paired):
    page, item = paired.page, await waiting(world, letter())
    path, form = await signed(paired, site, item)
    _, second = await signed(paired, site, item)
    await page.goto(f"{site.origin}/items/{item}?edit=0")
    await page.get_by_label("To", exact=True).fill("bob@example.org")
    await press(page, "Save changes")
    await expect(page.get_by_text("Edited by you")).to_be_visible()
    new_path, new_form = await signed(paired, site, item)
    async with local_program(site, paired) as client:
        assert (await post(client, path, form)).status_code == 409
        await refused(client, new_path, changed(new_form, assertion=dict(second)["assertion"]))
    assert box.submissions == [] and await state_of(world, item) == "waiting"


async def test_another_origin_and_no_fingerprint_are_refused(world, box, site, paired, tmp_path):
    page, item = paired.page, await waiting(world, letter())
    path, form = await signed(paired, site, item)
    form = changed(form, assertion=None)
    sign = """async (options) => JSON.stringify(await navigator.credentials.get(
        {publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options)}))"""
    async with local_program(site, paired) as client:

        async def signed_here(**options):
            asked = (await post(client, "/challenge" + path, form)).json()
            return changed(form, assertion=await page.evaluate(sign, asked | options))

        await paired.knows_owner(False)
        await refused(client, path, await signed_here(userVerification="discouraged"))
        await paired.knows_owner(True)

        good = await signed_here()
        assert (await post(client, path, good, Origin="https://else.example")).status_code == 403
        for header in ({"Host": f"127.0.0.1:{site.port}"}, {"Tailscale-Funnel-Request": "?1"}):
            assert (await client.get("/", headers=header)).status_code == 403

        with https_proxy(site.port, (tmp_path / "cert.pem", tmp_path / "key.pem")) as other:
            # The same host name, so the browser offers it the cookie and the passkey.
            assert (await page.goto(f"{other}/items/{item}")).status == 403
            assert "Note 0" not in await page.content()
            await refused(client, path, await signed_here())
        assert box.submissions == []

        await page.goto(site.origin)
        assert (await post(client, path, await signed_here())).status_code == 303


async def test_a_removed_phone_sees_and_sends_nothing(world, box, site, paired):
    page, item = paired.page, await waiting(world, letter())
    path, form = await signed(paired, site, item)
    listed = json.loads(await asyncio.to_thread(mailward, "phone", "list", "--json"))
    assert [(each["name"], each["host"]) for each in listed] == [("phone", "localhost")]
    await asyncio.to_thread(mailward, "phone", "remove", "Phone")
    async with local_program(site, paired) as client:
        answer = await post(client, path, form)
    assert answer.status_code == 403 and "Note 0" not in answer.text
    await page.reload()
    await press(page, "Unlock")
    await expect(page.get_by_role("alert")).to_contain_text("not paired")
    assert box.submissions == []


async def test_a_session_ends_and_follows_the_channel(world, box, clock, site, paired):
    item = await waiting(world, letter())
    path, form = await signed(paired, site, item)
    await paired.page.goto("about:blank")
    async with local_program(site, paired) as client:
        assert "Note 0" in (await client.get("/")).text
        for elsewhere in ("/accounts", "/activity", "/mcp"):
            assert (await client.get(elsewhere)).status_code == 404
        world.configure(accounts={box.address: {"approval": {"channels": ["terminal"]}}})
        assert "Note 0" not in (await client.get("/")).text
        assert (await client.get(f"/items/{item}")).status_code == 404
        assert (await post(client, path, form)).status_code == 404
        clock.advance(IDLE_SECONDS)
        assert (await client.get("/")).status_code == 403
    assert box.submissions == []


async def test_a_visitor_sees_sends_and_pairs_nothing(chromium, world, box, clock, site):
    item, devices = await waiting(world, letter()), Devices(world.home)
    values = {"id": item, "digest": "0", "position": 0, "index": 0, "link": "x", "form": "x"}
    answered = set()
    async with local_program(site) as client:
        for route in site._router.routes[1:]:  # all but the static files
            for method in route.methods - {"HEAD"}:
                answer = await client.request(method, route.path_format.format(**values))
                assert "Note 0" not in answer.text and item not in answer.text
                answered |= {(method, route.path)} if answer.status_code != 403 else set()
    assert answered == {("GET", "/ping"), ("GET", "/pair"), ("POST", "/unlock/options")}
    # A further form would have to ask for an assertion too.
    forms = {r.path for r in site._router.routes[1:] if "POST" in r.methods and "{id}" in r.path}
    assert forms == {"/items/{id}/decide/{digest}", "/items/{id}/pulse"}

    async with phone(chromium) as visitor:
        page = visitor.page

        async def cannot_register(secret, why):
            await page.goto("about:blank")
            await page.goto(f"{site.origin}/pair#{secret}")
            await press(page, "Create a passkey")
            await expect(page.get_by_role("alert")).to_contain_text(why)

        with devices.offering("phone", "localhost") as secret:
            await cannot_register("guess", "no longer valid")
            code = await visitor.register(f"{site.origin}/pair?again#{secret}")
            await cannot_register(secret, "has been used")
            clock.advance(OFFER_SECONDS)
            with pytest.raises(NotAllowed):
                devices.confirm(secret, code)
        await page.goto(f"{site.origin}/items/{item}")
        await press(page, "Unlock")
        await expect(page.get_by_role("alert")).to_contain_text("not paired")
    assert devices.all() == [] and box.submissions == []


def test_pairing_needs_a_real_terminal(world):
    assert "real terminal" in mailward("phone", "pair", stdin="https://pc.example\n", expect=1)
    assert not world.home.phones.exists() and "phone" not in world.home.config.read_text()


async def test_every_other_kind_is_decided_there_and_says_how_it_ended(
    world, google, box, site, paired
):
    world.connect(google.account("work@example.net"), via="hosted")
    code, page = box.receive(body="Your verification code is 482913."), paired.page
    lists = [each.id for each in plant_lists(box)]
    async with world.serve() as assistant, world.owner() as owner:

        async def decide(button, ending):
            await page.goto(f"{site.origin}/items/{owner.waiting()[0].id}")
            await press(page, button)
            await expect(page.locator(".summary")).to_contain_text(ending)

        await assistant.refused("search_mail", query="x", account="work@example.net")
        await decide("Deny", "You answered: Deny.")
        await assistant.reveal_secret(message_id=code.id, account=box.address)
        await decide("Show it once", "Your assistant can fetch it once")
        await assistant.unsubscribe(message_ids=lists, account=box.address)
        await decide("Unsubscribe", "2 asked to stop.")
    assert (len(google.one_clicks), len(box.submissions)) == (1, 1)
    for path in ("/activity", "/accounts"):
        assert (await page.goto(site.origin + path)).status == 404
