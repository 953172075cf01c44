"""The PBS servers that may hold our jobs: the default one, and those that jobs are sent on to."""

import re
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from hpcconsole.backends.pbs import queues, replies
from hpcconsole.backends.pbs.queues import Account, Queue, Route, Server
from hpcconsole.base.errors import BadInput, Unreachable
from hpcconsole.shell.protocol import Reply, Shell

_NAME = re.compile(r"\w[\w.-]*(:\d+)?", re.ASCII)
_REST = 10  # seconds before a silent server is asked again
_MAX_AGE = 20  # seconds for which its queues' settings are taken to hold
_DAYS_REMEMBERED = 7


class Silent(Unreachable):
    """A server other than the default one does not answer."""


@dataclass
class Commands:
    shell: Shell
    prelude: str

    def ask_all(
        self, commands: Sequence[str], *, keys: Sequence[str] = (), seconds: int = 100
    ) -> list[Reply]:
        """With `keys`, only those attributes of job records cross the link: a tenth of the text."""
        lines = [f"timeout {seconds} {command}" for command in commands]
        if keys:
            trim = f"LC_ALL=C grep -aE '^(Job Id:|    ({'|'.join(keys)}) =)'"
            lines = [f"TZ=UTC {line} | {trim}; exit ${{PIPESTATUS[0]}}" for line in lines]
        scripts = [f"{self.prelude}\n{line}" for line in lines]
        return self.shell.run_all(scripts, 120, shown=commands)

    def ask(self, argv: Sequence[str]) -> Reply:
        return self.ask_all([shlex.join(argv)])[0]


@dataclass
class Servers:
    commands: Commands
    workdir: str
    account: Account = field(default_factory=lambda: Account(""))
    home: Server = field(default_factory=lambda: Server("", {}, {}))
    _named: dict[str, Server] = field(default_factory=dict)
    _silent: dict[str, tuple[float, str]] = field(default_factory=dict)
    _read_at: dict[Server, float] = field(default_factory=dict)
    _used: dict[str, None] = field(default_factory=dict)
    """The names of the other servers on which jobs are looked for."""
    _used_now: set[str] = field(default_factory=set)
    """Those that this process has had cause to use, as opposed to earlier ones."""
    _written: set[str] = field(default_factory=set)
    """Those of them that have their file in the work directory."""

    @property
    def _folder(self) -> str:
        """It has an empty file for each other server that a run has used."""
        return shlex.quote(f"{self.workdir}/.pbs-servers")

    def greet(self) -> None:
        recent = f"find {self._folder} -type f -mtime -{_DAYS_REMEMBERED}"
        commands = ["id -un", "id -Gn", recent, "qstat --version", *_describe("")]
        user, groups, used, version, *described = self.commands.ask_all(commands)
        host = self.commands.shell.host
        if replies.is_torque(version):
            raise BadInput(
                f"The scheduler on {host} is Torque, which hpcconsole does not support. "
                "It supports Slurm, OpenPBS and PBS Pro."
            )
        if complaint := self._update(self.home, described):
            raise Unreachable(
                f"PBS is installed on {host} but does not answer: {complaint}. "
                "Try again later. Only if that is no login node, --scheduler local runs jobs on it."
            )
        self.account = Account(user.text.strip(), tuple(groups.text.split()))
        self._used = dict.fromkeys(path.rpartition("/")[2] for path in used.text.splitlines())

    def refresh(self, server: Server) -> None:
        if complaint := self._update(server, self.commands.ask_all(_describe(server.name))):
            raise self.failure(server, "qstat", complaint)

    def failure(self, server: Server, program: str, complaint: str) -> Unreachable:
        if server.name:
            return self.fell_silent(server.name, complaint)
        return Unreachable(f"{program} failed: {complaint}")

    def _update(self, server: Server, described: Sequence[Reply]) -> str:
        """Returns the complaint, if the server did not answer."""
        self._read_at[server] = time.monotonic()
        status, listed = described
        found = replies.records(status.text, replies.SERVER)
        heading, config = next(iter(found.items()), ("", {}))
        if status.code or "pbs_version" not in config:
            return status.complaint
        if listed.code:
            return listed.complaint
        server.config, server.queues = config, replies.records(listed.text, replies.QUEUE)
        server.history = config.get("job_history_enable") == "True"
        if server is self.home:
            for name in (heading, config.get("server_host", "")):
                self._named[name] = server
        return ""

    def named(self, name: str) -> Server:
        """The server of that name, which is the same object under each of its names."""
        name = name.removesuffix(":15001")
        if not name:
            return self.home
        if name not in self._named:
            if not _NAME.fullmatch(name):
                raise BadInput(f"'{name}' is not the name of a PBS server.")
            self.check(name)
            server = Server(name, {}, {})
            if complaint := self._update(server, self.commands.ask_all(_describe(name))):
                if "Unknown Host" in complaint:
                    raise BadInput(f"There is no PBS server '{name}': {complaint}.")
                raise self.fell_silent(name, complaint)
            same = (each for each in self._named.values() if _identity(each) == _identity(server))
            self._named[name] = next(same, server)
        return self._named[name]

    def of_job(self, name: str) -> Server:
        """The server that a job's id names, or the default one if this host cannot look that up."""
        try:
            return self.named(name)
        except BadInput:
            return self._named.setdefault(name, self.home)

    def answering(self, name: str) -> Server | None:
        """Like `named`, but None for one that is silent or unknown."""
        try:
            server = self.named(name)
            self.check(server.name)
        except Silent:
            return None
        except BadInput as error:
            self.fell_silent(name, str(error))
            return None
        return server

    def check(self, name: str) -> None:
        """Raises Unreachable for a server that failed to answer a moment ago."""
        if silence := self._silent.get(name):
            since, complaint = silence
            if time.monotonic() - since < _REST:
                raise Silent(complaint)
            self._silent.pop(name, None)

    def fell_silent(self, name: str, complaint: str) -> Silent:
        message = f"the PBS server {name} does not answer: {complaint}"
        self._silent[name] = (time.monotonic(), message)
        return Silent(message)

    def queue(self, destination: str) -> Queue:
        """`destination` is what qsub's -q takes, or empty for the default."""
        name, _, host = destination.partition("@")
        server = self.named(host)
        return Queue(server, name or server.config.get("default_queue", ""))

    def routes(self, destination: str) -> list[Route]:
        """None are known for a queue that does not exist, or whose server does not answer."""
        if not self._up_to_date(destination.partition("@")[2]):
            return []
        return queues.routes_from(self.queue(destination), self._up_to_date)

    def _up_to_date(self, name: str) -> Server | None:
        server = self.answering(name)
        if server and time.monotonic() - self._read_at[server] > _MAX_AGE:
            with suppress(Unreachable):  # what it said last is the best that we have
                self.refresh(server)
        return server

    def use(self, name: str) -> None:
        """From now on, jobs are looked for on that server too."""
        if name:
            self._used[name] = None
            self._used_now.add(name)

    def remember(self) -> None:
        """Lets later commands, which know nothing of this run, find its jobs."""
        if names := sorted(self._used_now - self._written):
            script = f"mkdir -p {self._folder} && cd {self._folder} && touch -- {shlex.join(names)}"
            self.commands.shell.run(script, shown="")
            self._written.update(names)

    def in_use(self) -> list[Server]:
        others = (self.answering(name) for name in list(self._used))
        return list(dict.fromkeys([self.home, *filter(None, others)]))


def _describe(name: str) -> list[str]:
    if name:
        return [f"qstat -B -f -w {name}", f"qstat -Q -f -w @{name}"]
    return ["qstat -B -f -w", "qstat -Q -f -w"]


def _identity(server: Server) -> tuple[str, str]:
    return server.config.get("server_host", server.name), server.name.partition(":")[2]
