"""Finds a machine's scheduler and makes the work directory."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from hpcconsole.backends import environment
from hpcconsole.backends.base import Backend
from hpcconsole.base.errors import BadWorkdir, Unreachable
from hpcconsole.config import Settings
from hpcconsole.shell.protocol import Reply, Shell

# Slurm first: it ships qsub look-alikes. PBS often keeps its commands off PATH.
_FIND = r"""
hc_found='' hc_bin='' hc_conf=${PBS_CONF_FILE:-/etc/pbs.conf}
if [[ $hc_want == local ]]; then
    hc_found=local
elif [[ $hc_want != pbs ]] && type sbatch squeue scontrol &>/dev/null; then
    hc_found=slurm
elif [[ $hc_want != slurm ]]; then
    if [[ -r $hc_conf ]] && ! type pbsnodes &>/dev/null; then
        hc_bin=$(source "$hc_conf" && echo "$PBS_EXEC")/bin
    fi
    ! PATH=${hc_bin:+$hc_bin:}$PATH type qsub qstat pbsnodes &>/dev/null || hc_found=pbs
fi
"""
_SETTLE = r"""
cd; umask 077; CDPATH=''
if ! { mkdir -p -- "$hc_workdir" && cd -- "$hc_workdir" && [[ -w . ]]; }; then
    ((hc_writes == 0)) || exit 73
    cd -- "$hc_workdir" 2>/dev/null || PWD=$hc_workdir
fi
printf '%s\0' "" "$hc_found" "$PWD" "$HOSTNAME" "$(id -un)" "$(date +%s)" "$hc_bin"
"""
_CANNOT_WRITE = 73


@dataclass(frozen=True)
class Found:
    scheduler: str
    workdir: str
    host: str
    user: str
    clock_offset: float
    """The cluster's clock less ours."""
    prelude: str


def probe(shell: Shell, settings: Settings, *, writes: bool = True) -> Found:
    """Without `writes`, a work directory that is full or read-only is no obstacle."""
    find = f"hc_want={quote(settings.scheduler)}{_FIND}"
    settle = f"hc_writes={int(writes)} hc_workdir={_workdir_word(settings)}{_SETTLE}"
    shown = "# look for a scheduler"
    if not settings.setup:  # profiles are slow, and most login nodes do without them
        reply = shell.run(f"{find}[[ $hc_found ]] || exit\n{settle}", shown=shown)
        if reply.code == 0:
            return _found(reply, "", shell, settings)
    prelude = environment.prelude(shell, settings.setup)
    return _found(shell.run(prelude + find + settle, shown=shown), prelude, shell, settings)


def _found(reply: Reply, prelude: str, shell: Shell, settings: Settings) -> Found:
    cells = reply.text.split("\0")
    if reply.code or len(cells) < 8:
        verb = "write to" if reply.code == _CANNOT_WRITE else "find"
        raise BadWorkdir(
            f"Cannot {verb} the work directory {settings.workdir or '~/.hpcconsole'} on "
            f"{shell.host}: {reply.complaint}. Pick another with --workdir."
        )
    scheduler, path, host, user, clock, pbs_bin = cells[-7:-1]
    if not scheduler and (settings.ssh or settings.scheduler):
        raise Unreachable(
            f"Found no {settings.scheduler or 'Slurm or PBS'} on {shell.host}, not even in a login "
            "shell. Load it with --setup, or pass --scheduler local to run on that machine itself."
        )
    if pbs_bin:
        prelude += f"PATH={quote(pbs_bin)}:$PATH\n"
    offset = int(clock) + 0.5 - time.time()
    return Found(scheduler or "local", path, host, user, offset if abs(offset) > 2 else 0, prelude)


def _workdir_word(settings: Settings) -> str:
    """Sites write ~/x and /scratch/$USER. Nothing else in the path is expanded."""
    path = re.sub(r"^~(?=/|$)", "$HOME", settings.workdir or "~/.hpcconsole")
    if not settings.ssh and path[0] not in "/$":
        path = str(Path(path).absolute())
    pieces = re.split(r"\$\{?(USER|HOME|SCRATCH|WORK)\b\}?", path)
    return "".join(f'"${{{p}:?}}"' if i % 2 else quote(p) for i, p in enumerate(pieces))


def backend_class(scheduler: str) -> type[Backend]:
    if scheduler == "slurm":
        from hpcconsole.backends.slurm.backend import Slurm

        return Slurm
    if scheduler == "pbs":
        from hpcconsole.backends.pbs.backend import Pbs

        return Pbs
    from hpcconsole.backends.local import Local

    return Local
