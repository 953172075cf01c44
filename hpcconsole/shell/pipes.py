"""Byte pipes to a bash. The protocol does not care which kind it has."""

import contextlib
import fcntl
import os
import selectors
import signal
import subprocess
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from hpcconsole.base.errors import LoginNeeded, Unreachable, describe

# -p keeps out BASH_ENV, SHELLOPTS and exported functions. It raises no privilege.
BASH = ("bash", "--noprofile", "--norc", "-p", "-s")
MOST_TRIES = 3


class Pipe(Protocol):
    def exchange(self, outgoing: memoryview, timeout: float) -> tuple[int, bytes, bytes]:
        """Sends what fits and reads what has come: bytes sent, stdout, stderr.

        Raises EOFError once the other end is gone.
        """

    def last_words(self) -> str:
        """Why it ended, where its carrier knows more than stderr has said."""

    def close(self) -> None: ...


class Prompter(NamedTuple):
    """How a login asks its user. A question gives None or False when the user declines."""

    ask: Callable[[str, bool], str | None]
    """Takes the question, and whether the answer is secret."""
    confirm: Callable[[str], bool]
    notify: Callable[[str], None] = lambda text: None
    """Shows what the login is waiting for. An empty text says that the wait is over."""


def cancelled(alias: str) -> LoginNeeded:
    return LoginNeeded(f"The login to {alias} was cancelled.")


def nobody_to_ask(who: str, what: str, *, certain: bool = True) -> LoginNeeded:
    return LoginNeeded(
        f"{who} {'asks for' if certain else 'may want'} {what}, and nobody is here to answer. "
        "Log in again from a terminal, or keep an ssh ControlMaster open."
    )


class Dialer(Protocol):
    """Opens pipes to one host."""

    unaided: bool
    """Whether another process could log in with nobody there to answer."""

    def open(self, prompter: Prompter | None) -> Pipe: ...

    def close(self) -> None: ...


class ProcessPipe:
    def __init__(self, argv: Sequence[str], environment: dict[str, str] | None = None) -> None:
        try:
            # Its own session, so that Ctrl+C reaches us alone and no submit is cut in half.
            self._process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                bufsize=0,
                env=environment,
            )
        except OSError as error:
            raise Unreachable(f"Cannot start {describe(error)}.") from None
        process = self._process
        assert process.stdin and process.stdout and process.stderr
        self._files = (process.stdin, process.stdout, process.stderr)
        self._in, self._out, self._err = (file.fileno() for file in self._files)
        self._open = {self._out, self._err}
        os.set_blocking(self._in, False)
        with contextlib.suppress(AttributeError, OSError):  # Linux only: fewer, larger reads
            fcntl.fcntl(self._out, fcntl.F_SETPIPE_SZ, 1 << 20)

    def exchange(self, outgoing: memoryview, timeout: float) -> tuple[int, bytes, bytes]:
        if not self._open:
            raise EOFError
        sent = 0
        received = {self._out: b"", self._err: b""}
        with selectors.PollSelector() as selector:
            for descriptor in self._open:
                selector.register(descriptor, selectors.EVENT_READ)
            if outgoing:
                selector.register(self._in, selectors.EVENT_WRITE)
            ready = [key.fd for key, _ in selector.select(timeout)]
        for descriptor in ready:
            if descriptor == self._in:
                try:
                    sent = os.write(self._in, outgoing[: 1 << 16])
                except BrokenPipeError:
                    sent = len(outgoing)  # read on, for its last words
            else:
                received[descriptor] = os.read(descriptor, 1 << 20)
                if not received[descriptor]:
                    self._open.remove(descriptor)
        if not ready and self._process.poll() is not None:
            raise EOFError  # a child that it left behind holds the pipe open
        return sent, received[self._out], received[self._err]

    def last_words(self) -> str:
        return ""

    def close(self) -> None:
        if self._process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        for file in self._files:
            file.close()


class ThisMachine:
    unaided = True

    def open(self, prompter: Prompter | None) -> Pipe:
        return ProcessPipe(BASH)

    def close(self) -> None:
        pass
