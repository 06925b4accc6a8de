"""What the benchmarks share: the practice mailbox, a plain stdio client, and Markdown tables."""

import itertools
import json
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

import tomlkit

from mailward.auth.accounts import Account, Accounts
from mailward.home import Home
from mailward.policy.capabilities import FULL, SETTINGS
from mailward.practice import PracticeGoogle

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))  # for its `support` package
ADDRESS = "me@example.com"
ALLOWED = "read,draft,organize,send,bulk-send,filters"
MAILWARD = [str(Path(sys.executable).with_name("mailward"))]
MB = 1_000_000
_HUNG_SECONDS = 300
# Units are counted and not rationed: waiting for Gmail's quota would stretch a run over hours.
UNTHROTTLED = {"gmail": {"units_per_minute": 1_000_000_000}}


@dataclass
class Cost:
    """Requests and units are counted at the mailbox, and characters in the results' text."""

    seconds: float = 0
    cpu_seconds: float = 0
    calls: int = 0
    characters: int = 0
    requests: int = 0
    units: int = 0


class Refused(Exception):
    """A tool answered with an error."""


class Ended(Exception):
    """The server died, or was killed for taking too long."""


@contextmanager
def practice(delay=0.0):
    """The practice mailbox, and a folder to stand for the user's home."""
    if sys.platform != "linux":
        sys.exit("This benchmark reads /proc, so it needs Linux.")
    with PracticeGoogle(None, delay) as google, tempfile.TemporaryDirectory() as folder:
        google.stall("oauth.token", delay, times=None)
        os.environ["MAILWARD_GOOGLE_URL"] = google.url  # for the owner's side, which runs here
        yield google, Path(folder)


def home_in(folder):
    return Home(folder / ".mailward")


def connect(google, folder, *boxes, **settings):
    """Mailward's home, with these accounts signed in and otherwise the default settings."""
    home = home_in(folder)
    for box in boxes:
        token = google.token_json(box, [FULL, SETTINGS])
        secret = {key: token[key] for key in ("client_id", "client_secret", "refresh_token")}
        Accounts(home).save(
            Account(box.address, "api", frozenset({FULL, SETTINGS})), secret, "file"
        )
    approval = {"channels": ["terminal"], "wait_seconds": 0, **settings.pop("approval", {})}
    home.write(home.config, tomlkit.dumps({"secrets": "file", "approval": approval, **settings}))
    return home


def environment(folder):
    """Return what any `mailward` command needs to find that home and the practice mailbox."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MAILWARD_HOME": str(home_in(folder).path),
        "MAILWARD_GOOGLE_URL": os.environ["MAILWARD_GOOGLE_URL"],
    }


def mailward(google, folder, allow=ALLOWED, env=(), command=MAILWARD):
    command = [*command, "serve", *(["--allow", allow] if allow else [])]
    return Server(command, dict(env) | environment(folder), google, folder)


class Server:
    """An MCP server over stdio, from its spawn to its tool list. Stop it by leaving `with`."""

    def __init__(self, command, env, google, folder):
        self._google, self.log = google, folder / "stderr.log"
        self._ids = itertools.count(1)
        self._calls = self._characters = 0
        started = time.perf_counter()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=folder,
                env={"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", **env},
            )
        client = {"capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        self._request("initialize", {"protocolVersion": "2025-11-25", **client})
        self._write({"method": "notifications/initialized"})
        self.tools = self._request("tools/list", {})["tools"]
        self.start = Cost(time.perf_counter() - started, self._cpu_seconds())
        self.start_megabytes = self.megabytes()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.communicate()

    def text(self, tool, /, **arguments):
        result = self._request("tools/call", {"name": tool, "arguments": arguments})
        text = "".join(block.get("text", "") for block in result["content"])
        self._calls += 1
        self._characters += len(text)
        if result.get("isError"):
            raise Refused(text)
        return text

    def call(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def pages(self, tool, /, **arguments):
        pages = [self.call(tool, **arguments)]
        while cursor := pages[-1].get("next_cursor"):
            pages.append(self.call(tool, **arguments, cursor=cursor))
        return pages

    @contextmanager
    def measured(self):
        """Yields a Cost, which is filled in at the end of the block."""
        cost, before = Cost(), self._so_far()
        yield cost
        pairs = zip(astuple(self._so_far()), astuple(before), strict=True)
        cost.__init__(*(now - then for now, then in pairs))

    def megabytes(self, field="VmHWM"):
        """Resident memory: VmHWM is the peak, VmRSS the present."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / MB

    def _so_far(self):
        counts = self._calls, self._characters, self._google.requests, self._google.units
        return Cost(time.perf_counter(), self._cpu_seconds(), *counts)

    def _cpu_seconds(self):
        """Of all threads. The clock's id is what clock_getcpuclockid(3) gives on Linux."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def _write(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def _request(self, method, params):
        number = next(self._ids)
        watchdog = threading.Timer(_HUNG_SECONDS, self.process.kill)
        watchdog.start()
        try:
            self._write({"id": number, "method": method, "params": params})
            for line in self.process.stdout:
                if (message := json.loads(line)).get("id") == number:
                    if "error" in message:
                        raise Refused(message["error"]["message"])
                    return message["result"]
        finally:
            watchdog.cancel()
        raise Ended(self.log.read_text()[-3000:])


def expect(condition, what):
    """A figure counts only if the job was done."""
    if not condition:
        raise RuntimeError(f"Expected {what}.")


def print_table(heading, rows):
    print("| " + " | ".join(heading) + " |")
    print("|---" * len(heading) + "|")
    for row in rows:
        cells = (f"{cell:,}" if isinstance(cell, int) else cell for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()


def print_machine():
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0]
    print(
        f"{model.strip(chr(9) + ': ') or platform.machine()}, {os.cpu_count()} cores, Linux,"
        f" Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f}\n"
    )
