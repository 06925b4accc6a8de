"""Signing in as a person would: through the real command, and in Chromium."""

import json
import os
import re
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from support.fork_server import PYTHON
from support.reviewing import browser_page

MAILWARD = (*PYTHON, "-m", "mailward")
GMAIL = "https://www.googleapis.com/auth/gmail."
LINK = r"(http://127\.0\.0\.1:\d+/enter/[\w-]+)\s"
CONSENT = r"(http\S+/o/oauth2/v2/auth\S+)\s"


def mailward(*arguments, stdin="", expect=0):
    """Run a command to its end, and return all that it printed."""
    done = subprocess.run(
        [*MAILWARD, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=90,
        env={**os.environ, "PYTHONUTF8": "1"},
    )
    output = done.stdout + done.stderr
    assert done.returncode == expect and "Traceback" not in output, output
    return output


def status():
    return {each["address"]: each for each in json.loads(mailward("status", "--json"))["accounts"]}


@contextmanager
def json_file(document):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "google.json")
        file.write_text(json.dumps(document))
        yield file


def connect_with_token(google, box, *flags, scopes=None, expect=0):
    token = google.token_json(box) if scopes is None else google.token_json(box, scopes)
    with json_file(token) as file:
        return mailward("connect", "--token-file", file, *flags, expect=expect)


class Running:
    """A command in the background, on pipes or on a pseudo-terminal."""

    def __init__(self, *arguments, terminal=False, program=MAILWARD, env=()):
        if terminal:
            self._keys, theirs = pytest.importorskip("pty").openpty()
            self._screen, ends = self._keys, (theirs, theirs)
        else:
            (stdin, self._keys), (self._screen, stdout) = os.pipe(), os.pipe()
            ends = stdin, stdout
        self.process = subprocess.Popen(
            [*program, *map(str, arguments)],
            stdin=ends[0],
            stdout=ends[1],
            stderr=ends[1],
            start_new_session=True,
            env={**os.environ, "NO_COLOR": "1", "TERM": "dumb", "PYTHONUTF8": "1", **dict(env)},
        )
        for end in set(ends):
            os.close(end)
        self._printed = b""
        self._seen = 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self._reader.join(5)
        for end in {self._keys, self._screen}:
            os.close(end)

    @property
    def output(self):
        return self._printed.decode(errors="replace")

    def expect(self, pattern):
        """Wait for the next match, and return its last group."""
        deadline = time.monotonic() + 60
        while True:
            alive = self._reader.is_alive()
            if match := re.compile(pattern).search(self.output, self._seen):
                self._seen = match.end()
                return match[match.lastindex or 0]
            assert alive and time.monotonic() < deadline, f"no {pattern!r} in:\n{self.output}"
            time.sleep(0.02)

    def type(self, line):
        os.write(self._keys, f"{line}\n".encode())

    def finish(self, expect=0):
        code = self.process.wait(60)
        self._reader.join(5)
        assert code == expect and "Traceback" not in self.output, self.output
        return self.output

    def _read(self):
        try:
            while chunk := os.read(self._screen, 4096):
                self._printed += chunk
        except OSError:  # how a pseudo-terminal ends
            pass


def consent(url, account="me@example.com", untick=(), decision="allow"):
    """Answer the practice consent page, and return the address that it redirects to."""
    scopes = [each for each in httpx2.URL(url).params["scope"].split() if each not in untick]
    form = {"account": account, "scope": scopes, "decision": decision}
    return httpx2.post(url, data=form, trust_env=False).headers["location"]


async def upload(page, document):
    content = json.dumps(document).encode()
    file = {"name": "client_secret.json", "mimeType": "application/json", "buffer": content}
    await page.locator("[name=client_file]").set_input_files(file)


async def go_through_google(page, address="me@example.com", untick=(), button="Allow"):
    await page.get_by_role("button", name="Continue to Google").click()
    await page.locator(f'[name=account][value="{address}"]').check()
    for scope in untick:
        await page.locator(f'[name=scope][value="{scope}"]').uncheck()
    await page.get_by_role("button", name=button).click()


async def sign_in_through_page(chromium, google, address="me@example.com", allow=(), label=""):
    """The whole of `mailward connect`.

    `allow` names capabilities to tick beside the default ones. Returns what the command printed.
    """
    async with browser_page(chromium) as page:
        with Running("connect") as command:
            await page.goto(command.expect(LINK))
            await upload(page, google.client_json())
            for capability in allow:
                await page.locator(f'[name=allow][value="{capability}"]').check()
            await page.locator("[name=label]").fill(label)
            await go_through_google(page, address)
            await page.get_by_role("heading", name=f"Connected {address}").wait_for()
            return command.finish()
