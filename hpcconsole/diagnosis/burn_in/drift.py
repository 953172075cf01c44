"""How each figure moves from cold to warm. Only a node that moves unlike its peers is at fault."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise, takewhile
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.burn_in.ledger import Ledger, Track
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Measure, Symptom, Warming

_FEWEST_ROUNDS = 4
_FEWEST_NODES = 3
_LEAST_EFFECT = 0.03
_SIGMAS = 5
_ROUNDS_TO_CONFIRM = 6
_BY_CHANCE = 0.002  # how often a group's hiccups may pass for a drift
_MANY = 8  # nodes that drift together share a cause, such as a rack's cooling
_SIGMA_OF_MAD = 1.4826
_SIGMA_OF_JITTER = 0.886


class Drift(Struct, frozen=True):
    case: str
    test: str
    nodes: tuple[str, ...]
    track: Track
    cold: float
    warm: float
    usual: float | None = None
    """The median change of like cases, if there are any."""

    @property
    def change(self) -> float:
        """As a share of the cold figure."""
        return self.warm / self.cold - 1

    @property
    def loss(self) -> float:
        """The change, counted towards the worse."""
        return self.change if self.track.better == "lower" else -self.change


def like_drifts(ledger: Ledger, kinds: Mapping[str, Hashable]) -> list[list[Drift]]:
    """Of every figure that has two values or more, those of like cases together."""
    groups: dict[Hashable, list[Drift]] = defaultdict(list)
    for name, case in ledger.cases.items():
        hardware = (len(case.nodes), frozenset(map(kinds.get, case.nodes)))
        for track in case.tracks:
            if track.count < 2:
                continue
            cold, warm = median(_cold(track)), median(_warm(track, ledger.stretch))
            if cold > 0 and math.isfinite(warm / cold):
                key = (case.test, track.metric, track.series, track.size, hardware)
                groups[key].append(Drift(name, case.test, case.nodes, track, cold, warm))
    return list(map(_with_usual, groups.values()))


def _with_usual(group: list[Drift]) -> list[Drift]:
    if len(group) < 2:
        return group
    usual = median(drift.change for drift in group)
    return [replace(drift, usual=usual) for drift in group]


def _means(track: Track) -> list[float]:
    return [mean for mean in track.means if mean is not None]


def _cold(track: Track) -> Sequence[float]:
    return track.first[: max(1, track.count // 4)]


def _warm(track: Track, stretch: int) -> Sequence[float]:
    """The means of the last quarter of the rounds."""
    means = _means(track)
    if track.count < 2 * stretch or len(means) < 2:
        return [track.latest]
    return means[-max(1, len(means) // 4) :]


def findings(
    groups: Sequence[Sequence[Drift]],
    threshold: float | None,
    thresholds: Mapping[tuple[str, str], float],
) -> list[Finding]:
    """One for each node and test. The thresholds are the run's and the metrics' own."""
    found: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for group in groups:
        own = thresholds.get((group[0].test, group[0].track.metric))
        for finding in _odd_ones(group, own or threshold or _LEAST_EFFECT):
            found[finding.test, finding.name].append(finding)
    series = Counter((d.case, d.track.metric) for group in groups for d in group)
    by_test: dict[str, list[Finding]] = defaultdict(list)
    for (test, _), own_findings in found.items():
        by_test[test].append(_worst(own_findings, series))
    return [finding for each in by_test.values() for finding in _together(each)]


def _odd_ones(group: Sequence[Drift], least: float) -> Iterator[Finding]:
    group = [d for d in group if len(d.nodes) == 1 and d.track.count >= _FEWEST_ROUNDS]
    if len(group) < _FEWEST_NODES or not group[0].track.better:
        return
    sign = 1 if group[0].track.better == "lower" else -1
    usual_loss, usual_warm = median(d.loss for d in group), median(d.warm for d in group)
    spread = _SIGMA_OF_MAD * median(abs(d.loss - usual_loss) for d in group)
    jitter = median(d.track.jitter for d in group)
    needed = _enough_in_a_row(group, sign, max(least, _SIGMAS * spread))
    for drift in group:
        track = drift.track
        noise = _SIGMA_OF_JITTER * jitter * math.sqrt(1 / len(_cold(track)) + 4 / track.count)
        limit = max(least, _SIGMAS * spread, _SIGMAS * noise)
        # One that merely began ahead of its peers is as good as they are.
        ends_behind = sign * (drift.warm - usual_warm) > abs(usual_warm) * limit / 2
        if drift.loss - usual_loss <= limit or not ends_behind:
            continue
        losses = (sign * (mean / drift.cold - 1) for mean in reversed(_means(track)))
        in_a_row = len(list(takewhile(bool, (loss - usual_loss > limit / 2 for loss in losses))))
        if in_a_row < needed:
            continue
        yield Finding(
            kind=Kind.NODE,
            name=drift.nodes[0],
            nodes=drift.nodes,
            test=drift.test,
            symptom=Symptom.SLOW,
            confirmed=in_a_row > needed and track.count >= _ROUNDS_TO_CONFIRM,
            basis=Basis.PEERS,
            measure=Measure(
                metric=track.metric,
                series=track.series,
                unit=track.unit,
                better=track.better,
                size=track.size,
                value=drift.warm,
                expected=usual_warm,
                peers=len(group) - 1,
            ),
            cases=(drift.case,),
            reproduce_on=drift.nodes,
            warming=Warming(drift.change, sign * usual_loss),
        )


def _enough_in_a_row(group: Sequence[Drift], sign: int, effect: float) -> int:
    """For how many of its last means a node must be out of line, for that to be no hiccup.

    A hiccup is a mean from which a node recovers. One that sags with the heat has none.
    """
    pairs = [pair for drift in group for pair in pairwise(_means(drift.track))]
    hiccups = sum(sign * (before - after) > effect * abs(after) for before, after in pairs)
    chance = min(hiccups / max(len(pairs), 1), 0.5)
    if not chance:
        return 2
    return max(2, math.ceil(math.log(_BY_CHANCE / len(group)) / math.log(chance)))


def _excess(finding: Finding) -> float:
    return abs(finding.warming.own - finding.warming.usual) if finding.warming else 0


def _worst(own: list[Finding], series: Counter[tuple[str, str]]) -> Finding:
    """It is about a device if the node's other devices keep up."""
    worst = max(own, key=lambda finding: (finding.confirmed, _excess(finding)))
    names = {finding.measure.series for finding in own if finding.measure}
    if worst.measure and len(names) == 1 and series[worst.cases[0], worst.measure.metric] > 1:
        return replace(worst, kind=Kind.DEVICE, name=f"{worst.name}/{worst.measure.series}")
    return worst


def _together(alike: list[Finding]) -> list[Finding]:
    of_nodes = sorted((each for each in alike if each.kind is Kind.NODE), key=_excess)
    if len(of_nodes) < _MANY:
        return alike
    nodes = tuple(sorted((each.name for each in of_nodes), key=hostlist.natural))
    group = replace(
        of_nodes[len(of_nodes) // 2],
        kind=Kind.GROUP,
        name=hostlist.fold(nodes),
        nodes=nodes,
        cases=tuple(each.cases[0] for each in of_nodes),
    )
    return [group, *(each for each in alike if each.kind is not Kind.NODE)]
