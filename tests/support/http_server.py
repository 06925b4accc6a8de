"""`mailward serve --http` as a process."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from support.harness import COMMAND, EVERYTHING


@dataclass
class Served:
    process: subprocess.Popen
    url: str
    token: str
    said: list[str] = field(default_factory=list)  # all of its output, once it has ended

    @property
    def authorized(self):
        return {"Authorization": f"Bearer {self.token}"}


@contextmanager
def serving_http(*flags, env=None):
    """Finds the address and the token as an owner does: by reading what the server prints."""
    environment = {**os.environ, **(env or {})}
    command = [*COMMAND, "serve", "--http", "0", "--allow", EVERYTHING, *flags]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            said = [process.stdout.readline(), process.stdout.readline()]
            assert said[0].startswith("Serving at "), said
            kept_in = said[1].removeprefix("The bearer token is in ").strip()
            token = environment.get(kept_in) or Path(kept_in).read_text("utf-8-sig").strip()
            yield Served(process, said[0].split()[-1], token, said)
        finally:
            process.terminate()
        said += process.stdout
