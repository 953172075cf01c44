"""Checks a host's key against known_hosts, through ssh-keygen, which knows the whole format."""

from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from hpcconsole.base import paths
from hpcconsole.base.errors import LoginNeeded
from hpcconsole.shell.pipes import Prompter
from hpcconsole.shell.sshconfig import Host, run_tool


@dataclass(frozen=True)
class Known:
    marker: str
    """`@revoked`, `@cert-authority` or nothing."""
    kind: str
    key: str
    file: Path


def _entry_name(host: Host) -> str:
    if alias := host.get("hostkeyalias"):
        return alias
    return host.name if host.port == 22 else f"[{host.name}]:{host.port}"


def known_keys(host: Host) -> list[Known]:
    found = []
    files = host.paths("userknownhostsfile") + host.paths("globalknownhostsfile")
    for file in filter(Path.is_file, files):
        matches = run_tool("ssh-keygen", "-F", _entry_name(host), "-f", str(file)).stdout
        for line in matches.split("\n"):
            words = line.split()
            marker = words.pop(0) if line.startswith("@") else ""
            if len(words) >= 3 and not line.startswith("#"):
                found.append(Known(marker=marker, kind=words[1], key=words[2], file=file))
    return found


def changed(name: str, fingerprint: str, file: str) -> LoginNeeded:
    return LoginNeeded(
        f"The host key of {name} has changed: it is now {fingerprint}. Someone may be "
        f"listening in. If the site confirms the new key, remove the old one with: "
        f"ssh-keygen -R {quote(name)} -f {quote(file)}"
    )


def verify(host: Host, kind: str, key: str, fingerprint: str, prompter: Prompter | None) -> None:
    name = _entry_name(host)
    known = known_keys(host)
    if any(entry.marker == "@revoked" and entry.key == key for entry in known):
        raise LoginNeeded(f"The host key of {name} ({fingerprint}) has been revoked.")
    plain = [entry for entry in known if not entry.marker]
    if any(entry.key == key for entry in plain):
        return
    if plain:
        raise changed(name, fingerprint, str(plain[0].file))
    policy = host.get("stricthostkeychecking", "ask")
    unknown = f"The host {name} is not known. Its {kind} key is {fingerprint}."
    if policy in ("yes", "true"):
        raise LoginNeeded(f"{unknown} StrictHostKeyChecking is on: add it to known_hosts first.")
    if policy == "ask" and not (prompter and prompter.confirm(f"{unknown}\nTrust this key?")):
        raise LoginNeeded(f"{unknown} It was not accepted; connect from a terminal to be asked.")
    if files := host.paths("userknownhostsfile"):
        _append(files[0], f"{name} {kind} {key}\n")


def _append(file: Path, line: str) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n"):
        line = "\n" + line  # its last line was left open
    with open(file, "a", opener=paths.private) as stream:
        stream.write(line)
