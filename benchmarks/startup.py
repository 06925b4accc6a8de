"""Where the time to the tool list goes, by `python -X importtime`: scripts/bench startup"""

import re
import statistics
import subprocess
import sys
import time
from collections import Counter

import rig

RUNS = 7
_IMPORT = re.compile(r"^import time: +(\d+) \| +\d+ \| +(\w+)", re.MULTILINE)
_PARTS = {
    "The MCP SDK's protocol types": {"mcp_types"},
    "The rest of the MCP SDK": {"mcp"},
    "pydantic": {"pydantic", "pydantic_core", "annotated_types", "typing_inspection"},
    "The standard library": sys.stdlib_module_names,
    "Mailward": {"mailward"},
}
_OTHER, _REST = "Other libraries", "Not imports: the interpreter, settings, the handshake"
_WHOLE = "The whole start, without the profiler"
_STATUS_AFTER_IMPORT = "import mcp; print(open('/proc/self/status').read())"


def profile(google, folder):
    """Seconds, by part."""
    with rig.mailward(google, folder, env={"PYTHONPROFILEIMPORTTIME": "1"}) as server:
        seconds = Counter(dict.fromkeys([*_PARTS, _OTHER], 0))
        for microseconds, package in _IMPORT.findall(server.log.read_text()):
            part = next((part for part, names in _PARTS.items() if package in names), _OTHER)
            seconds[part] += int(microseconds) / 1e6
    with rig.mailward(google, folder) as unprofiled:
        whole = unprofiled.start.seconds
    return {**seconds, _REST: server.start.seconds - seconds.total(), _WHOLE: whole}


def bare_import():
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import os, mcp; os._exit(0)"], check=True)
    return {"For scale: Python with `import mcp` and nothing else": time.perf_counter() - started}


if __name__ == "__main__":
    with rig.practice() as (google, folder):
        rig.connect(google, folder, google.account(rig.ADDRESS))
        _, *runs = [profile(google, folder) | bare_import() for _ in range(1 + RUNS)]
    rig.print_machine()
    rows = [[part, f"{statistics.median(run[part] for run in runs):.2f}"] for part in runs[0]]
    rig.print_table(["Part", "Seconds"], rows)
    status = subprocess.check_output([sys.executable, "-c", _STATUS_AFTER_IMPORT], text=True)
    kilobytes = int(status.split("VmHWM:")[1].split()[0])
    print(f"Python with `import mcp` and nothing else takes {kilobytes * 1024 / rig.MB:.0f} MB.")
