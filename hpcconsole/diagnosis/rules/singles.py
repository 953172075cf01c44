"""A test that runs on each node by itself."""

from collections import defaultdict

from msgspec.structs import replace

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.rules import wrongs
from hpcconsole.diagnosis.rules.devices import node_or_devices
from hpcconsole.diagnosis.weighing import RETESTS, Weight


def examine(exam: Examination) -> None:
    trials_of = defaultdict(list)
    for trial in exam.trials:
        if trial.nodes[0] in exam.tainted or trial.nodes[0] in exam.watched:
            trials_of[trial.nodes[0]].append(trial)
    for node, trials in trials_of.items():
        if not (weight := _weigh(exam, node, trials)):
            continue
        for _ in range(weight.more):
            exam.planner.ask([node], Purpose.SUSPECT, trials[0], (node,))
        if weight.symptom:
            exam.findings += node_or_devices(exam, node, weight)
        elif weight.more:
            wrongs.leave_pending(exam, [node])
        else:
            wrongs.note_hiccup(exam, [node], weight)


def _weigh(exam: Examination, node: str, trials: list[Trial]) -> Weight | None:
    off = [trial for trial in trials if trial in exam.off]
    if failures := [trial for trial in off if trial.broke]:
        weight = _weigh_failures(exam, trials, failures)
        if not weight.cleared:
            return weight
    elif len(off) == 1 and purpose_of(off[0]) is Purpose.CONTROL:
        return None  # retesting every control that hiccups would never end
    return exam.weigh(trials) if any(map(exam.tells, trials)) else None


def _weigh_failures(exam: Examination, trials: list[Trial], failures: list[Trial]) -> Weight:
    """A failure that does not come again is still a failure, unless many met it at one moment."""
    runs = [trial for trial in trials if exam.tells(trial)]
    retests = sum(purpose_of(trial) is Purpose.SUSPECT for trial in runs)
    more = max(0, RETESTS - retests) if exam.may_add_to(trials) else 0
    own = [trial for trial in failures if trial not in exam.crowd]
    if not own and retests and not more:
        return Weight(runs)
    weight = wrongs.failures_of(runs, own or failures, confirmed=bool(own) and not more)
    return replace(weight, more=more)
