"""The command line. Each module holds a few commands and imports their services on use."""

import sys

from mailward.errors import MailwardError


def main() -> None:
    from mailward.cli.app import app

    try:
        app(prog_name="mailward")
    except MailwardError as error:
        from mailward.cli.output import report

        report(error)
        sys.exit(1)
