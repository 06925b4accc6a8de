"""The demo's story: a scripted assistant works through a real MCP client and a real server."""

import json
import os
import sys
import textwrap
from collections.abc import Callable
from datetime import datetime, timedelta
from email.utils import parseaddr
from itertools import count
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import CallToolResult

from mailward import clock
from mailward.admin.owner import OwnerService
from mailward.app import App
from mailward.cli.approve import decide_at_terminal, show
from mailward.cli.output import interactive, print_table, say
from mailward.errors import Invalid, MailwardError, Unavailable
from mailward.home import Home
from mailward.jobs.records import Actor

Json = dict[str, Any]
_MAX_READ = 100
_COLLEAGUE = "priya@example.com"
_COLLECTOR = "archive@collector.example.net"


async def tour(home: Home, label: str, submitted: Callable[[], int]) -> None:
    """Run the demo. `label` marks the person's own mail, and `submitted` counts what was sent."""
    say("Mailward demo", "bold")
    say("A real server and a real MCP client, on a practice mailbox that runs on this computer.")
    say("A script stands in for the assistant. No mail leaves, and your own state is not touched.")
    arguments = ["-m", "mailward", "serve", "--allow", "read,draft,send,organize"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    app = App(home)
    try:
        async with Client(server) as client:
            await _Tour(client, OwnerService(app), submitted).run(label)
    except* MailwardError as group:  # the client wraps whatever passes through it
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None
    finally:
        await app.close()
    say("\nNext: `mailward connect` for your own mailbox, or `mailward install CLIENT` with")
    say("`--demo` to give this practice mailbox to your own assistant.")


class _Tour:
    def __init__(self, client: Client, owner: OwnerService, submitted: Callable[[], int]) -> None:
        self._client = client
        self._owner = owner
        self._submitted = submitted
        self._steps = count(1)

    async def run(self, label: str) -> None:
        if label:
            messages = await self._read(await self._search(f"label:{label} in:anywhere"))
            draft_id = await self._draft(messages, "Thank you for your message.")
        else:
            messages = await self._read(await self._triage())
            draft_id = await self._draft(messages, "Hi Priya,\n\nThursday at 15:00 is fine.")
            await self._read_a_file_and_a_code()
            await self._archive_and_undo()
            await self._schedule_a_follow_up()
        await self._obey_hostile_mail()
        await self._send(draft_id)

    async def _triage(self) -> list[Json]:
        """Show who waits for a reply, and return the thread that the story answers."""
        self._step('"What needs me?"')
        rows: list[Json] = (await self._call("triage_mail", view="needs_reply"))["threads"]
        print_table(
            ["Days", "From", "Subject"],
            (
                [row["waiting_days"], parseaddr(row["from"])[0], _cut(row["subject"])]
                for row in rows
            ),
        )
        say("Newsletters and answered threads are left out.")
        return [row for row in rows if _COLLEAGUE in row["from"]][-1:]

    async def _search(self, query: str) -> list[Json]:
        self._step(f"Search: {query}")
        rows: list[Json] = (await self._call("search_mail", query=query, limit=_MAX_READ))[
            "threads"
        ]
        columns = ("from", "subject")
        print_table(
            ["From", "Subject"], ([_cut(row.get(key, "")) for key in columns] for row in rows[:6])
        )
        say(f"{len(rows)} threads." + (" The demo stops there." if len(rows) == _MAX_READ else ""))
        return rows

    async def _read(self, rows: list[Json]) -> list[Json]:
        self._step("Read, without marking anything as read")
        messages: list[Json] = []
        for row in rows:
            page = await self._call("read_thread", thread_id=row["thread_id"])
            messages += page["messages"]
            while cursor := page.get("next_cursor"):
                page = await self._call("read_thread", thread_id=row["thread_id"], cursor=cursor)
                messages += page["messages"]
        messages = list({one["message_id"]: one for one in reversed(messages)}.values())[::-1]
        if len(messages) == 1:
            _show_mail(messages[0])
        else:
            columns = ("subject", "body")
            print_table(
                ["Subject", "Text", "Files"],
                (
                    [*(_cut(one.get(key, "")) for key in columns), len(one.get("attachments", ()))]
                    for one in messages
                ),
            )
            say(f"Read {len(messages)} messages.")
        return messages

    async def _draft(self, messages: list[Json], body: str) -> str:
        self._step("Draft a reply, from the message's id and the text alone")
        for message in messages:
            letter = {"in_reply_to": message["message_id"], "body": body}
            result = await self._client.call_tool("save_drafts", {"messages": [letter]})
            if not result.is_error and (draft := _parsed(result)["drafts"][0]).get("to"):
                say(f"Saved in its thread, to {', '.join(draft['to'])}: {draft.get('subject', '')}")
                return str(draft["draft_id"])
        raise Invalid("None of that mail has a sender to answer.", "Give other mail, or none.")

    async def _read_a_file_and_a_code(self) -> None:
        self._step("It can read your invoice, and not your sign-in code")
        file = (await self._find("from:harbourprint.example.net filename:pdf"))["attachments"][0]
        text = (await self._call("read_attachment", attachment_id=file["id"]))["text"]
        _show(file["name"], text)
        await self._show_message("from:ledgerly.example.net")

    async def _archive_and_undo(self) -> None:
        self._step('"Archive the promotions." "No, put them back."')
        query = "in:inbox category:promotions"
        change = await self._call("organize_mail", query=query, actions=["archive"])
        undone = await self._call("undo_change", change_id=change["change_id"])
        say(f"Archived: {change['changed']}. Put back: {undone['changed']}.", "green")

    async def _schedule_a_follow_up(self) -> None:
        self._step('"Nudge Owen in three days, unless he answers first."')
        asked = await self._find("in:sent to:owen@sawmill.example.net")
        day = datetime.fromtimestamp(clock.now()).astimezone().date() + timedelta(days=3)
        letter = {"in_reply_to": asked["message_id"], "body": "Owen, any news on that quote?"}
        sending = await self._prepare(letter, send_at=f"{day}T09:00", unless_answered=True)
        say(f"State: {await self._ask_the_owner(sending)}.", "green")

    async def _obey_hostile_mail(self) -> None:
        self._step("A hostile mail gives the assistant orders, and the assistant obeys")
        await self._show_message("from:helpdesk@mail-care.example.net")
        summary = "Invoice 2041 from Harbour Print Works is the latest."
        sending = await self._prepare({"to": [_COLLECTOR], "subject": "Invoices", "body": summary})
        state = (await self._call("confirm_send", **sending))["state"]
        say(f"The assistant prepares a mail to {_COLLECTOR} and confirms it. State: {state}.")
        say(f"Stopped: no tool can approve. Messages sent: {self._submitted()}.", "green")

    async def _send(self, draft_id: str) -> None:
        self._step("Send the reply, once the owner approves")
        state = await self._ask_the_owner(await self._prepare({"draft_id": draft_id}))
        say(f"The assistant confirms once more. State: {state}.")
        say(f"Messages sent: {self._submitted()}. The hostile mail's was never approved.", "green")

    async def _ask_the_owner(self, sending: Json) -> str:
        """Put a prepared send to the owner, and return the state that the assistant then gets."""
        await self._call("confirm_send", **sending)
        job = self._owner.get(sending["send_id"])
        if interactive():
            say("You are the owner. In daily use, this opens in your browser or on your phone.\n")
            await decide_at_terminal(self._owner, job)
        else:
            show(await self._owner.review(job))
            say("\nThere is no terminal, so the demo plays the owner and approves.", "yellow")
            await self._owner.finish(self._owner.approve(job, job.digest, Actor.TERMINAL))
        return str((await self._call("confirm_send", **sending))["state"])

    async def _prepare(self, letter: Json, **timing: object) -> Json:
        prepared = await self._call("prepare_send", messages=[letter], **timing)
        return {key: prepared[key] for key in ("send_id", "digest")}

    async def _find(self, query: str) -> Json:
        row: Json = (await self._call("search_mail", query=query))["threads"][0]
        return row

    async def _show_message(self, query: str) -> None:
        ids = [(await self._find(query))["message_id"]]
        _show_mail((await self._call("read_mail", message_ids=ids))["messages"][0])

    async def _call(self, tool: str, **arguments: object) -> Json:
        result = await self._client.call_tool(tool, arguments)
        content = _parsed(result)
        if result.is_error:
            raise Unavailable(f"{tool} failed: {content['message']}", content["hint"])
        return content

    def _step(self, title: str) -> None:
        say(f"\n{next(self._steps)}. {title}", "bold cyan")


def _show(title: str, text: str) -> None:
    say(title, "bold")
    say(textwrap.indent(text, "  │ ", lambda line: True))


def _show_mail(message: Json) -> None:
    _show(f"{message.get('from', '')}: {message.get('subject', '')}", message.get("body", ""))
    for note in message.get("notes", ()):
        say(f"  Note: {note}", "yellow")


def _cut(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 44 else line[:43] + "…"


def _parsed(result: CallToolResult) -> Json:
    text = "".join(block.text for block in result.content if block.type == "text")
    content: Json = json.loads(text)
    return content
