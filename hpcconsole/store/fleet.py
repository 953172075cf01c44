"""A stored run in the terms of diagnosis and comparison."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from weakref import WeakKeyDictionary

from hpcconsole.base.numpy_loading import load_numpy
from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.evidence import Sweep
from hpcconsole.diagnosis.experiments import Experiment
from hpcconsole.diagnosis.hardware import Hardware, like_hardware
from hpcconsole.diagnosis.medians import middle_of, points_of
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.metrics import Series
from hpcconsole.store import format1
from hpcconsole.store.model import CaseRun, NodeHardware
from hpcconsole.store.state import Run

_kinds: WeakKeyDictionary[Run, tuple[int, dict[str, str]]] = WeakKeyDictionary()
"""Each run's, and how many of its nodes had told their CPU by then."""


def unplaced(case: CaseRun) -> str:
    """Its id without the nodes: what the cases of a sweep have in common."""
    return case_id(case.test, case.params)


def diagnosis_of(run: Run) -> Diagnosis | None:
    """None for a run that is no sweep, or that has not been judged yet."""
    if run.diagnosis is None and run.hardware and run.finished:
        run.judged_anew = True
        run.diagnosis, _ = judge_run(run, may_retest=False)
    return run.diagnosis


def judged_anew(run: Run) -> bool:
    """Whether its diagnosis is today's, since the release that ran it stored none."""
    return diagnosis_of(run) is not None and run.judged_anew


def judge_run(
    run: Run,
    *,
    may_retest: bool,
    baseline: Run | None = None,
    busy: Collection[str] = (),
    phases_to_come: bool = False,
) -> tuple[Diagnosis, list[Experiment]]:
    """`busy` are the nodes that could not start a retest now."""
    load_numpy()
    from hpcconsole.diagnosis.judge import judge
    from hpcconsole.store.trials import Trials

    trials = Trials(run, phases_to_come=phases_to_come)
    after_repair = baseline is not None and baseline.id == run.options.against
    before = baseline.diagnosis if baseline and after_repair else None
    sweep = Sweep(
        trials=trials.of_sweep(),
        hardware=machine_of(run),
        cluster=run.cluster,
        switches={switch.name: switch.nodes for switch in run.topology.switches},
        baseline=Trials(baseline).as_baseline() if baseline else (),
        baseline_hardware=machine_of(baseline) if baseline else {},
        after_repair=after_repair,
        standings_before=before.standings if before else (),
        open_faults=run.options.open_faults,
        threshold=run.options.threshold,
        thresholds=trials.thresholds,
        bounded=trials.bounded,
        stages={unplaced(c): s for c in run.cases if (s := c.last.definition.stages)},
        planned=bool(run.settings.scheduler),
        may_retest=may_retest,
        retests_declined=not run.options.retest,
        fabric=_fabrics(run),
        block_size=min(filter(None, (s.block_size for s in run.topology.switches)), default=0),
        partitions=run.topology.partitions,
        busy=busy,
        partners=run.partners,
    )
    return judge(sweep)


def _fabrics(run: Run) -> dict[str, str]:
    fabrics = run.topology.fabrics([*run.hardware, *run.partners], 2)
    if len(fabrics) < 2:
        return {}
    return {node: name for name, nodes in fabrics.items() for node in nodes}


def machine_of(run: Run) -> dict[str, Hardware]:
    """Each swept node as the scheduler describes it, with the CPU that its jobs saw."""
    described = run.nodes or format1.nodes_of(run.hardware)
    models = {node: model for model, nodes in run.facts.get("cpu", {}).items() for node in nodes}
    # A node that ran no job's script is taken to be like most of those that are described alike.
    seen: dict[NodeHardware, Counter[str]] = defaultdict(Counter)
    for node, hardware in described.items():
        if node in models:
            seen[hardware][models[node]] += 1
    usual = {hardware: counts.most_common(1)[0][0] for hardware, counts in seen.items()}
    return {
        node: Hardware(
            cpu=models.get(node) or usual.get(hardware, ""),
            cores=hardware.cpus,
            memory=hardware.memory,
            gpus=hardware.gpus,
            gpu=hardware.gpu_model,
            features=hardware.features,
        )
        for node, hardware in described.items()
    }


def hardware_of(run: Run, nodes: Iterable[str]) -> tuple[str, ...]:
    """The kinds of these nodes, in words. They are equal for like hardware."""
    kinds = kinds_of(run)
    return tuple(sorted([kinds.get(node, "") for node in nodes]))


def kinds_of(run: Run) -> dict[str, str]:
    """Each swept node's kind, in words."""
    models_seen = sum(map(len, run.facts.get("cpu", {}).values()))
    if run not in _kinds or _kinds[run][0] != models_seen:
        _kinds[run] = (models_seen, _kinds_in_words(run))
    return _kinds[run][1]


def _kinds_in_words(run: Run) -> dict[str, str]:
    kinds = like_hardware(machine_of(run))
    distinct = set(kinds.values())
    several_models = len({kind.cpu for kind in distinct if kind.cpu}) > 1
    words = {}
    for kind in distinct:
        parts = [kind.cpu] if several_models else []
        if kind.cores:
            parts += [f"{kind.cores} CPUs", f"{round(kind.memory / 2**30)}G"]
        if kind.gpus:
            parts.append(":".join(filter(None, ["gpu", kind.gpu, str(kind.gpus)])))
        words[kind] = ", ".join(filter(None, parts))
    return {node: words[kind] for node, kind in kinds.items()}


def fleet_median(run: Run, like: CaseRun) -> list[Series]:
    """The median of each metric over the cases of the same test on the same kind of hardware."""
    test, hardware = unplaced(like), hardware_of(run, like.nodes)
    columns: dict[tuple[str, str, str, str], dict[int | None, list[float]]] = {}
    for case in run.cases:
        alike = unplaced(case) == test and hardware_of(run, case.nodes) == hardware
        if alike and not case.retest and case.last.status is Status.PASSED:
            for series in case.last.metrics:
                if series.void:
                    continue
                column = columns.setdefault(series[:4], defaultdict(list))
                for size, value in points_of(series).items():
                    column[size].append(value)
    return [
        Series(
            *heading,
            sizes=[size for size in column if size is not None],
            values=list(map(middle_of, column.values())),
        )
        for heading, column in columns.items()
    ]
