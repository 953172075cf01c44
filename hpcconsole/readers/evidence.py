"""The log lines that explain a failure."""

import re

from hpcconsole.base.text import clean, decode, one_line

_TROUBLE = re.compile(
    r"error|fail|fatal|abort|denied|not found|no such|cannot|unable|invalid|killed|fault|requires",
    re.IGNORECASE,
)
# What a launcher says after a rank has failed, whatever the cause.
_AFTERMATH = re.compile(
    r"srun: error: .*task.*: (Exited|Terminated|Killed)|.*STEP \S+ ON .*CANCELLED"
)


def telling_lines(stdout: bytes, stderr: bytes) -> list[str]:
    """The last few lines that speak of trouble, or else just the last few."""
    out, err = (
        [line for line in clean(decode(data[-16384:])).split("\n") if line.strip("-=* \t")]
        for data in (stdout, stderr)
    )
    lines = list(dict.fromkeys(filter(_TROUBLE.search, out + err))) or err or out
    lines = [line for line in lines if not _AFTERMATH.match(line)] or lines
    return [one_line(line, 300) for line in lines[-5:]]
