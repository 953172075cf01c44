"""What it takes to show a fault again, and whether a run does that."""

import math
from collections.abc import Hashable

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.open_fault import Length, OpenFault
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Scope, Symptom
from hpcconsole.store.state import Run
from hpcconsole.store.values import Options

_MAY_BE_MISSED = 0.01
_RAREST = 0.29  # of the runs, which makes 14 of them
_SHOWINGS = 3  # that a burn-in leaves time for
_USUALLY_FOUND = 0.1  # a loss that no default limit lets through
_OF_ONE_PLACE = (Kind.NODE, Kind.DEVICE, Kind.LINK)


def of(finding: Finding, run_id: str, options: Options, burn_in: Run | None) -> OpenFault:
    """`options` are that run's, and `burn_in` is that run, if it is one."""
    is_relative = finding.basis in (Basis.PEERS, Basis.HISTORY)
    oddities = finding.oddities if finding.symptom is Symptom.DIFFERS and is_relative else ()
    is_a_tie = any(each.sharing + each.peers == len(finding.nodes) for each in oddities)
    measure = finding.measure if is_relative else None
    return OpenFault(
        test=finding.test,
        run=run_id,
        nodes=finding.nodes,
        measure=measure,
        width=len(finding.reproduce_on) or 1,
        at_scale=finding.scope is Scope.AT_SCALE,
        threshold=options.threshold if measure else None,
        oddities=() if is_a_tie else oddities,
        together=hostlist.fold(finding.nodes) if is_a_tie else "",
        runs_to_show=1 if burn_in else runs_to_show(finding),
        burn_in=_length(finding, burn_in) if burn_in else None,
    )


def likeness(fault: OpenFault) -> Hashable:
    """Equal for faults that take about the same to show, so that the latest stands for all."""
    measure = fault.measure
    figure = measure and (measure.metric, measure.series, round(math.log2(fault.loss or 1)))
    facts = tuple((each.name, each.value) for each in fault.oddities)
    how = fault.runs_to_show > 1, bool(fault.burn_in), fault.at_scale, fault.threshold
    return fault.test, figure, facts, fault.together, how


def are_met(fault: OpenFault, later: Options, size: int, finder: Options) -> bool:
    """Whether a later run of the test, with these options and this size, would have shown it."""
    if fault.burn_in and not is_long_enough(later, fault.burn_in):
        return False
    if any(each.run == fault.run and each.test == fault.test for each in later.open_faults):
        return True  # it knew of the fault, and has made up for what its options lack
    needs_others = fault.measure or fault.oddities or fault.together or fault.at_scale
    is_too_small = size <= 2 * len(fault.nodes) or size < fault.width
    if needs_others and is_too_small and (later.nodes or later.sample):
        return False  # most of its nodes may have had the fault
    if fault.runs_to_show > 1:
        return has_rounds_enough(later, fault)
    if not fault.loss or later.threshold == finder.threshold:
        return True
    return (later.threshold or _USUALLY_FOUND) <= min(fault.loss / 2, fault.threshold or 1)


def is_long_enough(options: Options, length: Length) -> bool:
    """A burn-in ends with its rounds or its duration, whichever comes first."""
    too_few_rounds = 0 < options.repeat < length.rounds
    too_short = 0 < options.duration < length.seconds
    return options.burns_in and not (too_few_rounds or too_short)


def has_rounds_enough(options: Options, fault: OpenFault) -> bool:
    """Whether it is a burn-in whose rounds alone would show a fault that comes and goes."""
    return is_long_enough(options, Length(fault.runs_to_show, seconds=0))


def runs_to_show(finding: Finding) -> int:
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
    for unit in (3600, 60):
        if seconds > 2 * unit:
            return unit * math.ceil(seconds / unit)
    return math.ceil(seconds)
