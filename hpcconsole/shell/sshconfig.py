"""The user's ssh config as OpenSSH itself reads it: paramiko ignores Include and misreads Match."""

import getpass
import os
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from hpcconsole.base.errors import BadInput, Unreachable
from hpcconsole.base.text import one_line

MOST_JUMPS = 8


def run_tool(*argv: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=30,
        )
    except FileNotFoundError:
        raise Unreachable(f"{argv[0]} was not found. Install the OpenSSH client.") from None
    except subprocess.TimeoutExpired:
        raise Unreachable(f"{argv[0]} did not answer in 30 s.") from None


@dataclass(frozen=True)
class Host:
    alias: str
    config_file: str
    options: dict[str, list[str]]
    flags: tuple[str, ...] = ()
    """The user and port that a ProxyJump gave."""

    def get(self, key: str, default: str = "") -> str:
        value = self.options.get(key, [default])[0]
        return "" if value == "none" else value

    def enabled(self, key: str) -> bool:
        return self.get(key, "yes") not in ("no", "false")

    @property
    def name(self) -> str:
        return self.get("hostname")

    @property
    def port(self) -> int:
        return int(self.get("port"))

    @property
    def user(self) -> str:
        return self.get("user")

    @property
    def ssh(self) -> list[str]:
        return [*_ssh(self.config_file), *self.flags]

    def expand(self, text: str) -> str:
        """The % tokens of ssh_config(5) that `ssh -G` leaves as they are."""
        tokens = {
            "%": "%",
            "h": self.name,
            "n": self.alias,
            "p": str(self.port),
            "r": self.user,
            "u": getpass.getuser(),
            "d": str(Path.home()),
        }
        return re.sub(r"%(.)", lambda token: tokens.get(token[1], token[0]), text)

    def paths(self, key: str) -> list[Path]:
        values = self.options.get(key, [])
        if key.endswith("knownhostsfile"):  # one line holds them all
            values = [path for value in values for path in re.split(r" (?=[/~])", value)]
        expanded = (os.path.expandvars(self.expand(value)) for value in values if value != "none")
        return [Path(value).expanduser() for value in expanded]

    def jump_host(self) -> "Host | None":
        """The last host of ProxyJump, itself reached through the ones before it."""
        *before, last = self.expand(self.get("proxyjump")).split(",")
        if not last:
            return None
        through = ["-J", ",".join(before)] if before else []
        user, _, address = last.removeprefix("ssh://").rpartition("@")
        flags = ["-l", user] if user else []
        if with_port := re.fullmatch(r"(\[.+\]|[^:]+):(\d+)", address):
            address = with_port[1]
            flags += ["-p", with_port[2]]
        jump = resolve(address.strip("[]"), self.config_file, *flags, *through)
        return replace(jump, flags=tuple(flags))


def _ssh(config_file: str) -> list[str]:
    return ["ssh", "-F", config_file] if config_file else ["ssh"]


def resolve(alias: str, config_file: str, *flags: str) -> Host:
    done = run_tool(*_ssh(config_file), "-G", *flags, "--", alias)
    if done.returncode:
        raise BadInput(f"ssh cannot read its settings for {alias}: {one_line(done.stderr)}")
    options = defaultdict(list)
    for line in done.stdout.splitlines():
        key, _, value = line.partition(" ")
        options[key].append(value)
    return Host(alias, config_file, dict(options))
