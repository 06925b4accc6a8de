"""The guided page's one form, and what its fields mean."""

from dataclasses import dataclass, field, replace
from typing import Self

from starlette.datastructures import FormData, UploadFile

from mailward.admin.choices import Choices
from mailward.admin.guidance import WAYS
from mailward.auth.accounts import Via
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
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    redirect: str = ""

    @classmethod
    def at_first(cls, home: Home, choices: Choices) -> Self:
        settings = choices.settings(home)
        return cls(choices.via, settings.allow, settings.label or "", choices.address)

    @classmethod
    def posted(cls, form: FormData) -> Self:
        def text(name: str) -> str:
            return str(form.get(name, "")).strip()

        return cls(
            via=next((way for way in WAYS if way == text("via")), "api"),
            allow=frozenset(each for each in Capability if each in form.getlist("allow")),
            label=text("label"),
            address=text("address"),
            client_id=text("client_id"),
            client_secret=text("client_secret"),
            redirect=text("redirect"),
        )

    def over(self, home: Home, flags: Choices) -> Choices:
        if not self.allow:
            raise Invalid("Nothing is allowed yet.", "Tick at least one thing in step 3.")
        if Capability.BULK_SEND in self.allow and Capability.SEND not in self.allow:
            raise Invalid("'bulk-send' needs 'send' too.", "Tick both, or neither.")
        # Defaults that were left alone must not replace the rules of whoever then signs in.
        shown = self.at_first(home, flags)
        untouched = self.allow == shown.allow and not flags.address
        return replace(
            flags,
            via=self.via,
            allow=flags.allow if untouched else self.allow,
            label=flags.label if self.label == shown.label else self.label,
            address=self.address if self.via == "imap" else flags.address,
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
