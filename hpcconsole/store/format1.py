"""Gives a cause to each verdict of a format-1 run, which stored a sentence and at most a word.

This is the one place that reads hpcconsole's own sentences. They are those of the releases that
wrote format 1, so they cannot change any more.
"""

import re
from collections.abc import Mapping

import msgspec

from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Cause
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import PASSED, Exit, Verdict, of_call
from hpcconsole.store.events import ConcludedInWords
from hpcconsole.store.model import Attempt, NodeHardware, Step

# For each word, or else each status: how the sentences begin. A group fills the field of its name.
_SENTENCES: dict[str, dict[str, type[Cause]]] = {
    "untested": {
        r"untested: (?P<node>\S+) is (?P<state>(?!still busy at the).+)": causes.NodeUnusable,
        r"untested: (?P<why>.+)": causes.UntestedInWords,
    },
    "blocked": {
        r"it needs (?P<case>\S+), which did not pass \((?P<status>\w+)\)": causes.NeedsUnmet,
    },
    "node failure": {r"a node failed under job (?P<job>\S*) \((?P<nodes>\S*)\)": causes.NodeDied},
    "refused": {r"job (?P<job>\S*) was not let onto its node: (?P<why>.*)": causes.Refused},
    "site": {
        r"the scheduler suspended its job while it measured": causes.MeasuredWhileSuspended,
        r"the scheduler suspended its job": causes.Suspended,
        r"the scheduler did not answer": causes.SchedulerSilent,
        r"No space left": causes.DiskFull,
        r"its job was preempted": causes.Preempted,
        r"job (?P<job>\S*) was preempted": causes.Preempted,
        r"job (?P<job>\S*) was interrupted and requeued": causes.Requeued,
    },
    Status.SKIPPED: {r"it needs (?P<lack>.+), which (?P<node>\S+) lacks$": causes.NodeLacks},
    Status.FAILED: {
        r"it ran past its time limit": causes.Hang,
        r"it ran past its memory limit": causes.OutOfMemory,
        r"exit code (?P<code>\d+)": causes.ExitCode,
    },
    Status.ERROR: {
        # The first release had no word for the site's trouble.
        r"job (?P<job>\S*) was preempted": causes.Preempted,
        r"job (?P<job>\S*) was interrupted and requeued": causes.Requeued,
        r"job (?P<job>\S*) ran out of time before": causes.JobOutOfTime,
        r"cannot write to |(its later stage \S+ was )?no clear answer to ": causes.SiteTrouble,
        r"it can never run: (?P<why>.*)": causes.NeverRuns,
        r"cleanup failed: |lost: job |its job was told to end": causes.Unexplained,
        r"job \S* (was killed|ended with no record)": causes.Unexplained,
        r"the scheduler started stage ": causes.Unexplained,
    },
}
_OTHERWISE: dict[str, type[Cause]] = {
    "untested": causes.Untested,
    "blocked": causes.Blocked,
    "node failure": causes.NodeFailure,
    "refused": causes.SiteTrouble,
    "site": causes.SiteTrouble,
    "files gone": causes.FilesGone,
    Status.SKIPPED: causes.Skip,
    Status.FAILED: causes.Failure,
    Status.ERROR: causes.Unrunnable,
    Status.CANCELLED: causes.Cancelled,
}
_HARDWARE = lazy_regex(r"(?P<cpus>\d+) CPUs, (?P<memory>\d+)G(?P<rest>.*)")


def verdict_of(event: ConcludedInWords, attempt: Attempt) -> Verdict:
    """The sentence is kept, and is still what users are shown."""
    if event.status is PASSED.status:  # going through the enum would show in a large run
        return Verdict(Status.PASSED, causes.Remark(event.reason)) if event.reason else PASSED
    return Verdict(event.status, _cause(event, attempt.current), sentence=event.reason)


def nodes_of(kinds: Mapping[str, str]) -> dict[str, NodeHardware]:
    """From each node's description in words, such as "64 CPUs, 512G, ib,rack1, gpu:4"."""
    parsed = {words: _hardware(words) for words in set(kinds.values())}
    return {node: parsed[words] for node, words in kinds.items()}


def _hardware(words: str) -> NodeHardware:
    match = _HARDWARE.fullmatch(words)
    if not match:
        return NodeHardware()
    rest = match["rest"].split(", ")
    counted = (re.fullmatch(r"(.+):(\d+)", item) for item in rest)
    gres = {found[1]: int(found[2]) for found in counted if found}
    features = (name for item in rest if ":" not in item for name in item.split(","))
    return NodeHardware(
        cpus=int(match["cpus"]),
        memory=int(match["memory"]) << 30,
        gpus=gres.get("gpu", 0),
        gpu_model=",".join(name[4:] for name in gres if name.startswith("gpu:")),
        features=tuple(sorted(filter(None, features))),
    )


def _cause(event: ConcludedInWords, step: Step) -> Cause | None:
    group = event.cause or event.status
    exit = step.exit
    is_plain = group in (Status.FAILED, Status.ERROR, Status.SKIPPED)
    if is_plain and exit and exit.said and not exit.stopped:
        return _own_call(event.status, exit)
    sentence = event.reason.removeprefix(f"stage {step.name}: ")
    for pattern, cause in _SENTENCES.get(group, {}).items():
        if match := re.match(pattern, sentence):
            return msgspec.convert(match.groupdict(), cause, strict=False)
    return _OTHERWISE.get(group, causes.Unexplained)()


def _own_call(status: Status, exit: Exit) -> Cause | None:
    """The sentence is the test's own and may be anything, so only its exit record counts."""
    called = of_call(exit)
    if called.status is status:
        return called.cause
    # Its cleanup or its job went wrong after the call.
    return causes.Failure() if status is Status.FAILED else causes.Unexplained()
