"""Every write to a mailbox is a step of a job. This package holds two of the three promises.

**Nothing leaves without the owner's say.** Only `writer.py` holds a provider's write methods and
its Sender, and they can be called only on a `Claim`. One transaction makes a claim: it checks the
lease, pause, dry run, fence, capability, duplicates and budget, and journals the intent. A lease is
given only for an approved job. `engine.py` approves a staged job when a person says yes to its
digest, or when its handler finds that the owner's rules need no person. Two paths skip the
question, and neither is used for a send: `at_once` for drafts, labels and filters, and `queue` for
the clean-up after a send. An approval ends with a pause, or when the job is late
(`JobContext.require_timely`), and `rejections.py` makes a no hold.

**Never twice.** A claim is on disk before its request starts. If no answer is recorded the step
becomes `unknown`, and an unknown message is never claimed again: it is settled by looking in Sent,
or by the owner. Meanwhile `duplicates.py` refuses the same content in any other job, for however
long that takes, and lets no one call it unsent while the claimant lives. The purge in
`store/database.py` keeps the fingerprint of an unsettled step.

**Nothing is lost.** A step stores what it will replace, or where the provider's history stood, in
the transaction that claims it or before. So undo, which is a job too, has what it needs even after
a crash. Deleting for good always needs a person.

    kinds      each kind's stored payload and traits     records    states and their transitions
    table      the SQL                                   context    the rules that a job runs under
    engine     staging and decisions                     handler    what a kind does for the engine
    worker     leases and running                        writer     the write gate
    review     what the owner is shown                   prompts    the provider's own questions
    one_click  the request that leaves a list

The one other writer is `mailward doctor --live`, on its own test draft and label, with the owner's
consent at a terminal. It has no Sender.
"""
