"""The probes, in the order in which they run: lists, drafts, sending, labels.

Of the owner's own mail they use only ids, labels and dates. They write only to a test draft, a
test label and one test mail from the owner to the owner.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

from mailward.admin.doctor.live.context import (
    FOREIGN_WORD,
    TEXT,
    LiveRun,
    Mismatch,
    Probe,
    Skipped,
    expect,
    needing,
    words_of,
)
from mailward.errors import AnswerLost, Conflict, MailwardError, NotFound, Unavailable
from mailward.features import Feature
from mailward.jobs.records import Actor, Job, Phase, StepState
from mailward.mail.composing import ComposeRequest, compose
from mailward.mail.mime.headers import addresses_in, subject_of
from mailward.mail.mime.parser import parse_headers
from mailward.mail.mime.parts import attachments_of
from mailward.mail.outgoing.inspection import inspect
from mailward.mail.types import (
    DRAFT,
    INBOX,
    SEND_MARK,
    SENT,
    SPAM,
    STARRED,
    TRASH,
    Address,
    Alias,
    File,
    Label,
)
from mailward.policy.capabilities import COMPOSE, MODIFY, SEND
from mailward.providers.protocol import Detail, FileReader, History, Query, supported
from mailward.providers.writes import Deleter, DraftEditor, DraftWriter, Labeler
from mailward.view.fetching import require_all

SAMPLE = 20
_THREADS = 5
_MAX_PAGES = 5
_NO_SUCH_ID = "00000000000000ab"


async def _ids(run: LiveRun, query: Query, count: int, page_size: int = 0) -> list[str]:
    """Return up to `count` ids. A page may be short, even empty, and still lead to another."""
    ids: list[str] = []
    token = ""
    for _ in range(_MAX_PAGES):
        page = await run.mailbox.list_messages(query, page_size or count, token)
        ids += [ref.id for ref in page.items]
        if len(ids) >= count or not (token := page.next_token):
            break
    return ids[:count]


def _require_newest_first(dates: Sequence[datetime], kind: str) -> None:
    if len(dates) < 2:
        raise Skipped(f"The mailbox has fewer than two {kind}s.")
    wrong = sum(later > earlier for earlier, later in pairwise(dates))
    expect(not wrong, f"{wrong} of {len(dates)} came after an older {kind}.")


async def _message_order(run: LiveRun) -> None:
    ids = await _ids(run, Query(), SAMPLE)
    found = require_all(await run.mailbox.get_messages(ids, Detail.LABELS))
    _require_newest_first([each.received for each in found.values()], "message")


async def _thread_order(run: LiveRun) -> None:
    page = await run.mailbox.list_threads(Query(), _THREADS)
    threads = require_all(await run.mailbox.get_threads(page.items, Detail.LABELS)).values()
    dates = (
        [each.received for each in thread.messages if not each.labels & {DRAFT, SPAM, TRASH}]
        for thread in threads
        if not any(DRAFT in each.labels for each in thread.messages)  # may or may not lift it
    )
    _require_newest_first([max(each) for each in dates if each], "thread")


async def _paging(run: LiveRun) -> None:
    for _ in range(2):  # mail may arrive between the two lists
        whole = await _ids(run, Query(), 4)
        if len(whole) < 3:
            raise Skipped("The mailbox has fewer than three messages.")
        if whole == await _ids(run, Query(), 4, page_size=2):
            return
    raise Mismatch("Two short pages did not add up to one long one.")


async def _dates(run: LiveRun) -> None:
    if not (ids := await _ids(run, Query(), 1)):
        raise Skipped("The mailbox is empty.")
    second = int((await run.message(ids[0], Detail.LABELS)).received.timestamp())
    around = await _ids(run, Query(f"after:{second - 60} before:{second + 60}"), SAMPLE)
    expect(ids[0] in around, "A message was not found by its own minute.")
    later = await _ids(run, Query(f"after:{second + 60} before:{second + 600}"), SAMPLE)
    expect(ids[0] not in later, "A message was found by a later minute.")


async def _nothing_found(run: LiveRun) -> None:
    absent = await _ids(run, Query(f"subject:absent{run.tag}"), 1)
    expect(not absent, "A search for a made-up word found mail.")
    fetched = await run.mailbox.get_messages([_NO_SUCH_ID], Detail.LABELS)
    expect(not fetched.found, "A made-up id gave a message.")
    if not isinstance(error := fetched.missing[_NO_SUCH_ID], NotFound):
        raise error


_LISTS = (
    Probe(
        "list-order",
        "Messages are listed newest first.",
        "A search may leave the newest mail off its first page.",
        _message_order,
        ways=("api", "imap"),
    ),
    Probe(
        "thread-order",
        "Threads are listed by their newest message.",
        "A search may leave the newest thread off its first page.",
        _thread_order,
    ),
    Probe(
        "paging",
        "One page goes on where the last one ended.",
        "A long search or a bulk change may miss mail.",
        _paging,
    ),
    Probe(
        "dates",
        "after: and before: take a time to the second.",
        "Searches by date may miss mail.",
        _dates,
    ),
    Probe(
        "not-found",
        "What does not exist is reported as absent, not as a failure.",
        "Mail that has been deleted may make a whole call fail.",
        _nothing_found,
    ),
)


_FILE = File("test.bin", "application/octet-stream", bytes(range(256)))
_REVISED = "Revised."


def _raw(run: LiveRun, text: str) -> bytes:
    address = run.account.address
    files = [_FILE] if Feature.ATTACHMENTS in run.mailbox.features else None
    request = ComposeRequest(to=[address], subject=run.title, body=text, files=files)
    return compose(request, [Alias(Address(address), default=True)]).raw


async def _saved(run: LiveRun) -> None:
    made = run.made
    made.may_have_draft = True
    try:
        made.draft = await supported(run.mailbox, DraftWriter).create_draft(_raw(run, TEXT), "")
    except MailwardError as error:
        made.may_have_draft = isinstance(error, AnswerLost)
        raise
    stored = inspect((await run.mailbox.get_draft(made.draft.id)).raw)
    expect(stored.subject == run.title, "Its subject came back changed.")
    expect(TEXT in " ".join(stored.text.split()), "Its text came back changed.")


async def _attachment(run: LiveRun) -> None:
    message_id = needing(run.made.draft, "draft").message_id
    root = (await run.message(message_id, Detail.FULL)).root
    files = attachments_of(root) if root else []
    expect([each.filename for each in files] == [_FILE.name], "The file was not listed.")
    data = await supported(run.mailbox, FileReader).get_part(message_id, files[0].id)
    expect(data == _FILE.data, "The bytes came back changed.")


async def _searched(run: LiveRun) -> None:
    draft = needing(run.made.draft, "draft")

    async def listed() -> bool:
        query = Query(f"subject:{FOREIGN_WORD} subject:{run.tag}")
        return draft.id in [each.id for each in (await run.mailbox.list_drafts(query, 5)).items]

    expect(await run.soon(listed), "The search did not find it.")


async def _revised(run: LiveRun) -> None:
    old = needing(run.made.draft, "draft")
    new = await supported(run.mailbox, DraftEditor).replace_draft(
        old.id, _raw(run, f"{TEXT} {_REVISED}"), ""
    )
    run.made.draft = new
    stored = await run.mailbox.get_draft(new.id)
    expect(_REVISED in inspect(stored.raw).text, "The old text was still there.")
    expect(new.id == old.id, "The draft's id changed.")
    expect(stored.ref.message_id != old.message_id, "Its message kept the same id.")


async def _deleted(run: LiveRun) -> None:
    draft = needing(run.made.draft, "draft")
    await supported(run.mailbox, Deleter).delete_draft(draft.id)
    try:
        await run.mailbox.get_draft(draft.id)
    except NotFound:
        run.made.may_have_draft = False
    else:
        raise Mismatch("It could still be read.")


_DRAFTS = (
    Probe(
        "draft-saved",
        "A draft comes back as it was saved, in any script.",
        "Read each draft in Gmail before it is sent.",
        _saved,
        COMPOSE,
    ),
    Probe(
        "attachment",
        "An attachment comes back byte for byte.",
        "Downloaded and forwarded files may be damaged.",
        _attachment,
        feature=Feature.ATTACHMENTS,
    ),
    Probe(
        "search",
        "A search finds a word that is not ASCII.",
        "Searches in other languages may miss mail.",
        _searched,
    ),
    Probe(
        "draft-revised",
        "A revised draft keeps its id, and its message gets a new one.",
        "An edit made after you approved a draft may go unnoticed.",
        _revised,
        COMPOSE,
        Feature.REPLACE_DRAFT,
    ),
    Probe(
        "draft-deleted",
        "A deleted draft is gone.",
        "A draft that was sent may stay in Drafts.",
        _deleted,
        COMPOSE,
        Feature.DELETE_DRAFT,
    ),
)


_LINK = "https://example.com/?page=41"  # decoded twice, "=41" would become "A"


async def _sent(run: LiveRun) -> None:
    made, services = run.made, run.services
    services.engine.require_channel(Actor.TERMINAL)
    if Feature.HISTORY in run.mailbox.features:
        made.sync_token = await supported(run.mailbox, History).sync_token()
    body = f"{TEXT}\n\n{_LINK}"
    letter = ComposeRequest(to=[run.account.address], subject=run.title, body=body, signature=False)
    job, _ = await services.outbox.prepare([letter])
    try:
        made.staged = services.context.jobs.content(job, services.outbox.messages(job)[0]) or b""
        services.engine.handlers[job.kind].reserve(job, Actor.TERMINAL)
        # Never `confirm`: a trusted recipient or `unattended` must not stand in for the person.
        job = services.engine.ask(job, ["`mailward doctor --live` asks to send this."])
        job = await run.decide(job)
    finally:
        _withdraw_and_note(run, job)
    services.engine.raise_problem(job)
    if made.may_have_mail and not made.mail_id:
        raise Unavailable(
            "The answer to the send was lost, so it is not known whether it left.",
            f"Look in Sent, then run `mailward settle {job.id} --sent` or `--not-sent`.",
        )
    if problem := services.outbox.messages(job)[0].payload.problem:
        raise Unavailable(problem.message, problem.hint)
    if not made.mail_id:
        raise Skipped("You did not approve the mail.")
    expect(SENT in (await run.message(made.mail_id, Detail.LABELS)).labels, "It is not in Sent.")


def _withdraw_and_note(run: LiveRun, job: Job) -> None:
    """Cancel the test send if it is still open, and note whether it left."""
    outbox = run.services.outbox
    if outbox.get(job.id).phase is not Phase.CLOSED:
        with suppress(Conflict):
            run.services.engine.cancel(job, Actor.TERMINAL)
    (step,) = outbox.messages(job)
    run.made.may_have_mail = step.state in (StepState.CLAIMED, StepState.UNKNOWN, StepState.DONE)
    run.made.mail_id = step.payload.sent.id if step.payload.sent else ""


async def _as_approved(run: LiveRun) -> None:
    copy = await run.message(needing(run.made.mail_id, "mail"), Detail.FULL)
    approved = parse_headers(run.made.staged)
    for name in ("From", "To", "Cc", "Bcc"):
        shown, sent = ([it.key for it in addresses_in(of, name)] for of in (approved, copy.headers))
        expect(shown == sent, f"{name} was changed.")
    expect(subject_of(copy.headers) == run.title, "The subject was changed.")
    expect(TEXT in words_of(copy), "The text was changed.")


async def _link_kept(run: LiveRun) -> None:
    copy = await run.message(needing(run.made.mail_id, "mail"), Detail.FULL)
    expect(_LINK in words_of(copy).split(), "Google rewrote it.")


async def _marked(run: LiveRun) -> None:
    mail = needing(run.made.mail_id, "mail")
    copy = await run.message(mail, Detail.HEADERS)
    mark = parse_headers(run.made.staged).get(SEND_MARK)
    expect(copy.headers.get(SEND_MARK).strip() == mark.strip(), "The header was dropped.")
    await _require_in_sent(run, "")


async def _findable(run: LiveRun) -> None:
    copy = await run.message(needing(run.made.mail_id, "mail"), Detail.LABELS)
    since = int(copy.received.timestamp()) - 120
    await _require_in_sent(run, f'after:{since} to:"{run.account.address}"')


async def _require_in_sent(run: LiveRun, text: str) -> None:
    async def listed() -> bool:
        page = await run.mailbox.list_messages(Query(text, (SENT,), True), 10)
        return run.made.mail_id in [each.id for each in page.items]

    expect(await run.soon(listed), "Sent did not list it in time.")


async def _in_history(run: LiveRun) -> None:
    mail = needing(run.made.mail_id, "mail")

    async def recorded() -> bool:
        history = await supported(run.mailbox, History).changes_since(run.made.sync_token)
        return bool(history and any(it.arrived and it.ref.id == mail for it in history.events))

    expect(await run.soon(recorded), "The history lacked it.")


_LOST_SEND = "A send whose answer is lost stays unknown until you settle it."
_SENDING = (
    Probe(
        "mail-sent",
        "An approved mail leaves, and is filed in Sent.",
        _LOST_SEND,
        _sent,
        SEND,
        Feature.SEND,
    ),
    Probe(
        "mail-intact",
        "It leaves with the sender, recipient, subject and text that you approved.",
        "What you approve may not be quite what leaves.",
        _as_approved,
        feature=Feature.SEND,
    ),
    Probe("mail-link", "A link in it stays as it was written.", "", _link_kept, ways=("hosted",)),
    Probe(
        "mail-marked",
        f"Its copy in Sent keeps the {SEND_MARK} header.",
        _LOST_SEND,
        _marked,
        ways=("api",),
    ),
    Probe(
        "mail-found",
        "Its copy in Sent is found by recipient and time.",
        "No probable match is shown for a send whose answer is lost.",
        _findable,
        ways=("hosted",),
    ),
    Probe(
        "history",
        "New mail shows in the mailbox's history.",
        "Checking for new mail may miss some.",
        _in_history,
        feature=Feature.HISTORY,
    ),
)


async def _created(run: LiveRun) -> None:
    made = run.made
    made.may_have_label = True
    try:
        made.label = await supported(run.mailbox, Labeler).save_label(Label("", run.title))
    except MailwardError as error:
        made.may_have_label = isinstance(error, AnswerLost)
        raise
    names = {each.id: each.name for each in await run.mailbox.labels()}
    expect(names.get(made.label.id) == run.title, "It was not listed under its name.")


async def _duplicate(run: LiveRun) -> None:
    needing(run.made.label, "label")
    try:
        await supported(run.mailbox, Labeler).save_label(Label("", run.title.lower()))
    except Conflict:
        return
    raise Mismatch("A second label was made.")


async def _is_listed(run: LiveRun, query: Query) -> bool:
    page = await run.mailbox.list_messages(query, 5)
    return run.made.mail_id in [each.id for each in page.items]


async def _applied(run: LiveRun) -> None:
    label, mail = needing(run.made.label, "label"), needing(run.made.mail_id, "mail")
    await supported(run.mailbox, Labeler).relabel([mail], [label.id], [])
    expect(label.id in (await run.message(mail, Detail.LABELS)).labels, "It did not stay on.")
    by_label = Query(label_ids=(label.id,))
    expect(await run.soon(lambda: _is_listed(run, by_label)), "The list lacked the mail.")
    others = (await run.mailbox.list_messages(by_label, 5)).items
    expect(len(others) <= 1, "The list held mail without the label.")


async def _trashed(run: LiveRun) -> None:
    made, mail = run.made, needing(run.made.mail_id, "mail")
    await supported(run.mailbox, Labeler).relabel([mail], [TRASH], [INBOX])
    made.mail_in_trash = TRASH in (await run.message(mail, Detail.LABELS)).labels
    expect(made.mail_in_trash, "It did not go to Trash.")

    async def hidden() -> bool:
        return not await _is_listed(run, Query(f"subject:{run.tag}"))

    expect(await run.soon(hidden), "It was still listed.")
    made.mail_in_trash = False
    await supported(run.mailbox, Labeler).relabel([mail], [INBOX], [TRASH])
    labels = (await run.message(mail, Detail.LABELS)).labels
    expect(labels & {INBOX, TRASH} == {INBOX}, "It did not come back to the inbox.")


async def _relabel_in_history(run: LiveRun) -> None:
    mail, history = needing(run.made.mail_id, "mail"), supported(run.mailbox, History)
    start = await history.sync_token()
    await supported(run.mailbox, Labeler).relabel([mail], [STARRED], [])
    end = await history.sync_token()

    async def shown() -> bool:
        changes = await history.changes_since(start)
        return (
            any(it.ref.id == mail and STARRED in it.added for it in changes.events)
            if changes
            else False
        )

    at_once = await shown()
    eventually = at_once or await run.soon(shown)
    await supported(run.mailbox, Labeler).relabel([mail], [], [STARRED])
    expect(end != start, "The mailbox's history id did not move with the change.")
    expect(at_once, "It showed after a wait." if eventually else "It did not show in time.")


_LABELS = (
    Probe(
        "label-created",
        "A new label is listed under the name that it was given.",
        "A fence, or a label named by the assistant, may not be found.",
        _created,
        MODIFY,
        Feature.RELABEL,
    ),
    Probe(
        "label-case",
        "Label names that differ only in case are one name.",
        "A fence could match two labels.",
        _duplicate,
        MODIFY,
        ways=("api",),  # the others could not delete a second one
    ),
    Probe(
        "label-applied",
        "Listing by a label gives exactly the mail that carries it.",
        "Under a fence, searches may be wrong.",
        _applied,
        MODIFY,
        Feature.SEND,
    ),
    Probe(
        "history-prompt",
        "A change of labels shows in the history at once.",
        "",
        _relabel_in_history,
        MODIFY,
        Feature.HISTORY,
    ),
    Probe(
        "trash",
        "Trashed mail leaves the lists, and can be put back in the inbox.",
        "Undo may not restore trashed mail.",
        _trashed,
        MODIFY,
        Feature.TRASH,
    ),
)
PROBES = (*_LISTS, *_DRAFTS, *_SENDING, *_LABELS)
