"""An error counter that rose while a node's tests ran is a finding."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Oddity, Symptom
from hpcconsole.diagnosis.rules.many import as_one, too_many
from hpcconsole.readers.facts import split_label


class _Meaning(NamedTuple):
    action: str
    damning: bool = False
    """Sound parts have the others now and then, so those only make a suspect."""
    of_device: bool = False


_CABLE = "Check its cable, and its port on the switch."
_MEANINGS = {
    "memory_corrected": _Meaning("Test it again. If that rises again, check its DIMMs."),
    "memory_uncorrected": _Meaning("Check its DIMMs.", damning=True),
    "symbol_error": _Meaning(_CABLE, of_device=True),
    "port_rcv_errors": _Meaning(_CABLE, of_device=True),
    "link_error_recovery": _Meaning(_CABLE, of_device=True),
    "link_downed": _Meaning(_CABLE, damning=True, of_device=True),
    "adapters_lost": _Meaning(
        "The adapter vanished. Read the kernel log, and reseat it.", damning=True, of_device=True
    ),
    "gpus_lost": _Meaning("Read its kernel log for Xid errors, and restart it.", damning=True),
    "cpu_throttled": _Meaning("Check its cooling."),
    "gpu_corrected": _Meaning("Test it again. If that rises again, watch it.", of_device=True),
    "gpu_uncorrected": _Meaning("Reset the GPU, and test it again.", damning=True, of_device=True),
}


def rise_findings(trials: Sequence[Trial], kind_of: dict[str, int]) -> list[Finding]:
    with_rises = defaultdict(list)
    for trial in trials:
        if trial.rises:
            with_rises[trial.nodes[0]].append(trial)
    if not with_rises:
        return []
    in_job = defaultdict(list)
    for trial in trials:
        if trial.ran and trial.nodes[0] in with_rises:
            in_job[trial.job].append(trial)
    alike = defaultdict(list)
    for node, own in with_rises.items():
        for finding in _of_node(node, own, in_job):
            alike[kind_of.get(node), split_label(finding.oddities[0].name)[0]].append(finding)
    sizes: Counter[int | None] = Counter(kind_of.values())
    return [each for (kind, _), own in alike.items() for each in _merged(own, sizes[kind])]


def _of_node(node: str, trials: list[Trial], in_job: dict[str, list[Trial]]) -> Iterator[Finding]:
    """One for the node itself and one for each device, as far as their counters rose."""
    oddities: dict[str, dict[str, Oddity]] = defaultdict(dict)
    witnesses: dict[str, dict[Trial, None]] = defaultdict(dict)
    for trial in sorted(trials, key=lambda trial: trial.ended or 0):
        for rise in trial.rises:
            name, series = split_label(rise.label)
            if not (meaning := _MEANINGS.get(name)):
                continue
            device = series if meaning.of_device else ""
            earlier = oddities[device].get(rise.label)
            before = earlier.usual if earlier else str(rise.before)
            oddities[device][rise.label] = Oddity(
                rise.label, str(rise.after), before, action=meaning.action
            )
            # Any case of the job may have brought it on, so a rerun has to repeat them all.
            witnesses[device] |= dict.fromkeys(in_job.get(trial.job, [trial]))
    for device, by_label in oddities.items():
        own = sorted(by_label.values(), key=lambda oddity: not _is_damning(oddity))
        yield Finding(
            kind=Kind.DEVICE if device else Kind.NODE,
            name=f"{node}/{device}" if device else node,
            nodes=(node,),
            test=next(iter(witnesses[device])).test,
            symptom=Symptom.ERRORS,
            confirmed=_is_damning(own[0]),
            basis=Basis.HARDWARE,
            cases=tuple(trial.case for trial in witnesses[device]),
            oddities=tuple(own),
        )


def _is_damning(oddity: Oddity) -> bool:
    return _MEANINGS[split_label(oddity.name)[0]].damning


def _merged(findings: list[Finding], like_nodes: int) -> list[Finding]:
    """A switch that restarts, or a warm room, shows on many nodes and is the fault of none."""
    nodes = {finding.nodes[0] for finding in findings}
    if not too_many(len(nodes), max(like_nodes, 1)):
        return findings
    example = min(findings, key=lambda finding: hostlist.natural(finding.name))
    return [replace(as_one(findings), oddities=example.oddities)]
