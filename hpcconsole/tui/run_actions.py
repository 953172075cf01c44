"""Rerun, retest and cancel: what several screens can do to a run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.api.options import parse_fields, yes_or_no
from hpcconsole.api.user import Declined
from hpcconsole.base.errors import BadInput
from hpcconsole.base.hostlist import fold
from hpcconsole.base.text import count
from hpcconsole.diagnosis.status import LIVE, Status
from hpcconsole.tui import checking
from hpcconsole.tui.dialogs import Confirm, Form
from hpcconsole.tui.host import Host

if TYPE_CHECKING:
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run


ASK_ABOVE = 36
"""So many cases start at one key. More are asked about first."""


class How(NamedTuple):
    same_nodes: bool = False
    retries: int = 0


_AS_BEFORE = How()


def rerun(
    host: Host,
    cases: Sequence[CaseRun] | None,
    started: Callable[[], object] = lambda: None,
    how: How = _AS_BEFORE,
) -> None:
    """None stands for every failed case. It asks first if there are many."""
    run, session = host.selection.run, host.session
    if not run:
        return
    run_id, client = run.id, session.client
    # History opens the runs of every cluster, and the console's flags are meant for one.
    flags = client.flags if session.is_here(run.settings) else {}

    def work() -> str:
        handle = session.handle(run_id)
        try:
            again = handle.rerun(
                cases,
                tests=client.tests,
                flags=flags,
                same_nodes=how.same_nodes,
                retries=how.retries,
                ask_above=ASK_ABOVE,
            )
        except Declined:
            return "Not rerun."
        if again:
            session.follow(handle)
            host.from_thread(started)
            return f"Rerunning {count(again, 'case')}."
        if cases is None and handle.resume(tests=client.tests, flags=flags):
            session.follow(handle)
            return "Going on where it was cancelled."
        return (
            "No case has failed." if cases is None else "Only a case that has ended can be rerun."
        )

    host.background(work, host.tell)


def rerun_with(
    host: Host, cases: Sequence[CaseRun], started: Callable[[], object] = lambda: None
) -> None:
    """Asks for the options of `hpcconsole rerun` first."""

    def parsed(values: list[str]) -> How:
        same_nodes, retries = map(str.strip, values)
        try:
            on_the_same = yes_or_no(same_nodes or "no")
        except ValueError as error:
            raise BadInput(f"Same nodes: {error}.") from None
        return How(on_the_same, parse_fields({"retries": retries}).get("retries", 0))

    if cases:
        fields = {"Same nodes": ("yes", "(no)"), "Retries": ("", "(none)")}
        host.push_screen(
            Form(f"Rerun {count(len(cases), 'case')}", fields, check=parsed),
            lambda values: rerun(host, cases, started, parsed(values)) if values else None,
        )


def retest(host: Host, nodes: Sequence[str], started: Callable[[], object]) -> None:
    """After a check, checks them against its healthy nodes. Or else reruns their cases."""
    run = host.selection.run
    if not (run and nodes):
        host.tell("Nothing to retest there. C checks the machine.")
        return
    if run.options.check and run.finished and host.session.is_here(run.settings):
        level = "full" if run.options.check == "burn" else run.options.check
        checking.start(host, level, {"nodes": fold(nodes)})
        return

    def found(cases: list[CaseRun]) -> None:
        if cases:
            rerun(host, cases, started, How(same_nodes=True))
        else:
            host.tell("No case of this run was there. C checks the marked nodes.")

    host.read_run(lambda: _cases_to_retest(run, set(nodes)), found)


def _cases_to_retest(run: Run, nodes: set[str]) -> list[CaseRun]:
    """Without the large groups that passed: one node is no reason to take the whole machine."""
    cases = []
    for case in run.cases:
        own = case.nodes or case.last.nodes
        if case.retest or nodes.isdisjoint(own):
            continue
        if len(own) <= 2 or case.status is not Status.PASSED or nodes.issuperset(own):
            cases.append(case)
    return cases


def cancel(host: Host, cases: Sequence[CaseRun]) -> None:
    """Picking every case cancels the whole run, and so its retests too."""
    run, session = host.selection.run, host.session
    live = [case for case in cases if case.status in LIVE]
    if not (run and live):
        host.tell("Nothing to cancel there. `a` marks every case.")
        return
    run_id, picked = run.id, set(cases)
    whole_run = all(case in picked for case in run.cases)

    def work() -> None:
        forced = session.handle(run_id).cancel(
            None if whole_run else live, stored=lambda: session.follow(session.handle(run_id))
        )
        if forced:
            host.from_thread(host.warn, f"{forced.why} {forced.outcome}")

    question = cancel_question("case", [case.id for case in live], len(live))
    host.push_screen(
        Confirm("Cancel", question), lambda yes: host.background(work) if yes else None
    )


def cancel_question(noun: str, names: Sequence[str], total: int) -> str:
    some = ", ".join(names[:5])
    if len(names) > 5:
        some += ", …"
    return f"Cancel {count(total, noun)}?\n{some}"
