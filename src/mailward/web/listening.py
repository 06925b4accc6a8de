"""Opening a port, and how every web server here is run on it."""

import errno
import os
import socket

import uvicorn
from starlette.types import ASGIApp

from mailward.errors import Invalid, Unavailable


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket. Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        number = error.errno or 0  # not positive where a name could not be looked up
        if number <= 0 or number == errno.EADDRNOTAVAIL:
            raise Invalid(f"This machine has no address {host}.", "Try 127.0.0.1.") from None
        raise Unavailable(
            f"Port {port} on {host} cannot be opened: {os.strerror(number)}.",
            "Stop the program that holds it, or use another port.",
        ) from None


def server_config(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # addresses hold one-time links and OAuth codes
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
