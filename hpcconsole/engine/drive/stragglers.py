"""Keeps a few nodes from holding up a burn-in's rounds, in which the others would cool."""

from collections.abc import Sequence

from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.experiments import Experiment, Purpose
from hpcconsole.diagnosis.results import Kind, Symptom
from hpcconsole.diagnosis.standings import accuses
from hpcconsole.engine.drive.context import Context
from hpcconsole.store.state import Run

_MOST_HANGS = 3


def not_worth_a_wait(run: Run, busy: set[str]) -> set[str]:
    """Of the busy nodes. With a number of rounds to do, each is waited for once."""
    if run.options.duration or not run.burn_in:
        return busy
    records = run.burn_in.before.nodes
    return {node for node in busy & records.keys() if records[node].missed.last == run.round - 1}


def would_tell_nothing_new(run: Run, experiments: Sequence[Experiment]) -> bool:
    """Whether these retests are all of single nodes that earlier rounds found bad in that test."""
    if not (experiments and run.round > 1 and run.diagnosis):
        return False
    known = {(each.test, each.nodes) for each in run.diagnosis.findings if accuses(each)}
    suspects = (each for each in experiments if each.ticket.purpose is not Purpose.CONTROL)
    return all((each.test, each.nodes) in known for each in suspects)


def leave_out_hanging_nodes(context: Context) -> None:
    """At the start of a round. Each hang makes it last for a whole time limit."""
    findings = context.run.diagnosis.findings if context.run.diagnosis else ()
    hanging = {
        each.nodes[0]
        for each in findings
        if each.confirmed and each.kind is Kind.NODE and each.symptom is Symptom.HUNG
        if each.rounds.count >= _MOST_HANGS
    }
    for attempt in list(context.run.live):
        nodes = attempt.case.nodes
        if len(nodes) <= 2 and (own := hanging.intersection(nodes)):  # a group needs all its own
            cause = causes.NodeUnusable(min(own), "left out, since it keeps hanging")
            context.conclude(attempt, verdict.untested(cause, allowed=True))
