"""Every IMAP command that Mailward can issue. Nothing else holds the client.

There is no way here to remove, copy or move a message, and no way to leave a folder that would
purge it. Calls block.
"""

import imaplib
import logging
import re
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from typing import Any

from imapclient import IMAPClient, imap_utf7
from imapclient.exceptions import LoginError, ProtocolError
from imapclient.response_parser import parse_response

from mailward.auth import network
from mailward.providers.imap.errors import Dropped, Refused, login_failure, no_starttls, unreachable
from mailward.providers.imap.keys import Keys
from mailward.providers.imap.login import ImapLogin
from mailward.providers.imap.records import Flag, Record, text_of

# The library's debug log holds whole messages, whatever level the application has chosen.
logging.getLogger("imapclient").setLevel(logging.WARNING)
# A search is answered in one line, and the default limit of 1 MB ends near 130,000 matches.
vars(imaplib)["_MAXLINE"] = 64_000_000

_RANGES_PER_COMMAND = 1_000
_MAX_REFUSALS = 60  # in one fetch; finding one bad message among a thousand takes ten
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
_ECHOED_DETAIL = re.compile(rb"\.FIELDS \(.*\)|<\d+>$")


class _Imap(imaplib.IMAP4):
    """Connects through the proxy, if there is one, and trusts the certificates that HTTP does."""

    def __init__(self, login: ImapLogin, timeout: float) -> None:
        self._login, self._seconds = login, timeout
        super().__init__(login.host, login.port)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        login = self._login
        context = network.tls_context() if login.tls and not login.starttls else None
        plain = network.connect("imap", login.host, login.port, self._seconds)
        return context.wrap_socket(plain, server_hostname=login.host) if context else plain


class _Client(IMAPClient):  # type: ignore[misc]
    def __init__(self, login: ImapLogin, timeout: float) -> None:
        self._open = partial(_Imap, login, timeout)
        super().__init__(login.host, login.port, ssl=False, timeout=timeout)

    def _create_IMAP4(self) -> _Imap:
        return self._open()


class Session:
    """One logged-in connection. Raises `Dropped` when it is lost and `Refused` for a no."""

    def __init__(self, login: ImapLogin, timeout: float) -> None:
        self.skipped = 0  # how many messages the server has refused to give out
        try:
            self._client = _Client(login, timeout)
        except (OSError, UnicodeError, imaplib.IMAP4.error) as error:
            raise unreachable(login, error) from error
        try:
            with _translated():
                # A command leaves in several writes, and would wait for an ACK between them.
                self._client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if login.starttls:
                    self._start_tls(login)
                self._log_in(login)
                self.is_gmail = bool(self._client.has_capability("X-GM-EXT-1"))
        except BaseException:
            self.abandon()
            raise

    def _start_tls(self, login: ImapLogin) -> None:
        """Start TLS or raise. Going on in the clear would reward whoever hid the offer."""
        try:
            self._client.starttls(network.tls_context())
        except imaplib.IMAP4.error:
            raise no_starttls(login) from None
        except OSError as error:
            raise unreachable(login, error) from error

    def _log_in(self, login: ImapLogin) -> None:
        # LOGIN carries only ASCII.
        method = self._client.login if login.password.isascii() else self._client.plain_login
        try:
            method(login.username or login.address, login.password)
        except LoginError as error:
            if isinstance(error.__context__, imaplib.IMAP4.abort):
                raise error.__context__ from None
            raise login_failure(login, str(error)) from None

    def folders(self) -> list[tuple[str, str, frozenset[str]]]:
        """Return each folder's path, the separator in it, and its flags in lower case."""
        with _translated():
            return [
                (path, text_of(separator), frozenset(text_of(flag).lower() for flag in flags))
                for flags, separator, path in self._client.list_folders()
            ]

    def open(self, path: str, writable: bool = False) -> tuple[int, int]:
        """Select a folder, and return its UIDVALIDITY and how many messages it holds."""
        with _translated():
            answer = self._client.select_folder(path, readonly=not writable)
        return int(answer.get(b"UIDVALIDITY", 0)), int(answer.get(b"EXISTS", 0))

    def search(self, keys: Keys) -> list[int]:
        words = [word if isinstance(word, bytes) else _string(word) for word in keys]
        if not all(word.isascii() for word in words):
            words = [b"CHARSET", b"UTF-8", *words]
        lines = self._by_uid(b"SEARCH", words)
        return sorted({int(uid) for line in lines if line for uid in line.split() if uid.isdigit()})

    def fetch(self, uids: Iterable[int], items: Sequence[bytes]) -> dict[int, Record]:
        """Return records by UID, without messages that are gone or that the server cannot give.

        One bad message makes a server answer NO, after some or none of the others. What is still
        due is asked for again, in halves if need be, until the bad ones stand alone.
        """
        wanted = sorted(set(uids))
        records: dict[int, Record] = {}
        batches, refusals = [wanted] if wanted else [], 0
        while batches:
            batch, lines = batches.pop(), []
            try:
                for uid_set in _uid_sets(batch):
                    lines += self._by_uid(b"FETCH", [uid_set, b"(UID %b)" % b" ".join(items)])
            except Refused as refusal:
                refusals += 1
                if not refusal.may_concern_one_message or refusals > _MAX_REFUSALS:
                    raise
                lines += self._client._imap.untagged_responses.pop("FETCH", [])
                records |= _records(lines, batch, items)
                due = [uid for uid in batch if uid not in records]
                if len(due) > 1:
                    batches += [due[: len(due) // 2], due[len(due) // 2 :]]
                elif not (batches or records) and len(wanted) > 2:
                    raise  # every one was refused, so the fault is the server's
                elif due and len(batch) > 1:
                    batches.append(due)
                else:
                    self.skipped += len(due)
            else:
                records |= _records(lines, batch, items)
        return records

    def set_flag(self, uids: Iterable[int], flag: Flag, on: bool) -> None:
        self._store(uids, on, b"FLAGS.SILENT", [flag.value])

    def set_labels(self, uids: Iterable[int], names: Sequence[str], on: bool) -> None:
        values = [_string(imap_utf7.encode(name).decode("ascii")) for name in names]
        self._store(uids, on, b"X-GM-LABELS", values)

    def append_draft(self, path: str, raw: bytes) -> tuple[int, int] | None:
        """Append a draft, and return its UIDVALIDITY and UID if the server tells them."""
        with _translated():
            answer = self._client.append(path, raw, flags=(rb"\Draft", Flag.SEEN.value))
        told = re.search(rb"\[APPENDUID (\d+) (\d+)\]", answer)
        return (int(told[1]), int(told[2])) if told else None

    def create_folder(self, path: str) -> None:
        with _translated():
            self._client.create_folder(path)

    def log_out(self) -> None:
        with suppress(Dropped, Refused), _translated():
            self._client.logout()
        self.abandon()

    def abandon(self) -> None:
        with suppress(OSError):
            self._client.shutdown()

    def _store(self, uids: Iterable[int], on: bool, item: bytes, values: list[bytes]) -> None:
        change = [(b"+" if on else b"-") + item, b"(%b)" % b" ".join(values)]
        for uid_set in _uid_sets(uids):
            self._by_uid(b"STORE", [uid_set, *change])

    def _by_uid(self, command: bytes, words: list[bytes]) -> list[Any]:
        # The public methods leave text such as "a)" or "{9}" unquoted, and take no UID ranges.
        with _translated():
            return list(self._client._raw_command_untagged(command, words))


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (OSError, imaplib.IMAP4.abort) as error:
        raise Dropped(isinstance(error, TimeoutError)) from error
    except (ProtocolError, ValueError, RecursionError):
        # Without the cause, which quotes the mail that it tripped over.
        raise Refused("its answer could not be read") from None
    except imaplib.IMAP4.error as error:
        raise Refused(str(error)) from None


def _records(lines: list[Any], uids: Iterable[int], items: Sequence[bytes]) -> dict[int, Record]:
    wanted = set(uids)
    records: dict[int, Record] = {}
    with _translated():
        answers = parse_response([line for line in lines if line])[1::2]
    for answer in answers:
        record = dict(zip(map(_item_name, answer[::2]), answer[1::2], strict=False))
        if record.get(b"UID") in wanted:
            records.setdefault(record[b"UID"], {}).update(record)
    # News of a changed flag looks like an answer, even for a message that has since gone.
    needed = _item_name(items[-1].replace(b".PEEK", b"").partition(b"<")[0])
    return {uid: record for uid, record in records.items() if needed in record}


def _string(text: str) -> bytes:
    """Encode a text: quoted if ASCII, else as it is, for the library to send as a literal."""
    data = _CONTROLS.sub(" ", text).encode("utf-8", "replace")
    if not data.isascii():
        return data
    return b'"%b"' % data.replace(b"\\", b"\\\\").replace(b'"', b'\\"')


def _item_name(name: bytes) -> bytes:
    return _ECHOED_DETAIL.sub(b"", name.upper()) if b"[" in name else name.upper()


def _uid_sets(uids: Iterable[int]) -> Iterator[bytes]:
    """Yield UID sets, with runs as ranges, each short enough for any server."""
    ranges = []
    for _, pairs in groupby(enumerate(sorted(uids)), lambda pair: pair[1] - pair[0]):
        run = [uid for _, uid in pairs]
        ranges.append(b"%d:%d" % (run[0], run[-1]) if len(run) > 1 else b"%d" % run[0])
    for start in range(0, len(ranges), _RANGES_PER_COMMAND):
        yield b",".join(ranges[start : start + _RANGES_PER_COMMAND])
