"""Caps that the parsing process puts on itself before it touches a file."""

import os
import sys
import threading
import time

from mailward.extract.result import MAX_MEMORY_BYTES, MAX_SECONDS


def confine() -> None:
    """Limit this process. The parent caps its time; the cap here ends an orphaned child."""
    if sys.platform == "linux":
        import resource

        caps = {
            resource.RLIMIT_AS: MAX_MEMORY_BYTES,
            resource.RLIMIT_CPU: MAX_SECONDS + 5,
            resource.RLIMIT_CORE: 0,
        }
        for name, cap in caps.items():
            hard = resource.getrlimit(name)[1]
            lowest = cap if hard == resource.RLIM_INFINITY else min(cap, hard)
            resource.setrlimit(name, (lowest, lowest))
    else:  # macOS does not enforce a memory limit, and Windows has no setrlimit
        threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    deadline = time.monotonic() + MAX_SECONDS + 5
    while time.monotonic() < deadline and _peak_memory() < MAX_MEMORY_BYTES:
        time.sleep(0.02)
    os._exit(1)


def _peak_memory() -> int:
    if sys.platform == "win32":
        import ctypes

        class Counters(ctypes.Structure):  # PROCESS_MEMORY_COUNTERS
            _fields_ = (("head", ctypes.c_uint32 * 2), ("sizes", ctypes.c_size_t * 8))

        counters, this_process = Counters(), ctypes.c_void_p(-1)
        ctypes.windll.psapi.GetProcessMemoryInfo(
            this_process, ctypes.byref(counters), ctypes.sizeof(counters)
        )
        return int(counters.sizes[7])  # PeakPagefileUsage
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
