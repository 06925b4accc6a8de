import mimetypes
import os
import re
import signal
import sys
import time

import httpx2
import pytest
from starlette.responses import PlainTextResponse

from mailward.errors import NotFound, Unavailable
from mailward.web.loopback import Loopback, open_browser

pytestmark = pytest.mark.anyio
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses a shell script as the browser")


@pytest.fixture
async def site():
    site = Loopback()
    site.done = []

    async def show(request):
        return site.render(request, "connect_question.html", open=OPEN)

    async def act(request):
        site.done.append(request.path_params["n"])
        return PlainTextResponse("done")

    async def missing(request):
        raise NotFound("No <b>such</b> thing.")

    site.get("/", show)
    site.get("/missing", missing)
    site.post("/answer/{n}", act)
    async with site:
        yield site


OPEN = {"number": 1, "question": {"title": "<i>\u202e", "preview": "", "choices": []}}


@pytest.fixture
async def browser():
    async with httpx2.AsyncClient(trust_env=False, follow_redirects=True) as client:
        yield client


async def enter(site, browser):
    page = await browser.get(site.link())
    return re.search(r'name="token" value="(\w+)"', page.text)[1]


async def test_a_link_works_once_and_only_in_time(site, browser):
    link = site.link()
    assert (await browser.get(site.url("/"))).status_code == 403
    assert (await browser.get(site.link(seconds=0))).status_code == 403
    assert (await browser.get(link)).status_code == 200
    browser.cookies.clear()
    again = await browser.get(link)
    assert again.status_code == 403 and site.url("") not in again.text


async def test_the_cookie_is_not_sent_to_other_local_servers(site, browser):
    async def cookies(request):
        return PlainTextResponse(request.headers.get("cookie", "none"))

    await enter(site, browser)
    async with Loopback() as other:
        other.public("/", cookies)
        other.get("/", cookies)
        assert (await browser.get(other.origin + "/")).text == "none"
        await browser.get(other.link())
        assert (await browser.get(site.url("/"))).status_code == 200


async def test_a_post_needs_host_origin_session_and_the_token_of_its_path(site, browser):
    form, ours = {"token": await enter(site, browser)}, {"Origin": site.origin}
    for path, data, headers in [
        ("/answer/1", form, {}),
        ("/answer/1", form, {"Origin": "null"}),
        ("/answer/1", form, {"Origin": f"http://127.0.0.1:{site.port + 1}"}),
        ("/answer/1", form, ours | {"Host": f"rebound.example:{site.port}"}),
        ("/answer/1", form, ours | {"Cookie": "mailward=guess"}),
        ("/answer/1", {"token": "é"}, ours),
        ("/answer/2", form, ours),
    ]:
        assert (await browser.post(site.url(path), data=data, headers=headers)).status_code == 403
    large = form | {"more": "x" * 300_000}
    assert (await browser.post(site.url("/answer/1"), data=large, headers=ours)).status_code == 413
    assert (await browser.get(site.url("/answer/1"))).status_code == 405
    assert site.done == []
    await browser.post(site.url("/answer/1"), data=form, headers=ours)
    assert site.done == ["1"]


async def test_text_stays_text_and_every_answer_is_hardened(site, browser):
    page, error = await browser.get(site.link()), await browser.get(site.url("/missing"))
    assert "&lt;i&gt;&lt;U+202E&gt;" in page.text
    assert error.status_code == 404 and "No &lt;b&gt;such" in error.text
    for answer in (page, error, await browser.get(site.origin + "/static/base.css")):
        policy = answer.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and answer.headers["cache-control"] == "no-store"


async def test_styles_keep_their_type_whatever_the_system_has_registered(browser):
    mimetypes.add_type("text/plain", ".css")  # as Windows's registry may
    async with Loopback() as site:
        answer = await browser.get(site.origin + "/static/base.css")
    assert answer.headers["content-type"].startswith("text/css")


async def test_it_leaves_signals_and_stdio_alone_and_frees_its_port(browser, capfd):
    handler = signal.getsignal(signal.SIGTERM)
    async with Loopback() as site:
        await browser.get(site.origin + "/static/base.css")
        assert signal.getsignal(signal.SIGTERM) is handler
        with pytest.raises(Unavailable, match=f"Port {site.port}"):
            await Loopback(site.port).start()
    async with Loopback(site.port) as again:
        assert again.origin == site.origin
    assert capfd.readouterr() == ("", "")


def program(folder, name):
    file = folder / name
    file.write_text(f'#!/bin/sh\necho noise; echo noise >&2; cat\necho "$@" >> "{folder}/opened"\n')
    file.chmod(0o700)
    return file


@posix
@pytest.mark.parametrize(
    ("form", "given"), [("{}", "http://a/?b&c"), ("{} -u=%s", "-u=http://a/?b&c")]
)
def test_the_browser_is_the_chosen_one_and_shares_no_stdio(
    tmp_path, monkeypatch, capfd, form, given
):
    choices = ["absent", str(program(tmp_path, "lynx")), form.format(program(tmp_path, "fox"))]
    monkeypatch.setenv("BROWSER", os.pathsep.join(choices))
    assert open_browser("http://a/?b&c")
    opened, deadline = tmp_path / "opened", time.monotonic() + 20
    while not (opened.exists() and opened.read_text()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert opened.read_text() == given + "\n"
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a browser")
def test_a_text_browser_is_never_started(tmp_path, monkeypatch):
    (alias := tmp_path / "browser").symlink_to(program(tmp_path, "w3m"))
    monkeypatch.setenv("BROWSER", str(alias))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"):
        monkeypatch.delenv(name, raising=False)
    assert not open_browser("http://a/")
