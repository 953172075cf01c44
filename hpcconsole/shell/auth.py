"""Logs in on a paramiko transport: keys, then prompts, for as many factors as the server wants."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import paramiko
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob, UnknownKeyType

from hpcconsole.base.errors import LoginNeeded
from hpcconsole.base.text import clean
from hpcconsole.shell.pipes import MOST_TRIES, Prompter, cancelled, nobody_to_ask
from hpcconsole.shell.sshconfig import Host


class Login:
    def __init__(
        self, transport: paramiko.Transport, host: Host, prompter: Prompter | None
    ) -> None:
        self.prompts = 0
        self._transport = transport
        self._host = host
        self._prompter = prompter
        self._methods: list[str] = []
        self._interactive = True
        self._refused_answers = 0
        self._declined: LoginNeeded | None = None

    def run(self) -> None:
        host, transport = self._host, self._transport
        self._try(lambda: transport.auth_none(host.user))
        with closing(_agent(host)) as agent:
            keys = self._keys(agent)
            while not transport.is_authenticated() and transport.is_active():
                if not (self._try_a_key(keys) or self._try_asking()):
                    break
        if not transport.is_authenticated():
            raise LoginNeeded(
                f"{host.user}@{host.name} refused the login (it takes: "
                f"{', '.join(self._methods)}). Check that `ssh {host.alias}` works."
            )

    def _try_a_key(self, keys: Iterator[paramiko.PKey]) -> bool:
        """Whether there was one to try."""
        if not self._allows("publickey", "pubkeyauthentication"):
            return False
        key = next(keys, None)
        if key is None:
            return False
        self._try(lambda: self._transport.auth_publickey(self._host.user, key))
        return True

    def _try_asking(self) -> bool:
        """Whether there was a method left that asks the user."""
        attempt = self._prompted_method() if self._refused_answers < MOST_TRIES else None
        if attempt is None:
            return False
        prompts_before = self.prompts
        if not self._try(attempt):
            if self._interactive and self.prompts == prompts_before:
                self._interactive = False  # offered, but the server has nothing to ask
            else:
                self._refused_answers += 1
        return True

    def _allows(self, method: str, option: str) -> bool:
        return method in self._methods and self._host.enabled(option)

    def _prompted_method(self) -> Callable[[], list[str]] | None:
        user, transport = self._host.user, self._transport
        interactive = self._interactive and self._allows(
            "keyboard-interactive", "kbdinteractiveauthentication"
        )
        if not (interactive or self._allows("password", "passwordauthentication")):
            return None
        question = f"Password for {user}@{self._host.name}:"
        if self._prompter is None:  # even starting could count as a failed login
            raise nobody_to_ask(self._host.alias, "a password or code")
        if interactive:
            return lambda: transport.auth_interactive(user, self._answers)
        return lambda: transport.auth_password(user, self._ask(question), fallback=False)

    def _try(self, attempt: Callable[[], list[str]]) -> bool:
        """True if the server took this factor, whether or not it wants another."""
        try:
            self._methods = attempt() or self._methods
        except paramiko.BadAuthenticationType as error:
            self._methods = list(error.allowed_types)
            return False
        except paramiko.AuthenticationException:
            return False
        finally:
            if self._declined:
                raise self._declined
        return True

    def _answers(self, title: str, note: str, prompts: list[tuple[str, bool]]) -> list[str]:
        """Runs on paramiko's thread, which must not see an exception."""
        heading = "".join(f"{line.strip()}\n" for line in (title, note) if line.strip())
        who = f"({self._host.user}@{self._host.name}) "
        try:
            return [
                self._ask(clean(heading + who + text), secret=not echo) for text, echo in prompts
            ]
        except LoginNeeded as error:
            self._declined = error
            self._transport.close()
            return []

    def _ask(self, question: str, *, secret: bool = True) -> str:
        self.prompts += 1
        answer = self._prompter.ask(question, secret) if self._prompter else None
        if answer is None:
            raise cancelled(self._host.alias)
        return answer

    def _keys(self, agent: AgentSSH) -> Iterator[paramiko.PKey]:
        """The keys to offer: the agent's, then files, and last those that need a passphrase."""
        files = [file for file in self._host.paths("identityfile") if file.is_file()]
        named = {_public(path) for file in files for path in (file, f"{file}.pub", _cert(file))}
        held = agent.get_keys()
        only_named = self._host.get("identitiesonly") == "yes"
        for key in sorted(held, key=lambda key: key.blob not in named):
            if key.blob in named or not only_named:
                yield key
        locked = []
        for file in files:
            try:
                yield from self._with_certificates(file, None)
            except (TypeError, paramiko.PasswordRequiredException):
                locked.append(file)
            except (ValueError, OSError, paramiko.SSHException, UnknownKeyType):
                continue  # a public key, or a kind that only an agent can use
        for file in locked:
            if _public(f"{file}.pub") not in [key.blob for key in held]:
                yield from self._unlocked(file)

    def _unlocked(self, file: Path) -> Iterator[paramiko.PKey]:
        """Asks for a key's passphrase. An empty answer passes the key over."""
        if self._prompter is None:
            raise nobody_to_ask(self._host.alias, f"the passphrase of {file}")
        for _ in range(MOST_TRIES):
            passphrase = self._ask(f"Passphrase for {file}:")
            if not passphrase:
                return
            with suppress(ValueError, paramiko.SSHException):
                yield from self._with_certificates(file, passphrase.encode())
                return

    def _with_certificates(self, file: Path, passphrase: bytes | None) -> Iterator[paramiko.PKey]:
        key = paramiko.PKey.from_path(file, passphrase)  # type: ignore[arg-type]
        for certificate in (*self._host.paths("certificatefile"), _cert(file)):
            try:
                key.load_certificate(str(certificate))
            except (OSError, ValueError):
                continue
            yield key
        key.public_blob = None
        yield key


def _cert(file: Path) -> Path:
    return Path(f"{file}-cert.pub")


def _public(path: Path | str) -> bytes:
    try:
        return bytes(PublicBlob.from_file(str(path)).key_blob)
    except (OSError, ValueError, paramiko.SSHException):
        return b""


class _Agent(AgentSSH):
    """paramiko's own Agent reads only SSH_AUTH_SOCK, never IdentityAgent."""

    def __init__(self, path: str) -> None:
        super().__init__()
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(path)
            self._connect(connection)  # type: ignore[attr-defined]
        except (OSError, paramiko.SSHException):
            connection.close()

    def close(self) -> None:
        self._close()  # type: ignore[attr-defined]


def _agent(host: Host) -> _Agent:
    if host.options.get("identityagent", ["SSH_AUTH_SOCK"]) == ["SSH_AUTH_SOCK"]:
        return _Agent(os.environ.get("SSH_AUTH_SOCK", ""))
    return _Agent("".join(map(str, host.paths("identityagent"))))
