"""What the assistant saw and did, and what was refused: the log, told as events."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from zoneinfo import ZoneInfo

from mailward import clock
from mailward.admin.outcomes import tally
from mailward.admin.owner import OwnerService
from mailward.admin.wording import for_owner
from mailward.app import App
from mailward.config import Capability
from mailward.errors import MailwardError, NotFound
from mailward.jobs.kinds import JobKind, StepPayload
from mailward.jobs.records import Grant, Job, StepState
from mailward.plural import counted
from mailward.providers.protocol import Detail
from mailward.store.audit import Entry
from mailward.store.database import DAY

_ENTRIES_A_PAGE = 400
_REFUSALS = {"not_allowed", "limit", "conflict"}
_FAILURES = {"invalid", "not_found", "auth", "unavailable"}
_LISTS = ("search", "list_", "triage", "find")
_UNLISTED = (JobKind.INTERNAL, JobKind.CLEANUP)
_BY_THE_OWNER = {
    "pause": "You paused sending and changes",
    "resume": "You resumed sending and changes",
    "allow": "You allowed",
    "deny": "You denied",
    "fence": "You set the fence",
    "set": "You changed a setting",
    "trust": "You trusted",
    "distrust": "You stopped trusting",
    "pair phone": "You paired a phone",
    "remove phone": "You removed a phone",
}
_TRIED = {
    **dict.fromkeys(("prepare_send", "confirm_send", "send_email"), "send mail"),
    "save_drafts": "save a draft",
    "organize_mail": "change mail",
    "delete_forever": "delete for good",
    "read_thread": "read a thread",
    "read_attachment": "open a file",
    "download_mail": "save mail or files",
    "reveal_secret": "see what is masked",
    "undo_change": "undo a change",
}
_DID = {
    "mailbox_status": "Looked at its permissions and your labels",
    "list_outbox": "Looked at the Outbox",
    "find_people": "Looked for a person",
    "triage_mail": "Triaged",
}
_TRIAGE_VIEWS = re.compile(r"\b(?:needs|awaiting)_reply$")


@dataclass(frozen=True)
class Event:
    entry: Entry  # the newest of its lines in the log
    kind: str  # searched, read, file, revealed, drafted, sent, changed, refused, or other
    title: str
    state: str = ""
    lines: Sequence[str] = ()
    job: Job | None = None


@dataclass(frozen=True)
class MailRow:
    id: str
    sender: str = ""
    subject: str = ""
    received: float = 0
    problem: str = ""  # why it cannot be shown


class Activity:
    def __init__(self, app: App) -> None:
        self._app = app
        self._audit = app.store.audit
        self._owner = OwnerService(app)

    @property
    def zone(self) -> tzinfo | None:
        name = self._app.settings.current().time_zone
        return ZoneInfo(name) if name else None

    def events(
        self, account: str = "", client: str = "", before: int | None = None
    ) -> tuple[list[Event], int | None]:
        """Return a page of events, newest first, and the `before` of the next page if any."""
        entries = self._audit.latest(_ENTRIES_A_PAGE, account, client=client, before=before)
        return self._events(entries), entries[0].number if len(entries) == _ENTRIES_A_PAGE else None

    def totals(self, account: str = "", client: str = "") -> Counter[str]:
        """Count the last seven days by kind of event. A message that is read twice counts once."""
        entries = self._audit.latest(None, account, client=client, since=clock.now() - 7 * DAY)
        totals: Counter[str] = Counter()
        read = set()
        for event in self._events(entries):
            job, details = event.job, event.entry.details
            if event.kind == "read":
                read |= {(event.entry.account, each) for each in details.message_ids}
            elif event.kind == "file":
                totals["file"] += len(details.files) or 1
            elif job and event.kind == "changed":
                totals["changed"] += 0 if job.payload.undoes else job.payload.changed
            else:
                totals[event.kind] += job.counts.get(StepState.DONE, 0) if job else 1
        totals["read"] = len(read)
        return totals

    def entry(self, number: int) -> Entry:
        if entry := self._audit.get(number):
            return entry
        raise NotFound("That is no longer in the log.", "The log is kept for 30 days.")

    async def look_up(self, account: str, ids: Sequence[str]) -> list[MailRow]:
        """Fetch senders and subjects now, since none are stored."""
        grant = Grant((Capability.READ,)).for_owner()
        fetched = await self._app.services(account, grant).context.mail.get_messages(
            ids, Detail.HEADERS
        )
        rows = []
        for each in ids:
            if mail := fetched.found.get(each):
                sender = str(mail.sender or "")
                rows.append(MailRow(each, sender, mail.subject, mail.received.timestamp()))
            elif isinstance(error := fetched.missing[each], NotFound):
                rows.append(MailRow(each, problem="No longer in the mailbox"))
            else:
                rows.append(MailRow(each, problem=for_owner(error.message)))
        return rows

    def _events(self, entries: Sequence[Entry]) -> list[Event]:
        """Make one event of each call, and one of all the lines about a job."""
        groups: dict[str | int, list[Entry]] = {}
        for entry in reversed(entries):
            alone = not entry.item or entry.outcome in _REFUSALS | _FAILURES
            groups.setdefault(entry.number if alone else entry.item, []).append(entry)
        events = (
            self._of_job(lines) if isinstance(key, str) else _of_call(lines[0])
            for key, lines in groups.items()
        )
        return [each for each in events if not (each.job and each.job.kind in _UNLISTED)]

    def _of_job(self, lines: Sequence[Entry]) -> Event:
        client = next((each.client for each in reversed(lines) if each.client), "")
        query = next((each.details.query for each in lines if each.details.query), "")
        entry = replace(lines[0], client=client, details=replace(lines[0].details, query=query))
        letters = (_letter(each.recipients, each.subject) for each in lines if each.recipients)
        told = list(dict.fromkeys(letters))[::-1]
        with suppress(MailwardError):
            job, kind = self._app.jobs.get(entry.item), "other"
            if job.kind is JobKind.SEND:
                kind = "sent"
            elif job.kind is JobKind.EDIT and any("draft" in each.action for each in lines):
                kind = "drafted"
            elif job.traits.undoable or job.kind is JobKind.DELETE:
                kind = "changed"
            elif any(each.outcome == "collected" for each in lines):
                kind = "revealed"
            if job.traits.itemized:
                told = self._steps_of(job)
            elif not told:
                steps = self._app.jobs.steps(job, StepPayload) if kind != "changed" else ()
                told = [step.payload.subject for step in steps if step.payload.subject]
            phones = {each.subject for each in lines if each.action == "passkey"}
            told += [f"Decided on {name}" for name in sorted(phones)]
            state = "revealed" if kind == "revealed" else self._owner.label_of(job)
            return Event(entry, kind, job.payload.title, state, told, job)
        return Event(entry, "other", _in_words(entry.action).capitalize(), entry.outcome, told)

    def _steps_of(self, job: Job) -> list[str]:
        """Describe a send's messages as they stand, which an edit may have changed."""
        outcomes, is_send = self._owner.outcomes(job), job.kind is JobKind.SEND
        mixed = len({one.label for one in outcomes}) > 1
        return [tally(job, outcomes)] * mixed + [
            _letter(one.recipients if is_send else (), one.subject)
            + (f" ({one.label})" if mixed else "")
            + (f". {one.note}" if one.state == "failed" and is_send else "")
            for one in outcomes
        ]


def _letter(recipients: Sequence[str], subject: str) -> str:
    return f"To {', '.join(recipients)}: {subject or '(no subject)'}" if recipients else subject


def _of_call(entry: Entry) -> Event:
    action, details = entry.action, entry.details
    to = ", ".join(entry.recipients)
    if entry.outcome in _REFUSALS | _FAILURES:
        refused = entry.outcome in _REFUSALS
        lines = [f"To {to}: {entry.subject}".rstrip(": ") if to else "", for_owner(details.reason)]
        title = f"Tried to {_TRIED.get(action) or _in_words(action)}"
        kind, state = ("refused", "refused") if refused else ("other", "failed")
        return Event(entry, kind, title, state, list(filter(None, lines)))
    state = "" if entry.outcome == "ok" else entry.outcome
    if action in _BY_THE_OWNER:
        what = " ".join(filter(None, [entry.subject, to]))
        return Event(entry, "other", f"{_BY_THE_OWNER[action]}: {what}".rstrip(": "))
    if details.files or "attachment" in action or "download" in action:
        verb = "Saved" if "download" in action else "Opened"
        if len(details.files) > 1:
            title = f"{verb} {counted(len(details.files), 'file')}"
            return Event(entry, "file", title, state, details.files)
        return Event(entry, "file", f"{verb} {''.join(details.files) or 'a file'}", state)
    if action.startswith(_LISTS) and (details.query or details.message_ids or "search" in action):
        query = _TRIAGE_VIEWS.sub(lambda view: _in_words(view[0]), details.query)
        entry = replace(entry, details=replace(details, query=query))
        return Event(entry, "searched", _DID.get(action, "Searched"), state)
    if details.message_ids:
        return Event(entry, "read", f"Read {counted(len(details.message_ids), 'message')}", state)
    subject = [entry.subject] if entry.subject else []
    return Event(entry, "other", _DID.get(action) or _in_words(action).capitalize(), state, subject)


def _in_words(action: str) -> str:
    return action.replace("_", " ")
