"""The command line. Each module holds a few commands and imports their services on use."""

import io
import os
import sys

from mailward.errors import MailwardError, Unavailable


def main() -> None:
    from mailward.cli.app import app
    from mailward.cli.output import INTERRUPTED, report

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # mail comes in any script
    try:
        app(prog_name="mailward")
    except SystemExit as ending:
        if ending.code != INTERRUPTED:
            raise
        sys.stdout.flush()
        if sys.stderr.isatty():
            print(file=sys.stderr)  # the shell's prompt would follow the ^C on its line
        # The command has cleaned up. Python would now wait for any thread that is still blocked,
        # on stdin or on a locked keychain.
        os._exit(INTERRUPTED)
    except MailwardError as error:
        report(error)
        sys.exit(1)
    except OSError as error:
        report(Unavailable(f"The system refused: {error}.", "`mailward doctor` may show why."))
        sys.exit(1)
