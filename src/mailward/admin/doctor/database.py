"""Whether the local database is whole, and whether anything in it needs the owner."""

import shutil
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress

from mailward.admin.doctor.findings import Finding, Status
from mailward.auth.accounts import Account, Accounts
from mailward.auth.tokens import off_loop
from mailward.errors import MailwardError, Unavailable
from mailward.home import Home
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Phase, StepState
from mailward.jobs.table import JobTable
from mailward.store import Store
from mailward.store.cipher import Cipher
from mailward.store.database import RETENTION

_LEAST_FREE_BYTES = 200_000_000  # a batch of mail with files is stored before it is sent


async def check_database(home: Home, accounts: Sequence[Account]) -> AsyncIterator[Finding]:
    if not home.database.exists():
        yield Finding("database", Status.OK, "It will be made when it is first needed.")
        return
    if (free := shutil.disk_usage(home.path).free) < _LEAST_FREE_BYTES:
        message = f"The disk has only {free // 1_000_000} MB free. When it is full, sending stops."
        yield Finding("database", Status.WARNING, message, "Free some space.")
    keys = await _data_keys(home, accounts)
    store = Store(home)
    try:
        for finding in _examine(home, store, keys):
            yield finding
    finally:
        store.database.close()


async def _data_keys(home: Home, accounts: Sequence[Account]) -> Mapping[str, bytes]:
    """Return the keys that can be read. The login check reports the others."""

    def read() -> dict[str, bytes]:
        keys = {}
        for account in accounts:
            with suppress(MailwardError):
                keys[account.address] = Accounts(home).data_key(account.address)
        return keys

    with suppress(Unavailable):
        return await off_loop(read)
    return {}


def _examine(home: Home, store: Store, keys: Mapping[str, bytes]) -> Iterator[Finding]:
    try:
        store.database.verify()
        paused = store.paused
    except Unavailable as error:
        afresh = (
            "If the disk has room and the file's mode is right, quit the assistant and move"
            f" {home.database}* to another folder; a new one is made. The outbox, undo and the log"
            " start empty, so look in Sent before you send anything again."
        )
        yield Finding.of("database", error, cure=afresh if "doctor" in error.hint else "")
        return
    yield Finding("database", Status.OK, "It is whole.")
    if paused:
        message = "Sending and changes are paused."
        yield Finding("database", Status.WARNING, message, "Run `mailward resume`.")
    for address in keys:
        yield from _outbox(JobTable(store.database, Cipher(keys.__getitem__)), address)


def _outbox(jobs: JobTable, address: str) -> Iterator[Finding]:
    try:
        recent = jobs.recent(list(JobKind), RETENTION, address)
    except Unavailable as error:
        cure = (
            f"Run `mailward disconnect --account {address}`, which wipes its stored items, and"
            " connect again. Look in Sent before you send anything again."
        )
        yield Finding.of("outbox", error, address, cure=cure)
        return
    for job in recent:
        if job.kind is JobKind.SEND and StepState.UNKNOWN in job.counts:
            message = f"It is not known whether the send {job.id} left."
            cure = f"Look in Sent, then run `mailward settle {job.id} --sent` or `--not-sent`."
            yield Finding("outbox", Status.WARNING, message, cure, address)
    if waiting := sum(
        job.phase in (Phase.WAITING, Phase.STALLED) for job in recent if job.traits.asks_owner
    ):
        message = f"Waiting for your decision: {waiting}."
        yield Finding("outbox", Status.NOTE, message, "Run `mailward review`.", address)
