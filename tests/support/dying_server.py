"""`mailward serve`, killed just before or just after the Nth commit that follows a given file.

    dying_server.py ARMED_FILE N before|after serve ...

It counts in the connection class that sqlite3 hands out, so the product's code runs unchanged.
"""

import os
import sqlite3
import sys
from pathlib import Path

from mailward.cli import main

armed, fatal, when = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
commits = 0


class Connection(sqlite3.Connection):
    def __exit__(self, *exception):
        global commits
        commits += armed.exists()
        if commits == fatal and when == "before":
            os._exit(9)
        result = super().__exit__(*exception)
        if commits == fatal:
            os._exit(9)
        return result


connect = sqlite3.connect
sqlite3.connect = lambda *arguments, **options: connect(*arguments, **options, factory=Connection)
del sys.argv[1:4]
main()
