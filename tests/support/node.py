"""Where the scripts that install outside checkers put them."""

import os
import shutil
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / ".cache"


def find_node():
    return shutil.which(
        "node", path=os.pathsep.join([str(CACHE / "node/bin"), *os.get_exec_path()])
    )
