"""Gives a cause to each verdict of a format-1 run, which stored a sentence and at most a word.

This is the one place that reads hpcconsole's own sentences. They are those of the releases that
wrote format 1, so they cannot change any more.
"""

import re
from collections.abc import Mapping

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Cause
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import PASSED, Exit, Verdict, of_call
from hpcconsole.store.events import ConcludedInWords
from hpcconsole.store.model import Attempt, NodeHardware, Step

_BY_WORD: dict[str, Cause] = {
    "blocked": causes.Blocked(),
    "node failure": causes.NodeFailure(),
    "site": causes.SiteTrouble(),
    "refused": causes.SiteTrouble(),
    "files gone": causes.FilesGone(),
}
_NODE_UNUSABLE = re.compile(
    r"untested: (?P<node>\S+) is (?!still busy at the deadline)(?P<state>.+)"
)
_NODE_LACKS = re.compile(r"it needs (?P<lack>.+), which (?P<node>\S+) lacks")
_HARDWARE = re.compile(r"(?P<cpus>\d+) CPUs, (?P<memory>\d+)G(?P<rest>.*)")
_SITE_AT_SUBMIT = re.compile(r"cannot write to |(its later stage \S+ was )?no clear answer to ")
_UNEXPLAINED = re.compile(
    r"cleanup failed: |lost: job |its job was told to end|the scheduler started stage "
    r"|job \S* (was killed, or could not|ended with no record)"
)


def verdict_of(event: ConcludedInWords, attempt: Attempt) -> Verdict:
    """The sentence is kept, and is still what users are shown."""
    if event.status is Status.PASSED:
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
    sentence = event.reason.removeprefix(f"stage {step.name}: ") if step.name else event.reason
    if event.cause == "untested":
        match = _NODE_UNUSABLE.fullmatch(sentence)
        return causes.NodeUnusable(**match.groupdict()) if match else causes.Untested()
    if event.cause in _BY_WORD:
        return _BY_WORD[event.cause]
    if event.status is Status.CANCELLED:
        return causes.Cancelled()
    if step.exit and step.exit.said and not step.exit.stopped:
        return _own_call(event.status, step.exit)
    return _by_sentence(event.status, sentence)


def _own_call(status: Status, exit: Exit) -> Cause | None:
    """The sentence is the test's own and may be anything, so only its exit record counts."""
    called = of_call(exit)
    if called.status is status:
        return called.cause
    # Its cleanup or its job went wrong after the call.
    return causes.Failure() if status is Status.FAILED else causes.Unexplained()


def _by_sentence(status: Status, sentence: str) -> Cause:
    if status is Status.SKIPPED:
        match = _NODE_LACKS.fullmatch(sentence)
        return causes.NodeLacks(**match.groupdict()) if match else causes.Skip()
    if status is Status.FAILED:
        if sentence.startswith("it ran past its memory limit"):
            return causes.OutOfMemory()
        hung = sentence.startswith("it ran past its time limit")
        return causes.Hang() if hung else causes.Failure()
    if _SITE_AT_SUBMIT.match(sentence):
        return causes.SiteTrouble()
    return causes.Unexplained() if _UNEXPLAINED.match(sentence) else causes.Unrunnable()
