"""Other products' tool sets, translated onto the desk. Each is loaded only when asked for."""

import logging
from importlib import import_module

from mailward.app import App, Options
from mailward.config.model import check_tool_set
from mailward.home import Home
from mailward.server.serving import MakeToolSet

_log = logging.getLogger(__name__)


def launch(name: str, home: Home, options: Options) -> tuple[App, MakeToolSet]:
    check_tool_set(name)
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    launched: tuple[App, MakeToolSet] = module.launch(home, options)
    if "allow" not in options.overrides:
        _warn_if_narrowed(name, launched[0])
    return launched


def _warn_if_narrowed(name: str, app: App) -> None:
    """The model is never told how to lift a guard, so the owner learns it from the client's log."""
    account = next(iter(app.options.accounts), "")
    if not account and len(connected := app.accounts.list()) == 1:
        account = connected[0].address
    if lacking := set(app.options.defaults["allow"]) - app.settings.current(account).allow:
        _log.warning(
            "`allow` in %s leaves out %s, which the %s tools use. Add them there if you want them.",
            *(app.home.config, ", ".join(sorted(lacking)), name),
        )
