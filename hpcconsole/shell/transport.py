"""The paramiko pipe: one session channel on one connection, so that MaxSessions 1 is enough."""

import logging
import select
import socket
from contextlib import suppress
from typing import Any

import paramiko

from hpcconsole.base.errors import Unreachable, describe
from hpcconsole.base.text import decode, one_line
from hpcconsole.shell import hostkeys
from hpcconsole.shell.auth import Login
from hpcconsole.shell.greeting import COMMAND, NO_BASH, PATIENCE, Greeting
from hpcconsole.shell.pipes import Prompter
from hpcconsole.shell.sshconfig import MOST_JUMPS, Host

logging.getLogger("paramiko").addHandler(logging.NullHandler())  # or it prints tracebacks


class ChannelPipe:
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def exchange(self, outgoing: memoryview, timeout: float) -> tuple[int, bytes, bytes]:
        channel = self._channel
        sent = 0
        if outgoing and channel.send_ready() and not channel.closed:
            sent = channel.send(bytes(outgoing[: 1 << 15]))
        else:
            select.select([channel], [], [], 0.005 if outgoing else timeout)
        ended = channel.closed or channel.eof_received
        stdout = channel.recv(1 << 22) if channel.recv_ready() else b""
        stderr = channel.recv_stderr(1 << 22) if channel.recv_stderr_ready() else b""
        if ended and not (stdout or stderr):
            raise EOFError
        return sent, stdout, stderr

    def last_words(self) -> str:
        return ""

    def close(self) -> None:
        self._channel.close()


class Connection:
    def __init__(self, host: Host, prompter: Prompter | None) -> None:
        self.prompted = False
        self._transports: list[paramiko.Transport] = []
        try:
            self._connect(host, prompter, 0)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | EOFError | paramiko.SSHException):
                raise Unreachable(
                    f"Cannot reach {host.alias} ({host.name} port {host.port}): {describe(error)}."
                ) from None
            raise

    @property
    def alive(self) -> bool:
        return all(transport.is_active() for transport in self._transports)

    def open(self) -> ChannelPipe:
        try:
            channel = self._transports[-1].open_session(window_size=1 << 24, timeout=30)
            channel.exec_command(COMMAND)
        except (OSError, EOFError, paramiko.SSHException) as error:
            raise Unreachable(f"The SSH server opened no session: {describe(error)}.") from None
        pipe = ChannelPipe(channel)
        greeting, stderr = Greeting(pipe), b""
        with suppress(EOFError, OSError):
            while not greeting.done and greeting.silence < PATIENCE:
                stderr = (stderr + greeting.step(1))[-500:]
        if not greeting.done:
            pipe.close()
            words = one_line(decode(stderr))
            raise Unreachable(f"{NO_BASH} {words}".strip())
        return pipe

    def close(self) -> None:
        for transport in reversed(self._transports):
            transport.close()

    def _connect(self, host: Host, prompter: Prompter | None, depth: int) -> paramiko.Transport:
        transport = paramiko.Transport(self._socket(host, prompter, depth))
        self._transports.append(transport)
        transport.auth_timeout = 300  # a person may be looking for their phone
        # Ask for a kind of key that we know, or a second kind would look like a changed key.
        kinds = {known.kind for known in hostkeys.known_keys(host) if not known.marker}
        if "ssh-rsa" in kinds:
            kinds |= {"rsa-sha2-512", "rsa-sha2-256"}
        options = transport.get_security_options()
        options.key_types = sorted(options.key_types, key=lambda kind: kind not in kinds)
        transport.start_client(timeout=30)
        key = transport.get_remote_server_key()
        hostkeys.verify(host, key.get_name(), key.get_base64(), key.fingerprint, prompter)
        login = Login(transport, host, prompter)
        login.run()
        if login.prompts:
            self.prompted = True
        transport.set_keepalive(30)
        return transport

    def _socket(self, host: Host, prompter: Prompter | None, depth: int) -> Any:
        if jump := host.jump_host():
            if depth == MOST_JUMPS:
                raise Unreachable(f"The ProxyJump of {host.alias} goes round in a circle.")
            through = self._connect(jump, prompter, depth + 1)
            target = (host.name, host.port)
            return through.open_channel("direct-tcpip", target, ("127.0.0.1", 0), timeout=30)
        if command := host.get("proxycommand"):
            return paramiko.ProxyCommand(host.expand(command))
        timeout = int(host.get("connecttimeout") or 20)
        connection = socket.create_connection((host.name, host.port), timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # 44 ms a request without
        return connection
