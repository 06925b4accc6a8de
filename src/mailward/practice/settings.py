"""A mailbox's sending addresses and filters."""

import email.utils
from dataclasses import dataclass
from typing import Any

MAX_FILTERS = 1000
_CRITERIA = {
    "from": "from:({})",
    "to": "to:({})",
    "subject": "subject:({})",
    "query": "({})",
    "negatedQuery": "-({})",
    "hasAttachment": "has:attachment",
}


@dataclass(slots=True)
class Alias:
    address: str
    name: str = ""
    signature: str = ""
    verified: bool = True
    reply_to: str = ""

    @property
    def header(self) -> str:
        return email.utils.formataddr((self.name, self.address))


def filter_query(criteria: dict[str, Any]) -> str:
    """The search that a filter's criteria stand for."""
    terms = [form.format(criteria[key]) for key, form in _CRITERIA.items() if criteria.get(key)]
    if criteria.get("size"):
        terms.append(f"{criteria.get('sizeComparison', 'larger')}:{criteria['size']}")
    return " ".join(terms)
