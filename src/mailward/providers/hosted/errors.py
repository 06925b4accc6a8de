"""Google's refusals as our errors, each with its cure.

Google's own wording is matched but never repeated, since it can quote mail or a preview.
"""

import re

from mailward.errors import (
    AuthFailed,
    Conflict,
    Invalid,
    MailwardError,
    NotAllowed,
    Unavailable,
    not_found,
)
from mailward.providers.google.errors import UNREADABLE, Effect, NoAnswer, TokenRejected
from mailward.providers.google.limits import limit_in
from mailward.providers.hosted.tools import Json, Tool

_RECONNECT = "run `mailward connect --via hosted` again"
_MAYBE_TOO_LATE = re.compile(r"internal|unavailable|backend|deadline|timed? ?out")
_BAD_ARGUMENT = re.compile(r"invalid|required|must |too (large|long|many)|exceeds")


class RawRefused(NotAllowed):
    """The message has parts other than its body, and the server gives no MIME for those."""


def refused_by_owner() -> NotAllowed:
    return NotAllowed(
        "The owner declined Google's question about this.", "Do not try again; tell the owner."
    )


def unreadable(tool: Tool) -> Unavailable:
    return NoAnswer(UNREADABLE).after(tool.effect)


def failure_in(tool: Tool, status: int, reply: Json) -> MailwardError | None:
    """Return the error that an answer stands for, whatever its HTTP status."""
    result, error = _table(reply.get("result")), _table(reply.get("error"))
    if status == 200 and "result" in reply and not error and not result.get("isError"):
        return None
    detail = _table(_table(result.get("_meta")).get("google.com/error")) or error
    words = f"{detail} {result.get('content') if result.get('isError') else ''}".lower()
    code = detail.get("code")
    if status == 200 and isinstance(code, int) and code >= 400:
        return _refusal(tool, code, code, words, at_the_door=False)
    return _refusal(tool, status, code, words, at_the_door=status != 200)


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _refusal(tool: Tool, status: int, code: object, words: str, at_the_door: bool) -> MailwardError:
    def says(*phrases: str) -> bool:
        return any(phrase in words for phrase in phrases)

    if status >= 500:
        return NoAnswer(f"failed with status {status}")
    if status == 401:
        return TokenRejected(
            "Google's server does not accept this sign-in.",
            'The owner must tick "Use this client for an AI-powered agent" on the OAuth client, '
            f"or make a new client with it ticked, and {_RECONNECT}.",
        )
    # The daily quota's refusal has also been seen inside an answer with status 200.
    limited = 429 if says("daily free requests", "(mail sending)") else status
    if limit := limit_in(limited, words, "", tool.effect):
        return limit
    if says("userdeniedaction", "declined the confirmation request"):
        return refused_by_owner()
    if says("adminpolicyblock", "administrator has blocked"):
        return NotAllowed(
            "The Google Workspace administrator has blocked this for AI tools.",
            "Do not try again; tell the owner.",
        )
    if code == -32021 or says("requires user confirmation"):
        return NotAllowed(
            "Google wants the owner's approval for this, in a form that Mailward cannot show.",
            "The owner can do it in Gmail, and should look for an update to Mailward.",
        )
    if status == 403 and at_the_door:
        return _forbidden(tool, scope_named=says("scope"))
    if code in (-32020, -32022, -32601) or says("unknown name", "unknown tool"):
        return Invalid(
            f"Google's server no longer takes {tool.name} as Mailward calls it.",
            "The owner should look for an update to Mailward.",
        )
    if says("raw format is not supported"):
        return RawRefused("Google's server does not give out mail with files.", "Use Gmail.")
    if says("not found", "invalid id", "not a draft") or (status == 404 and not at_the_door):
        return not_found(tool.kind)
    if status == 403 or says("does not have permission"):
        return NotAllowed(
            f"Google's server refuses access to this {tool.kind}.", "The owner can use Gmail."
        )
    if status == 409 or says("exists"):
        return Conflict("Gmail already has one like this.", "Use that one, or choose another name.")
    return _unlisted(tool, status, words)


def _forbidden(tool: Tool, scope_named: bool) -> AuthFailed:
    if scope_named:
        return AuthFailed(
            f"This sign-in lacks the scope that Google wants for {tool.name}.",
            f"The owner must {_RECONNECT} and leave every box ticked.",
        )
    return AuthFailed(
        "Google refuses this Cloud project or sign-in the use of its Gmail MCP server.",
        "The owner must enable both gmail.googleapis.com and gmailmcp.googleapis.com in the "
        f"project; if they are enabled, {_RECONNECT} and leave every box ticked.",
    )


def _unlisted(tool: Tool, status: int, words: str) -> MailwardError:
    """Classify an unknown refusal. A write may have run, unless the words blame its input."""
    if status == 200:
        blames_input = bool(words.strip("{} ")) and (
            tool.effect is Effect.READ or _BAD_ARGUMENT.search(words)
        )
        if _MAYBE_TOO_LATE.search(words) or not blames_input:
            return NoAnswer(UNREADABLE)
    elif status == 408 or status < 400:
        return NoAnswer(f"answered with status {status}")
    return Invalid(f"Google's server rejected this {tool.name} request.", "Check its arguments.")
