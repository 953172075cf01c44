"""How a job ended, where the server's history does not say: from its log, and the server's."""

import re
from collections.abc import Iterator, Sequence
from shlex import join, quote
from typing import NamedTuple

from hpcconsole.backends.model import JobState, Seen, Target
from hpcconsole.backends.pbs import reasons
from hpcconsole.backends.pbs.replies import short_host
from hpcconsole.base.text import one_line

TOLD_TO_END = "hpcconsole: PBS told the job to end"
# Without history, only the job itself is sure to see the comment that says who deleted it.
LAST_WORDS = f"""\
hc_pbs_last_words() {{
    echo "{TOLD_TO_END}"
    eval "$hc_environment" 2>/dev/null
    timeout 3 qstat -f -w "$PBS_JOBID" 2>/dev/null | grep -a '^    comment = ' | tail -c 200
}}
trap '[[ $hc_stop != signal ]] || hc_pbs_last_words >&2' EXIT"""

_KILLED = "=>> PBS: job killed: "
_CAUSES = {
    r"walltime ": JobState.TIMEOUT,
    r"v?mem ": JobState.OUT_OF_MEMORY,
    r"node \d+ \(.*?\) requested job die, code 15009": JobState.NODE_FAIL,  # a mom fell silent
}
_PROLOGUE = "Could not run prolog"
_REJECTED = re.compile(r" S +send of job to (\S+) failed error = \d+ reject_msg=([^,\n]*),(.*)")


class Refusal(NamedTuple):
    words: str
    host: str = ""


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
    """Reads what `logs_script` printed. PBS delivers a log once its job is over, and not before."""
    named = {_token(job): job for job in jobs}
    found = []
    for token, task, words in re.findall(r"^(\w+)\.(\d+)\.log (.*)$", text, re.MULTILINE):
        if job := named.get(token):
            tasks = (range(int(task), int(task) + 1),)
            state, reason = _ending_in(words)
            found.append(Seen(job.name, job.job_id, tasks, state, reason))
    return found


def _ending_in(log: str) -> tuple[JobState, str]:
    if _KILLED in log:
        causes = (state for why, state in _CAUSES.items() if re.search(_KILLED + why, log))
        return next(causes, JobState.ENDED), ""
    if TOLD_TO_END in log:
        if reasons.BY_SCHEDULER in log:
            return JobState.PREEMPTED, reasons.PREEMPTED
        return JobState.CANCELLED, ""
    if _PROLOGUE in log:
        said = one_line(log.partition(_PROLOGUE)[0].strip()[-200:])
        return JobState.REFUSED, f"its prologue failed: {said}" if said else "its prologue failed"
    return JobState.ENDED, ""


def with_node_failure(seen: Seen, logged: Sequence[Seen]) -> Seen:
    """The job as a node failure, if its own log says that it was one."""
    for each in logged:
        is_the_same = each.name == seen.name and each.tasks == logged_tasks(seen)
        if is_the_same and each.state is JobState.NODE_FAIL:
            return seen._replace(state=JobState.NODE_FAIL)
    return seen


def logged_tasks(seen: Seen) -> tuple[range, ...]:
    """The log of a job that is no array is numbered as task 0."""
    return seen.tasks or (range(1),)


def _traces(text: str) -> Iterator[tuple[str, str]]:
    for trace in re.split(r"^Job: ", text, flags=re.MULTILINE)[1:]:
        yield trace.partition("\n")[0].strip(), trace


def refusals(text: str) -> dict[str, Refusal]:
    """The last words with which a node's hook refused each job that tracejob shows."""
    found = {}
    for job_id, trace in _traces(text):
        for host, _, words in _REJECTED.findall(trace):
            host = short_host(host.partition(":")[0])
            found[job_id] = Refusal(f"a hook on {host} says: {one_line(words, 200)}", host)
    return found


def endings(text: str, jobs: Sequence[Target]) -> list[Seen]:
    """The jobs that tracejob shows being deleted, and by what."""
    names, refused = {job.job_id: job.name for job in jobs}, refusals(text)
    found = []
    for job_id, trace in _traces(text):
        seen = Seen(names.get(job_id, ""), job_id, (), JobState.CANCELLED)
        if re.search(r" S +Job to be deleted at request of Scheduler@", trace):
            found.append(seen._replace(state=JobState.PREEMPTED, reason=reasons.PREEMPTED))
        elif re.search(r" S +Job to be deleted at request of ", trace):
            found.append(seen)
        elif re.search(r" S +hook rejected request, requiring job to be deleted", trace):
            words, host = refused.get(job_id, Refusal(reasons.HOOK_REFUSED))
            found.append(seen._replace(state=JobState.REFUSED, reason=words, nodes=host))
        elif re.search(r" S +Job rejected by all possible destinations", trace):
            found.append(seen._replace(state=JobState.NOT_LAUNCHED, reason=reasons.NO_ROUTE))
    return found


def best_of(expected: Sequence[Seen], logged: Sequence[Seen], traced: Sequence[Seen]) -> list[Seen]:
    """Orders the words on forgotten jobs from the weakest to the strongest."""
    dropped = {seen.job_id: seen for seen in expected}
    # The server's log says that no route took a job, and we may know why.
    traced = [
        dropped.get(seen.job_id, seen) if seen.state is JobState.NOT_LAUNCHED else seen
        for seen in traced
    ]
    # The deletion of an array says nothing of the tasks that had ended before it.
    deleted = [seen for seen in traced if seen.state is JobState.CANCELLED]
    return [*expected, *deleted, *logged, *(seen for seen in traced if seen not in deleted)]
