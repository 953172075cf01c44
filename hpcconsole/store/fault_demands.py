"""What it takes to show a fault again, and whether a run does that."""

import math

from hpcconsole.diagnosis.open_fault import Length, OpenFault
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Scope, Symptom
from hpcconsole.store.state import Run
from hpcconsole.store.values import Options

_MAY_BE_MISSED = 0.01
_RAREST = 0.29  # of the runs, which makes 14 of them
_SHOWINGS = 3  # that a burn-in leaves time for
_USUALLY_FOUND = 0.1  # a loss that no default limit lets through
_OF_ONE_PLACE = (Kind.NODE, Kind.DEVICE, Kind.LINK)


def of(finding: Finding, run_id: str, burn_in: Run | None) -> OpenFault:
    """`burn_in` is that run, if it is one."""
    is_at_scale = finding.scope is Scope.AT_SCALE and finding.kind is Kind.NODE
    return OpenFault(
        test=finding.test,
        run=run_id,
        nodes=finding.nodes,
        metric=finding.measure.metric if finding.measure else "",
        loss=_loss(finding),
        runs_to_show=1 if burn_in else _runs_to_show(finding),
        fine_up_to=finding.fine_up_to if is_at_scale else 0,
        burn_in=_length(finding, burn_in) if burn_in else None,
    )


def are_met(fault: OpenFault, later: Options, finder: Options) -> bool:
    """Whether a later run of the test, with these options, would have shown it."""
    if fault.burn_in and not is_long_enough(later, fault.burn_in):
        return False
    if any(each.run == fault.run and each.test == fault.test for each in later.open_faults):
        return True  # it knew of the fault, and has made up for what its options lack
    if fault.runs_to_show > 1:
        return later.burns_in and later.repeat not in range(1, fault.runs_to_show)
    if not fault.loss or later.threshold == finder.threshold:
        return True
    return (later.threshold or _USUALLY_FOUND) <= fault.loss / 2


def is_long_enough(options: Options, length: Length) -> bool:
    """A burn-in ends with its rounds or its duration, whichever comes first."""
    too_few_rounds = 0 < options.repeat < length.rounds
    too_short = 0 < options.duration < length.seconds
    return options.burns_in and not (too_few_rounds or too_short)


def _loss(finding: Finding) -> float:
    measure = finding.measure
    is_relative = finding.basis in (Basis.PEERS, Basis.HISTORY)
    if not (is_relative and measure and measure.value is not None and measure.expected):
        return 0
    return abs(measure.value / measure.expected - 1)


def _runs_to_show(finding: Finding) -> int:
    is_unsteady = finding.symptom in (Symptom.SOMETIMES_SLOW, Symptom.FAILED, Symptom.HUNG)
    if not (is_unsteady and finding.kind in _OF_ONE_PLACE and 0 < finding.shown < finding.runs):
        return 1
    # The first run was picked for showing it, so only the others tell how often it does.
    share = max(_RAREST, (finding.shown - 1) / (finding.runs - 1))
    return math.ceil(math.log(_MAY_BE_MISSED) / math.log(1 - share))


def _length(finding: Finding, run: Run) -> Length | None:
    """None if it was there from the start, and in most rounds."""
    if not run.burn_in or (total := run.burn_in.ledger.counted) < 2:
        return None
    shown = finding.rounds
    if shown.first == 1 and 2 * shown.count > total and not finding.warming:
        return None
    rounds = total
    if shown.count:
        between = (total - shown.first + 1) / shown.count
        rounds = min(total, math.ceil(shown.first + _SHOWINGS * between))
    seconds = _rounded_up(run.burn_in.ledger.seconds * rounds / total)
    return Length(rounds, min(seconds, run.options.duration or seconds))


def _rounded_up(seconds: float) -> int:
    """To what one would type."""
    unit = max(each for each in (1, 60, 3600) if each == 1 or seconds > 2 * each)
    return unit * math.ceil(seconds / unit)
