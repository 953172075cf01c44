"""Reaches a host over SSH, through paramiko or, where only it will do, the system's ssh."""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING

from hpcconsole.base.errors import LoginNeeded
from hpcconsole.shell import hostkeys
from hpcconsole.shell.pipes import BASH, Pipe, ProcessPipe, Prompter
from hpcconsole.shell.sshconfig import Host, resolve, run_tool

if TYPE_CHECKING:
    from hpcconsole.shell.transport import Connection

_OPENSSH_OPTIONS = (
    "BatchMode=yes",
    "ControlMaster=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "ServerAliveInterval=30",
)


class Ssh:
    def __init__(self, alias: str, config_file: str = "", pipe: str = "auto") -> None:
        self.unaided = True
        self._alias = alias
        self._config_file = config_file
        self._choice = pipe
        self._connection: Connection | None = None

    def open(self, prompter: Prompter | None) -> Pipe:
        if self._connection and self._connection.alive:
            return self._connection.open()
        self.close()
        host = resolve(self._alias, self._config_file)
        if self._choice == "openssh" or (self._choice == "auto" and _needs_openssh(host)):
            self.unaided = True
            options = [f"-o{option}" for option in _OPENSSH_OPTIONS]
            return ProcessPipe([*host.ssh, "-T", "-x", *options, "--", host.alias, *BASH])
        if prompter is None and not self.unaided:
            raise LoginNeeded(f"The connection to {self._alias} ended. Log in again to go on.")
        from hpcconsole.shell.transport import Connection

        self._connection = Connection(host, prompter)
        self.unaided = not self._connection.prompted
        return self._connection.open()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _needs_openssh(host: Host | None) -> bool:
    """A live ControlMaster, Kerberos, a host CA or a revocation list: paramiko has none."""
    for _ in range(10):
        if host is None:
            break
        if (
            (host.get("controlpath") and _succeeds(*host.ssh, "-O", "check", "--", host.alias))
            or (host.get("gssapiauthentication") == "yes" and _has_ticket())
            or host.get("revokedhostkeys")
            or host.get("knownhostscommand")
            or any(known.marker == "@cert-authority" for known in hostkeys.known_keys(host))
        ):
            return True
        host = host.jump_host()
    return False


def _has_ticket() -> bool:
    return bool(shutil.which("klist")) and _succeeds("klist", "-s")


def _succeeds(*argv: str) -> bool:
    return run_tool(*argv).returncode == 0
