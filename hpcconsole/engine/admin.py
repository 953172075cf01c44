"""What an admin test left on the cluster when it was killed before its cleanup."""

import time
from shlex import quote
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.errors import Problem
from hpcconsole.base.text import one_line
from hpcconsole.base.units import format_moment

# The lock is the undo record. Its first line says whose it is, and for how long at most; the
# runner adds a last one when the cleanup has failed.
_READ = (
    'read -r header <admin.lock && read -r _ host pid group token until run name <<<"$header"'
    " || exit 0"
)
_LOOK = """
over=
(($(date +%s) <= until)) && [[ $(tail -n 1 admin.lock) != '# abandoned' ]] || over=1
[[ $host != "$HOSTNAME" ]] || grep -qs . "/proc/$pid/cmdline" || over=1
[[ $(head -n 1 admin.lock) == "$header" ]] || exit # it ended in good order meanwhile
printf '%s\\0' "$run" "$name" "$host" "$token" "$until" "$over"
"""
# A command that outlived its runner would go on changing things behind the cleanup's back.
_UNDO = """
if [[ $host == "$HOSTNAME" ]]; then
    for member in $(grep -lszxF "HPCCONSOLE_RUN=$run" /proc/[0-9]*/environ | cut -d/ -f3); do
        read -r line <"/proc/$member/stat" && read -r _ _ own _ <<<"${line##*) }" || continue
        [[ $own != "$group" ]] || { kill -KILL -- "-$group"; break; }
    done 2>/dev/null
fi
bash admin.lock 2>&1 && rm -f admin.lock
"""
_NO_JOB = "-"


class Holder(Struct, frozen=True):
    run: str
    case: str
    elsewhere: str
    """Its host, unless that is the one we are on."""
    dead: bool = False
    unseen_until: float | None = None
    """For a process on another login node: when its time is up."""

    def __str__(self) -> str:
        test = f"The admin test {self.case} of run {self.run}"
        if self.dead:
            text = f"{test} ended without undoing its changes."
            if self.elsewhere:
                text += (
                    f" It ran on {self.elsewhere}, and its cleanup would run on this login node."
                )
            return text
        if self.unseen_until is None:
            return f"{test} is still running."
        return (
            f"{test} may still be running on {self.elsewhere}. "
            f"Undo it there, or here from {format_moment(self.unseen_until + 60)}."
        )


class _Lock(NamedTuple):
    run: str
    case: str
    host: str
    token: str
    """Of its job."""
    until: int
    over: bool
    """Its time is up, its cleanup has failed, or its process is gone from this host."""


def holder(cluster: Cluster) -> Holder | None:
    """The admin test that has the work directory's lock."""
    lock = _read_lock(cluster)
    if not lock:
        return None
    elsewhere = "" if lock.host == cluster.host else lock.host
    found = Holder(lock.run, lock.case, elsewhere)
    if lock.over or not elsewhere:
        return replace(found, dead=lock.over)
    if lock.token == _NO_JOB:
        return replace(found, unseen_until=lock.until)
    seen = cluster.poll(time.monotonic()).seen
    gone = not any(job.name.endswith(lock.token) and job.state.active for job in seen)
    again = _read_lock(cluster)
    if not again or again._replace(over=False) != lock:
        return None  # it ended in good order during the poll
    return replace(found, dead=gone)


def _read_lock(cluster: Cluster) -> _Lock | None:
    reply = cluster.shell.run(f"cd {quote(cluster.workdir)} && {_READ}{_LOOK}", shown="")
    match [one_line(cell) for cell in reply.text.split("\0")[:-1]]:
        case [run, case, host, token, until, over] if until.isdecimal():
            return _Lock(run, case, host, token, int(until), over=bool(over))
    return None


def undo(cluster: Cluster) -> str:
    """Runs the recorded cleanup, and returns what it printed."""
    if (found := holder(cluster)) and not found.dead:  # it may have changed hands during a prompt
        raise Problem(str(found))
    lock = f"{cluster.workdir}/admin.lock"
    script = f"cd {quote(cluster.workdir)} && {_READ}{_UNDO}"
    reply = cluster.shell.run(script, 330, shown=f"bash {quote(lock)}")
    if reply.code:
        raise Problem(f"The cleanup failed, and stays in {lock}: {reply.complaint}")
    return reply.text
