"""What the owner is told before consent, in the same words on the page and in the terminal."""

from dataclasses import dataclass

from mailward.auth.accounts import Via

TERMS_URL = "https://workspace.google.com/terms/ai-tools"
TERMS = (
    "From 1 February 2027, a tool driven by an AI model must reach Gmail through Google's hosted"
    " MCP server. That binds whoever authorises the tool, which is you.",
    "The terms name no exemption for personal use, and do not mention IMAP. Assume that they cover"
    " both: an app password is no way round them.",
    "Mail may be used only for tasks that you ask for, never for training, and may not be kept"
    " after you disconnect. Google can restrict the tool, or suspend your access, for a breach.",
)
DISCLOSURE = (
    "Mail that your assistant reads goes to that assistant's provider. Mailward itself contacts"
    " only your mail provider."
)
SEVEN_DAYS = (
    "With the External audience left in Testing, Google ends your login every 7 days."
    " Choose Personal, or publish the app."
)
APP_PASSWORDS_PAGE = "https://myaccount.google.com/apppasswords"
PERSONAL_CLIENT_PAGE = (
    "https://console.cloud.google.com/auth/overview/personal"
    "?apis=ws,wsmcp,tasksmcp&clientType=desktop&isAgent=true"
)


@dataclass(frozen=True)
class Way:
    name: str
    summary: str


WAYS: dict[Via, Way] = {
    "api": Way("Gmail API", "Every feature. Needs a free OAuth client of your own."),
    "hosted": Way(
        "Google's hosted MCP server",
        "Recommended for anyone bound by Google's terms for AI tools. Needs an OAuth client too."
        " Cannot open attachments or use aliases. It has not been tried on a live account.",
    ),
    "imap": Way(
        "IMAP with an app password",
        "No Cloud project. This way, Mailward cannot send or delete mail.",
    ),
}
