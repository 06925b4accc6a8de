"""Other products' tool sets, translated onto the desk. Each is loaded only when asked for."""

from importlib import import_module

from mailward.home import Home
from mailward.server.serving import MakeToolSet
from mailward.settings.model import check_tool_set
from mailward.wiring import Options, Wiring


def launch(name: str, home: Home, options: Options) -> tuple[Wiring, MakeToolSet]:
    check_tool_set(name)
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    launched: tuple[Wiring, MakeToolSet] = module.launch(home, options)
    return launched
