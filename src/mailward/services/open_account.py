"""An account with its engine in reach, for whoever carries the owner's decisions.

import-linter keeps this module from every tool.
"""

from mailward.features import Feature
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.prompts import ProviderPrompts
from mailward.policy.capabilities import COMPOSE
from mailward.services.account import AccountServices


class OpenAccount(AccountServices):
    @property
    def context(self) -> JobContext:
        return self._context

    @property
    def engine(self) -> Engine:
        return self._engine

    @property
    def questions(self) -> ProviderPrompts:
        return self._questions

    @property
    def can_draft(self) -> bool:
        """Whether the login can save drafts for the owner, whatever the model may do."""
        return self._context.can(Feature.CREATE_DRAFT) and self.permissions.has_scope(COMPOSE)

    async def close(self) -> None:
        await self._engine.close()
        await self._context.mail.close()


def engine_of(services: AccountServices) -> Engine:
    """Return the engine, for the client's dialog: the one approval that arrives within a call."""
    assert isinstance(services, OpenAccount)
    return services.engine
