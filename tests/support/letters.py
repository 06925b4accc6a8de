"""Letters to send, and reading back what Gmail was given."""

import email
import email.policy

from mailward.admin.decisions import Decision, Verb


def letter(number=0, **fields):
    return {"to": ["ana@example.org"], "subject": f"Note {number}", "body": "Hello."} | fields


def parsed(raw):
    return email.message_from_bytes(raw, policy=email.policy.default)


def text_of(raw, kind="plain"):
    return parsed(raw).get_body((kind,)).get_content().replace("\r\n", "\n")


def files_of(raw):
    parts = parsed(raw).walk()
    return {one.get_filename(): one.get_payload(decode=True) for one in parts if one.get_filename()}


def subjects_sent(box):
    return [parsed(submission.raw)["Subject"] for submission in box.submissions]


def confirming(prepared):
    return {"send_id": prepared["send_id"], "digest": prepared["digest"]}


async def keep_as_drafts(owner, job, skip=()):
    """Press "Keep as drafts", with the messages at those positions unticked."""
    chosen = frozenset(step.position for step in owner.messages(job)) - set(skip)
    return await owner.decide(job, Decision(Verb.KEEP, job.digest, chosen), "page")
