"""Runs scripts through one long-lived bash, for any number of threads."""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from hpcconsole.base.errors import LoginNeeded, Problem, Unreachable
from hpcconsole.base.text import decode, one_line
from hpcconsole.shell.pipes import Dialer, Prompter
from hpcconsole.shell.session import Output, Session, Silence

_LONGEST_PAUSE = 0.1  # seconds between two looks for the replies to a batch that runs aside
_SLOW_SECONDS = 5
_SEPARATOR = re.compile("[\x0e-\x1a]+")  # between the fields of a listing; it cannot be shown
_log = logging.getLogger(__name__)


class Reply(NamedTuple):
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


class Sent(NamedTuple):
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
        self.has_a_driver = False
        """Whether a run is driven through it, which a slow command that is not aside holds up."""
        self._lock = threading.RLock()
        self._session: Session | None = None
        self._this_thread = threading.local()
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

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Within it, this thread's scripts run in the background there, and hold up no other's.

        That costs a few processes a call, and replies are held in memory until they are whole.
        """
        self._this_thread.aside = True
        try:
            yield
        finally:
            self._this_thread.aside = False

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
        run = self._run_aside if getattr(self._this_thread, "aside", False) else self._run_now
        began = time.time()
        try:
            outputs = run(scripts, timeout)
        except Unreachable as error:
            waited_for = next(filter(None, commands), "a file transfer")
            _log.warning("%s It was running: %s", error, waited_for)
            raise
        replies = [Reply(each.code, each.stdout, each.stderr) for each in outputs]
        self._record(commands, replies, began)
        return replies

    def close(self) -> None:
        with self._lock:
            self._drop(f"The connection to {self.host} was closed.")
            self.dialer.close()

    def _run_now(self, scripts: Sequence[str], timeout: float) -> list[Output]:
        with self._lock:
            session = self._connect(None)
            with self._talking(session):
                return session.run(scripts, timeout)

    def _run_aside(self, scripts: Sequence[str], timeout: float) -> list[Output]:
        """Holds the pipe only for moments. Whoever reads from it keeps these replies for us."""
        with self._lock:
            session = self._connect(None)
            with self._talking(session):
                batch = session.start(scripts, timeout)
        began = time.monotonic()
        while True:
            with self._lock:
                if session is not self._session and not batch.ended.is_set():
                    raise Unreachable(session.why_closed)
                with self._talking(session):
                    if outputs := session.collect(batch):
                        return outputs
            batch.ended.wait(min((time.monotonic() - began) / 8, _LONGEST_PAUSE))

    @contextmanager
    def _talking(self, session: Session) -> Iterator[None]:
        """After any failure the pipe is dropped: its replies would be taken for the next ones."""
        try:
            yield
        except Silence as silence:
            self.dialer.close()
            raise self._drop(f"No answer from {self.host} in {silence.seconds:.0f} s.") from None
        except (EOFError, OSError):
            why = f"The connection to {self.host} ended. {session.last_words()}"
            raise self._drop(why.strip()) from None
        except BaseException:
            self._drop(f"A request to {self.host} was interrupted.")
            raise

    def _connect(self, prompter: Prompter | None) -> Session:
        if self._refusal:
            raise self._refusal
        if self._session is None:
            began = time.monotonic()
            try:
                self._session = Session(self.dialer.open(prompter))
            except Problem as error:
                _log.warning("no connection to %s: %s", self.host, error)
                if isinstance(error, LoginNeeded):
                    self._refusal = error
                raise
            _log.info("connected to %s in %.2f s", self.host, time.monotonic() - began)
        return self._session

    def _record(self, commands: Sequence[str], replies: list[Reply], began: float) -> None:
        total = time.time() - began
        seconds = total / len(replies)
        for command, reply in zip(commands, replies, strict=True):
            if not command:
                continue
            shown = _SEPARATOR.sub("|", command)
            self.log.append(Sent(began, shown[:2000], reply.code, seconds))
            _log.info("exit %d in %.3f s: %s", reply.code, seconds, shown)
            # A comment stands for a script of the user's, whose output may hold anything.
            if reply.code and reply.stderr and not command.startswith("#"):
                _log.info("it said: %s", reply.complaint)
        if total > _SLOW_SECONDS and not any(commands):
            _log.info("reading or writing files took %.1f s", total)

    def _drop(self, why: str) -> Unreachable:
        if self._session:
            self._session.close(why)
            self._session = None
        return Unreachable(why)
