"""Reads the sign-in page's form, and turns it into choices."""

from dataclasses import dataclass, field, replace
from typing import Self

from starlette.datastructures import FormData, UploadFile

from mailward.admin.choices import Choices, Shown
from mailward.admin.guidance import WAYS
from mailward.auth.accounts import Accounts, Via
from mailward.auth.client import Callback, OAuthClient
from mailward.config import Capability
from mailward.errors import Invalid
from mailward.home import Home


@dataclass(frozen=True)
class Answers:
    """What the form shows. It is kept between posts, so that a mistake loses nothing."""

    via: Via
    allow: frozenset[Capability]
    label: str
    address: str
    again: str = ""  # the connected account that signs in again; empty when one is added
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    redirect: str = ""

    @classmethod
    def at_first(cls, home: Home, choices: Choices) -> Self:
        settings = choices.settings(home)
        again = choices.address if Accounts(home).find(choices.address) else ""
        way_in = choices.way_in(home)
        return cls(way_in, settings.allow, settings.label or "", choices.address, again)

    @classmethod
    def posted(cls, form: FormData) -> Self:
        def text(name: str) -> str:
            return str(form.get(name, "")).strip()

        return cls(
            via=next((way for way in WAYS if way == text("via")), "api"),
            allow=frozenset(each for each in Capability if each in form.getlist("allow")),
            label=text("label"),
            address=text("address"),
            again=text("again"),
            client_id=text("client_id"),
            client_secret=text("client_secret"),
            redirect=text("redirect"),
        )

    def over(self, flags: Choices) -> Choices:
        """Return the choices. A flag holds only where the form was left as the flag filled it."""
        if self.again:
            return flags
        address = self.address if self.via == "imap" else flags.address
        if flags.scopes:  # `mailward auth`, whose page shows no rules
            return replace(flags, via=self.via, address=address)
        if not self.allow:
            raise Invalid("Nothing is allowed yet.", "Tick at least one thing in step 3.")
        if Capability.BULK_SEND in self.allow and Capability.SEND not in self.allow:
            raise Invalid("'bulk-send' needs 'send' too.", "Tick both, or neither.")
        return replace(
            flags,
            via=flags.via if flags.via == self.via else None,
            allow=flags.allow if flags.allow == self.allow else None,
            label=flags.label if flags.label == self.label else "",
            address=address,
            shown=Shown(self.via, self.allow, self.label),
        )

    async def client(self, form: FormData) -> OAuthClient | None:
        upload = form.get("client_file")
        if isinstance(upload, UploadFile) and upload.filename:
            return OAuthClient.from_json(await upload.read(), upload.filename)
        if self.client_id.startswith("{"):
            return OAuthClient.from_json(self.client_id, "The pasted text")
        if self.client_id or self.client_secret:
            registered = Callback.parse(self.redirect) if self.redirect else None
            return OAuthClient.from_values(self.client_id, self.client_secret, registered)
        return None
