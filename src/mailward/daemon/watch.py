"""Reports new mail as it arrives, and runs the owner's command for each message.

Its place is stored after each report and after each command, so a restart repeats at most what was
under way and misses nothing.
"""

import asyncio
import hashlib
import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from pydantic import TypeAdapter

from mailward import clock
from mailward.app import App
from mailward.errors import Conflict, Invalid, MailwardError, Unavailable
from mailward.home import typed_path
from mailward.services.account import AccountServices
from mailward.services.multi_account import readers
from mailward.services.triage.watcher import Checkpoint
from mailward.store.presence import is_present, present

_TICK_SECONDS = 0.25


@dataclass
class _Place:
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)  # by account and fence
    queued: list[str] = field(default_factory=list)  # lines that the command has not had yet


class Watch:
    def __init__(
        self,
        app: App,
        query: str,
        command: str,
        report: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self._app = app
        self._query = query
        self._command = _words_of(command) if command else []
        self._report = report
        self._warn = warn
        name = hashlib.sha256(json.dumps([query, command, app.options.accounts]).encode())
        self._file = app.home.watches / f"{name.hexdigest()[:16]}.json"
        self._place = _Place()
        self._router = app.router()

    async def run(self) -> None:
        """Watch until cancelled."""
        home, lock = self._app.home, self._file.with_suffix(".lock")
        served = readers(self._router.chosen())
        for services in served:
            services.watcher.check(self._query)
        await self._router.check_fences()
        if is_present(lock):
            raise Conflict("The same watch is running already.", "Stop that one first.")
        home.watches.mkdir(mode=0o700, exist_ok=True)
        with present(home, lock):
            self._load()
            loops = [self._follow(services.address) for services in served]
            tasks = [asyncio.create_task(each) for each in (*loops, self._run_commands())]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    async def _follow(self, address: str) -> None:
        services, problem = self._router.one(address), ""
        interval = services.watcher.interval
        slow = f" Google's allowance permits a look only every {interval // 60} minutes."
        greeting = f"Watching {address}.{slow if interval > 60 else ''}"
        while True:
            started, wait = clock.now(), interval
            try:
                self._router.refresh()
                await self._look(self._router.one(address))
                if greeting or problem:
                    self._warn(greeting or f"{address} works again.")
                greeting = problem = ""
            except MailwardError as error:
                if error.message != problem:
                    self._warn(f"{address}: {error.message} {error.hint} The watch goes on.")
                problem, wait = error.message, max(interval, error.retry_after)
            # By the wall clock, which goes on while the computer sleeps.
            while started <= clock.now() < started + wait:
                await asyncio.sleep(_TICK_SECONDS)

    async def _look(self, services: AccountServices) -> None:
        watching, place = services.watcher, self._place
        key = f"{services.address} {services.fence}"
        if last := place.checkpoints.get(key):
            new, checkpoint = await watching.look(last, self._query)
        else:
            new, checkpoint = [], await watching.begin()
        for ref in new:
            ids = {"account": services.address, "message_id": ref.id, "thread_id": ref.thread_id}
            self._report(line := json.dumps(ids))
            place.queued += [line] if self._command else []
        place.checkpoints[key] = checkpoint
        self._save()

    async def _run_commands(self) -> None:
        while self._command:
            if self._place.queued:
                await self._run_command(self._place.queued[0])
                del self._place.queued[0]
                self._save()
            else:
                await asyncio.sleep(_TICK_SECONDS)

    async def _run_command(self, line: str) -> None:
        """Its output goes to stderr, so that stdout holds nothing but the lines."""
        process = await asyncio.create_subprocess_exec(
            *self._command, stdin=asyncio.subprocess.PIPE, stdout=sys.__stderr__
        )
        try:
            await process.communicate(f"{line}\n".encode())
        finally:
            if process.returncode is None:
                process.terminate()
        if process.returncode:
            self._warn(f"The command ended with status {process.returncode} for {line}")

    def _load(self) -> None:
        if self._file.exists():
            try:
                self._place = TypeAdapter(_Place).validate_json(self._file.read_bytes())
            except ValueError:
                raise Unavailable(
                    f"{self._file} is damaged.", "Delete it, and the watch begins from now."
                ) from None

    def _save(self) -> None:
        self._app.home.write(self._file, json.dumps(asdict(self._place)))


def _words_of(command: str) -> list[str]:
    try:
        words = shlex.split(command, posix=os.name == "posix")
    except ValueError as error:
        raise Invalid(f"--exec cannot be read: {error}.", "Check its quotation marks.") from None
    if os.name != "posix":
        words = [word.strip('"') for word in words]
    if shell_words := {"|", "||", "&&", ";", ">", ">>", "<"}.intersection(words):
        raise Invalid(
            f"--exec runs no shell, so {min(shell_words)} would not work.",
            "Put the command in a script, and name that.",
        )
    name = words[0] if words else ""
    if not (program := shutil.which(str(typed_path(name)) if name.startswith("~") else name)):
        raise Invalid("--exec names no program that can be run.", "Give its whole path.")
    return [program, *words[1:]]
