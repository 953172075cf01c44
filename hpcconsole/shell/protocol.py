"""Runs scripts through one long-lived bash, and frames each reply with a random marker."""

import logging
import os
import re
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hpcconsole.base.errors import LoginNeeded, Problem, Unreachable
from hpcconsole.base.text import decode, one_line
from hpcconsole.shell.pipes import Dialer, Pipe, Prompter

_SERVER = Path(__file__).with_name("server.sh").read_bytes()
_SLOW_SECONDS = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return decode(self.stdout)

    @property
    def complaint(self) -> str:
        """The program's own words on a failure, as one line."""
        lines = decode(self.stderr or self.stdout).strip().splitlines()
        return one_line("; ".join(lines[-6:])) or f"exit code {self.code}"


@dataclass(frozen=True)
class Sent:
    at: float
    command: str
    code: int
    seconds: float


class Shell:
    """Safe to share between threads. It connects on first use, and again after a failure."""

    def __init__(self, dialer: Dialer, host: str = "this machine") -> None:
        self.dialer = dialer
        self.host = host
        self.log: deque[Sent] = deque(maxlen=500)
        self._lock = threading.RLock()
        self._pipe: Pipe | None = None
        self._marker = b""
        self._serving = False
        self._refusal: LoginNeeded | None = None

    def login(self, prompter: Prompter | None) -> None:
        """Connects at the user's wish, which is the only way past an earlier refusal."""
        with self._lock:
            self._refusal = None
            self._connect(prompter)

    def connect(self, prompter: Prompter | None) -> None:
        """Like `login`, but a refusal stands: a loop over many runs must not lock the account."""
        with self._lock:
            self._connect(prompter)

    def run(self, script: str, timeout: float = 60, *, shown: str | None = None) -> Reply:
        return self.run_all([script], timeout, shown=None if shown is None else [shown])[0]

    def run_all(
        self, scripts: Sequence[str], timeout: float = 60, *, shown: Sequence[str] | None = None
    ) -> list[Reply]:
        """Runs scripts in turn, in one round trip. `timeout` is the longest silence.

        `shown` is what the command log says of each; an empty text leaves it out.
        """
        if not scripts:
            return []
        commands = scripts if shown is None else shown
        bodies = [(script or ":").encode(errors="surrogateescape") for script in scripts]
        request = b"".join(b"%d\n%s" % (len(body), body) for body in bodies)
        with self._lock:
            pipe = self._connect(None)
            began = time.time()
            try:
                replies = self._request(pipe, request, len(scripts), timeout)
            except Unreachable as error:
                waited_for = next(filter(None, commands), "a file transfer")
                _log.warning("%s It was running: %s", error, waited_for)
                raise
        self._record(commands, replies, began)
        return replies

    def close(self) -> None:
        with self._lock:
            self._drop()
            self.dialer.close()

    def _connect(self, prompter: Prompter | None) -> Pipe:
        if self._refusal:
            raise self._refusal
        if self._pipe is None:
            began = time.monotonic()
            try:
                self._pipe = self.dialer.open(prompter)
            except Problem as error:
                _log.warning("no connection to %s: %s", self.host, error)
                if isinstance(error, LoginNeeded):
                    self._refusal = error
                raise
            _log.info("connected to %s in %.2f s", self.host, time.monotonic() - began)
            self._marker = os.urandom(12).hex().encode()
            self._serving = False
        return self._pipe

    def _request(self, pipe: Pipe, request: bytes, count: int, timeout: float) -> list[Reply]:
        """The first request on a pipe takes the server's own script along."""
        if self._serving:
            return self._talk(pipe, request, count, timeout)
        server = _SERVER.replace(b"MARKER", self._marker)
        _login_output, *replies = self._talk(pipe, server + request, 1 + count, timeout)
        self._serving = True
        return replies

    def _record(self, commands: Sequence[str], replies: list[Reply], began: float) -> None:
        total = time.time() - began
        seconds = total / len(replies)
        for command, reply in zip(commands, replies, strict=True):
            if not command:
                continue
            self.log.append(Sent(began, command[:2000], reply.code, seconds))
            _log.info("exit %d in %.3f s: %s", reply.code, seconds, command)
            # A comment stands for a script of the user's, whose output may hold anything.
            if reply.code and reply.stderr and not command.startswith("#"):
                _log.info("it said: %s", reply.complaint)
        if total > _SLOW_SECONDS and not any(commands):
            _log.info("reading or writing files took %.1f s", total)

    def _talk(self, pipe: Pipe, request: bytes, count: int, timeout: float) -> list[Reply]:
        outgoing = memoryview(request)
        out, err = _Frames(self._marker), _Frames(self._marker)
        heard = time.monotonic()
        try:
            pipe.exchange(memoryview(b""), 0)  # drops what a login script's child has printed since
            while min(len(out.frames), len(err.frames)) < count:
                sent, stdout, stderr = pipe.exchange(outgoing, 1)
                outgoing = outgoing[sent:]
                out.add(stdout)
                err.add(stderr)
                if sent or stdout or stderr:
                    heard = time.monotonic()
                elif time.monotonic() - heard > timeout:
                    self.dialer.close()
                    raise Unreachable(f"No answer from {self.host} in {timeout:.0f} s.")
        except (EOFError, OSError):
            words = one_line(f"{decode(bytes(err.rest[-500:]))} {pipe.last_words()}").strip()
            self._drop()
            raise Unreachable(f"The connection to {self.host} ended. {words}".strip()) from None
        except BaseException:
            self._drop()  # its replies would be taken for the next request's
            raise
        return [Reply(code, o, e) for (code, o), (_, e) in zip(out.frames, err.frames, strict=True)]

    def _drop(self) -> None:
        if self._pipe:
            self._pipe.close()
            self._pipe = None


class _Frames:
    def __init__(self, marker: bytes) -> None:
        self._marker = b"\n" + marker
        self._end = re.compile(rb"\n%s (\d+)\n" % marker)
        self.frames: list[tuple[int, bytes]] = []
        self.rest = bytearray()

    def add(self, data: bytes) -> None:
        start = max(0, len(self.rest) - 40)
        self.rest += data
        # find() is ten times as fast as the pattern's own search.
        while (at := self.rest.find(self._marker, start)) >= 0 and (
            found := self._end.match(self.rest, at)
        ):
            self.frames.append((int(found[1]), bytes(memoryview(self.rest)[: found.start()])))
            del self.rest[: found.end()]
            start = 0
