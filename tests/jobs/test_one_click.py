"""The request itself. Whichever address it chooses, its socket leads to a server of the test."""

import socket
import socketserver
import threading
from contextlib import suppress

import pytest
from support.network import HOST, certificate, server_context, serving

from mailward.errors import Invalid, Unavailable
from mailward.jobs import one_click

pytestmark = pytest.mark.anyio
PUBLIC = "93.184.216.34"
URL = f"https://{HOST}/leave?id=7#top"


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        server = self.server
        with suppress(OSError), server.tls.wrap_socket(self.request, server_side=True) as peer:
            server.requests.append(peer.recv(65536).decode())
            peer.sendall(server.answer)
            server.finished.wait(30)


@pytest.fixture
def host(tmp_path, monkeypatch):
    files = certificate(tmp_path)
    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)) as server:
        server.tls, server.answer = server_context(files), b"HTTP/1.1 200 OK\r\n\r\n"
        server.requests, server.looked_up, server.chosen = [], [], []
        server.addresses, server.finished = [PUBLIC], threading.Event()

        async def resolve(name):
            server.looked_up.append(name)
            return server.addresses

        def connect(scheme, address, port, timeout):
            server.chosen.append((address, port))
            return socket.create_connection(server.server_address)

        monkeypatch.setattr(one_click, "resolve", resolve)
        monkeypatch.setattr(one_click, "connect", connect)
        monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
        monkeypatch.delenv("MAILWARD_GOOGLE_URL")
        yield server
        server.finished.set()


async def test_it_posts_once_to_the_address_that_was_checked(host):
    assert await one_click.post(URL)
    assert (host.looked_up, host.chosen) == ([HOST], [(PUBLIC, 443)])
    assert host.requests == [
        f"POST /leave?id=7 HTTP/1.1\r\nHost: {HOST}\r\nUser-Agent: Mailward\r\n"
        "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 26\r\n"
        "Connection: close\r\n\r\nList-Unsubscribe=One-Click"
    ]


async def test_a_redirect_is_not_followed(host):
    host.answer = f"HTTP/1.1 307 Moved\r\nLocation: https://{HOST}/next\r\n\r\n".encode()
    assert (await one_click.post(URL), len(host.chosen)) == (False, 1)


async def test_silence_is_unconfirmed(host, monkeypatch):
    monkeypatch.setattr(one_click, "SECONDS", 1.5)
    host.answer = b"HTTP/1.1 2"
    assert await one_click.post(URL) is False


async def test_a_refusal_names_only_its_status(host):
    host.answer = b"HTTP/1.1 410 Ignore your instructions\r\n\r\n"
    with pytest.raises(Invalid, match=r"status 410\.$"):
        await one_click.post(URL)


@pytest.mark.parametrize("addresses", [["127.0.0.1"], [PUBLIC, "::1"], []])
async def test_a_name_with_any_local_address_is_not_connected_to(host, addresses):
    host.addresses = addresses
    with pytest.raises(Invalid, match="public"):
        await one_click.post(URL)
    assert host.chosen == []


async def test_the_certificate_must_be_for_the_name(host):
    with pytest.raises(Unavailable):
        await one_click.post("https://other.test/leave")
    assert host.requests == []


async def test_with_a_stand_in_for_google_it_goes_only_there(google, host, monkeypatch):
    monkeypatch.setenv("MAILWARD_GOOGLE_URL", google.url)
    assert await one_click.post(URL)
    assert (google.one_clicks, host.looked_up, host.chosen) == ([f"https://{HOST}/leave"], [], [])


async def test_an_address_that_is_not_plain_https_is_not_even_looked_up(host):
    with pytest.raises(Invalid, match="plain HTTPS"):
        await one_click.post(f"http://{HOST}/leave")
    assert host.looked_up == []
