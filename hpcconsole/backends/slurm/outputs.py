"""A job's details, and where its output goes. scontrol expands only some of that pattern."""

import re
from collections.abc import Callable, Mapping, Sequence
from posixpath import join

from hpcconsole.backends.base import Details
from hpcconsole.backends.slurm.commands import Commands
from hpcconsole.base.units import format_moment
from hpcconsole.shell.protocol import Reply

FIELDS = (
    "JobID",
    "ArrayJobID",
    "ArrayTaskID",
    "BatchHost",
    "RestartCnt",
    "UserName",
    "Name",
    "WorkDir",
    "StdOut",
    "StdErr",
)
_NO_TASK = "4294967294"
_WIDEST = 10
_UNSET = ("", "(null)", "N/A")


def details(ask: Callable[[Sequence[str]], Reply], commands: Commands, job_id: str) -> Details:
    job_id = job_id.partition("_[")[0]  # an array's pending tasks go by the array's id
    reply = ask(["scontrol", *commands.on, "show", "job", job_id])
    first = re.match(r"JobId=(\d+)", reply.text)
    if not first:
        return Details(reply.complaint)
    text = re.sub(r"(?<=Time=)\d{10}\b", _as_date, reply.text)
    if not re.search(r"^ +StdOut=", text, re.MULTILINE):
        return Details(text)  # srun and salloc write to their terminal
    sluid = re.search(r"\bSLUID=(\S+)", text)
    for row in commands.job_fields(FIELDS, f"--jobs={job_id}", "--states=all"):
        if row[0] == first[1]:
            stdout, stderr = paths(row, sluid[1] if sluid else "")
            return Details(text, stdout, stderr)
    return Details(text)


def _as_date(epoch: re.Match[str]) -> str:
    return format_moment(int(epoch[0]), "%Y-%m-%dT%H:%M:%S")


def paths(cells: Sequence[str], sluid: str) -> tuple[str, str]:
    """The job's stdout and stderr, from a row of FIELDS."""
    job_id, array_id, task, host, restarts, user, name, folder, stdout, stderr = cells
    default = "slurm-%A_%a.out"
    if not task.isdecimal():
        task, array_id, default = _NO_TASK, job_id, "slurm-%j.out"
    # sbatch(1), FILENAME PATTERN, as they come out for the batch step.
    numbers = {"A": array_id, "a": task, "b": task[-1], "J": job_id, "j": job_id, "r": restarts}
    numbers |= {"n": "0", "t": "0"}
    words = {"N": host, "S": sluid, "s": "batch", "u": user, "x": name, "%": "%"}
    if stdout in _UNSET or stdout == join(folder, f"slurm-{job_id}.out"):  # 22.05's guess
        stdout = default
    if stderr in _UNSET or stderr == join(folder, f"slurm-{job_id}.out"):
        stderr = stdout
    return (
        join(folder, _expand(stdout, numbers, words)),
        join(folder, _expand(stderr, numbers, words)),
    )


def _expand(pattern: str, numbers: Mapping[str, str], words: Mapping[str, str]) -> str:
    if "\\" in pattern:  # a backslash turns the patterns off
        return re.sub(r"\\(.?)", r"\1", pattern)

    def value(found: re.Match[str]) -> str:
        width, letter = found.groups()
        if letter in numbers:
            return numbers[letter].zfill(min(int(width or 0), _WIDEST))
        return words.get(letter) or found[0]

    return re.sub(r"%(\d{0,9})(\D)", value, pattern)
