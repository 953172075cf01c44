"""The system's ssh as the pipe: whatever `ssh HOST` can do, with its questions put to our user."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections import deque
from io import BufferedReader
from pathlib import Path

from hpcconsole.base.errors import LoginNeeded, Unreachable
from hpcconsole.base.text import clean, decode, one_line
from hpcconsole.shell import hostkeys
from hpcconsole.shell.askpass import Askpass
from hpcconsole.shell.greeting import NO_BASH, PATIENCE, Greeting
from hpcconsole.shell.pipes import ProcessPipe, Prompter, nobody_to_ask
from hpcconsole.shell.questions import Questions
from hpcconsole.shell.sshcommand import ssh_command
from hpcconsole.shell.sshconfig import Host, run_tool

_PATIENCE_WITH_A_PERSON = 300  # they may be looking for their phone
_NOTICE_AFTER = 2
_MOST_LINES = 100
_LONGEST_TMPDIR = 70  # a socket's whole path has 104 bytes at most

# Lines of ssh's that tell neither what it waits for nor why it ended.
_CHATTER = re.compile(
    r"Authenticated (to|using|with) |Transferred: |Bytes per second|Killed by signal|OpenSSH_|"
    r"debug\d:|@@@|Warning: Permanently added|Learned new hostkey|Adding new key|"
    r"\*\* (WARNING: connection|This session|The server may)|"
    r"Connection closed by UNKNOWN|(kex|ssh)_exchange_identification: Connection closed"
)
# A push to a phone asks nothing. An older ssh says only that there was a second factor.
_INTERACTIVE = re.compile(r'Authenticated (.*using "keyboard-interactive"|with partial success)')
_DENIED = re.compile(r"Permission denied \(|Too many authentication failures")
_BAD_HOST_KEY = re.compile(r"Host key verification failed")
_CHANGED_HOST_KEY = re.compile(
    r"sent by the remote host is\s+(?P<fingerprint>\S+)\.\s.*"
    r"Offending \S+ key in (?P<file>[^\n]+):\d+.*[Hh]ost key for (?P<name>\S+) has changed",
    re.DOTALL,
)


class SshPipe(ProcessPipe):
    def __init__(self, argv: list[str], environment: dict[str, str], log: BufferedReader) -> None:
        super().__init__(argv, environment)
        self._log = log

    def last_words(self) -> str:
        return _last_words(decode(self._log.read()).splitlines())

    def close(self) -> None:
        """Lets ssh end by itself: a master that it left behind still needs its jump host."""
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.abort()

    def abort(self) -> None:
        super().close()
        self._log.close()


class Login:
    def __init__(self, host: Host, prompter: Prompter | None) -> None:
        self._host = host
        self._attended = prompter is not None
        self._questions = Questions(host.alias, prompter)
        self._said: deque[str] = deque(maxlen=10 * _MOST_LINES)
        self._unshown: deque[str] = deque(maxlen=_MOST_LINES)
        self._patience = PATIENCE

    @property
    def needed_a_person(self) -> bool:
        """Whether the same login would fail with nobody there."""
        known_hosts = self._host.paths("userknownhostsfile")
        keeps_keys = bool(known_hosts) and known_hosts[0].is_file()
        return (
            self._questions.needed_a_person
            or (self._questions.trusted_a_key and not keeps_keys)
            or any(map(_INTERACTIVE.match, self._said))
        )

    def run(self) -> SshPipe:
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TMPDIR
        with (
            tempfile.TemporaryDirectory(
                prefix="hpcconsole-", dir=None if short else "/tmp", ignore_cleanup_errors=True
            ) as folder,
            contextlib.closing(Askpass(Path(folder))) as askpass,
        ):
            # ssh's own words go here, apart from the far side's. They hold no answers.
            path = Path(folder, "log")
            path.touch()
            argv = ssh_command(self._host, path, attended=self._attended)
            log = path.open("rb")
            pipe = SshPipe(argv, askpass.environment, log)
            try:
                self._wait_for_bash(pipe, askpass, log)
            except BaseException:
                pipe.abort()
                raise
            finally:
                self._questions.notify("")
        return pipe

    def _wait_for_bash(self, pipe: SshPipe, askpass: Askpass, log: BufferedReader) -> None:
        greeting, stderr = Greeting(pipe), b""
        while not greeting.done:
            try:
                stderr = stderr[-(1 << 16) :] + greeting.step(0.05)
            except EOFError:
                self._hear(stderr + b"\n" + log.read())
                raise self._failure() from None
            question = askpass.take()  # first: what ssh printed before it is then all there
            if question:
                with contextlib.suppress(EOFError):
                    stderr += greeting.step(0)
            lines, _, stderr = stderr.rpartition(b"\n")
            if self._hear(lines + b"\n" + log.read()):
                greeting.note_progress()
            if question:
                askpass.answer(self._questions.answer(question, self._take_unshown()))
                self._patience = _PATIENCE_WITH_A_PERSON
                greeting.note_progress()
            elif greeting.silence > _NOTICE_AFTER and self._unshown and not self._is_logged_in():
                self._questions.notify(self._take_unshown())  # it may say what ssh waits for
                self._patience = _PATIENCE_WITH_A_PERSON if self._attended else PATIENCE
            elif greeting.silence > self._patience:
                raise self._failure(f"No answer in {self._patience} s.")

    def _hear(self, data: bytes) -> bool:
        """Notes what ssh has printed, and returns whether that was anything."""
        lines = [line for line in clean(decode(data)).splitlines() if line.strip()]
        self._said.extend(lines)
        self._unshown.extend(line for line in lines if not _CHATTER.match(line))
        return bool(lines)

    def _take_unshown(self) -> str:
        text = "\n".join(self._unshown)
        self._unshown.clear()
        return text

    def _is_logged_in(self) -> bool:
        return any(line.startswith(f"Authenticated to {self._host.name} ") for line in self._said)

    def _failure(self, why: str = "") -> Unreachable:
        """LoginNeeded wherever trying again would repeat a refusal or a question."""
        alias, said = self._host.alias, "\n".join(self._said)
        words = f"{why} {_last_words(list(self._said))}".strip()
        if _BAD_HOST_KEY.search(said):
            if changed := _CHANGED_HOST_KEY.search(said):
                return hostkeys.changed(**changed.groupdict())
            return LoginNeeded(f"The host key of {alias} was refused: {words}")
        if _DENIED.search(said):
            refused = f"{alias} refused the login: {words}"
            if self._host.get("batchmode") == "yes":
                return LoginNeeded(f"{refused} Your ssh config's BatchMode forbids questions.")
            if not self._attended:
                maybe = nobody_to_ask("It", "a passphrase, password or code", certain=False)
                return LoginNeeded(f"{refused} {maybe}")
            return LoginNeeded(f"{refused} Check that `ssh {alias}` works.")
        kind = LoginNeeded if self.needed_a_person else Unreachable
        if self._is_logged_in():
            return kind(f"{NO_BASH} {words}".strip())
        return kind(f"Cannot reach {alias}: {words or 'the connection was closed.'}")


def master_is_live(host: Host) -> bool:
    return bool(host.get("controlpath")) and (
        run_tool(*host.ssh, "-O", "check", "--", host.alias).returncode == 0
    )


def _last_words(lines: list[str]) -> str:
    telling = [line.strip() for line in lines if line.strip() and not _CHATTER.match(line)]
    distinct = list(dict.fromkeys(telling))
    return one_line(" ".join(distinct[-4:]), 500)
