"""`mailward serve`."""

import gc
from importlib import import_module
from typing import Annotated

import typer

from mailward.cli.output import interactive, say

commands = typer.Typer()
CAPABILITIES = (
    "With commas between them, any of read, draft, download, organize, send, bulk-send, filters,"
    " unsubscribe and delete."
)


@commands.command()
def serve(
    allow: Annotated[
        str | None,
        typer.Option(metavar="CAPS", help=f"What the assistant may do. {CAPABILITIES}"),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The fence: only mail with this label exists."),
    ] = None,
    account: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Serve this account; repeatable. Default: all."),
    ] = None,
    tools: Annotated[
        str | None,
        typer.Option(
            metavar="SET",
            help="Offer another product's tools: safe-gmail, gmail-mcp or gmail-reader.",
        ),
    ] = None,
    http: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=0, max=65535, help="Serve over HTTP, not stdio."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="With --http: where to listen. Default: 127.0.0.1."),
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Serve the practice mailbox, not your own.")
    ] = False,
) -> None:
    """Run the MCP server. Your assistant's client starts this for you."""
    _load_the_server()

    import asyncio
    import re
    from contextlib import ExitStack

    from mailward.app import App, Options
    from mailward.config.model import flag_overrides
    from mailward.errors import Invalid
    from mailward.home import Home
    from mailward.server.lifecycle import serve_stdio
    from mailward.server.toolset import MakeToolSet

    if host is not None and http is None:
        raise Invalid("--host needs --http.", "Add --http PORT, or leave --host out.")
    if host is not None and not re.fullmatch(r"[A-Za-z0-9.:-]+", host):
        # To a socket, an empty address means every address.
        raise Invalid("--host should be an IP address or a name.", "Or leave the flag out.")
    overrides = flag_overrides(allow, label)
    with ExitStack() as stack:
        if demo:
            from mailward.cli.demo import practice_home

            home = stack.enter_context(practice_home())
        else:
            home = Home.locate()
        options = Options(account or (), overrides=overrides)
        make_tool_set: MakeToolSet
        if tools in (None, "mailward"):
            from mailward.server.tools import tool_set

            app, make_tool_set = App(home, options), tool_set
        else:
            from mailward.cli.dropins import launch

            app, make_tool_set = launch(str(tools), home, options)
        if http is None:
            if interactive():
                say("Waiting for an MCP client on stdin. Ctrl-C stops.", error=True)
                say("To have your assistant start this, run `mailward install`.", error=True)
            asyncio.run(serve_stdio(app, make_tool_set))
        else:
            from mailward.server.http import serve_http

            asyncio.run(serve_http(app, make_tool_set, host or "127.0.0.1", http))


def _load_the_server() -> None:
    """Import the MCP SDK quickly, since that takes most of the time to the tool list."""
    from pydantic import BaseModel

    # The SDK declares over 500 models, and a session uses few: each is built on its first use.
    BaseModel.model_config["defer_build"] = True
    # What imports make lives as long as the process, so the collector need never look at it.
    gc.disable()
    import_module("mailward.server.lifecycle")
    import_module("mailward.server.tools")
    gc.freeze()
    gc.enable()
