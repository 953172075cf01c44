"""The log lines that explain a failure."""

import re

from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.base.text import clean, decode, one_line

_TROUBLE = lazy_regex(
    r"error|fail|fatal|abort|denied|not found|no such|cannot|unable|invalid|killed|fault|requires",
    re.IGNORECASE,
)
# What a launcher says after a rank has failed, whatever the cause.
_AFTERMATH = lazy_regex(
    r"srun: error: .*task.*: (Exited|Terminated|Killed)|.*STEP \S+ ON .*CANCELLED"
)


def telling_lines(stdout: bytes, stderr: bytes) -> list[str]:
    """The last few lines that speak of trouble, or else just the last few."""
    out, err = _last_lines(stdout), _last_lines(stderr)
    of_trouble = list(dict.fromkeys(filter(_TROUBLE.search, out + err)))
    lines = of_trouble or err or out
    causes = [line for line in lines if not _AFTERMATH.match(line)]
    return [one_line(line, 300) for line in (causes or lines)[-5:]]


def _last_lines(data: bytes) -> list[str]:
    """Without blank lines and rules."""
    return [line for line in clean(decode(data[-16384:])).split("\n") if line.strip("-=* \t")]
