"""The one-click request of RFC 8058: the only one that goes to a host that a stranger chose.

It is written straight to the socket, so it has no cookie, no redirect to follow and no second
lookup of the name. Of the answer only the status is read.
"""

import asyncio
import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from mailward.auth.google import stand_in
from mailward.auth.network import connect, tls_context
from mailward.errors import Invalid, Unavailable
from mailward.mail.reading.list_headers import ONE_CLICK, WebAddress, web_address
from mailward.policy.networks import is_public

SECONDS = 10
_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def post(url: str) -> bool:
    """Return whether the host confirmed the request. Raise if it refused, or never got it."""
    target = web_address(url)
    if not (target and target.is_plain_https):
        raise Invalid("Its address is not a plain HTTPS one.")
    deadline = asyncio.get_running_loop().time() + SECONDS
    try:
        async with asyncio.timeout_at(deadline):
            reader, writer = await _open(target.host)
    except OSError:  # a timeout and a bad certificate too
        raise Unavailable("Its host could not be reached securely.") from None
    answer = b""
    try:
        with suppress(OSError, ValueError):  # it may have arrived all the same
            async with asyncio.timeout_at(deadline):
                writer.write(_request(target))
                answer = await reader.readline()
    finally:
        writer.transport.abort()
    if refusal := re.match(rb"HTTP/1\.[01] ([45]\d\d)", answer):
        raise Invalid(f"Its host refused the request, with status {refusal[1].decode()}.")
    return bool(re.match(rb"HTTP/1\.[01] 2\d\d", answer))


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, 443, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


async def _open(host: str) -> _Streams:
    if origin := stand_in():
        url = urlsplit(origin)
        tls = tls_context() if url.scheme == "https" else None
        port = (443 if tls else 80) if url.port is None else url.port
        return await asyncio.open_connection(url.hostname, port, ssl=tls)
    addresses = await resolve(host)
    if not (addresses and all(map(is_public, addresses))):
        raise Invalid("Its host is not on the public internet.")
    # To the very address that was checked: a second lookup could give another.
    connection = await asyncio.to_thread(connect, "https", addresses[0], 443, SECONDS)
    return await asyncio.open_connection(sock=connection, ssl=tls_context(), server_hostname=host)


def _request(target: WebAddress) -> bytes:
    lines = (
        f"POST {target.path} HTTP/1.1",
        f"Host: {target.host}",
        "User-Agent: Mailward",
        "Content-Type: application/x-www-form-urlencoded",
        f"Content-Length: {len(ONE_CLICK)}",
        "Connection: close",
        "",
        ONE_CLICK,
    )
    return "\r\n".join(lines).encode("ascii")
