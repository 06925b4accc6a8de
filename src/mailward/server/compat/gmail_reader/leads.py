"""The tools themselves. A `uid` is IMAP's number in the label, or else the message's own id."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from mcp.types import CallToolResult

from mailward import clock
from mailward.auth.accounts import Accounts
from mailward.config import Capability
from mailward.errors import AuthFailed, Conflict, Invalid, MailwardError, NotFound, not_found
from mailward.mail.addresses import salvage
from mailward.mail.composing import ComposeRequest
from mailward.mail.types import DRAFT, UNREAD, Address
from mailward.policy.label_names import check_label_name, find_label, tidy_label_name
from mailward.providers.protocol import Detail
from mailward.server.call import Call
from mailward.server.compat.gmail_reader.wording import Named, named, received_at, utc
from mailward.server.compat.single_mail import (
    all_headers,
    html_of,
    only_desk,
    read_body,
    summaries,
)
from mailward.server.compat.wording import answer, why_unfinished
from mailward.server.results import Json
from mailward.server.schema import Arguments, Schema, boolean, integer, record, string
from mailward.server.toolset import Effect, Tool
from mailward.services.account import AccountServices
from mailward.services.organize.selection import Change
from mailward.view.queries import Search
from mailward.view.safe import SafeMessage

_SNIPPET, _MAX_LEADS = 240, 200
_LIST_DAYS, _SEARCH_DAYS = 60, 180
_UID = {"uid": string("From list_leads or search_leads")}
_LIMIT = {"limit": integer(f"Brought within 1 to {_MAX_LEADS}", default=50)}

Job = Callable[[Call, AccountServices, Arguments], Awaitable[Json | list[Json]]]


@dataclass(frozen=True)
class Leads:
    accounts: Accounts
    problem: MailwardError | None
    login_cure: str  # in place of the advice to connect, for a login that is not saved

    def tools(self) -> list[Tool]:
        reply = {
            "body": string("Plain text"),
            "subject_override": string("In place of Re: and the subject", default=None),
        }
        return [
            self._tool(
                list_leads,
                "Recent mail in the label, newest first, without bodies.",
                record(_days(7, _LIST_DAYS) | {"unread_only": boolean(default=False)} | _LIMIT),
            ),
            self._tool(read_email, "Read one message. It stays unread.", record(_UID, "uid")),
            self._tool(
                search_leads,
                "Search the label, in Gmail's syntax.",
                record({"query": string()} | _days(30, _SEARCH_DAYS) | _LIMIT, "query"),
            ),
            self._tool(
                check_inbox_status, "How much mail the label holds, and how new it is.", record({})
            ),
            self._tool(
                self.draft_reply,
                "Save a reply to a message's sender as a draft, for the owner to send.",
                record(_UID | reply, "uid", "body"),
                Effect.ADDS,
            ),
            self._tool(
                apply_label,
                "Add a label to a message. None is ever removed.",
                record(_UID | {"label": string("Its name")}, "uid", "label"),
                Effect.STAGES,
            ),
        ]

    def _tool(self, job: Job, text: str, schema: Schema, effect: Effect = Effect.READS) -> Tool:
        # In that product, only list_leads gives a connection's failure as a result.
        faults = [MailwardError] if job is list_leads else []

        async def run(call: Call, arguments: Arguments) -> CallToolResult:
            if self.problem:
                raise Named("ConfigError", self.problem)
            services = only_desk(call.router)
            with named("ImapError", *faults), named("ValueError", Invalid, NotFound):
                await self._reach_label(services)
                return answer(await job(call, services, arguments))

        return Tool(job.__name__, text, schema, effect, run, _with_uid_as_text)

    async def _reach_label(self, services: AccountServices) -> None:
        try:
            with named("ScopeViolation", Invalid):
                await services.work.mail.label_ids()
        except AuthFailed as error:
            raise AuthFailed(error.message, self.login_cure or error.hint) from error

    async def draft_reply(
        self, call: Call, services: AccountServices, arguments: Arguments
    ) -> Json:
        original = await services.reading.message(
            await _id_of(services, arguments["uid"]), Detail.HEADERS
        )
        with named("DraftError", MailwardError):
            if not (author := original.sender and salvage(original.sender)):
                raise Invalid("That message has no sender to reply to.", "Tell the owner.")
            letter = ComposeRequest(
                to=[author.email],
                subject=arguments["subject_override"] or None,
                body=arguments["body"],
                in_reply_to=original.id,
                plain_only=True,
                quote=False,
                signature=False,
            )
            call.job, (saved,) = await services.drafts.save([letter])
        return {
            "status": "drafted",
            "uid_of_original": arguments["uid"],
            "subject": saved.composed.preview()["subject"],
            "to": author.email,
            "drafts_folder": self.accounts.get(services.address).drafts_folder or "[Gmail]/Drafts",
            "note": "Nothing was sent: the owner reviews the draft, and sends it if they wish.",
        }


async def list_leads(call: Call, services: AccountServices, arguments: Arguments) -> list[Json]:
    labels = [UNREAD] if arguments["unread_only"] else []
    return await _leads(services, Search(), labels, arguments, _LIST_DAYS)


async def search_leads(call: Call, services: AccountServices, arguments: Arguments) -> list[Json]:
    return await _leads(
        services, services.work.read_query(arguments["query"]), [], arguments, _SEARCH_DAYS
    )


async def read_email(call: Call, services: AccountServices, arguments: Arguments) -> Json:
    message, not_labelled = await read_body(services, await _id_of(services, arguments["uid"]))
    notes = [*message.notes, *filter(None, [not_labelled])]
    return {
        **_heading(arguments["uid"], message),
        "to_addrs": [each.email for each in message.addresses("To")],
        "cc_addrs": [each.email for each in message.addresses("Cc")],
        "body_plain": message.full_text,
        "body_html": html_of(message),
        "attachments": [
            {"filename": file.name, "content_type": file.content_type} for file in message.files
        ],
        "headers": all_headers(message),
        "in_reply_to": message.header("In-Reply-To") or None,
        "labels": await _labels(services, message),
        **({"notes": notes} if notes else {}),
    }


async def check_inbox_status(call: Call, services: AccountServices, arguments: Arguments) -> Json:
    everything = await _found(services, Search(from_model=True), [])
    newest = await summaries(services, everything[:1])
    return {
        "label": services.work.mail.label,
        "total_messages": len(everything),
        "unread_messages": len(await _found(services, Search(from_model=True), [UNREAD])),
        "last_received_at": received_at(newest[0]) if newest else None,
        "checked_at": utc(clock.today()),
    }


async def apply_label(call: Call, services: AccountServices, arguments: Arguments) -> Json:
    name = tidy_label_name(arguments["label"])
    check_label_name(name)  # so that no name stands for Trash, Spam or a mark
    message_id = await _id_of(services, arguments["uid"])
    await services.work.mail.get_message(message_id, Detail.LABELS)
    result = {"status": "labeled", "uid": arguments["uid"], "label": name}
    label = find_label(await services.labels.all(), name)
    if label and label.id in await services.work.mail.label_ids():
        return result | {"status": "noop", "note": "All mail here carries that label already."}
    plan = await services.organizing.plan([Change([message_id], add_labels=[name])])
    if not plan.job.payload.count:
        raise Invalid("That message is a draft, which takes no label.", "Use a uid from a list.")
    job = await call.await_outcome(services, services.engine.request(plan.job))
    if job.state != "done":
        message = f"The label is not on: the change is {job.state}."
        raise Conflict(message, why_unfinished(services, job))
    return result


async def _leads(
    services: AccountServices,
    search: Search,
    labels: Sequence[str],
    arguments: Arguments,
    most_days: int,
) -> list[Json]:
    days, limit = _clamp(arguments["since_days"], 0, most_days), arguments["limit"]
    day = clock.today(None).astimezone(services.work.zone).date() - timedelta(days)
    search = search.narrowed(services.work.read_query(f"after:{day}").text)
    ids = await _found(services, search, labels, _clamp(limit, 1, _MAX_LEADS))
    uids = {each: each for each in ids}
    if (numbered := await services.work.mail.uids_of(ids)) is not None:
        numbers = sorted(numbered.items(), key=lambda pair: -pair[1])
        uids = {each: str(number) for each, number in numbers}
    leads = []
    for message in await summaries(services, list(uids)):
        snippet = message.snippet
        leads.append(
            {
                **_heading(uids[message.id], message),
                "snippet": snippet if len(snippet) <= _SNIPPET else snippet[:_SNIPPET] + "…",
                "unread": UNREAD in message.labels,
                "labels": await _labels(services, message),
            }
        )
    return leads


async def _found(
    services: AccountServices, search: Search, labels: Sequence[str], most: int | None = None
) -> list[str]:
    """Newest first. Over Gmail's IMAP our own drafts carry the label too, and are no leads."""
    work = services.work
    work.permissions.require(Capability.READ)
    drafts = set()
    if any(label.id == DRAFT for label in await services.labels.all()):
        drafts = {ref.id for ref in (await work.guarded_search.messages(Search(), [DRAFT])).refs}
    matches = await work.guarded_search.messages(search, labels, most and most + len(drafts))
    return [ref.id for ref in matches.refs if ref.id not in drafts][:most]


async def _id_of(services: AccountServices, uid: str) -> str:
    found = await services.work.mail.ids_of([int(uid)] if re.fullmatch("[0-9]{1,10}", uid) else [])
    if found is None:
        return uid
    if found:
        return found[int(uid)]
    raise not_found("message")


def _heading(uid: str, message: SafeMessage) -> Json:
    sender = message.sender or Address("")
    return {
        "uid": uid,
        "message_id": message.header("Message-ID"),
        "from_addr": sender.email,
        "from_name": sender.name,
        "subject": message.subject,
        "received_at": received_at(message),
    }


async def _labels(services: AccountServices, message: SafeMessage) -> list[str]:
    return sorted((await services.labels.names(message.labels - {UNREAD})).values())


def _days(default: int, most: int) -> Schema:
    text = f"Whole days back, so 0 is today. Brought within 0 to {most}"
    return {"since_days": integer(text, default=default)}


def _clamp(number: int, least: int, most: int) -> int:
    return max(least, min(number, most))


def _with_uid_as_text(arguments: Arguments) -> Arguments:
    """That product's examples show a uid as a bare number."""
    uid = arguments.get("uid")
    return {**arguments, "uid": str(uid).strip()} if type(uid) in (int, str) else arguments
