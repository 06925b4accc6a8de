"""The listening end: logins, a record of every command, and faults on demand."""

import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from mailward.practice.errors import Refusal
from mailward.practice.mailbox import Mailbox
from support.practice_imap.folders import Folders
from support.practice_imap.grammar import Atom, Bad, No, Word, read_command, text
from support.practice_imap.session import Session

_BEFORE_LOGIN = b"CAPABILITY IMAP4rev1 AUTH=PLAIN"
_AFTER_LOGIN = b"CAPABILITY IMAP4rev1 X-GM-EXT-1 UIDPLUS CHILDREN SPECIAL-USE"


@dataclass(frozen=True)
class Command:
    verb: str
    """In capitals, such as "EXAMINE" or "UID FETCH"."""
    arguments: str
    """Strings without their quotes. A login's are left out."""


class PracticeImap:
    """Serves one account on a free loopback port, without TLS, inside a `with` block."""

    host = "127.0.0.1"

    def __init__(self, box: Mailbox, password: str = "abcdefghijklmnop") -> None:
        self.box = box
        self.password = password
        self.enabled = True
        """False is IMAP switched off for the account."""
        self.commands: list[Command] = []
        self.folders = Folders(box)
        self._drops: list[tuple[str, bool]] = []
        self._sockets: set[socket.socket] = set()

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.drop_connections()

    def drop_connections(self) -> None:
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def drop_at(self, verb: str, *, after_acting: bool = False, times: int = 1) -> None:
        """Hang up on the next commands with this verb, without an answer."""
        self._drops += [(verb, after_acting)] * times

    def change_uidvalidity(self) -> None:
        with self.box.lock:
            self.folders.renumber()

    def localise(self) -> None:
        """Give the special folders the names that an account in German has."""
        self.folders.german = True

    def hide(self, *labels: str) -> None:
        """Untick "Show in IMAP" for these labels, by id or name; "ALL" is All Mail."""
        self.folders.hidden.update(it if it == "ALL" else self.box.label(it) for it in labels)

    def converse(self, connection: socket.socket) -> None:
        self._sockets.add(connection)
        try:
            with suppress(OSError, EOFError), connection.makefile("rb") as stream:
                connection.sendall(b"* OK Practice mailbox ready\r\n")
                visit = _Visit(self)
                while not visit.is_over:
                    words = read_command(stream, lambda: connection.sendall(b"+ go ahead\r\n"))
                    connection.sendall(self._reply(visit, words))
        finally:
            self._sockets.discard(connection)

    def _reply(self, visit: "_Visit", words: list[Word]) -> bytes:
        length = 3 if _spelt(words[1:2]).upper() == "UID" else 2
        verb, arguments = _spelt(words[1:length]).upper(), words[length:]
        with self.box.lock:
            self.commands.append(Command(verb, "" if verb == "LOGIN" else _spelt(arguments)))
            self._drop_if_due(verb, after_acting=False)
            lines, status = visit.answer(verb, arguments)
            self._drop_if_due(verb, after_acting=True)
        status = " ".join(f"{_spelt(words[:1])} {status}".split())
        return b"".join(b"* %b\r\n" % line for line in lines) + status.encode() + b"\r\n"

    def _drop_if_due(self, verb: str, after_acting: bool) -> None:
        if (verb, after_acting) in self._drops:
            self._drops.remove((verb, after_acting))
            raise EOFError


class _Visit:
    """One connection, from its greeting on."""

    def __init__(self, face: PracticeImap) -> None:
        self.is_over = False
        self._face = face
        self._session: Session | None = None

    def answer(self, verb: str, words: list[Word]) -> tuple[list[bytes], str]:
        try:
            lines, status = self._answer(verb, words)
        except (Bad, StopIteration, ValueError):
            return [], "BAD Could not parse command"
        except No as refusal:
            return [], f"NO {refusal}"
        except Refusal as refusal:
            code = "ALREADYEXISTS" if refusal.status == 409 else "CANNOT"
            return [], f"NO [{code}] {refusal.message} (Failure)"
        return lines, f"OK {status}"

    def _answer(self, verb: str, words: list[Word]) -> tuple[list[bytes], str]:
        if words[-1:] == [Atom("?")]:
            raise Bad
        match verb, words:
            case "CAPABILITY", []:
                return [_AFTER_LOGIN if self._session else _BEFORE_LOGIN], "Success"
            case "NOOP", []:
                return [], "Success"
            case "LOGOUT", []:
                self.is_over = True
                return [b"BYE LOGOUT Requested"], "Success"
            case "LOGIN", [address, password] if not self._session:
                self._log_in(text(address), text(password))
                return [_AFTER_LOGIN], "authenticated (Success)"
        if not self._session:
            raise Bad
        if verb.startswith("UID") and self._session.is_outdated:
            raise EOFError  # UIDs may not change under a client, so a server hangs up instead.
        return self._session.answer(verb, words)

    def _log_in(self, address: str, password: str) -> None:
        face = self._face
        if (address.lower(), password) != (face.box.address.lower(), face.password):
            raise No("[AUTHENTICATIONFAILED] Invalid credentials (Failure)")
        if not face.enabled:
            raise No("[ALERT] Your account is not enabled for IMAP use. (Failure)")
        self._session = Session(face.box, face.folders)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, face: PracticeImap) -> None:
        super().__init__((face.host, 0), socketserver.BaseRequestHandler)
        self._face = face

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        self._face.converse(request)


def _spelt(words: list[Word]) -> str:
    return " ".join(f"({_spelt(it)})" if isinstance(it, list) else text(it) for it in words)
