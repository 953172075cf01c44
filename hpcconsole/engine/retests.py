"""Turns the experiments that a diagnosis asks for into cases."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.experiments import Experiment, Purpose
from hpcconsole.store.definitions import Specs
from hpcconsole.store.events import NewCase
from hpcconsole.store.model import Attempt, Batch
from hpcconsole.store.state import Run

_LONGEST_WAIT = 30


def new_cases(run: Run, specs: Specs, experiments: Iterable[Experiment]) -> list[NewCase]:
    batches: dict[tuple[str, int], list[Experiment]] = defaultdict(list)
    for experiment in experiments:
        batches[experiment.test, experiment.ticket.batch].append(experiment)
    taken = set(run.by_id)
    cases: list[NewCase] = []
    for members in batches.values():
        batch = Batch(len(run.cases) + len(cases), len(members), _patience(run, specs, members))
        for experiment in members:
            original = _original(run, experiment)
            name = _free_id(original, experiment, taken)
            taken.add(name)
            cases.append(
                NewCase(
                    id=name,
                    params=original.case.params,
                    definition=original.definition.digest,
                    nodes=experiment.nodes,
                    retest=True,
                    ticket=experiment.ticket,
                    batch=batch,
                )
            )
    return cases


def _original(run: Run, experiment: Experiment) -> Attempt:
    return run.by_id[experiment.ticket.case].attempts[experiment.ticket.attempt - 1]


def _free_id(original: Attempt, experiment: Experiment, taken: set[str]) -> str:
    case, number = original.case, 1
    params = dict(case.params)
    if experiment.ticket.purpose is Purpose.CONTROL:
        params["role"] = "control"
    while True:
        name = case_id(case.test, {**params, "retest": str(number)}, experiment.nodes)
        if name not in taken:
            return name
        number += 1


def _patience(run: Run, specs: Specs, members: Sequence[Experiment]) -> int:
    """Nothing, unless there is a control to wait for and all the jobs may be out at once.

    The wait comes out of the job's time, so it takes only what the test is sure not to need.
    """
    if all(member.ticket.purpose is not Purpose.CONTROL for member in members):
        return 0
    originals = [_original(run, member) for member in members]
    spec = specs.of(originals[0])
    if spec.admin or len(members) > min(run.settings.max_jobs, spec.max_parallel or len(members)):
        return 0
    limit = min(program.resources.time for program in spec.programs)
    longest = max(original.duration or 0 for original in originals)
    return int(max(0, min(_LONGEST_WAIT, (limit - 2 * longest) / 2)))
