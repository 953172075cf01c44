"""What the start and the end of a burn-in's rounds do to a run."""

from msgspec.structs import replace

from hpcconsole.store import events, past
from hpcconsole.store.contents import Contents
from hpcconsole.store.model import BurnIn
from hpcconsole.store.replay import cases, progress

_OF_ONE_ROUND = (
    *("cases", "by_id", "steps", "jobs", "jobs_out", "live", "counts", "concluded"),
    *("sheets", "failed_builds", "undiagnosed", "allocations"),
)


def on_round_began(run: Contents, event: events.RoundBegan) -> None:
    fresh = Contents(run.id, run.created, run.settings, run.options)
    for name in _OF_ONE_ROUND:
        setattr(run, name, getattr(fresh, name))
    run.facts = {name: run.facts[name] for name in run.facts if name == "scheduler"}
    run.burn_in = BurnIn(event.number, event.ledger, event.ledger, past_cases=len(event.past))
    run.diagnosis = event.diagnosis
    cases.on_cases_added(run, event)
    for kept in event.past:
        definition = run.definitions[kept.case.definition]
        case = past.as_case(kept, len(run.cases), definition, run.settings)
        run.cases.append(case)
        run.by_id[case.id] = case


def on_rounds_ended(run: Contents, event: events.RoundsEnded) -> None:
    assert run.burn_in
    ledger, ending = event.ledger, event.ending
    run.burn_in = replace(run.burn_in, ledger=ledger, ending=ending, is_open=False)
    run.diagnosis = event.diagnosis
    for case, mark in past.final_marks(run.cases, ledger, event.diagnosis):
        case.last.finding = mark
        progress.recount(run, case)
