"""Starts `mailward` processes by forking one that has the SDK loaded, which saves a second each.

They are real processes, with the caller's arguments, environment and streams. A test that suspends
or inspects one, or that is about start-up, takes the mark `fresh_python` and gets no fork.
"""

import marshal
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

AVAILABLE = sys.platform == "linux"
_STAND_IN = [sys.executable, "-IS", str(Path(__file__).with_name("forked_python.py"))]
PYTHON = _STAND_IN if AVAILABLE else [sys.executable]
"""What to start in place of `python`."""


@contextmanager
def running():
    """Run a fork server, and yield the value of FORK_SERVER."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        listener.bind(f"{folder}/socket")
        listener.listen(64)
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]):
            listener.close()  # so that callers are refused, not kept waiting, if the server dies
            yield f"{folder}/socket"


def _serve(listener):
    """Fork for each caller, until stdin closes. Only a fork returns."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        caller, _ = listener.accept()
        if not os.fork():
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return caller
        caller.close()
    sys.exit()


def _supervise(caller, pid):
    """Tell the caller how the process ends, and kill it if the caller goes first."""
    try:
        caller.send(b"%d" % pid)
        if caller not in select.select([caller, os.pidfd_open(pid)], [], [])[0]:
            caller.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os._exit(0)
    except ConnectionError:
        pass
    os.kill(pid, signal.SIGKILL)
    os._exit(0)


def _run(arguments, environment, folder, streams):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    encoding = environment.get("PYTHONIOENCODING", "utf-8")
    for number, (stream, name) in enumerate(
        zip(streams, ("stdin", "stdout", "stderr"), strict=True)
    ):
        os.dup2(stream, number)
        os.close(stream)
        file = open(number, "w" if number else "r", 1, encoding, closefd=False)  # noqa: SIM115
        setattr(sys, name, file)
        setattr(sys, f"__{name}__", file)
    sys.stderr.reconfigure(errors="backslashreplace")
    sys.argv = arguments[1:] if arguments[0] in ("-m", "-P") else arguments
    if arguments[0] == "-m":
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


def main():
    import gc

    for module in ("server.lifecycle", "server.tools", "providers.gmail_api", "admin.owner"):
        import_module(f"mailward.{module}")
    for library in ("typer", "rich.console", "keyring", "uvicorn", "jinja2", "httpcore2", "nh3"):
        import_module(library)
    gc.freeze()
    caller = _serve(socket.socket(fileno=int(sys.argv[1])))
    request, streams, _, _ = socket.recv_fds(caller, 200_000, 3)
    if pid := os.fork():
        for stream in streams:
            os.close(stream)
        _supervise(caller, pid)
    caller.close()
    _run(*marshal.loads(request), streams)


if __name__ == "__main__":
    main()
