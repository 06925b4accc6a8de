"""The practice mailbox as Google's hosted Gmail MCP server shows it."""

from mailward.practice.hosted.account import HostedAccount
from mailward.practice.hosted.face import HOSTED_PATH, HostedFace

__all__ = ["HOSTED_PATH", "HostedAccount", "HostedFace"]
