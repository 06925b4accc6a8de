"""Stands in for `python`: has the fork server run the arguments, and passes on signals and status.

Where no fork server is named, or imports are being listed, it becomes Python itself.
"""

import _signal
import _socket  # `socket` and `signal` take longer to import than all the rest takes to run
import marshal
import os
import sys

if not (address := os.environ.get("FORK_SERVER")) or "PYTHONPROFILEIMPORTTIME" in os.environ:
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])

server = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
server.connect(address)
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
request = marshal.dumps((sys.argv[1:], dict(os.environ), os.getcwd()))  # noqa: PTH109
server.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
pid = int(server.recv(16))
for number in (_signal.SIGINT, _signal.SIGTERM):
    _signal.signal(number, lambda number, _: os.kill(pid, number))
if (status := int(server.recv(16))) < 0:
    if -status != _signal.SIGKILL:
        _signal.signal(-status, _signal.SIG_DFL)
    os.kill(os.getpid(), -status)
os._exit(status)
