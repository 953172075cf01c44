"""The ssh command for a host: the user's own settings, but for those that would break a pipe."""

import os
import shlex
from pathlib import Path

from hpcconsole.base.errors import BadInput, Unreachable
from hpcconsole.shell import hostkeys
from hpcconsole.shell.greeting import COMMAND
from hpcconsole.shell.sshconfig import MOST_JUMPS, Host, resolve

# Each is passed only if `ssh -G` shows it, since an older ssh refuses what it does not know.
_PLAIN_SESSION = {
    "clearallforwardings": "yes",
    "forkafterauthentication": "no",
    "permitlocalcommand": "no",
    "remotecommand": "none",
    "sessiontype": "default",
    "stdinnull": "no",
}


def ssh_command(host: Host, log: Path, *, attended: bool) -> list[str]:
    options = [f"-o{key}={value}" for key, value in _PLAIN_SESSION.items() if key in host.options]
    # A master that would end with us would take the user's other sessions with it.
    is_master = host.get("controlmaster") == "auto" and host.get("controlpersist", "no") != "no"
    if not is_master:
        options.append("-oControlMaster=no")
    if not (is_master and os.environ.get("DISPLAY")):  # later sessions get X11 only from the master
        options.append("-x")
    return [*_hop(host, log, attended=attended, depth=0), "-T", *options, "--", host.alias, COMMAND]


def _hop(host: Host, log: Path, *, attended: bool, depth: int) -> list[str]:
    """The words that hold for the host and for each jump host alike."""
    words = [*host.ssh, "-E", str(log), "-oLogLevel=VERBOSE", *_refusing_changed_keys(host)]
    if not attended:  # even starting on a password or code could count as a failed login
        words.append("-oNumberOfPasswordPrompts=0")
    if host.get("serveraliveinterval", "0") == "0":
        words.append("-oServerAliveInterval=30")
    if jump := host.jump_host():
        if depth == MOST_JUMPS:
            raise Unreachable(f"The ProxyJump of {host.alias} goes round in a circle.")
        words += _through(jump, _hop(jump, log, attended=attended, depth=depth + 1))
        if (path := host.get("controlpath")) and "%" not in path:
            words += ["-S", path]  # %C depends on the ProxyJump that has just been replaced
    elif not (host.get("proxycommand") or host.get("connecttimeout")):
        words.append("-oConnectTimeout=20")  # through a proxy, it would time the user's typing
    return words


def _through(jump: Host, words: list[str]) -> list[str]:
    """ProxyJump spelled out, since ssh passes none of its options on to a jump host's ssh."""
    start, alias = (shlex.join(part).replace("%", "%%") for part in (words, [jump.alias]))
    return ["-oProxyUseFdpass=no", f"-oProxyCommand={start} -W '[%h]:%p' -- {alias}"]


def _refusing_changed_keys(host: Host) -> list[str]:
    """With `StrictHostKeyChecking no`, ssh would go on past a changed or revoked key."""
    if host.get("stricthostkeychecking") not in ("no", "false"):
        return []
    option = "-oStrictHostKeyChecking=accept-new"
    try:
        resolve(host.alias, host.config_file, option)
    except BadInput:  # before OpenSSH 7.6
        return ["-oStrictHostKeyChecking=yes"] if hostkeys.known_keys(host) else []
    return [option]
