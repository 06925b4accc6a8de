"""Time and peak memory for reading large and hostile mail: scripts/bench reading

Each figure comes from a fresh process, and counts the interpreter and the input too.
"""

import base64
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

MB = 1_000_000

_STORY = """<table role="presentation" width="100%"><tr><td class="story" style="padding:16px;\
font-family:Arial,sans-serif;font-size:15px;color:#333333;background-color:#ffffff">
<h2 style="margin:0 0 8px">Story {n}</h2><img src="https://example.com/{n}.png" alt="">
<p style="line-height:22px">The harbour festival returns on day {n}, with <b>music</b> and boats.
<a href="https://example.com/stories/{n}" style="color:#0055aa">Read more</a></p>
<table><tr><th>Ticket</th><th>Price</th></tr><tr><td>Adult</td><td>{n}.00</td></tr></table>
<div class="preview">Preview {n}</div></td></tr></table>
"""


def _inline(tag: re.Match[str]) -> str:
    """What a template's build step does: repeat the base styles on every element."""
    return (
        f'{tag[0]} style="font-family:Helvetica Neue,Helvetica,Arial,sans-serif;font-size:14px;'
        'box-sizing:border-box;vertical-align:top;margin:0;padding:0 0 20px;line-height:1.6em"'
    )


def html_message(html: str) -> bytes:
    return b"Content-Type: text/html; charset=utf-8\n\n" + html.encode()


def newsletter(size: int = 2 * MB, *, dense: bool = False) -> bytes:
    """Mail templates have a tag in every 80 to 140 bytes; the dense form has one in 19."""
    story = (
        _STORY if dense else re.sub(r"<(?:table|tr|th|td|b|div)\b(?![^>]*style)", _inline, _STORY)
    )
    stories = "".join(story.format(n=n) for n in range(size // len(story)))
    return html_message("<style>.preview{display:none} td.story a{color:#05a}</style>" + stories)


def data_table(size: int = 2 * MB) -> bytes:
    row = "<tr><td>Item {0}</td><td>{0}</td><td>$ {0}.00</td></tr>"
    return html_message("<table>" + "".join(map(row.format, range(10_000, 10_000 + size // 61))))


def large_attachment(size: int = 25 * MB) -> bytes:
    content = base64.encodebytes(random.Random(1).randbytes(size)).replace(b"\n", b"\r\n")
    return (
        b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nSee the file.\r\n--b\r\n"
        b"Content-Type: application/pdf; name=a.pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n"
        + content
        + b"--b--\r\n"
    )


def many_parts(part: bytes, count: int) -> bytes:
    return b"Content-Type: multipart/mixed; boundary=b\n\n" + (b"--b\n" + part + b"\n") * count


CASES: dict[str, Callable[[], bytes]] = {
    "25 MB attachment": large_attachment,
    "25 MB, enclosed 20 times": lambda: (
        b"Content-Type: message/rfc822\n\n" * 20 + large_attachment(18 * MB)
    ),
    "25 MB of plain text in 6 parts": lambda: many_parts(
        b"\n" + "A line of a log, with a 😀 in it.\n".encode() * 115_000, 6
    ),
    "25 MB of HTML in 6 parts": lambda: many_parts(newsletter(4_100_000), 6),
    "25 MB of header fields": lambda: b"a:b\n" * (25 * MB // 4),
    "2 MB newsletter": newsletter,
    "2 MB newsletter, dense markup": lambda: newsletter(dense=True),
    "2 MB data table": data_table,
    "100,000 nested elements": lambda: html_message("<div>" * 100_000),
    "5,000 unclosed <b>": lambda: html_message("".join(f"<p><b a={n}>x" for n in range(5_000))),
    "1,000,000 parts": lambda: many_parts(b"\nx", 1_000_000),
    "25,000 quoted lines": lambda: b"Subject: Re: a\n\n" + b"On a day, From: x wrote:\n" * 25_000,
}


def measure(raw: bytes, runs: int = 3) -> dict[str, float]:
    """Median seconds to parse and render, peak megabytes, and characters of text."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "message.eml")
        path.write_bytes(raw)
        command = [sys.executable, __file__, str(path)]
        results = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    return {name: statistics.median(result[name] for result in results) for name in results[0]}


def _peak_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    if sys.platform == "linux":  # getrusage would report the parent's peak here
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _read_once(path: Path) -> dict[str, float]:
    from mailward.mail.mime.parser import parse_message
    from mailward.mail.reading.render import render

    raw = path.read_bytes()
    started, started_cpu = time.perf_counter(), time.process_time()
    rendered = render(parse_message(raw))
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - started_cpu,
        "peak_mb": _peak_bytes() / MB,
        "characters": len(rendered.text),
    }


def main() -> None:
    if len(sys.argv) > 1:
        print(json.dumps(_read_once(Path(sys.argv[1]))))
        return
    print("| Message | Seconds | CPU, s | Peak memory, MB | Characters |\n" + "|---" * 5 + "|")
    for name, build in CASES.items():
        seconds, cpu_seconds, peak, characters = measure(build()).values()
        figures = f"{seconds:.2f} | {cpu_seconds:.2f} | {peak:.0f} | {characters:,.0f}"
        print(f"| {name.replace('<b>', '`<b>`')} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
