"""From a sweep's results to bad nodes, bad links, and the retests that would settle the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

from hpcconsole.base import hostlist
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Cause
from hpcconsole.diagnosis.findings import Findings
from hpcconsole.diagnosis.outliers import MIN_GROUP, Key, Norm
from hpcconsole.diagnosis.status import LIVE, Status
from hpcconsole.diagnosis.wording import words
from hpcconsole.readers.metrics import Series

Nodes = tuple[str, ...]
_RETESTS = 2
_RETEST_SCORE = 0.7  # laxer than the first screen, so that a real fault is not let off by noise


@dataclass(eq=False, slots=True)
class Trial:
    """One case of a sweep, by its last attempt."""

    id: str
    test: str
    """The id without its nodes."""
    nodes: Nodes
    status: Status
    reason: str = ""
    metrics: Sequence[Series] = ()
    created: float = 0
    retest: bool = False
    cause: Cause | None = None

    @property
    def broke(self) -> bool:
        return self.status is Status.FAILED or isinstance(self.cause, causes.NodeFailure)

    @property
    def ran(self) -> bool:
        return self.broke or self.status is Status.PASSED


@dataclass
class Diagnosis(Findings):
    retests: list[tuple[str, Nodes]] = field(default_factory=list)
    """The id of a case to repeat, and where."""


def diagnose(
    trials: Iterable[Trial], hardware: Mapping[str, str], *, may_retest: bool
) -> Diagnosis:
    by_test: dict[tuple[str, int], list[Trial]] = defaultdict(list)
    for trial in trials:
        by_test[trial.test, len(trial.nodes)].append(trial)
    result = Diagnosis()
    passed: set[str] = set()
    skipped: dict[str, str] = {}
    for (test, _), own in by_test.items():
        passed |= _Inquiry(test, own, hardware, result, may_retest).settle()
        skipped |= {n: t.reason for t in own if t.status is Status.SKIPPED for n in t.nodes}
    for node in hardware:
        if node in result.bad_nodes:
            result.untested.pop(node, None)
        elif node not in passed:
            result.untested.setdefault(node, skipped.get(node, "no case ran on it"))
        elif node not in result.untested:
            result.good.append(node)
    if not may_retest:
        result.retests.clear()
    return result


def _why_untested(trial: Trial, node: str) -> str:
    cause = trial.cause
    if isinstance(cause, causes.NodeUnusable) and cause.node == node:
        return cause.state
    if isinstance(cause, causes.QueuedAtDeadline) and cause.busy == (node,):
        return words(cause).removeprefix(f"{node} is ")
    if isinstance(cause, causes.Untested) and type(cause) is not causes.Untested:
        return words(cause)
    return trial.reason


def _why_skipped(trial: Trial) -> str:
    if isinstance(trial.cause, causes.NodeLacks):
        return f"it needs {trial.cause.lack}"
    if isinstance(trial.cause, causes.NeedsUnmet):
        return f"it needs {trial.cause.case}"
    return trial.reason


class _Inquiry:
    """One test, across the machine."""

    def __init__(
        self,
        test: str,
        trials: list[Trial],
        hardware: Mapping[str, str],
        result: Diagnosis,
        may_retest: bool,
    ) -> None:
        self._may_retest = may_retest
        self._test, self._hardware, self._result = test, hardware, result
        self._originals = [trial for trial in trials if not trial.retest]
        self._retests: dict[str, list[Trial]] = defaultdict(list)
        for trial in trials:
            for node in trial.nodes if trial.retest else ():
                self._retests[node].append(trial)
        groups = defaultdict(list)
        for trial in self._originals:
            if trial.status is Status.PASSED:
                groups[self._kind(trial.nodes)].append(trial)
        self._norms = {kind: Norm(t.metrics for t in group) for kind, group in groups.items()}
        for kind, norm in self._norms.items():
            members = {node for trial in groups[kind] for node in trial.nodes}
            sizes = Counter(hardware.get(node, "") for node in members)
            # Many pairs with the same two rare nodes still say little about those two.
            few = {n for n in members if not norm.compares or sizes[hardware.get(n, "")] < 3}
            if norm.has_metrics and few:
                where = hostlist.fold(few)
                result.notes.append(f"{test} on {where}: not compared, under {MIN_GROUP} alike")
        self._faults: dict[Trial, str] = {}
        self._keys: set[Key] = set()
        self._sound = {node for group in groups.values() for t in group for node in t.nodes}

    def settle(self) -> set[str]:
        """Fills in the result, and returns the nodes that this test vouches for."""
        broken = [trial for trial in self._originals if trial.status is Status.FAILED]
        if len(broken) > 1 and not self._sound:
            self._result.notes.append(f"{self._test} failed everywhere, so it accuses no node")
            for node in (node for trial in self._originals for node in trial.nodes):
                self._result.untested.setdefault(node, f"{self._test} failed everywhere")
            return set()
        for trial in self._originals:
            if fault := self._fault(trial):
                self._faults[trial] = fault
        clean = [t for t in self._originals if t.status is Status.PASSED and t not in self._faults]
        self._sound = {node for trial in clean for node in trial.nodes}
        accused: dict[str, list[Trial]] = defaultdict(list)
        for trial in self._faults:
            for node in trial.nodes:
                accused[node].append(trial)
        if any(len(trial.nodes) > 1 for trial in self._faults):
            self._settle_pairs(accused)
        else:
            for node, (trial, *_) in accused.items():
                self._settle_node(node, trial)
        for trial in self._originals:
            unfinished = not trial.ran and (
                trial.status is not Status.SKIPPED or isinstance(trial.cause, causes.Untested)
            )
            for node in set(trial.nodes) - self._sound if unfinished else ():
                reason = _why_untested(trial, node)
                self._result.untested.setdefault(node, reason or f"still {trial.status}")
        skipped: dict[str, list[str]] = defaultdict(list)
        for trial in self._originals:
            if trial.status is Status.SKIPPED and not isinstance(trial.cause, causes.Untested):
                skipped[_why_skipped(trial)] += set(trial.nodes) - self._sound
        for why, nodes in skipped.items():
            if nodes:
                self._result.notes.append(
                    f"{self._test} was skipped on {hostlist.fold(nodes)}: {why}"
                )
        return self._sound

    def _kind(self, nodes: Nodes) -> Nodes:
        return tuple(sorted(self._hardware.get(node, "") for node in nodes))

    def _fault(self, trial: Trial) -> str:
        norm = self._norms.get(self._kind(trial.nodes))
        if trial.broke or trial.status is not Status.PASSED or not norm:
            return (trial.reason or "failed") * trial.broke
        found = norm.deviations(trial.metrics, _RETEST_SCORE if trial.retest else 1)
        if trial.retest:
            found = [deviation for deviation in found if deviation.key in self._keys]
        else:
            self._keys.update(deviation.key for deviation in found)
        return found[0].figures if found else ""

    def _retested(self, node: str, against: list[Trial]) -> list[Trial]:
        """A retest says nothing about a rerun that came after it."""
        since = max(trial.created for trial in against)
        return [trial for trial in self._retests[node] if trial.created >= since]

    def _outcome(self, retests: list[Trial]) -> bool | None:
        """True if they all show the fault, False if one does not, None while that is open."""
        done = [trial for trial in retests if trial.ran]
        if not all(map(self._fault, done)):
            return False
        return True if done and not any(trial.status in LIVE for trial in retests) else None

    def _evidence(self, trials: Iterable[Trial]) -> list[str]:
        return [f"{t.id}: {self._fault(t) or 'fine'}" for t in trials if t.ran]

    def _confirm(self, trials: Iterable[Trial], culprit: str) -> None:
        for trial in trials:
            if not trial.broke:
                self._result.outliers[trial.id] = f"{self._faults[trial]}; {culprit}"

    def _doubt(self, node: str, trial: Trial) -> None:
        self._sound.discard(node)
        self._result.untested.setdefault(
            node, f"suspect, not confirmed: {self._evidence([trial])[0]}"
        )
        self._leave_open(trial)

    def _leave_open(self, trial: Trial) -> None:
        if not trial.broke:
            self._result.doubts[trial.id] = f"suspect, not confirmed: {self._faults[trial]}"

    def _settle_node(self, node: str, trial: Trial) -> None:
        retests = self._retested(node, [trial])
        outcome = self._outcome(retests)
        if not retests:
            self._result.retests += [(trial.id, trial.nodes)] * (1 if trial.broke else _RETESTS)
        if trial.broke or outcome:  # a failure that does not repeat is still a failure
            self._result.bad_nodes.setdefault(node, []).extend(self._evidence([trial, *retests]))
            self._confirm([trial], "retests agree")
        elif outcome is None:
            self._doubt(node, trial)
        else:
            self._sound.add(node)

    def _settle_pairs(self, accused: dict[str, list[Trial]]) -> None:
        pools: dict[str, list[str]] = defaultdict(list)
        for node in sorted(self._sound - accused.keys()) or sorted(self._sound):
            pools[self._hardware.get(node, "")].append(node)
        turns = {kind: cycle(pool) for kind, pool in pools.items()}
        guilt: dict[str, bool | None] = {}
        for node, against in accused.items():
            pairs = {trial.nodes for trial in against}
            retests = [t for t in self._retested(node, against) if t.nodes not in pairs]
            # A retest is about its first node. The other is there as the known-good partner.
            retests = [t for t in retests if t.nodes[0] == node]
            guilt[node], partners = self._outcome(retests), []
            if not retests:
                others = {name for pair in pairs for name in pair}
                kind = self._hardware.get(min(others - {node}), "")
                offered = islice(turns.get(kind, ()), _RETESTS + len(others))
                partners = list(dict.fromkeys(name for name in offered if name not in others))
                self._result.retests += [(against[0].id, (node, p)) for p in partners[:_RETESTS]]
                if node in self._sound and not partners:
                    guilt[node] = False  # it has already done well with the only others there are
            retesting = self._may_retest and not retests and partners
            awaited = retesting or any(trial.status in LIVE for trial in retests)
            if guilt[node] is None and not awaited and len(against) > 1 and node not in self._sound:
                guilt[node] = True  # bad with every partner that it had
            blameless = (t for t in against if t.broke and self._sound.intersection(t.nodes))
            if guilt[node] is False and node not in self._sound and len(list(blameless)) > 1:
                guilt[node] = True  # it failed with each of several sound partners, if not since
            if guilt[node]:
                evidence = self._evidence([*against, *retests])
                self._result.bad_nodes.setdefault(node, []).extend(evidence)
                self._confirm(against, f"{node} is the cause")
        for trial in self._faults:
            if all(guilt[node] is False for node in trial.nodes):
                self._settle_link(trial)
        for node, against in accused.items():
            explained = all(any(guilt[name] for name in trial.nodes) for trial in against)
            if guilt[node] is False:
                self._sound.add(node)
            elif guilt[node] is None and not (explained and node in self._sound):
                self._doubt(node, against[0])

    def _settle_link(self, trial: Trial) -> None:
        """Both ends are fine with others, so it is the link, or it was chance."""
        repeats = [t for t in self._retested(trial.nodes[0], [trial]) if t.nodes == trial.nodes]
        outcome, link = self._outcome(repeats), ",".join(trial.nodes)
        if not repeats:
            self._result.retests += [(trial.id, trial.nodes)] * _RETESTS
        if outcome:
            evidence = [*self._evidence([trial, *repeats]), "each is fine with other partners"]
            self._result.bad_links.setdefault(link, []).extend(evidence)
            self._confirm([trial], "the link between them is the cause")
        elif outcome is None:
            self._leave_open(trial)
            self._result.notes.append(f"suspect link, not confirmed: {self._evidence([trial])[0]}")
        elif trial.broke:
            self._result.notes.append(f"{trial.id} failed once, and passed when it was repeated")
