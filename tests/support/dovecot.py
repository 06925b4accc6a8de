"""A real Dovecot on a free loopback port, and a relay that records what is said to it."""

import imaplib
import itertools
import os
import re
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from imapclient import IMAPClient

from support.practice_imap import Command

HOST = "127.0.0.1"
PASSWORD = "abcdefghijklmnop"

CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = {host}
{tls}
disable_plaintext_auth = no
auth_mechanisms = plain
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
mail_plugins = acl
plugin {{
  acl = vfile
}}
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/mail/%u
}}
namespace inbox {{
  inbox = yes
{folders}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""
# Not the usual names, so that only the flags can find them.
SPECIAL = {"Drafts": "Brouillons", "Sent": "Envoyés", "Trash": "Corbeille", "Junk": "Pourriel"}
FOLDER = '  mailbox "{name}" {{\n    special_use = \\{flag}\n    auto = create\n  }}'
_SHARED = pytest.StashKey()


def find_dovecot():
    return shutil.which("dovecot", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


@contextmanager
def running_dovecot(password=PASSWORD, certificate=None):
    """Skips the test where it cannot run. `certificate` is PEM text with its key, for TLS."""
    program = find_dovecot()
    if not program:
        pytest.skip("Dovecot is not installed (Debian's package is dovecot-imapd)")
    version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    if not version.startswith("2.3."):
        pytest.skip(f"the test configuration is for Dovecot 2.3, not {version.strip()}")
    # Not under tmp_path: the paths of Unix sockets must be short.
    with tempfile.TemporaryDirectory(prefix="dovecot-") as folder:
        server = Dovecot(Path(folder), password, certificate)
        with server.started(program):
            yield server


def shared_dovecot(config):
    """One server for the whole test run, started when it is first asked for."""
    if _SHARED not in config.stash:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        config.stash[_SHARED] = stack.enter_context(running_dovecot())
    return config.stash[_SHARED]


class Dovecot:
    """Any address logs in with the one password, and has a mailbox of its own."""

    def __init__(self, root, password, certificate):
        import grp
        import pwd

        self.root, self.password = root, password
        self.port, self.tls_port = _free_port(), _free_port() if certificate else 0
        self._numbers = itertools.count(1)
        # Dovecot will not keep mail as root, so root runs all of it as nobody.
        self._owner = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
        (root / "mail").mkdir()
        (root / "tls.pem").write_text(certificate or "")
        tls = f"ssl_cert = <{root}/tls.pem\nssl_key = <{root}/tls.pem"
        config = CONFIG.format(
            root=root,
            host=HOST,
            port=self.port,
            tls_port=self.tls_port,
            tls=tls if certificate else "ssl = no",
            password=password,
            user=self._owner.pw_name,
            group=grp.getgrgid(self._owner.pw_gid).gr_name,
            uid=self._owner.pw_uid,
            gid=self._owner.pw_gid,
            folders="\n".join(FOLDER.format(flag=k, name=v) for k, v in SPECIAL.items()),
        )
        (root / "dovecot.conf").write_text(config, encoding="utf-8")
        self.hand_over(root)

    def hand_over(self, folder):
        for path in (folder, *folder.rglob("*")):
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    @contextmanager
    def started(self, program):
        as_owner = {"user": self._owner.pw_uid, "group": self._owner.pw_gid, "extra_groups": []}
        with (self.root / "stderr").open("w") as errors:
            process = subprocess.Popen(
                [program, "-F", "-c", self.root / "dovecot.conf"],
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
                cwd=self.root,
                **({} if os.getuid() else as_owner),
            )
        try:
            self._wait_for(process)
            yield
        finally:
            process.terminate()
            process.wait(20)

    @contextmanager
    def account(self, address=None):
        account = Account(self, address or f"me{next(self._numbers)}@example.com")
        try:
            yield account
        finally:
            account.close()

    def _wait_for(self, process):
        deadline = time.monotonic() + 30
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, imaplib.IMAP4.error):
                imaplib.IMAP4(HOST, self.port, timeout=5).logout()
                return
            time.sleep(0.02)
        logs = [
            path.read_text() for path in map(self.root.joinpath, ("stderr", "log")) if path.exists()
        ]
        raise RuntimeError("Dovecot did not start:\n" + "".join(logs))


class Account:
    """`port` leads to Dovecot through the relay. `owner` is the owner's own mail program."""

    host = HOST

    def __init__(self, server, address):
        self.address, self.password = address, server.password
        self.commands = []
        self.bytes_received = 0
        # Given a command's line, the line that Dovecot gets in its place, and any new last word.
        self.quirk = lambda line: (line, None)
        self._endings = {}
        self._server = server
        self._sockets = []
        self.owner = IMAPClient(HOST, server.port, ssl=False, timeout=60)
        self.owner.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.owner.plain_login(address, server.password)
        self._relay = socketserver.ThreadingTCPServer((HOST, 0), lambda near, *_: self._carry(near))
        self._relay.daemon_threads = True
        self.port = self._relay.server_address[1]
        threading.Thread(target=self._relay.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, raw, folder="INBOX", flags=(), received=None):
        if not self.owner.folder_exists(folder):
            self.owner.create_folder(folder)
        self.owner.append(folder, raw, flags, received)

    def maildir(self, folder):
        return self._server.root / "mail" / self.address / "Maildir" / f".{folder}"

    def fill(self, folder, messages):
        """Write (raw, epoch seconds) pairs straight into a new folder, far faster than APPEND."""
        self.owner.create_folder(folder)
        maildir = self.maildir(folder)
        for number, (raw, received) in enumerate(messages):
            path = maildir / "cur" / f"{1_000_000_000 + number}.M0.fill:2,"
            path.write_bytes(raw)
            os.utime(path, (received, received))
        self._server.hand_over(maildir)

    def change_uidvalidity(self, folder):
        """Make the folder anew, with its messages in the opposite order."""
        self.owner.select_folder(folder)
        held = self.owner.fetch(self.owner.search(), ["BODY.PEEK[]", "INTERNALDATE"])
        self.owner.unselect_folder()
        self.owner.delete_folder(folder)
        for message in reversed(held.values()):
            self.add(message[b"BODY[]"], folder, received=message[b"INTERNALDATE"])

    def drop_connections(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._relay.shutdown()
        self._relay.server_close()
        self.drop_connections()
        self.owner.logout()

    def _carry(self, near):
        with socket.create_connection((HOST, self._server.port)) as far, suppress(OSError):
            self._sockets += [near, far]
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._carry_back, args=(far, near), daemon=True).start()
            with near.makefile("rb") as stream:
                self._carry_commands(stream, far)
            far.shutdown(socket.SHUT_RDWR)

    def _carry_commands(self, stream, far):
        is_continued = False
        while line := stream.readline():
            command = re.match(r"\S+ ((?:UID )?\S+) ?(.*)\r", line.decode("utf-8", "replace"))
            if command and not is_continued:
                arguments = "" if command[1] == "LOGIN" else command[2].replace('"', "")
                self.commands.append(Command(command[1].upper(), arguments))
            line, ending = self.quirk(line)
            if ending:
                self._endings[line.split()[0]] = ending
            far.sendall(line)
            if is_continued := re.search(rb"\{(\d+)\+?\}\r\n", line):
                far.sendall(stream.read(int(is_continued[1])))

    def _carry_back(self, far, near):
        with suppress(OSError):
            while data := far.recv(65_536):
                for tag in [*self._endings]:
                    data, count = re.subn(
                        tag + rb" OK ", b"%b %b " % (tag, self._endings[tag]), data
                    )
                    if count:
                        del self._endings[tag]
                self.bytes_received += len(data)
                near.sendall(data)
            near.shutdown(socket.SHUT_RDWR)


def _free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]
