"""What one account has spent, by family, over rolling windows."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from mailward import clock
from mailward.store.database import Database


class BudgetUsage:
    def __init__(self, database: Database, account: str) -> None:
        self._database = database
        self._account = account

    def spent(self, family: str, since: float) -> int:
        query = "SELECT total(amount) FROM spending WHERE account = ? AND family = ? AND at > ?"
        return int(self._database.rows(query, self._account, family, since)[0][0])

    def oldest(self, family: str, since: float) -> float | None:
        query = "SELECT min(at) FROM spending WHERE account = ? AND family = ? AND at > ?"
        oldest: float | None = self._database.rows(query, self._account, family, since)[0][0]
        return oldest

    def spend(self, family: str, amount: int, item: str = "", at: float = 0) -> None:
        if amount:
            row = (self._account, family, at or clock.now(), amount, item)
            self._database.run("INSERT INTO spending VALUES (?, ?, ?, ?, ?)", *row)

    @contextmanager
    def new_keys(self, family: str, keys: Collection[str], since: float) -> Iterator[set[str]]:
        """Give the keys not charged since then, and charge one for each unless the block raises."""
        query = "SELECT item FROM spending WHERE account = ? AND family = ? AND at > ?"
        with self._database.transaction():
            new = set(keys) - {
                row[0] for row in self._database.rows(query, self._account, family, since)
            }
            yield new
            for key in new:
                self.spend(family, 1, key)

    def spent_on(self, item: str, family: str) -> int:
        query = "SELECT total(amount) FROM spending WHERE account = ? AND family = ? AND item = ?"
        return int(self._database.rows(query, self._account, family, item)[0][0])

    def reduce_to(self, item: str, family: str, amount: int) -> None:
        """Give back what an item was charged beyond what it turned out to use."""
        with self._database.transaction():
            if self.spent_on(item, family) > amount:
                query = "DELETE FROM spending WHERE account = ? AND family = ? AND item = ?"
                self._database.run(query, self._account, family, item)
                self.spend(family, amount, item)
