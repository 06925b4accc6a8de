"""What the hosted server knows about one account, beyond its mail. Tests read and set it."""

from dataclasses import dataclass, field

from mailward.practice.errors import Refusal
from mailward.practice.hosted.schema import Json
from mailward.practice.mailbox import Mailbox
from mailward.practice.message import Message

READING_TOOLS = ("search_threads", "get_thread", "get_message")


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Json
    answer: str
    """The choice that came with the call, or nothing on its first round."""


@dataclass
class HostedAccount:
    box: Mailbox
    calls: list[Call] = field(default_factory=list)
    """Every tool call that got past the sign-in, whatever became of it."""
    always_allowed: set[str] = field(default_factory=set)
    """The tools that no longer ask."""
    allowed_recipients: set[str] = field(default_factory=set)
    blocked: set[str] = field(default_factory=set)
    """The tools that an administrator has blocked."""
    withheld: dict[str, str] = field(default_factory=dict)
    """By message id, why Google keeps it from AI tools, as in CONFIDENTIAL."""
    empty_pages: int = 0
    """So many of the next pages are empty, and still have a token."""
    stale_answers: int = 0
    """So many of the next answers come too late, and are met with the question again."""
    open_questions: dict[str, str] = field(default_factory=dict)
    """By `requestState`, the call that it is bound to."""

    @property
    def answers(self) -> list[tuple[str, str]]:
        """Every answer that a client has given: the tool, and the choice."""
        return [(call.tool, call.answer) for call in self.calls if call.answer]

    def allow_reading(self) -> None:
        """As if the owner had answered "always" at set-up."""
        self.always_allowed.update(READING_TOOLS)

    def shows(self, message: Message) -> bool:
        return message.labels.isdisjoint({"DRAFT", "SPAM"}) and message.id not in self.withheld

    def message(self, message_id: str) -> Message:
        if not self.shows(message := self.box.message(message_id)):
            raise Refusal(404)
        return message

    def thread(self, thread_id: str) -> list[Message]:
        if not (messages := list(filter(self.shows, self.box.thread(thread_id)))):
            raise Refusal(404)
        return messages
