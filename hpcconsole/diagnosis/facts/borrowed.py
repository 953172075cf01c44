"""A few repaired nodes have no peers in their own run. An earlier check lends them its facts."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis import reruns
from hpcconsole.diagnosis.evidence import Sweep, Trial
from hpcconsole.diagnosis.facts.changed import changed_among
from hpcconsole.diagnosis.facts.columns import Column, Share, agree
from hpcconsole.diagnosis.facts.peers import Peers, peers_of
from hpcconsole.diagnosis.fleet import FEW, Fleet
from hpcconsole.diagnosis.results import Finding, Kind, Note, Why
from hpcconsole.readers.facts import Facts

Readings = dict[tuple[str, str], Facts]
"""By test and node."""


def peers_with_lenders(trials: Sequence[Trial], fleet: Fleet) -> tuple[list[Peers], set[str]]:
    """Also returns the lenders, about which this run has nothing to say."""
    sweep = fleet.sweep
    if not sweep.after_repair:
        return peers_of(trials, fleet.kind), set()
    wanting = _kinds_that_need_lenders(fleet)
    stand_ins = {n: like for n, like in fleet.stand_ins.items() if fleet.kind[like] in wanting}
    kinds = fleet.kind | {node: fleet.kind[like] for node, like in stand_ins.items()}
    tests = {trial.test for trial in trials if trial.facts and len(trial.nodes) == 1}
    lenders = {*stand_ins, *sweep.partners}
    read_now = {(trial.test, trial.nodes[0]) for trial in trials if trial.facts}
    stored = [
        t for t in reruns.standing(sweep.baseline) if t.test in tests and t.nodes[0] in lenders
    ]
    lent = [trial for trial in stored if (trial.test, trial.nodes[0]) not in read_now]
    then, now = _facts_of(stored), _facts_of(trials)
    all_peers = peers_of([*lent, *trials], kinds)
    return [_up_to_date(peers, sweep, then, now) for peers in all_peers], lenders


def _facts_of(trials: Sequence[Trial]) -> Readings:
    return {(t.test, t.nodes[0]): t.facts for t in trials if t.facts and not t.ticket}


def _up_to_date(peers: Peers, sweep: Sweep, then: Readings, now: Readings) -> Peers:
    """Leaves out the lent facts in which the machine has changed since."""
    outdated = _changed_on_partners(peers, sweep.partners, then, now)
    outdated |= _outdated_by_faults(peers, sweep, now)
    read_now = {node for test, node in now if test == peers.test}
    columns = [
        _only_of(column, read_now, sweep.partners) if column.label in outdated else column
        for column in peers.columns
    ]
    return peers._replace(columns=columns)


def _changed_on_partners(
    peers: Peers, partners: Collection[str], then: Readings, now: Readings
) -> set[str]:
    keys = [(peers.test, node) for node in partners if node in peers.cases]
    keys = [key for key in keys if key in then and key in now]
    labels = [column.label for column in peers.columns]
    changes = Counter(
        label for key in keys for label, _, _ in changed_among(then[key], now[key], labels)
    )
    return {label for label, number in changes.items() if 2 * number > len(keys)}


def _outdated_by_faults(peers: Peers, sweep: Sweep, now: Readings) -> set[str]:
    """The facts in which a later run than the lender's has found another value to be usual."""
    usual: dict[str, str] = {}
    for fault in reversed(sweep.open_faults):  # the latest last
        if fault.test == peers.test and any(node in peers.cases for node in fault.nodes):
            usual |= {oddity.name: oddity.usual for oddity in fault.oddities}
    found = set()
    for column in peers.columns:
        if column.label in usual:
            lent = (s for s in column.shares if any((peers.test, n) not in now for n in s.nodes))
            if not any(agree(column.rule, share.value, usual[column.label]) for share in lent):
                found.add(column.label)
    return found


def _only_of(column: Column, nodes: set[str], partners: Collection[str]) -> Column:
    """The partners' value comes first, and so is the standard."""
    shares = [Share(each.value, [n for n in each.nodes if n in nodes]) for each in column.shares]
    shares.sort(key=lambda share: -sum(node in partners for node in share.nodes))
    return column._replace(shares=[share for share in shares if share.nodes])


def _kinds_that_need_lenders(fleet: Fleet) -> set[int]:
    """Many sound nodes are peers enough, and may well have been updated since."""
    sweep = fleet.sweep
    sizes = Counter(kind for node, kind in fleet.kind.items() if node not in sweep.partners)
    in_question = (each for each in sweep.standings_before if each.why is Why.FINDING)
    had_faults = {fleet.kind[n] for each in in_question for n in each.nodes if n in fleet.kind}
    return had_faults | {kind for kind, size in sizes.items() if size <= FEW}


def own_findings(findings: Sequence[Finding], lenders: Collection[str]) -> list[Finding]:
    found = []
    for finding in findings:
        own = [
            (node, case)
            for node, case in zip(finding.nodes, finding.cases, strict=True)
            if node not in lenders
        ]
        if len(own) == len(finding.nodes):
            found.append(finding)
        elif own:
            nodes, cases = zip(*own, strict=True)
            name = hostlist.fold(nodes)
            found.append(replace(finding, kind=Kind.GROUP, name=name, nodes=nodes, cases=cases))
    return found


def own_notes(notes: Sequence[Note], lenders: Collection[str]) -> list[Note]:
    own = (replace(note, nodes=tuple(n for n in note.nodes if n not in lenders)) for note in notes)
    return [note for note in own if note.nodes]
