"""Every write to a mailbox is a step of a job. This package holds two of the three promises.

**Nothing leaves without the owner's say.** Only `writer.py` holds a provider's write methods and
its Sender, and they can be called only on a `Claim`. One transaction makes a claim: it checks the
lease, pause, dry run, fence, capability, duplicates, recipients and budget, and journals the
intent. A claim sends only its step's stored bytes, and touches only its step's messages.

A lease is given only for an approved job. `engine.py` approves a staged job when a person says yes
to its digest, or when the owner's rules need no person. For mail, `sending.py` says when that is;
for the kinds with `always_asks` in `kinds.py`, never; for changes and filters, which can be undone,
their handlers in `services/organize/` do. Kinds without `asks_owner` skip the question, by `queue`
or `at_once`, and can neither send nor delete mail. An approval ends with a pause, or when the job
is late (`JobContext.require_timely`), and `rejections.py` makes a no hold. No tool can call
`Engine.approve`: import-linter keeps the engine from `server/`, but for the client's dialog.

**Never twice.** A claim is on disk before its request starts. If no answer is recorded the step
becomes `unknown`, and an unknown message is never claimed again: it is settled by looking in Sent,
or by the owner. Meanwhile `duplicates.py` refuses the same content in any other job, for however
long that takes, and lets no one call it unsent while the claimant lives. The purge in
`store/database.py` keeps the fingerprint of an unsettled step, and no provider repeats a send.

**Nothing is lost.** A step stores what it will replace, or where the provider's history stood, in
the transaction that claims it or before: the `undoable` kinds' steps in `kinds.py` show what. So
undo, which is a job too, has what it needs even after a crash, and a step that may have taken
effect stays `unknown` until its handler has looked. Deleting for good always needs a person.

    kinds      each kind's stored payload and traits     records    states and their transitions
    table      the SQL                                   context    the rules that a job runs under
    staging    storing and finding jobs                  engine     decisions, and starting
    handler    what a kind does for the engine           worker     leases and running
    writer     the write gate                            recovery   trying again, settling, undo
    review     what the owner is shown                   prompts    the provider's own questions
    one_click  the request that leaves a list

The one other writer is `mailward doctor --live`, which tests the provider itself, with the owner's
consent at a terminal. It touches only its own test draft, label and mail, and begins no test while
paused or in a dry run. It has no Sender: its test mail is a job like any other.
"""
