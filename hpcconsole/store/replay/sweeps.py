"""What the events about nodes and their diagnosis do to a run."""

from msgspec.structs import replace

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.marks import marks
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict, untested
from hpcconsole.store import events
from hpcconsole.store.contents import Contents
from hpcconsole.store.replay import progress


def on_facts_seen(run: Contents, event: events.FactsSeen) -> None:
    for name, value in event.facts.items():
        run.facts.setdefault(name, {}).setdefault(value, set()).update(event.nodes)


def on_sheet_added(run: Contents, event: events.SheetAdded) -> None:
    run.sheets.append(event.sheet)


def on_hardware_seen(run: Contents, event: events.HardwareSeen) -> None:
    run.hardware |= {node: kind for kind, nodes in event.kinds.items() for node in nodes}
    run.nodes |= {node: hardware for hardware, nodes in event.described for node in nodes}
    run.topology, run.unusable = event.topology, event.unusable
    run.left_out = event.left_out


def on_check_planned(run: Contents, event: events.CheckPlanned) -> None:
    run.later, run.omitted, run.partners = event.later, event.omitted, tuple(event.partners)
    run.nodes |= event.partners


def on_judged(run: Contents, event: events.Judged) -> None:
    run.judged_anew = run.undiagnosed = False
    if run.burn_in:
        run.burn_in = replace(run.burn_in, own_diagnosis=event.diagnosis)
    if run.round <= 1:  # one round's must not take the place of that of all before it
        run.diagnosis = event.diagnosis
    marked = marks(event.diagnosis)
    # The retests that confirmed a fault still show it after a rerun has cleared the node.
    earlier = marks(Diagnosis(findings=event.diagnosis.cleared))
    for case in run.cases:
        mark = marked.get(case.id) or (earlier.get(case.id) if case.retest else None)
        last = case.last
        if mark or last.finding:
            last.finding = mark if last.status is Status.PASSED else None
            progress.recount(run, case)


def on_diagnosed_in_words(run: Contents, event: events.DiagnosedInWords) -> None:
    allowed = run.options.allow_untested
    found = {key: untested(causes.Doubt(why), allowed=allowed) for key, why in event.doubts.items()}
    found |= {
        key: Verdict(Status.FAILED, causes.Outlier(why)) for key, why in event.outliers.items()
    }
    for case in run.cases:
        if case.last.finding or case.id in found:
            case.last.finding = found.get(case.id)
            progress.recount(run, case)
    run.undiagnosed = False
