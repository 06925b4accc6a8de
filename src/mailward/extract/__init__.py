"""An attachment as text or as a picture. Every parser runs in a child process, under caps."""

import json
import os
import subprocess
import sys

import anyio

from mailward.errors import Invalid, LimitReached, Unavailable
from mailward.extract.kinds import PICTURES, kind_of
from mailward.extract.result import (
    MAX_FILE_BYTES,
    MAX_IMAGE_BYTES,
    MAX_SECONDS,
    OTHER_WAY,
    Extract,
    too_demanding,
)
from mailward.mail.types import File

__all__ = ["MAX_FILE_BYTES", "Extract", "extract"]

# What Python needs to start. The rest of our environment may hold a password.
_INHERITED = ("PYTHON", "PATH", "HOME", "SYSTEMROOT", "APPDATA", "LD_", "DYLD_", "COVERAGE_")
_children = anyio.Semaphore(2)


async def extract(file: File, start: int = 0, *, seconds: float = MAX_SECONDS) -> Extract:
    """`start` is 0, or the `next_start` of an earlier extract. Never returns empty text."""
    if not file.data:
        raise Invalid("The file is empty.", "Ask the sender for another copy.")
    kind = kind_of(file)
    limit = MAX_IMAGE_BYTES if kind in PICTURES else MAX_FILE_BYTES
    if len(file.data) > limit:
        raise LimitReached(
            f"The file has {len(file.data):,} bytes, and {kind} is read up to {limit:,}.", OTHER_WAY
        )
    if kind in PICTURES:
        return Extract("image", image=File(file.name, f"image/{kind}", file.data))
    request = json.dumps([kind, file.content_type, start]).encode()
    async with _children:
        answer = await _ask_child(request + b"\n" + file.data, seconds)
    fields = json.loads(answer)
    if "error" in fields:
        error = LimitReached if fields["error"] == LimitReached.code else Invalid
        raise error(fields["message"], fields["hint"])
    return Extract(kind, fields["text"], tuple(fields["notes"]), next_start=fields["next_start"])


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
