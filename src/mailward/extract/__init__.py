"""An attachment as text or as a picture. Every parser runs in a child process, under caps."""

import json
import os
import subprocess
import sys
from dataclasses import asdict

import anyio

from mailward.errors import Invalid, LimitReached, Unavailable
from mailward.extract.result import (
    MAX_FILE_BYTES,
    MAX_SECONDS,
    OTHER_WAY,
    Extract,
    Request,
    too_demanding,
)
from mailward.mail.types import File

__all__ = ["MAX_FILE_BYTES", "Extract", "Request", "extract"]

# What Python needs to start and to tell the time. The rest of our environment may hold a password.
_INHERITED = ("PYTHON", "PATH", "HOME", "SYSTEMROOT", "APPDATA", "LD_", "DYLD_", "COVERAGE_", "TZ")
_FROM_THE_START = Request()
_children = anyio.Semaphore(2)


async def extract(
    file: File, request: Request = _FROM_THE_START, *, seconds: float = MAX_SECONDS
) -> Extract:
    """Return a file's text or picture. Raises Invalid or LimitReached if it cannot be read."""
    if len(file.data) > MAX_FILE_BYTES:
        raise LimitReached(
            f"The file has {len(file.data):,} bytes, and at most {MAX_FILE_BYTES:,} are read.",
            OTHER_WAY,
        )
    head = json.dumps([file.name, file.content_type, file.charset, asdict(request)]).encode()
    async with _children:
        answer = await _ask_child(head + b"\n" + file.data, seconds)
    head, _, picture = answer.partition(b"\n")
    fields = json.loads(head)
    if "error" in fields:
        error = LimitReached if fields["error"] == LimitReached.code else Invalid
        raise error(fields["message"], fields["hint"])
    image = File(file.name, fields["image"], picture) if picture else None
    return Extract(**fields | {"notes": tuple(fields["notes"]), "image": image})


async def _ask_child(request: bytes, seconds: float) -> bytes:
    # -P keeps the working folder, where a download may lie, off the import path.
    command = [sys.executable, "-P", "-m", f"{__name__}.child"]
    environment = {k: v for k, v in os.environ.items() if k.upper().startswith(_INHERITED)}
    try:
        with anyio.fail_after(seconds):  # cancelling kills the child
            done = await anyio.run_process(
                command, input=request, stderr=subprocess.DEVNULL, env=environment
            )
    except (TimeoutError, subprocess.CalledProcessError):
        raise too_demanding() from None
    except (OSError, anyio.BrokenResourceError, ExceptionGroup):
        raise Unavailable("The process that reads files could not run.", "Try again.") from None
    return done.stdout
