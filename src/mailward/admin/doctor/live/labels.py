"""Beliefs about labels and Trash, tried on the test mail and never on the owner's own."""

from mailward.admin.doctor.live.trial import LiveRun, Mismatch, Probe, expect, needing
from mailward.errors import AnswerLost, Conflict, MailwardError
from mailward.mail.types import INBOX, TRASH, Label
from mailward.policy.capabilities import MODIFY
from mailward.providers.protocol import Detail, Feature, Query, supported
from mailward.providers.writes import Labeler


async def _created(trial: LiveRun) -> None:
    made = trial.made
    made.may_have_label = True
    try:
        made.label = await supported(trial.mailbox, Labeler).save_label(Label("", trial.title))
    except MailwardError as error:
        made.may_have_label = isinstance(error, AnswerLost)
        raise
    names = {each.id: each.name for each in await trial.mailbox.labels()}
    expect(names.get(made.label.id) == trial.title, "It was not listed under its name.")


async def _duplicate(trial: LiveRun) -> None:
    needing(trial.made.label, "label")
    try:
        await supported(trial.mailbox, Labeler).save_label(Label("", trial.title.lower()))
    except Conflict:
        return
    raise Mismatch("A second label was made.")


async def _is_listed(trial: LiveRun, query: Query) -> bool:
    page = await trial.mailbox.list_messages(query, 5)
    return trial.made.mail_id in [each.id for each in page.items]


async def _applied(trial: LiveRun) -> None:
    label, mail = needing(trial.made.label, "label"), needing(trial.made.mail_id, "mail")
    await supported(trial.mailbox, Labeler).relabel([mail], [label.id], [])
    expect(label.id in (await trial.message(mail, Detail.LABELS)).labels, "It did not stay on.")
    by_label = Query(label_ids=(label.id,))
    expect(await trial.soon(lambda: _is_listed(trial, by_label)), "The list lacked the mail.")
    others = (await trial.mailbox.list_messages(by_label, 5)).items
    expect(len(others) <= 1, "The list held mail without the label.")


async def _trashed(trial: LiveRun) -> None:
    made, mail = trial.made, needing(trial.made.mail_id, "mail")
    await supported(trial.mailbox, Labeler).relabel([mail], [TRASH], [INBOX])
    made.mail_in_trash = TRASH in (await trial.message(mail, Detail.LABELS)).labels
    expect(made.mail_in_trash, "It did not go to Trash.")

    async def hidden() -> bool:
        return not await _is_listed(trial, Query(f"subject:{trial.tag}"))

    expect(await trial.soon(hidden), "It was still listed.")
    made.mail_in_trash = False
    await supported(trial.mailbox, Labeler).relabel([mail], [INBOX], [TRASH])
    labels = (await trial.message(mail, Detail.LABELS)).labels
    expect(labels & {INBOX, TRASH} == {INBOX}, "It did not come back to the inbox.")


BELIEFS = (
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
        "trash",
        "Trashed mail leaves the lists, and can be put back in the inbox.",
        "Undo may not restore trashed mail.",
        _trashed,
        MODIFY,
        Feature.TRASH,
    ),
)
