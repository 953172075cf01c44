"""How a job ended, where the server's history does not say: from its log, and the server's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from shlex import join, quote

from hpcconsole.backends.model import JobState, Seen, Target

TOLD_TO_END = "hpcconsole: PBS told the job to end"

_KILLED = "=>> PBS: job killed: "
_CAUSES = {
    r"walltime ": JobState.TIMEOUT,
    r"v?mem ": JobState.OUT_OF_MEMORY,
    r"node \d+ \(.*?\) requested job die, code 15009": JobState.NODE_FAIL,  # a mom fell silent
}


def _token(job: Target) -> str:
    """A job's name ends in the token that its log's name begins with."""
    return job.name.rpartition("-")[2]


def logs_script(workdir: str, jobs: Sequence[Target], minutes: int) -> str:
    """Prints a line for each log of these jobs: its file's name, and its last words."""
    return f"""\
cd {quote(workdir)} || exit
declare -A wanted; for token in {join(map(_token, jobs))}; do wanted[$token]=1; done
find . -mindepth 2 -maxdepth 2 -name jobs -mmin -{minutes} | while read -r folder; do
    for file in "$folder"/*.*.log; do
        name=${{file##*/}}
        [[ ${{wanted[${{name%%.*}}]-}} ]] || continue
        echo "$name $(tail -c 2000 "$file" | tr -c '[:print:]' ' ')"
    done
done"""


def from_logs(text: str, jobs: Sequence[Target]) -> list[Seen]:
    """PBS delivers a log only once its job is over, and says in it which limit ended the job."""
    named = {_token(job): job for job in jobs}
    found = []
    for token, task, words in re.findall(r"^(\w+)\.(\d+)\.log (.*)$", text, re.MULTILINE):
        if _KILLED in words:
            causes = (state for why, state in _CAUSES.items() if re.search(_KILLED + why, words))
            state = next(causes, JobState.ENDED)
        else:
            state = JobState.CANCELLED if TOLD_TO_END in words else JobState.ENDED
        if job := named.get(token):
            found.append(Seen(job.name, job.job_id, (range(int(task), int(task) + 1),), state))
    return found


def with_node_failure(seen: Seen, logged: Sequence[Seen]) -> Seen:
    own = (seen.name, seen.tasks or (range(1),), JobState.NODE_FAIL)
    failed = any((each.name, each.tasks, each.state) == own for each in logged)
    return replace(seen, state=JobState.NODE_FAIL) if failed else seen


def deleted(text: str) -> list[Seen]:
    """The jobs that tracejob shows someone deleting."""
    found = []
    for trace in re.split(r"^Job: ", text, flags=re.MULTILINE)[1:]:
        names = re.findall(r" S +Job Queued at request of .*?job name = ([^,\s]+)", trace)
        if names and re.search(r" S +Job to be deleted at request of ", trace):
            found.append(Seen(names[-1], trace.partition("\n")[0].strip(), (), JobState.CANCELLED))
    return found
