"""Finds a machine's scheduler and makes the work directory."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from hpcconsole.backends.base import Backend
from hpcconsole.base.errors import BadInput, Unreachable
from hpcconsole.config import Settings
from hpcconsole.shell.protocol import Shell

LOGIN = Path(__file__).with_name("login.sh").read_text()

# Slurm first: it ships qsub look-alikes. PBS often keeps its commands off PATH.
_PROBE = r"""
hc_find() {
    [[ $hc_want != pbs ]] && type sbatch squeue scontrol &>/dev/null && hc_found=slurm && return
    [[ $hc_want != slurm ]] || return
    hc_conf=${PBS_CONF_FILE:-/etc/pbs.conf}
    if [[ -r $hc_conf ]] && ! type pbsnodes &>/dev/null; then
        hc_moved=1 PATH=$(source "$hc_conf" && echo "$PBS_EXEC")/bin:$PATH
    fi
    type qsub qstat pbsnodes &>/dev/null && hc_found=pbs
}
hc_found= hc_moved=
[[ $hc_want != local ]] || hc_found=local
if [[ $hc_setup ]] || { [[ -z $hc_found ]] && ! hc_find; }; then
    hc_login; hc_moved=1
    eval "$hc_setup" >/dev/null
    set +eu
    [[ $hc_found ]] || hc_find
fi
"""
_SETTLE = r"""
cd && umask 077 && mkdir -p -- "$hc_workdir" && cd -- "$hc_workdir" && [[ -w . ]] || exit 73
printf '%s\0' "" "$hc_found" "$PWD" "$HOSTNAME" "$(id -un)" "$(date +%s)" \
    "${hc_moved:+$(export -p)}"
"""


@dataclass(frozen=True)
class Found:
    scheduler: str
    workdir: str
    host: str
    user: str
    clock_offset: float
    """The cluster's clock less ours."""
    prelude: str


def probe(shell: Shell, settings: Settings) -> Found:
    script = (
        f"hc_want={quote(settings.scheduler)} hc_setup={quote(settings.setup)}\n{LOGIN}{_PROBE}"
        f"hc_workdir={_workdir_word(settings)}{_SETTLE}"
    )
    reply = shell.run(script, shown="# look for a scheduler")
    cells = reply.text.split("\0")
    if reply.code == 73:
        raise BadInput(
            f"Cannot write to the work directory {settings.workdir or '~/.hpcconsole'} on "
            f"{shell.host}: {reply.complaint}. Pick another with --workdir."
        )
    if reply.code or len(cells) < 8:
        raise BadInput(f"The cluster's setup or workdir failed on {shell.host}: {reply.complaint}")
    scheduler, path, host, user, clock, environment = cells[-7:-1]
    if not scheduler and (settings.ssh or settings.scheduler):
        raise Unreachable(
            f"Found no {settings.scheduler or 'Slurm or PBS'} on {shell.host}, not even in a login "
            "shell. Load it with --setup, or pass --scheduler local to run on that machine itself."
        )
    offset = int(clock) + 0.5 - time.time()
    prelude = f"{{\n{environment}\n}} 2>/dev/null" if environment else ""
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
