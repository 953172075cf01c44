"""Where a batch job's output goes. squeue gives the pattern; scontrol expands only some of it."""

import re
from collections.abc import Mapping, Sequence
from posixpath import join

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
