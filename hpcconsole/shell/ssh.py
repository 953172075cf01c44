"""Reaches a host over SSH: through the system's ssh, or through paramiko for those who ask."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from hpcconsole.base.errors import LoginLapsed, LoginNeeded
from hpcconsole.shell import openssh
from hpcconsole.shell.pipes import Pipe, Prompter
from hpcconsole.shell.sshconfig import Host, resolve

if TYPE_CHECKING:
    from hpcconsole.shell.transport import Connection

_log = logging.getLogger(__name__)


class Ssh:
    def __init__(self, alias: str, config_file: str = "", pipe: str = "auto") -> None:
        self.unaided = True
        self._alias = alias
        self._config_file = config_file
        self._uses_paramiko = pipe == "paramiko"
        self._connection: Connection | None = None
        self._has_been_in = False

    def open(self, prompter: Prompter | None) -> Pipe:
        if self._connection and self._connection.alive:
            return self._connection.open()
        self.close()
        host = resolve(self._alias, self._config_file)
        if prompter is None and self._has_been_in:
            return self._reconnect(host)
        return self._log_in(host, prompter)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _reconnect(self, host: Host) -> Pipe:
        ended = f"The connection to {self._alias} ended."
        if not self.unaided and (self._uses_paramiko or not openssh.master_is_live(host)):
            raise LoginLapsed(f"{ended} Log in again to go on.")
        try:
            return self._log_in(host, None)
        except LoginNeeded as error:  # a master has gone, say, or a certificate has expired
            self.unaided = False
            raise LoginLapsed(f"{ended} {error}") from None

    def _log_in(self, host: Host, prompter: Prompter | None) -> Pipe:
        client = "paramiko" if self._uses_paramiko else "ssh"
        _log.info(
            "logging in to %s port %d as %s, with %s", host.name, host.port, host.user, client
        )
        pipe: Pipe
        if self._uses_paramiko:
            from hpcconsole.shell.transport import Connection

            self._connection = Connection(host, prompter)
            self.unaided = not self._connection.prompted
            pipe = self._connection.open()
        else:
            login = openssh.Login(host, prompter)
            pipe = login.run()
            self.unaided = not login.needed_a_person or openssh.master_is_live(host)
        self._has_been_in = True
        return pipe
