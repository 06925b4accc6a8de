"""Runs workspace-mcp with Google's addresses rewritten to PRACTICE_URL, and no way to any other."""

import os
import socket
import sys
from urllib.parse import urlsplit

PRACTICE = urlsplit(os.environ["PRACTICE_URL"])
GOOGLE = {"gmail.googleapis.com", "www.googleapis.com", "oauth2.googleapis.com"}
LOOPBACK = "127.0.0.1"


def _pin_sockets() -> None:
    """Whichever HTTP library asks. An audit hook would do too, but would slow the peer down."""

    def pinned(real):
        def connect(self, address):
            if address != (LOOPBACK, PRACTICE.port):
                raise PermissionError(f"pinned to the practice mailbox: refused {address}")
            return real(self, address)

        return connect

    def getaddrinfo(host, *arguments, real=socket.getaddrinfo, **keywords):
        if host != LOOPBACK:
            raise PermissionError(f"pinned to the practice mailbox: refused to look up {host}")
        return real(host, *arguments, **keywords)

    socket.socket.connect = pinned(socket.socket.connect)
    socket.socket.connect_ex = pinned(socket.socket.connect_ex)
    socket.getaddrinfo = getaddrinfo


def _rewrite_addresses() -> None:
    import httplib2

    def request(self, uri, *arguments, real=httplib2.Http.request, **keywords):
        url = urlsplit(uri)
        if url.hostname not in GOOGLE and url.netloc != PRACTICE.netloc:
            raise PermissionError(f"pinned to the practice mailbox: refused {url.netloc}")
        local = url._replace(scheme="http", netloc=PRACTICE.netloc).geturl()
        return real(self, local, *arguments, **keywords)

    httplib2.Http.request = request


if __name__ == "__main__":
    os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"
    _pin_sockets()
    _rewrite_addresses()
    from main import main

    sys.exit(main())
