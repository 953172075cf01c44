"""Waits for bash on the far side, past whatever the user's login scripts print, read or start."""

import time

from hpcconsole.shell.pipes import BASH, Pipe

_READY = "hpcconsole-ready"
_BASH = " ".join(BASH)

# Plain words only: the user's login shell reads this, and it may be tcsh or fish.
COMMAND = f"echo {_READY}; {_BASH}"
# An rc file that ends in `exec zsh` drops the command, and that shell reads this instead.
# One that reads its input takes only this, which can be spared.
_SPARE = f"\necho {_READY}; exec {_BASH}\n"

PATIENCE = 60
NO_BASH = "The login worked, but bash did not start. Check that `ssh HOST bash --version` does."


class Greeting:
    def __init__(self, pipe: Pipe) -> None:
        self._ready = False
        self._pipe = pipe
        self._outgoing = memoryview(_SPARE.encode())
        self._stdout = b""
        self._heard = time.monotonic()

    @property
    def done(self) -> bool:
        return self._ready and not self._outgoing

    @property
    def silence(self) -> float:
        return time.monotonic() - self._heard

    def note_progress(self) -> None:
        self._heard = time.monotonic()

    def step(self, timeout: float) -> bytes:
        """Returns what came on stderr. Raises EOFError once the other end is gone."""
        sent, stdout, stderr = self._pipe.exchange(self._outgoing, timeout)
        self._outgoing = self._outgoing[sent:]
        self._stdout = self._stdout[-len(_READY) :] + stdout
        if f"{_READY}\n".encode() in self._stdout:
            self._ready = True
        if stdout or stderr:
            self.note_progress()
        return stderr
