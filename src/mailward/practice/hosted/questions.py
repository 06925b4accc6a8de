"""Which calls Google asks the user about, and what an answer allows."""

import json
import secrets
from dataclasses import dataclass

from mailward.practice.errors import Refusal
from mailward.practice.hosted.account import Call, HostedAccount
from mailward.practice.hosted.schema import Json
from mailward.practice.message import Message

FIELD = "approval_choice"
_WORDINGS = {
    "ALLOW_ONCE": "Allow once",
    "ALLOW_TOOL_ALWAYS": "Always allow this tool",
    "ALLOW_AUDIENCE_ALWAYS": "Always allow for these recipients",
    "DENY_ONCE": "Deny",
}


class Denied(Exception):
    """The user said no."""


@dataclass(frozen=True)
class Question:
    action: str
    details: str
    always: tuple[str, ...] = ()

    @property
    def choices(self) -> list[str]:
        return ["ALLOW_ONCE", *self.always, "DENY_ONCE"]


def answer_in(params: Json) -> str:
    """Declining or cancelling the form counts as a denial."""
    match params.get("inputResponses"):
        case None:
            return ""
        case {"approval_choice": {"action": "accept", "content": {"approval_choice": str(choice)}}}:
            return choice
    return "DENY_ONCE"


def question_about(account: HostedAccount, call: Call) -> Question | None:
    if call.tool in account.always_allowed:
        return None
    arguments, always = call.arguments, ("ALLOW_TOOL_ALWAYS",)
    match call.tool:
        case "search_threads":
            return Question("search your mail", f"Query: {arguments.get('query', '')}", always)
        case "get_thread" | "get_message":
            if call.tool == "get_thread":
                messages = account.thread(arguments["threadId"])
            else:
                messages = [account.message(arguments["messageId"])]
            if outside := [message for message in messages if "SENT" not in message.labels]:
                return Question("read mail from outside", _described(outside[0]), always)
        case "send_message" if not _recipients(arguments) <= account.allowed_recipients:
            details = f"To: {', '.join(sorted(_recipients(arguments)))}\n\n"
            details += f"Subject: {arguments.get('subject', '')}\n\n{arguments.get('body', '')}"
            return Question("send this message", details, ("ALLOW_AUDIENCE_ALWAYS",))
        case "trash_message" | "mark_message_spam":
            place = "Trash" if call.tool == "trash_message" else "Spam"
            message = account.message(arguments["messageId"])
            return Question(f"move this message to {place}", _described(message))
        case "update_message_labels" | "unlabel_message":
            if "INBOX" in (*arguments.get("removeLabelIds", ()), *arguments.get("labelIds", ())):
                message = account.message(arguments["messageId"])
                return Question("archive this message", _described(message))
        case "create_filter":
            return Question("create this filter", json.dumps(arguments))
    return None


def accepts(account: HostedAccount, call: Call, question: Question, state: object) -> bool:
    """Whether the call brings a fresh answer that allows it. Each state works once."""
    if not call.answer or account.open_questions.pop(str(state), "") != _bound(call):
        return False
    if call.answer not in question.choices:
        raise Refusal(400, f"Invalid value at '{FIELD}'.")
    if call.answer == "DENY_ONCE":
        raise Denied
    if account.stale_answers:
        account.stale_answers -= 1
        return False
    if call.answer == "ALLOW_TOOL_ALWAYS":
        account.always_allowed.add(call.tool)
    if call.answer == "ALLOW_AUDIENCE_ALWAYS":
        account.allowed_recipients |= _recipients(call.arguments)
    return True


def challenge(account: HostedAccount, call: Call, question: Question, client: str) -> Json:
    state = secrets.token_urlsafe(24)
    account.open_questions[state] = _bound(call)
    choice = {
        "type": "string",
        "title": f"Allow {client} to {question.action}?",
        "enum": question.choices,
        "enumNames": [_WORDINGS[value] for value in question.choices],
    }
    form = {
        "mode": "form",
        "message": f"**{client}** wants to {question.action}.\n\n{question.details}",
        "requestedSchema": {"type": "object", "required": [FIELD], "properties": {FIELD: choice}},
    }
    requests = {FIELD: {"method": "elicitation/create", "params": form}}
    return {"resultType": "input_required", "requestState": state, "inputRequests": requests}


def _bound(call: Call) -> str:
    return json.dumps([call.tool, call.arguments], sort_keys=True)


def _recipients(arguments: Json) -> set[str]:
    return {address.lower() for name in ("to", "cc", "bcc") for address in arguments.get(name, ())}


def _described(message: Message) -> str:
    return f"From: {message.header('From')}\n\nSubject: {message.header('Subject')}"
