"""The environment that the profiles and the cluster's setup give the scheduler's commands.

Jobs inherit it, and then read the profiles and run the setup themselves. So that nothing is applied
twice, each variable travels with its earlier value, and `job/runner/environment.sh` puts that back.
"""

import os
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from hpcconsole.base.errors import Unreachable
from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.base.text import decode, one_line
from hpcconsole.shell.protocol import Shell

PROFILES = Path(__file__).with_name("profiles.sh").read_text()

# These steer bash or change the words of messages, and no scheduler needs them.
_LEFT_OUT = lazy_regex(
    r"_|BASH\w*|SHELLOPTS|SHLVL|(OLD)?PWD|IFS|ENV|CDPATH|FUNCNEST|TMOUT|POSIXLY_CORRECT|GLOBIGNORE"
    r"|PS4|E?UID|PPID|LANG(UAGE)?|LC_\w+|LD_PRELOAD|(hc|HC)_\w*"
)
Variables = dict[str, str]


class Environments(NamedTuple):
    plain: Variables
    after_profiles: Variables
    after_setup: Variables


def prelude(shell: Shell, setup: str) -> str:
    """bash that sets what a login shell has after `setup`."""
    found = _read(shell, setup)
    wanted = dict(found.after_setup)
    # We still have to find coreutils, whatever the setup did to PATH.
    folders = f"{wanted.get('PATH', '')}:{found.after_profiles.get('PATH', '')}".split(":")
    wanted["PATH"] = ":".join(dict.fromkeys(filter(None, folders)))
    exports: Variables = {}
    for name, value in wanted.items():
        if value != found.plain.get(name):
            exports[name] = value
            if setup:
                exports |= _way_back(name, value, found)
    return "".join(f"export {name}={quote(value)}\n" for name, value in exports.items())


def _way_back(name: str, value: str, found: Environments) -> Variables:
    """The variables by which a job can undo what the setup did to this one."""
    # A compute node's profiles may not lead to the scheduler, so the job keeps what did so here.
    finds_scheduler = name == "PATH" or name.startswith(("SLURM_", "PBS_"))
    before = found.after_profiles if finds_scheduler else found.plain
    way_back = {f"HC_AFTER_{name}": value}
    if name in before:
        way_back[f"HC_BEFORE_{name}"] = before[name]
    return way_back


def _read(shell: Shell, setup: str) -> Environments:
    marker = "mark" + os.urandom(8).hex()
    # Defined first, so that no alias or PATH of the user's can change it.
    show = (
        f"hc_show() {{ builtin printf '\\0{marker}\\0'; /usr/bin/env -0; builtin printf '\\0'; }}"
    )
    for profiles in ("all", "site", "none"):
        script = (
            f"{show}\nhc_profiles={profiles} hc_setup={quote(setup)}\nhc_show\n{PROFILES}\n"
            'hc_show; builtin eval "$hc_setup" &>/dev/null; hc_show'
        )
        reply = shell.run(script, shown="# read the login profiles and the setup")
        parts = reply.stdout.decode(errors="surrogateescape").split(f"\0{marker}\0")[1:]
        # A setup that gives up here may still suit the compute nodes, so the job judges it.
        if len(parts) >= 2:
            return Environments(
                plain=_parse(parts[0]),
                after_profiles=_parse(parts[1]),
                after_setup=_parse(parts[-1]),
            )
    complaint = one_line(decode(reply.stderr))  # never stdout, which holds the variables
    raise Unreachable(f"Cannot read the environment on {shell.host}: {complaint}")


def _parse(listing: str) -> Variables:
    variables = {}
    for entry in listing.split("\0")[:-1]:  # what follows the last NUL is a trap's chatter
        name, _, value = entry.partition("=")
        if name.isascii() and name.isidentifier() and not _LEFT_OUT.fullmatch(name):
            variables[name] = value
    return variables
