"""Other products' tool sets, translated onto the desk. Each is loaded only when asked for."""

from importlib import import_module

from mailward.errors import Invalid
from mailward.home import Home
from mailward.server.serving import MakeToolSet
from mailward.wiring import Options, Wiring

SETS = ("safe-gmail", "gmail-mcp", "gmail-reader")


def launch(name: str, home: Home, options: Options) -> tuple[Wiring, MakeToolSet]:
    if name not in SETS:
        raise Invalid(f"--tools knows no set named {name!r}.", f"Use one of {', '.join(SETS)}.")
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    launched: tuple[Wiring, MakeToolSet] = module.launch(home, options)
    return launched
