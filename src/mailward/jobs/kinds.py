"""The kinds of job: what each one stores, and how the engine treats it.

The field names are the JSON keys in the database, so they never change, and a new field needs a
default. A job whose content has been purged has all the defaults.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from mailward.config import Capability
from mailward.errors import MailwardError
from mailward.mail.types import Criteria, Label
from mailward.providers.protocol import DraftRef, Question, Ref

REVEAL_SECONDS = 600
ListWay = Literal["one_click", "mail", "link"]


@dataclass(frozen=True)
class Problem:
    """An error in stored form."""

    error: str
    message: str
    hint: str
    http_status: int = 0
    retry_after: int = 0

    @classmethod
    def of(cls, error: MailwardError) -> "Problem":
        return cls(error.code, error.message, error.hint, error.http_status, error.retry_after)

    def as_error(self) -> MailwardError:
        types = {each.code: each for each in MailwardError.__subclasses__()}
        error = types[self.error](self.message, self.hint)
        error.http_status, error.retry_after = self.http_status, self.retry_after
        return error


@dataclass(frozen=True)
class Parent:
    """The message that a letter answers or forwards."""

    id: str
    received: float
    sender: str
    reply_to: tuple[str, ...]
    participants: tuple[str, ...]
    reply_to_unknown: bool = False


@dataclass(frozen=True, kw_only=True)
class JobPayload:
    title: str = "No longer stored"
    count: int = 0  # of the messages, labels or filters that it is about
    changed: int = 0
    unconfirmed: int = 0  # written to, and perhaps changed: the provider's history may be late
    not_found: Sequence[str] = ()
    reasons: Sequence[str] = ()  # why it needs a person
    problem: Problem | None = None  # what stopped it
    question: Question | None = None  # the provider's own
    choice: str = ""  # the owner's answer to that
    seen: Sequence[str] = ()  # ids of later mail that the approving review showed
    note: str = ""  # from the owner to the model
    cancelled_by_owner: bool = False
    undoes: str = ""  # the id of the job that this one takes back
    only: Sequence[str] = ()  # the messages that this undo is confined to, if it is
    incomplete: bool = False  # this undo leaves something that a later one could restore
    undone: bool | str = False  # or the id of the job that takes this one back
    untold: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # see `Engine.remember`

    @property
    def timed(self) -> bool:
        """Whether times were asked for, so that standing still is not an interruption."""
        return False


@dataclass(frozen=True, kw_only=True)
class SendPayload(JobPayload):
    prepared_digest: str = ""  # by which the model knows it, once the owner has edited it
    send_at: float = 0  # when the first message is to leave
    spacing: int = 0  # the least seconds between two messages
    unless_answered: bool = False
    limit_noticed: float = 0  # when a bounce last told of the sending limit
    # What the safe-gmail tool set shows of it:
    bulk: bool = False
    their_digest: str = ""
    their_recipients: Sequence[str] = ()

    @property
    def timed(self) -> bool:
        return bool(self.send_at or self.spacing)


@dataclass(frozen=True, kw_only=True)
class ChangePayload(JobPayload):
    size: int  # how many messages it counts for: all of them, unless it is an undo
    binning: int
    alerts: int
    alert_ids: Sequence[str]
    new_labels: int
    all_exist: bool = False
    spared: Mapping[str, int] = field(default_factory=dict)
    omitted: Mapping[str, int] = field(default_factory=dict)
    queries: Sequence[str] = ()
    by_id: int = 0
    skipped: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by an undo, by reason
    snooze_until: float = 0


@dataclass(frozen=True, kw_only=True)
class WakePayload(JobPayload):
    """The end of a snooze."""

    snooze_id: str = ""
    until: float = 0
    looked: float = 0  # when replies were last looked for


@dataclass(frozen=True, kw_only=True)
class FilterPayload(JobPayload):
    tests_numbers: bool = False


@dataclass(frozen=True, kw_only=True)
class PairPayload(JobPayload):
    address: str


@dataclass(frozen=True, kw_only=True)
class QuestionPayload(JobPayload):
    collected: bool = False  # the answer has been used
    tools: tuple[str, ...] = ()  # those for which an "always" has been passed on


@dataclass(frozen=True, kw_only=True)
class RevealPayload(JobPayload):
    message_id: str = ""
    details: tuple[str, ...] = ()  # what the owner is shown of it, masked
    collected: bool = False  # the secrets have been given out


@dataclass(frozen=True, kw_only=True)
class StepPayload:
    act: str = ""  # where steps of one kind of job differ: a key of `ACTS`
    recipients: Sequence[str] = ()  # these two go into the log
    subject: str = ""
    problem: Problem | None = None
    undone: bool = False
    reverts: int | None = None  # in an undo: the position of the step that it takes back


@dataclass(frozen=True, kw_only=True)
class MessageStep(StepPayload):
    """One message of a send. The step's content is the bytes to submit."""

    thread_id: str = ""
    masked: bool = False  # it draws on mail with a masked secret
    carries_more: bool = False  # files, a forward, or a quotation that is new to a recipient
    parent: Parent | None = None
    draft: DraftRef | None = None  # the one that it was made from
    revises: bool = False  # it differs from that draft
    unchecked: bool = False  # it carries a file that could not be checked for secrets
    notes: tuple[str, ...] = ()  # what composing removed or dropped
    edited: tuple[str, ...] = ()  # the fields that the owner has changed
    draft_remains: bool = False
    answers: Mapping[str, str] = field(default_factory=dict)  # who has written since, by mail id
    skipped_because: str = ""
    sent: Ref | None = None
    probable: str = ""  # a message in Sent that resembles it, while it is unknown
    kept: bool = False  # the owner has made a draft of it instead:
    draft_id: str = ""


@dataclass(frozen=True, kw_only=True)
class ListStep(StepPayload):
    """Leaving one mailing list."""

    way: ListWay = "link"
    message_id: str = ""
    sender: str = ""  # its address
    name: str = ""  # its From, as it is shown
    signer: str = ""
    link: str = ""  # whoever has it can unsubscribe the owner, so it is shown only to them
    unconfirmed: bool = False  # it was asked, and gave no clear answer


@dataclass(frozen=True, kw_only=True)
class MailtoStep(ListStep, MessageStep):
    """Leaving a list by mail, which is sent as any other message is."""

    act: str = "unsubscribe_by_mail"
    way: ListWay = "mail"


@dataclass(frozen=True, kw_only=True)
class DraftStep(StepPayload):
    """Saving or discarding a draft. The step's content is the bytes that it replaces."""

    draft_id: str = ""
    message_id: str = ""
    thread_id: str = ""
    old_thread_id: str = ""
    old_message_id: str = ""
    saved_thread_id: str = ""  # where a draft was found whose answer was lost
    key: str = ""  # the `draft_key` of what is saved
    likeness: str = ""  # see `LostDrafts.likeness`
    masked: bool = False


@dataclass(frozen=True, kw_only=True)
class LabelStep(StepPayload):
    after: Label
    before: Label | None = None


@dataclass(frozen=True, kw_only=True)
class LabellingStep(StepPayload):
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    create: tuple[str, ...] = ()  # names of labels that are to be made, then added


@dataclass(frozen=True, kw_only=True)
class RelabelStep(LabellingStep):
    ids: Sequence[str]
    # The intent, stored with the first claim:
    adding: Sequence[str] | None = None  # `add`, and the ids of the labels that were made
    passed_over: Sequence[str] = ()
    marker: str = ""  # the point in the provider's history, or else:
    before: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The outcome:
    diff: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    after: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unrecorded: int = 0  # messages whose difference could not be learnt
    awaits: str = ""  # the point that the history must reach before `diff` is known to be whole


@dataclass(frozen=True, kw_only=True)
class FilterStep(LabellingStep):
    criteria: Criteria
    forward: str = ""
    made: Sequence[str] = ()  # the ids of the labels in `create`
    filter_id: str = ""


@dataclass(frozen=True, kw_only=True)
class DeleteStep(StepPayload):
    ids: Sequence[str] = ()
    label_id: str = ""


@dataclass(frozen=True, kw_only=True)
class CleanupStep(StepPayload):
    """After a send: remove its draft, or else give `message_id` the fence's label."""

    send_id: str
    position: int
    message_id: str = ""


@dataclass(frozen=True, kw_only=True)
class WakeStep(StepPayload):
    ids: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class JournalStep(StepPayload):
    change_id: str


ACTS: Mapping[str, type[StepPayload]] = {
    "save_draft": DraftStep,
    "discard_draft": DraftStep,
    "create_label": LabelStep,
    "edit_label": LabelStep,
    "processed_label": RelabelStep,
    "create_filter": FilterStep,
    "delete_filter": FilterStep,
    "unsubscribe_by_mail": MailtoStep,
}


class JobKind(StrEnum):
    SEND = "send"
    CHANGE = "change"
    DELETE = "delete"
    FILTER = "filter"
    UNSUBSCRIBE = "unsubscribe"
    REVEAL = "reveal"  # the secrets of one message
    PAIR = "pair"
    QUESTION = "question"
    EDIT = "edit"  # of drafts, labels or filters
    INTERNAL = "internal"  # a write that is part of something else, such as the processed label
    CLEANUP = "cleanup"
    WAKE = "wake"
    JOURNAL = "journal"  # reads a history that was late, before the provider forgets it


@dataclass(frozen=True)
class KindTraits:
    payload: type[JobPayload] = JobPayload
    step: type[StepPayload] = StepPayload
    needs: Capability | None = None
    writes: bool = True  # so a pause or a dry run stops it
    asks_owner: bool = True  # it can wait for a decision
    always_asks: str = ""  # why no setting can stand in for a person, if none can
    resumes: bool = True  # False: it ends with the call that made it
    repeatable: bool = True  # a step whose answer was lost does no harm if it is made again
    itemized: bool = False  # each step is decided and logged on its own
    undoable: bool = False
    lifetime: float = math.inf  # it never waits longer, even while the owner has it open
    names: Mapping[str, str] = field(default_factory=dict)  # its own words for public states


KINDS: Mapping[JobKind, KindTraits] = {
    JobKind.SEND: KindTraits(
        SendPayload,
        MessageStep,
        Capability.SEND,
        repeatable=False,
        itemized=True,
        names={"planned": "prepared", "running": "sending", "done": "sent"},
    ),
    JobKind.CHANGE: KindTraits(ChangePayload, RelabelStep, Capability.ORGANIZE, undoable=True),
    JobKind.DELETE: KindTraits(
        JobPayload, DeleteStep, Capability.DELETE, always_asks="This cannot be undone."
    ),
    JobKind.FILTER: KindTraits(FilterPayload, FilterStep, Capability.FILTERS, undoable=True),
    JobKind.UNSUBSCRIBE: KindTraits(
        SendPayload,
        ListStep,
        Capability.UNSUBSCRIBE,
        always_asks="Each list learns that you read this address, and nothing undoes it.",
        repeatable=False,
        itemized=True,
    ),
    JobKind.REVEAL: KindTraits(
        RevealPayload,
        needs=Capability.READ,
        writes=False,
        always_asks="Whoever has it may be able to sign in as you."
        " Say yes only if you asked for this.",
        lifetime=REVEAL_SECONDS,
    ),
    JobKind.PAIR: KindTraits(
        PairPayload,
        always_asks="Only you can add to the addresses that the assistant may write to.",
    ),
    JobKind.QUESTION: KindTraits(
        QuestionPayload,
        writes=False,
        always_asks="Google asks you before it lets an assistant do this.",
    ),
    JobKind.EDIT: KindTraits(asks_owner=False, resumes=False, repeatable=False, undoable=True),
    JobKind.INTERNAL: KindTraits(asks_owner=False, resumes=False, repeatable=False),
    JobKind.WAKE: KindTraits(WakePayload, WakeStep, asks_owner=False),
    JobKind.JOURNAL: KindTraits(
        JobPayload, JournalStep, Capability.ORGANIZE, writes=False, asks_owner=False
    ),
    JobKind.CLEANUP: KindTraits(JobPayload, CleanupStep, Capability.SEND, asks_owner=False),
}
