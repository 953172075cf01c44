"""Parses PBS's replies. Always text: its JSON is at times invalid, and at times incomplete."""

import re

from hpcconsole.backends.base import TIMED_OUT
from hpcconsole.backends.model import Answer, Submitted
from hpcconsole.base.text import decode, one_line
from hpcconsole.shell.protocol import Reply

Record = dict[str, str]

# The headings of records.
JOB = "Job Id: "
QUEUE = "Queue: "
SERVER = "Server: "
RESERVATION = "Resv ID: "
VNODE = ""
RESOURCE = "Resource "

NO_HISTORY = "not configured to maintain job history"

_ID_LINE = re.compile(r"^(\d+(?:\[\])?\.[\w.-]+)[ \r]*$", re.MULTILINE | re.ASCII)
_LIMIT = re.compile(r"would exceed|Maximum number of jobs")
_NO_ANSWER = re.compile(
    r"cannot connect to server|Connection (refused|reset|timed out)|Communication failure"
    r"|End of File|Premature end|Protocol (error|failure)|Server shutting down|Broken pipe",
    re.IGNORECASE,
)
_GONE = re.compile(
    r"Unknown Job Id|Job has finished|finished array subjob|invalid for state of job"
    r"|already in progress",
    re.IGNORECASE,
)


def records(text: str, heading: str) -> dict[str, Record]:
    """The `key = value` lines under each heading. PBS escapes a newline within a value."""
    found: dict[str, Record] = {}
    record: Record = {}
    for line in text.replace("\n\t", "").split("\n"):
        key, equals, value = line.partition(" = ")
        key, value = key.strip(), value.strip()
        if equals and key in record and value.startswith("["):  # a limit has a line an entry
            record[key] += f",{value}"
        elif equals:
            record[key] = value
        elif line.startswith(heading) and line[:1].strip():
            record = found.setdefault(line.removeprefix(heading).strip(), {})
    return {name: record for name, record in found.items() if record}


def job_ids(text: str) -> list[str]:
    return list(dict.fromkeys(_ID_LINE.findall(text)))


def submitted(reply: Reply) -> Submitted:
    ids = job_ids(reply.text)
    if reply.code == 0 and len(ids) == 1:
        return Submitted(Answer.ACCEPTED, ids[0], one_line(decode(reply.stderr)))
    words = reply.complaint
    if "usage: qsub" in (said := decode(reply.stderr)):
        words = one_line(said.partition("usage: qsub")[0]) or "qsub does not take these options"
    # qsub exits with the low byte of PBS's error number, so 137 may be that or a kill.
    killed = reply.code > 128 and not reply.stderr.strip()
    if reply.code in (0, TIMED_OUT) or killed or _NO_ANSWER.search(words):
        return Submitted(Answer.UNCLEAR, message=words)
    return Submitted(Answer.BUSY if _LIMIT.search(words) else Answer.REJECTED, message=words)


def limits_a_resource(message: str) -> bool:
    """A limit on the sum over queued jobs, which one job alone may be over."""
    return "limit on resource" in message


def forbids_arrays(answer: Submitted) -> bool:
    """Whether a refusal is about arrays, or about being rerunnable, which an array always is."""
    words = re.search(r"array|re-?runn?able|sub-?jobs", answer.message, re.IGNORECASE)
    return answer.answer is Answer.REJECTED and bool(words)


def only_missed_jobs(reply: Reply) -> bool:
    """Whether a command's only complaints are of jobs that have ended."""
    lines = [line for line in decode(reply.stderr).split("\n") if re.match(r"q\w+:", line)]
    if reply.code == TIMED_OUT:
        return False
    return all(map(_GONE.search, lines)) if lines else reply.code == 0


def is_torque(version: Reply) -> bool:
    """Torque answers `qstat --version` with `Version: 6.1.3`, older ones on stderr."""
    words = version.text + decode(version.stderr)
    return bool(re.search(r"^version: *\d", words, re.IGNORECASE | re.MULTILINE))


def short_host(name: str) -> str:
    """Without its domain. An address stays whole."""
    return name if re.fullmatch(r"[\d.]+", name) else name.partition(".")[0]
