"""Finds a machine's scheduler and makes the work directory.

A built-in backend is detected by the `find.sh` in its folder. One without, such as `local` or
another package's, is used only by name, and its `greet` says whether it is there.
"""

import re
import time
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from hpcconsole.backends import environment
from hpcconsole.backends.base import Backend
from hpcconsole.base.errors import BadInput, BadWorkdir, Unreachable
from hpcconsole.base.plugins import BACKENDS
from hpcconsole.config import Settings
from hpcconsole.shell.protocol import Reply, Shell

_ENTER_WORKDIR = r"""
cd; umask 077; CDPATH=''
if ! { mkdir -p -- "$hc_workdir" && cd -- "$hc_workdir" && [[ -w . ]]; }; then
    ((hc_writes == 0)) || exit 73
    cd -- "$hc_workdir" 2>/dev/null || PWD=$hc_workdir
fi
printf '%s\0' "" "$hc_found" "$PWD" "$HOSTNAME" "$(id -un)" "$(date +%s)" "$hc_bin"
"""
_CANNOT_WRITE = 73
_FIELDS = 6
_LEAST_CLOCK_OFFSET = 2  # seconds; the cluster tells its time in whole ones
_WORKDIR_VARIABLE = re.compile(r"\$\{?(USER|HOME|SCRATCH|WORK)\b\}?")


class Found(NamedTuple):
    scheduler: str
    workdir: str
    host: str
    user: str
    clock_offset: float
    """The cluster's clock less ours."""
    prelude: str


def probe(shell: Shell, settings: Settings, *, writes: bool = True) -> Found:
    """Without `writes`, a work directory that is full or read-only is no obstacle."""
    find = _find_script(settings.scheduler)
    enter = f"hc_writes={int(writes)} hc_workdir={_workdir_word(settings)}{_ENTER_WORKDIR}"
    shown = "# look for a scheduler"
    # Profiles are slow, and most login nodes do without them. Nothing says so of an outside
    # backend, since there is no script to look for its commands.
    is_outside = settings.scheduler not in ("", *BACKENDS.built_in)
    if not (settings.setup or is_outside):
        reply = shell.run(f"{find}[[ $hc_found ]] || exit\n{enter}", shown=shown)
        if reply.code == 0:
            return _found(reply, "", shell, settings)
    prelude = environment.prelude(shell, settings.setup)
    return _found(shell.run(prelude + find + enter, shown=shown), prelude, shell, settings)


def backend_class(scheduler: str) -> type[Backend]:
    found: type[Backend] = BACKENDS.load(scheduler)
    if found.name != scheduler:
        raise BadInput(
            f"The backend '{scheduler}' calls itself '{found.name}'. "
            "Its `name` must be that of its entry point."
        )
    return found


def _find_script(wanted: str) -> str:
    """bash that sets hc_found to a scheduler's name, and hc_bin if its commands are off PATH."""
    script = "hc_found='' hc_bin=''\n"
    candidates = [wanted] if wanted else BACKENDS.built_in
    for name in candidates:
        test = Path(__file__).parent / name / "find.sh"
        if name in BACKENDS.built_in and test.is_file():
            script += f"[[ $hc_found ]] || if\n{test.read_text()}then hc_found={name}; fi\n"
        elif wanted:
            script += f"hc_found={quote(name)}\n"
    return script


def _found(reply: Reply, prelude: str, shell: Shell, settings: Settings) -> Found:
    fields = reply.text.split("\0")[1:-1]  # the rest is what a profile or a trap has printed
    if reply.code or len(fields) < _FIELDS:
        verb = "write to" if reply.code == _CANNOT_WRITE else "find"
        raise BadWorkdir(
            f"Cannot {verb} the work directory {settings.workdir or '~/.hpcconsole'} on "
            f"{shell.host}: {reply.complaint}. Pick another with --workdir."
        )
    scheduler, workdir, host, user, clock, commands_folder = fields[-_FIELDS:]
    if not scheduler and (settings.ssh or settings.scheduler):
        raise Unreachable(
            f"Found no {settings.scheduler or 'Slurm or PBS'} on {shell.host}, not even in a login "
            "shell. Load it with --setup, or pass --scheduler local to run on that machine itself."
        )
    if commands_folder:
        prelude += f"PATH={quote(commands_folder)}:$PATH\n"
    offset = int(clock) + 0.5 - time.time()
    return Found(
        scheduler=scheduler or "local",
        workdir=workdir,
        host=host,
        user=user,
        clock_offset=offset if abs(offset) > _LEAST_CLOCK_OFFSET else 0,
        prelude=prelude,
    )


def _workdir_word(settings: Settings) -> str:
    """The work directory as a shell word, in which only ~ and a few variables are expanded."""
    path = re.sub(r"^~(?=/|$)", "$HOME", settings.workdir or "~/.hpcconsole")
    if not settings.ssh and not path.startswith(("/", "$")):
        path = str(Path(path).absolute())
    word, position = "", 0
    for variable in _WORKDIR_VARIABLE.finditer(path):
        word += quote(path[position : variable.start()]) + f'"${{{variable[1]}:?}}"'
        position = variable.end()
    return word + quote(path[position:])
