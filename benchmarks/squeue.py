"""Prints what squeue would for many running jobs, in hpcconsole's format or in turm's.

Usage: squeue.py COUNT SQUEUE-ARGUMENT...
"""

import re
import sys

LETTERS = {
    "i": "jobid",
    "u": "username",
    "T": "state",
    "P": "partition",
    "D": "numnodes",
    "M": "timeused",
    "l": "timelimit",
    "N": "nodelist",
    "r": "reason",
    "e": "endtime",
    "j": "name",
}


def main(count, *words):
    values = {
        **dict.fromkeys(("jobid", "arrayjobid"), "{id}"),
        **dict.fromkeys(("stdout", "stderr"), "/dev/null"),
        "name": "solver-{n}",
        "username": "user{user}",
        "state": "RUNNING",
        "statecompact": "R",
        "partition": "debug",
        "numnodes": "1",
        "timeused": "1:02:03",
        "timelimit": "4:00:00",
        "nodelist": "n{node}",
        "reason": "None",
        "tres-alloc": "cpu=4,mem=1G,node=1",
        "command": "/home/user{user}/solve.sh",
        "workdir": "/home/user{user}",
    }
    layout = words[-1].removeprefix("--format=")
    if "--Format" in words:
        fields = (field.partition(":") for field in words[words.index("--Format") + 1].split(","))
        row = "".join(values.get(name.lower(), "N/A") + end for name, _, end in fields)
    else:
        row = re.sub(r"%(\w)", lambda letter: values.get(LETTERS[letter[1]], "N/A"), layout)
    for n in range(int(count)):
        print(row.format(id=1_000_000 + n, n=n, user=n % 300, node=n % 2000))


if __name__ == "__main__":
    main(*sys.argv[1:])
