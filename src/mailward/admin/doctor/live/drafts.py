"""Beliefs about drafts, tried on one that is addressed to the owner."""

from mailward.admin.doctor.live.trial import (
    FOREIGN_WORD,
    TEXT,
    LiveRun,
    Mismatch,
    Probe,
    expect,
    needing,
)
from mailward.errors import AnswerLost, MailwardError, NotFound
from mailward.mail.composing import ComposeRequest, compose
from mailward.mail.mime.parts import attachments_of
from mailward.mail.outgoing.inspection import inspect
from mailward.mail.types import Address, Alias, File
from mailward.policy.capabilities import COMPOSE
from mailward.providers.protocol import Detail, Feature, FileReader, Query, supported
from mailward.providers.writes import Deleter, DraftEditor, DraftWriter

_FILE = File("test.bin", "application/octet-stream", bytes(range(256)))
_REVISED = "Revised."


def _raw(trial: LiveRun, text: str) -> bytes:
    address = trial.account.address
    files = [_FILE] if Feature.ATTACHMENTS in trial.mailbox.features else None
    request = ComposeRequest(to=[address], subject=trial.title, body=text, files=files)
    return compose(request, [Alias(Address(address), default=True)]).raw


async def _saved(trial: LiveRun) -> None:
    made = trial.made
    made.may_have_draft = True
    try:
        made.draft = await supported(trial.mailbox, DraftWriter).create_draft(_raw(trial, TEXT), "")
    except MailwardError as error:
        made.may_have_draft = isinstance(error, AnswerLost)
        raise
    stored = inspect((await trial.mailbox.get_draft(made.draft.id)).raw)
    expect(stored.subject == trial.title, "Its subject came back changed.")
    expect(TEXT in " ".join(stored.text.split()), "Its text came back changed.")


async def _attachment(trial: LiveRun) -> None:
    message_id = needing(trial.made.draft, "draft").message_id
    root = (await trial.message(message_id, Detail.FULL)).root
    files = attachments_of(root) if root else []
    expect([each.filename for each in files] == [_FILE.name], "The file was not listed.")
    data = await supported(trial.mailbox, FileReader).get_part(message_id, files[0].id)
    expect(data == _FILE.data, "The bytes came back changed.")


async def _searched(trial: LiveRun) -> None:
    draft = needing(trial.made.draft, "draft")

    async def listed() -> bool:
        query = Query(f"subject:{FOREIGN_WORD} subject:{trial.tag}")
        return draft.id in [each.id for each in (await trial.mailbox.list_drafts(query, 5)).items]

    expect(await trial.soon(listed), "The search did not find it.")


async def _revised(trial: LiveRun) -> None:
    old = needing(trial.made.draft, "draft")
    new = await supported(trial.mailbox, DraftEditor).replace_draft(
        old.id, _raw(trial, f"{TEXT} {_REVISED}"), ""
    )
    trial.made.draft = new
    stored = await trial.mailbox.get_draft(new.id)
    expect(_REVISED in inspect(stored.raw).text, "The old text was still there.")
    expect(new.id == old.id, "The draft's id changed.")
    expect(stored.ref.message_id != old.message_id, "Its message kept the same id.")


async def _deleted(trial: LiveRun) -> None:
    draft = needing(trial.made.draft, "draft")
    await supported(trial.mailbox, Deleter).delete_draft(draft.id)
    try:
        await trial.mailbox.get_draft(draft.id)
    except NotFound:
        trial.made.may_have_draft = False
    else:
        raise Mismatch("It could still be read.")


BELIEFS = (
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
