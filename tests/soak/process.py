"""process.py PID_FILE CLOCK_FILE ARGUMENTS: runs `mailward` on the settable clock, noting its pid.

A command that the fork server starts is no child of the test, which must kill and suspend it.
"""

import os
import runpy
import sys
from pathlib import Path

from mailward.daemon import loop

loop.TICK_SECONDS = 0.2  # minutes of the soak's clock pass in a real second
Path(sys.argv.pop(1)).write_text(str(os.getpid()))
runpy.run_path(str(Path(__file__).parents[1] / "support" / "clock.py"), run_name="__main__")
