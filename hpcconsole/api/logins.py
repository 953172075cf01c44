"""A client's connections: one login a host, however many runs and screens use it."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from hpcconsole.api.user import User
from hpcconsole.base.errors import BadInput
from hpcconsole.config import Settings

if TYPE_CHECKING:
    from hpcconsole.backends.cluster import Cluster, Clusters
    from hpcconsole.shell.protocol import Sent, Shell


class Logins:
    def __init__(self, user: User) -> None:
        self.user = user
        self._clusters: Clusters | None = None
        self._lock = threading.Lock()

    @property
    def clusters(self) -> Clusters:
        """Made at first use: reading a finished run needs no backend imported."""
        from hpcconsole.backends.cluster import Clusters
        from hpcconsole.shell.pipes import Prompter

        with self._lock:
            if self._clusters is None:
                user = self.user
                # Looked up at each call: the console fills in its answers after an early login.
                prompter = Prompter(
                    lambda question, secret: user.ask(question, secret=secret),
                    lambda question: user.confirm(question),
                    lambda text: user.notify(text),
                )
                self._clusters = Clusters(prompter if user.present else None)
            return self._clusters

    def shell(self, settings: Settings, *, insist: bool = False) -> Shell:
        """Connected. `insist` tries again after a refusal, which only the user may ask for."""
        shell = self.clusters.shell(settings)
        if insist:
            shell.login(self.clusters.prompter)
        else:
            shell.connect(self.clusters.prompter)
        return shell

    def cluster(self, settings: Settings, *, writes: bool = True, insist: bool = True) -> Cluster:
        """Without `writes`, a work directory that cannot be written to will do."""
        self.shell(settings, insist=insist)
        return self.clusters.get(settings, writes=writes)

    def is_unaided(self, settings: Settings) -> bool:
        """Whether a background process could log in, with nobody there to answer."""
        return self.clusters.shell(settings).dialer.unaided

    def require_unaided(self, settings: Settings) -> None:
        if not self.is_unaided(settings):
            raise BadInput(
                "--detach needs a background process to submit the later jobs, and that could not "
                "log in without you. Keep an ssh ControlMaster open, or leave --detach out."
            )

    def log_in_again(self, everywhere: Iterable[Settings]) -> None:
        for shell in dict.fromkeys(map(self.clusters.shell, everywhere)):
            shell.login(self.clusters.prompter)

    def commands_sent(self, everywhere: Iterable[Settings]) -> list[Sent]:
        """Newest first."""
        shells = set(map(self.clusters.shell, everywhere))
        commands = [sent for shell in shells for sent in shell.log.copy()]
        return sorted(commands, key=lambda sent: sent.at, reverse=True)

    def close(self) -> None:
        if self._clusters:
            self._clusters.close()
