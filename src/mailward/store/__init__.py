"""Local state in SQLite: the database, budgets, and the audit log."""

from mailward.home import Home
from mailward.store.audit import Audit
from mailward.store.cipher import Cipher
from mailward.store.database import Database
from mailward.store.own_mail import OwnMail
from mailward.store.quota import QuotaUsage
from mailward.store.usage import BudgetUsage


class Store:
    """Opens the database on first use."""

    def __init__(self, home: Home, cipher: Cipher | None = None) -> None:
        self.home = home
        self.database = Database(home)
        self.audit = Audit(self.database, cipher)

    def budget_usage(self, account: str) -> BudgetUsage:
        return BudgetUsage(self.database, account)

    def quota(self, account: str) -> QuotaUsage:
        return QuotaUsage(self.database, account)

    def own_mail(self, account: str, fence: str) -> OwnMail:
        return OwnMail(self.database, account, fence.casefold())

    @property
    def paused(self) -> bool:
        return bool(self.database.rows("SELECT 1 FROM switches WHERE name = 'paused'"))

    def set_paused(self, paused: bool) -> None:
        with self.database.transaction():
            was_paused = self.database.run("DELETE FROM switches WHERE name = 'paused'")
            if paused:
                self.database.run("INSERT INTO switches VALUES ('paused')")
            outcome = "ok" if paused != bool(was_paused) else "unchanged"
            self.audit.record("", "pause" if paused else "resume", outcome)

    def resumed_since(self, moment: float) -> bool:
        """Return whether a pause has ended after that time."""
        query = "SELECT 1 FROM audit WHERE at > ? AND action = 'resume' AND outcome = 'ok'"
        return bool(self.database.rows(query, moment))


def wipe_account(home: Home, address: str, keep_log: bool) -> None:
    """Remove all that is stored about an account, leaving none of it in the files."""
    for place in home.watches.glob("*.json"):
        if f'"{address} ' in place.read_text():
            place.unlink()
    if not home.database.exists():
        return
    database = Database(home)
    try:
        with database.transaction():
            for table in (
                "items",
                "spending",
                "own_mail",
                "quota",
                *(() if keep_log else ("audit",)),
            ):
                database.run(f"DELETE FROM {table} WHERE account = ?", address)
        database.scrub()
    finally:
        database.close()
