"""Builds scancel commands that leave alone an id which has since gone to another job."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence

from hpcconsole.backends.listing import QueueJob
from hpcconsole.backends.model import Target
from hpcconsole.backends.slurm import replies
from hpcconsole.base.errors import Problem, Unreachable
from hpcconsole.base.text import decode
from hpcconsole.shell.protocol import Reply

_GONE = re.compile("Invalid job id|already complet|already finished")


def commands(targets: Sequence[Target], queued: Iterable[QueueJob], on: Sequence[str]) -> list[str]:
    """The command lines that cancel the targets.

    `queued` holds our active jobs, under the names that the site's filters left them with.
    """
    listed_names = defaultdict(set)
    present = set()
    for job in queued:
        name = replies.own_name(job.name)
        listed_names[name].add(job.name)
        present.add((name, job.id.partition("_")[0]))
    whole: dict[tuple[str, bool], list[str]] = {}
    tasks = []
    for target in targets:
        job_id = re.sub(r"%\d+\]", "]", target.job_id.partition(";")[0])
        if not target.tasks:
            job_ids = whole.setdefault((target.name, target.if_pending), [])
            if job_id:
                job_ids.append(job_id)
        elif (target.name, job_id) in present:
            tasks.append(f"{job_id}_[{','.join(map(str, target.tasks))}]")
    lines = []
    for (name, if_pending), job_ids in whole.items():
        words = [*on, "--state=PENDING", *job_ids] if if_pending else [*on, *job_ids]
        for listed in listed_names.get(name, [name]):
            lines.append('scancel --user="$UID" ' + shlex.join([f"--name={listed}", *words]))
    if tasks:  # With --name or --user, 22.05 would cancel all of the array's pending tasks.
        lines.append(shlex.join(["scancel", *on, *tasks]))
    return lines


def check(reply: Reply) -> None:
    """Raises unless scancel worked, or complains only of jobs that had ended."""
    said = decode(reply.stderr or reply.stdout)
    errors = [line for line in said.splitlines() if "error" in line]
    worked = all(map(_GONE.search, errors)) if errors else reply.code == 0
    if worked:
        return
    if "permission denied" in said.lower():
        raise Problem(f"scancel failed: {reply.complaint}")
    raise Unreachable(f"scancel failed: {reply.complaint}")
