"""What an admin test left on the cluster when it was killed before its cleanup."""

from dataclasses import dataclass
from shlex import quote

from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.errors import Problem
from hpcconsole.base.text import one_line


@dataclass(frozen=True)
class Leftover:
    run: str
    case: str

    def __str__(self) -> str:
        return f"The admin test {self.case} of run {self.run} ended without undoing its changes."


def _lock(cluster: Cluster) -> str:
    return quote(f"{cluster.workdir}/admin.lock")


def leftover(cluster: Cluster) -> Leftover | None:
    """The lock is the undo record. Its first line says whose it is, and for how long at most."""
    script = (
        f"read -r _ host pid until run name <{_lock(cluster)} || exit\n"
        'if [[ $host == "$HOSTNAME" ]]; then ! grep -qs . "/proc/$pid/cmdline"\n'
        'else (($(date +%s) > until)); fi && echo "$run $name"'
    )
    words = cluster.shell.run(script, shown="").text.split()
    return Leftover(*map(one_line, words)) if len(words) == 2 else None


def undo(cluster: Cluster) -> str:
    """Runs the recorded cleanup, and returns what it printed."""
    reply = cluster.shell.run(f"bash {_lock(cluster)} 2>&1 && rm -f {_lock(cluster)}", 330)
    if reply.code:
        raise Problem(f"The cleanup failed, and stays in {_lock(cluster)}: {reply.complaint}")
    return reply.text
