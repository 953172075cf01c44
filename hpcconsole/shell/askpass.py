"""Receives the questions that ssh puts through SSH_ASKPASS, on a socket in a private folder."""

import os
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hpcconsole.base.errors import Problem
from hpcconsole.base.text import decode

_HELPER = Path(__file__).with_name("askpass")


@dataclass(frozen=True)
class Question:
    asker: int
    """The process id of the ssh that asks. Each jump host has its own."""
    hint: str
    """SSH_ASKPASS_PROMPT: `confirm` wants a yes or no, and `none` no answer at all."""
    text: str


class Askpass:
    def __init__(self, folder: Path) -> None:
        if not os.access(_HELPER, os.X_OK):
            raise Problem(f"ssh could not run {_HELPER}. Make it executable with chmod +x.")
        self._path = str(folder / "askpass")
        self._waiting: socket.socket | None = None
        self._listener = socket.create_server(self._path, family=socket.AF_UNIX)
        self._listener.settimeout(0)

    @property
    def environment(self) -> dict[str, str]:
        """For an ssh with no terminal.

        Every OpenSSH then uses SSH_ASKPASS if DISPLAY is set. SSH_ASKPASS_REQUIRE came only with
        8.4, and would break a ProxyCommand such as sshpass, which gives its ssh a terminal.
        """
        environment = os.environ | {
            "DISPLAY": os.environ.get("DISPLAY") or "none",
            "SSH_ASKPASS": str(_HELPER),
            "HPCCONSOLE_ASKPASS_PYTHON": sys.executable,
            "HPCCONSOLE_ASKPASS_SOCKET": self._path,
        }
        environment.pop("SSH_ASKPASS_REQUIRE", None)
        environment.pop("SSH_ASKPASS_PROMPT", None)
        return environment

    def take(self) -> Question | None:
        """The question that ssh is waiting on, if there is one."""
        try:
            self._waiting, _ = self._listener.accept()
        except BlockingIOError:
            return None
        self._waiting.settimeout(30)
        with self._waiting.makefile("rb") as stream:
            fields = decode(stream.read()).split("\0")
        if len(fields) != 3:  # ssh ends the helper of a notice that is over
            self._waiting.close()
            return None
        asker, hint, text = fields
        return Question(int(asker), hint, text)

    def answer(self, text: str) -> None:
        assert self._waiting
        with self._waiting, suppress(OSError):  # ssh may have gone, and says why itself
            self._waiting.sendall(os.fsencode(text) + b"\n")

    def close(self) -> None:
        if self._waiting:
            self._waiting.close()
        self._listener.close()
