"""The large mailbox's mail with people. Everyone is invented."""

import itertools
import random
from collections.abc import Iterator

from mailward.practice.inbox.documents import pdf
from mailward.practice.large.templates import Batch, Header, Part, Template, template
from mailward.practice.message import Message

_FIRST = (
    "Amara", "Bruno", "Carmen", "Dmitri", "Esther", "Farid", "Greta", "Hugo", "Ines", "Jonas",
    "Keiko", "Lars", "Mina", "Nuno", "Olga", "Pavel", "Rosa", "Stefan", "Tara", "Umar",
)  # fmt: skip
_LAST = (
    "Almeida", "Bishop", "Castro", "Dunn", "Eriksen", "Fontaine", "Gupta", "Hale", "Ito",
    "Jensen", "Kaplan", "Lindqvist", "Moreau", "Novak", "Okafor", "Petrov", "Quinn",
)  # fmt: skip
_FIRMS = ("council", "harbour", "museum", "parks", "transit", "campus", "atelier")
_TOPICS = (
    "trail map", "harbour signs", "museum guide", "station plan", "campus atlas",
    "festival leaflet", "cycle routes", "park panels", "floor plans", "ferry timetable",
)  # fmt: skip
_QUESTIONS = (
    "Could you look over the {} and tell me what you think?",
    "Do you have time this week to talk about the {}?",
    "What would it cost to add two pages to the {}?",
    "Is the {} still on track for the end of the month?",
)
_PROMISES = (
    "I will send you the revised {} by Friday.",
    "I'll get the estimate for the {} to you next week.",
    "I will call you on Monday about the {}.",
)
_VENDORS = ("Harbour Print", "Cloud Ledger", "Studio Rent", "Swift Courier", "Font House")
_INBOX = ("INBOX", "CATEGORY_PERSONAL")
_NEW = (*_INBOX, "UNREAD")
_MINUTE = 1 / 1440
_AWAY = (("Auto-Submitted", "auto-replied"), ("Precedence", "bulk"))


def _everyone(dice: random.Random) -> list[str]:
    names = list(itertools.product(_FIRST, _LAST))
    dice.shuffle(names)
    return [
        f"{first} {last} <{first.lower()}.{last.lower()}@{dice.choice(_FIRMS)}.example>"
        for first, last in names
    ]


class People:
    """Each method adds one kind of correspondence, and returns what a test should find."""

    def __init__(self, batch: Batch, dice: random.Random, owner: str) -> None:
        self._batch = batch
        self._dice = dice
        self._owner = owner
        self._domain = owner.rstrip(">").partition("@")[2]
        everyone = _everyone(dice)
        self.regulars = everyone[:60]
        self._strangers: Iterator[str] = iter(everyone[60:])

    def waiting(self, count: int) -> list[Message]:
        """Questions without an answer. Every third follows mail of the owner's."""
        questions = []
        for number in range(count):
            person = self.regulars[number] if number % 2 else next(self._strangers)
            days, topic = self._dice.uniform(0.2, 27), self._topic()
            earlier = None
            if number % 3 == 0:
                earlier = self._write(person, topic, f"Here is the {topic}.", days + 1)
            questions.append(self._ask(person, topic, days, earlier))
        return questions

    def through_a_group(self) -> Message:
        colleague, group = f"Noor Haddad <noor@{self._domain}>", f"team@{self._domain}"
        self._write(colleague, "desk keys", "They are in the top drawer.", 90)
        headers = (
            ("List-Id", f"<team.{self._domain}>"),
            ("List-Post", f"<mailto:{group}>"),
            ("List-Unsubscribe", f"<mailto:team+unsubscribe@{self._domain}>"),
            ("Precedence", "list"),
        )
        body = "Sam, can you sign off the proofs before they go to print?"
        post = template(colleague, group, "Proofs need a signature", body, headers)
        return self._batch.add(post, 6.3, "INBOX", "UNREAD", "CATEGORY_FORUMS")

    def only_forwarded(self) -> Message:
        question = self._ask(next(self._strangers), "lighthouse plaque", 11.4)
        subject, body = "Fwd: The lighthouse plaque", "Do you know anything about this?"
        forward = template(self._owner, self.regulars[0], subject, body)
        self._batch.add(forward, 11.1, "SENT", after=question)
        return question

    def only_out_of_office(self) -> Message:
        person = next(self._strangers)
        question = self._ask(person, "market banners", 16.2)
        subject, body = "Away this week Re: The market banners", "I am back on Monday."
        answer = template(self._owner, person, subject, body, _AWAY)
        self._batch.add(answer, 16.2 - _MINUTE, "SENT", after=question)
        return question

    def answered(self, count: int, promises: int) -> tuple[list[Message], dict[str, str]]:
        """The owner's answers to recent questions and, by message id, the promises in them."""
        answers, promised = [], {}
        for number in range(count):
            person, topic = self._dice.choice(self.regulars), self._topic()
            days = self._dice.uniform(2, 29)
            question = self._ask(person, topic, days)
            question.labels -= {"UNREAD"} if number % 3 else {"UNREAD", "INBOX"}
            promise = _PROMISES[number % 3].format(topic) if number < promises else ""
            body = f"Thank you for your note, and for the helpful comments. {promise}".strip()
            later = days - self._dice.uniform(10 * _MINUTE, 1.5)
            answers.append(self._write(person, topic, f"{body}\n\nSam", later, question))
            if promise:
                promised[answers[-1].id] = promise
        return answers, promised

    def outreach(self, count: int) -> list[Message]:
        """First mails to strangers. Every tenth got an out-of-office answer, and the rest none."""
        sent = []
        for number in range(count):
            person, topic = next(self._strangers), self._topic()
            days = self._dice.uniform(3, 28)
            sent.append(self._write(person, topic, f"Would a new {topic} be of use to you?", days))
            if number % 10 == 0:
                subject = f"Automatic reply: The {topic}"
                away = template(person, self._owner, subject, "I am out of the office.", _AWAY)
                self._batch.add(away, days - _MINUTE, *_NEW, after=sent[-1])
        return sent

    def reaction(self) -> Message:
        """A thumbs-up on mail of the owner's, as Gmail sends one."""
        person = self.regulars[2]
        sent = self._write(person, "park panels", "They went to print today.", 4.2)
        part: Part = ("text/vnd.google.email-reaction+json", '{"emoji":"👍","version":1}'.encode())
        body = f"👍\n\n{person.partition(' <')[0]} reacted via Gmail"
        mail = template(person, self._owner, "Re: The park panels", body, (), part)
        return self._batch.add(mail, 4.1, *_NEW, after=sent)

    def only_copied(self) -> str:
        """The address of someone who never wrote, and whom the owner never wrote to."""
        copied: Header = ("Cc", "Philippa Thorne <p.thorne@surveyors.example>")
        for days in (40, 75):
            body = "Copying our surveyor, who has the measurements."
            mail = template(self.regulars[1], self._owner, "Site survey", body, (copied,))
            self._batch.add(mail, days, "CATEGORY_PERSONAL")
        return "p.thorne@surveyors.example"

    def long_thread(self, length: int) -> list[Message]:
        """An archived thread in which each message quotes all that came before."""
        person, quoted = self.regulars[3], ""
        thread: list[Message] = []
        for turn in range(length):
            mine = turn % 2 == 0
            sender, to = (self._owner, person) if mine else (person, self._owner)
            body = f"Point {turn + 1}: let us settle the {self._topic()} next.{quoted}"
            mail = template(sender, to, f"{'Re: ' if turn else ''}Old town wayfinding", body)
            label, last = "SENT" if mine else "CATEGORY_PERSONAL", thread[-1] if thread else None
            thread.append(self._batch.add(mail, 20 - turn / 2, label, after=last))
            lines = "\n".join(f"> {line}".rstrip() for line in body.splitlines())
            quoted = f"\n\nOn an earlier day, {sender} wrote:\n{lines}"
        return thread

    def invoices(self, count: int, label_id: str) -> list[Message]:
        """Archived mail of the last quarter, each with a file named invoice.pdf."""
        invoices = []
        for number in range(count):
            vendor, title = _VENDORS[number % len(_VENDORS)], f"Invoice {2001 + number}"
            sender = f"{vendor} <billing@{vendor.lower().replace(' ', '-')}.example>"
            document = pdf(vendor, title, f"Amount due: EUR {120 + 17 * number}.00")
            part = ('application/pdf; name="invoice.pdf"', document)
            mail = template(sender, self._owner, title, "Your invoice is attached.", (), part)
            days = 88 - 86 * number / count
            invoices.append(self._batch.add(mail, days, label_id, "CATEGORY_UPDATES"))
        return invoices

    def archive(self, count: int) -> None:
        """Finished conversations with the regulars, from five weeks to six years old."""
        conversations = [
            self._conversation(person, topic)
            for person in self.regulars
            for topic in self._dice.sample(_TOPICS, 3)
        ]
        while count:
            days, last = self._dice.uniform(36, 2190), None
            turns = self._dice.choice(conversations)[: min(count, self._dice.randint(1, 3))]
            for turn, (mail, label) in enumerate(turns):
                last = self._batch.add(mail, days - turn / 4, label, after=last)
            count -= len(turns)

    def _conversation(self, person: str, topic: str) -> list[tuple[Template, str]]:
        me, subject, received = self._owner, f"The {topic}", "CATEGORY_PERSONAL"
        return [
            (template(person, me, subject, _QUESTIONS[0].format(topic)), received),
            (template(me, person, f"Re: {subject}", "It looks good to me.\n\nSam"), "SENT"),
            (template(person, me, f"Re: {subject}", "Many thanks, that settles it."), received),
        ]

    def _topic(self) -> str:
        return self._dice.choice(_TOPICS)

    def _ask(self, person: str, topic: str, days: float, after: Message | None = None) -> Message:
        question = self._dice.choice(_QUESTIONS).format(topic)
        body = f"Hello Sam,\n\n{question}\n\n{person.split()[0]}"
        mail = template(person, self._owner, f"{'Re: ' if after else ''}The {topic}", body)
        return self._batch.add(mail, days, *_NEW, after=after)

    def _write(
        self, person: str, topic: str, body: str, days: float, after: Message | None = None
    ) -> Message:
        mail = template(self._owner, person, f"{'Re: ' if after else ''}The {topic}", body)
        return self._batch.add(mail, days, "SENT", after=after)
