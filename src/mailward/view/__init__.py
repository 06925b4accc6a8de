"""The read gate. It holds the third promise: the model sees only what the owner allows.

Only this package holds the provider's read methods, and all mail passes three steps.

1. **Is it there?** `MailView` drops what lacks the fence's label and what `withholding` says that
   `withhold_from` covers. Lists are restricted, and each message that is fetched is checked again.
   A hidden id gets the error of one that never existed.
2. **What of it is shown?** `MailView` returns only `safe.SafeMessage`. Its fields are rendered
   without hidden text, and masked with the secrets that `redactor` finds. `files` does the same for
   attachments, and gives out bytes only if they pass its check; `previews` does it for snippets.
3. **What can a query learn?** The model's query is parsed once (`queries`) and runs through
   `search`, where `guessing` keeps it from confirming a masked secret.

Unmasked mail leaves only through `originals`, for quoting in a letter and for the owner's review.
The lint holds this: import-linter lets only composing import `originals`, and nothing outside this
package import `mask`; ruff lets nothing above it touch a private attribute.

What looks past the fence is in `outside`, which returns no mail. `MailView` also tells, by ids or a
yes or no, of later mail in a thread and of the history; `near_misses` and `originals` say where
they look past it. Label names are not fenced. `secrets` unmasks one message after the owner's yes.

The one thing that can slip through is a number: see `Withholding.without`.
"""
