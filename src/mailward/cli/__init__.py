"""The command line. Each module holds a few commands and imports their services on use."""

import io
import sys

from mailward.errors import MailwardError, Unavailable


def main() -> None:
    from mailward.cli.app import app
    from mailward.cli.output import report

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # mail comes in any script
    try:
        app(prog_name="mailward")
    except MailwardError as error:
        report(error)
        sys.exit(1)
    except OSError as error:
        report(Unavailable(f"The system refused: {error}.", "`mailward doctor` may show why."))
        sys.exit(1)
