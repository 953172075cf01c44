"""What OSU, MPI libraries and launchers say outside the tables.

No pass rests on these phrases. They word a failure, and they fail a whole table whose program
died afterwards when there is no exit code to show it.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

_TIME = r"(\d+(?:\.\d+)?) ms"
_INIT = re.compile(rf"nprocs: (\d+), min: {_TIME}, max: {_TIME}, avg: {_TIME}")
_HELLO = re.compile(r"This is a test with (\d+) processes")
_LIMITED = re.compile(r"(?:Limiting|Continuing with) max message size (?:to:|of) (\d{1,20})")
_INVALID_DATA = re.compile(r"DATA VALIDATION ERROR|^FAILED:|FAILED: .{0,200}(?:validat|datatypes)")
# The search is several times as fast if each alternative starts with a letter.
_CRASH = re.compile(
    r"Signal: \w.{0,80}\(\d+\)"
    r"|Caught (?:error: .{0,80})?signal \d+.*|caught (?:error: .{0,80})?signal \d+.*"
    r"|exited on (?:signal|SIGNAL:) \d+[^.]*|died from (?:signal|SIGNAL:) \d+[^.]*"
    r"|KILLED BY (?:signal|SIGNAL:) \d+[^.]*|exiting improperly"
    r"|BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES|Segmentation fault|stack smashing"
    r"|Bus error|Illegal instruction|\(core dumped\)"
    r"|: line \d+: +\d+ (?:Killed|Aborted|Terminated)"
    r"|MPI_ABORT was invoked|called MPI_Abort|An error occurred in MPI_\w+"
    r"|Fatal error in \w{0,20}MPI\w+|Fatal error in internal_\w+"
    r"|returned a non-zero exit code|exited with non-zero status"
    r"|srun: error: \S+ tasks? \S+ (?!Exited).*|CANCELLED AT .*|PBS: job killed.*"
    r"|Detected \d+ oom.kill event|Node failure on \S+"
)
_KILLED_IN_A_SHELL = ("Killed", "Aborted", "Terminated")  # each as a whole line
_EXITED = re.compile(
    r"Exited with exit code [1-9]\d*|rank \d+ exited with code [1-9]\d*"
    r"|srun: error: Unable to (?:create (?:job )?step|allocate resources|confirm allocation).*"
    r"|execve\(\): .*|execvp error on file .*|was unable to (?:launch|find) the specified .*"
    r"|There are not enough slots available"
    r"|osu_\w+: (?:command not found|No such file|Permission denied|error while loading shared).*"
)
_COMPLAINT = re.compile(
    r"This test requires .*|[Ii]nvalid option.*|\bE(?:RROR|rror): .*|OPAL ERROR.*"
    r"|(?:\b\w+ ){0,3}[Ss]upport (?:is )?[Nn]ot [Ee]nabled.*|Benchmark Does Not Support.*"
    r"|Invalid Accel Type.*"
)
_MAY_COMPLAIN = re.compile(r"requires|nvalid|ERROR|Error:|upport")  # which is quick to rule out
_MOST_LIMITS = 100
KEYWORDS = (
    *("nprocs: ", "a test with", "max message size", "FAILED:", "ERROR", "Error: "),
    *("ignal", "SIGNAL:", "exiting improperly", "BAD TERMINATION", "Segmentation", "smashing"),
    *("Bus error", "Illegal instr", "core dumped", *_KILLED_IN_A_SHELL, "MPI_ABORT", "MPI_Abort"),
    *("error occurred in", "Fatal error in", "non-zero", "srun: error", "CANCELLED AT", "PBS: job"),
    "Node failure on",
    *("kill event", "xited with ", "execv", "was unable to", "enough slots", "osu_"),
    *("test requires", "nvalid option", "nvalid Accel", "upport"),
)
"""Each line that the patterns above find holds one. `Messages` needs no others."""
_KEYWORD = re.compile("|".join(map(re.escape, KEYWORDS)))


@lru_cache(maxsize=64)
def may_be_one(line: str) -> bool:
    """For titles and headers, which are the same in each case of a sweep."""
    return bool(_KEYWORD.search(line))


@dataclass
class Messages:
    crash: str = ""
    exited: str = ""
    """A launcher's report of a rank's exit code, or of a program that it could not start."""
    complaint: str = ""
    invalid_data: bool = False
    size_limits: set[int] = field(default_factory=set)
    """Largest sizes that OSU said it had settled for, to stay within its memory limit."""
    summary: dict[str, float] = field(default_factory=dict)
    """The results of osu_init and osu_hello, which are no table."""

    def read(self, line: str) -> bool:
        """Returns whether the line is a start-up benchmark's result."""
        if ("FAILED" in line or "VALIDATION" in line) and _INVALID_DATA.search(line):
            self.invalid_data = True
        if line in _KILLED_IN_A_SHELL:
            self.crash = self.crash or line
        elif found := _CRASH.search(line):
            self.crash = self.crash or found[0]
        elif found := _EXITED.search(line):
            self.exited = self.exited or found[0]
        elif _MAY_COMPLAIN.search(line) and (found := _COMPLAINT.search(line)):
            self.complaint = self.complaint or found[0]
        elif (found := _LIMITED.search(line)) and len(self.size_limits) < _MOST_LIMITS:
            self.size_limits.add(int(found[1]))
        elif found := _INIT.search(line) or _HELLO.search(line):
            keys = ("nprocs", "min_ms", "max_ms", "avg_ms")
            self.summary = dict(zip(keys, map(float, found.groups()), strict=False))
            return True
        return False
