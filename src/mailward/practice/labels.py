"""Labels, and Gmail's rules for their names and colours."""

import re
from dataclasses import dataclass

from mailward.practice.errors import Refusal

CATEGORIES = ("PERSONAL", "SOCIAL", "PROMOTIONS", "UPDATES", "FORUMS")
SYSTEM_LABELS = (
    "CHAT", "SENT", "INBOX", "IMPORTANT", "TRASH", "DRAFT", "SPAM", "STARRED", "UNREAD",
    *(f"CATEGORY_{name}" for name in CATEGORIES),
)  # fmt: skip
SET_BY_GMAIL = frozenset({"SENT", "DRAFT", "CHAT"})
MAX_NAME_LENGTH = 225

_RESERVED = re.compile(
    "inbox|spam|trash|unread|starred|important|sent|drafts?|chats?|migrated|todos?|buzz|bin"
    "|allmail|archived?|muted",
    re.I,
)
_PALETTE = """
    #000000 #434343 #666666 #999999 #cccccc #efefef #f3f3f3 #ffffff #fb4c2f #ffad47 #fad165
    #16a766 #43d692 #4a86e8 #a479e2 #f691b3 #f6c5be #ffe6c7 #fef1d1 #b9e4d0 #c6f3de #c9daf8
    #e4d7f5 #fcdee8 #efa093 #ffd6a2 #fce8b3 #89d3b2 #a0eac9 #a4c2f4 #d0bcf1 #fbc8d9 #e66550
    #ffbc6b #fcda83 #44b984 #68dfa9 #6d9eeb #b694e8 #f7a7c0 #cc3a21 #eaa041 #f2c960 #149e60
    #3dc789 #3c78d8 #8e63ce #e07798 #ac2b16 #cf8933 #d5ae49 #0b804b #2a9c68 #285bac #653e9b
    #b65775 #822111 #a46a21 #aa8831 #076239 #1a764d #1c4587 #41236d #83334c #464646 #e7e7e7
    #0d3472 #b6cff5 #0d3b44 #98d7e4 #3d188e #e3d7ff #711a36 #fbd3e0 #8a1c0a #f2b2a8 #7a2e0b
    #ffc8af #7a4706 #ffdeb5 #594c05 #fbe983 #684e07 #fdedc1 #0b4f30 #b3efd3 #04502e #a2dcc1
    #c2c2c2 #4986e7 #2da2bb #b99aff #994a64 #f691b2 #ff7537 #ffad46 #662e37 #ebdbde #cca6ac
    #094228 #42d692 #16a765 #757575 #1e53b8 #007286 #7858c3 #c2185b #d93025 #54240e #633e04
    #521d28 #202124 #083018
"""
PALETTE = frozenset(_PALETTE.split())


@dataclass(slots=True)
class Label:
    id: str
    name: str
    color: dict[str, str] | None = None
    """`textColor` and `backgroundColor`."""
    in_label_list: str = "labelShow"
    in_message_list: str = "show"

    @property
    def is_system(self) -> bool:
        return self.id in SYSTEM_LABELS

    def check(self) -> None:
        """Refuse what Gmail would not store as a user's label."""
        name = self.name.strip()
        if not name or len(name) > MAX_NAME_LENGTH or _RESERVED.fullmatch(name):
            raise Refusal(400, "Invalid label name")
        if self.in_label_list not in ("labelShow", "labelShowIfUnread", "labelHide"):
            raise Refusal(400, "Invalid value for labelListVisibility")
        if self.in_message_list not in ("show", "hide"):
            raise Refusal(400, "Invalid value for messageListVisibility")
        if self.color is not None:
            for key in ("textColor", "backgroundColor"):
                if (color := self.color.get(key)) not in PALETTE:
                    raise Refusal(400, f"Label color {color} is not on the allowed color palette")


def loose_name(name: str) -> str:
    """The form in which two names conflict, and in which a search names a label."""
    return re.sub(r"[\s/]", "-", name.strip().casefold())
