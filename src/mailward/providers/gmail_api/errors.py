"""What each of Gmail's refusals means: the error to report, and its cure."""

import json
from dataclasses import dataclass

from mailward.errors import (
    AuthFailed,
    Conflict,
    Invalid,
    LimitReached,
    MailwardError,
    NotAllowed,
    not_found,
)
from mailward.providers.gmail_api.batch import Answer
from mailward.providers.gmail_api.methods import Call, Method
from mailward.providers.google.errors import Effect, NoAnswer, NotReady, TokenRejected
from mailward.providers.google.limits import limit_in

_ENABLE_API = "https://console.cloud.google.com/apis/library/gmail.googleapis.com"


class MissingScope(AuthFailed):
    pass


class NotADraft(Conflict):
    pass


class MalformedId(Invalid):
    pass


@dataclass(frozen=True, slots=True)
class _Complaint:
    """An error's text and reasons, searched together because Google's wording varies."""

    message: str
    clues: str

    def mentions(self, *clues: str) -> bool:
        return any(clue in self.clues for clue in clues)


def error_in(call: Call, answer: Answer) -> MailwardError:
    """Return the error that an answer other than a success stands for."""
    if not 400 <= answer.status < 499 or answer.status == 408:
        return NoAnswer(f"failed with status {answer.status}")
    complaint = _complaint(answer.body)
    if answer.status == 401:
        hint = "The owner has to sign in again, with `mailward connect`."
        return TokenRejected("Gmail does not accept the sign-in.", hint)
    if limit := limit_in(answer.status, complaint.clues, answer.retry_after, call.method.effect):
        return limit
    if answer.status == 403:
        return _forbidden(complaint)
    if complaint.mentions("not a draft"):
        return NotADraft("Gmail says that this is no longer a draft.", "Read it again.")
    if (
        answer.status == 400
        and complaint.mentions("failedprecondition", "failed_precondition")
        and not complaint.mentions("exists", "label", "filter")
    ):
        return NotReady(
            "Gmail has no usable mailbox for this account at the moment.",
            "Try again. If it lasts, the owner should check that the account has Gmail turned on.",
        )
    return _bad_request(call, answer.status, complaint)


def _complaint(body: bytes) -> _Complaint:
    try:
        error = json.loads(body)["error"]
        message = " ".join(error.get("message", "").split())
        details = [*error.get("errors", ()), *error.get("details", ())]
        reasons = [each.get("reason", "") for each in details]
        clues = " ".join([message, error.get("status", ""), *reasons])
    except (ValueError, KeyError, TypeError, AttributeError):
        return _Complaint("", "")  # a front end's HTML page
    return _Complaint(message[:200].rstrip("."), clues.lower())


def _forbidden(complaint: _Complaint) -> MailwardError:
    if complaint.mentions("accessnotconfigured", "service_disabled", "has not been used in"):
        return AuthFailed(
            "The Gmail API is not enabled in the Google Cloud project of this sign-in.",
            f"The owner can enable it at {_ENABLE_API} and try again a minute later.",
        )
    if complaint.mentions("metadata scope"):
        return MissingScope(
            "The sign-in holds the gmail.metadata scope, with which Gmail refuses to show mail.",
            "The owner has to run `mailward disconnect`, then `mailward connect`.",
        )
    if complaint.mentions("insufficientpermissions", "scope"):
        return MissingScope(
            "The sign-in lacks the Google scope that this needs.",
            "The owner has to run `mailward connect` again, and leave every box ticked.",
        )
    if complaint.mentions("domainpolicy"):
        return NotAllowed(
            "The account's administrator does not let this program use Gmail.",
            "The owner can ask their Google Workspace administrator.",
        )
    return NotAllowed(
        f"Gmail forbids this: {complaint.message or 'it gave no reason'}.",
        "The owner can look for the cause with `mailward doctor`.",
    )


def _bad_request(call: Call, status: int, complaint: _Complaint) -> MailwardError:
    method = call.method
    if status == 404 or (status == 400 and call.ids and method.effect is Effect.READ):
        return not_found(method.subject)
    if complaint.mentions("invalid id"):
        if call.ids:
            return not_found(method.subject)
        return MalformedId("Gmail refuses one of the ids.", "Use ids from a recent result.")
    if complaint.mentions("invalid thread"):
        return not_found("thread")
    if status == 413:
        return LimitReached("The request is too large for Gmail.", "Send less at once.")
    if method in (Method.LABELS_CREATE, Method.LABELS_UPDATE):
        if status == 409 or complaint.mentions("exists"):
            return Conflict(
                "A label with that name exists already.",
                "Use that label or another name. Gmail ignores case, and takes / and - as alike.",
            )
        if complaint.mentions("invalid label name"):
            return Invalid("Gmail reserves or refuses that label name.", "Choose another name.")
    if method is Method.FILTERS_CREATE and complaint.mentions("exists"):
        return Conflict("That filter exists already.", "Nothing more is needed.")
    if status == 409:
        return Conflict("The mailbox was being changed by something else.", "Try again.")
    if complaint.mentions("pagetoken", "page token"):
        return Invalid("Gmail does not accept that cursor.", "Start again without a cursor.")
    return Invalid(
        f"Gmail refuses the request: {complaint.message or f'status {status}'}.",
        "Correct it and try again.",
    )
