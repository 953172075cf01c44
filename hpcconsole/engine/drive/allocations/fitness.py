"""Which of a sweep's jobs may be steps at all. In doubt, a job stays one of its own."""

from collections.abc import Hashable

from hpcconsole.backends.steps import Steps
from hpcconsole.diagnosis.causes import CutOff
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.plan import Task
from hpcconsole.store import definitions
from hpcconsole.store.model import Attempt, Step


class Fitness:
    def __init__(self, context: Context, steps: Steps) -> None:
        self._context = context
        self._steps = steps
        self._confined: dict[Hashable, bool] = {}
        self._clean_files: dict[str, bool] = {}
        self.turned_back: set[Step] = set()
        """Those that were sent as a step, which never started."""

    def allows(self, task: Task) -> bool:
        settings, spec, shape = self._context.run.settings, task.spec, task.shape
        if settings.steps == "off" or shape.where != "job":
            return False
        if spec.stages or spec.components or spec.admin or spec.pack is False:
            return False
        if not task.steps[0].attempt.case.nodes or len(shape.hosts) != shape.parts[0].node_count:
            return False
        if not self._steps.can_give(shape.parts[0], settings):
            return False
        return all(self._allows_step(step) for step in task.steps)

    def _allows_step(self, step: Step) -> bool:
        return not (step in self.turned_back or _has_had_enough(step.attempt)) and (
            self._stays_within(step)
        )

    def _stays_within(self, step: Step) -> bool:
        context, attempt = self._context, step.attempt
        settings, spec = context.run.settings, context.planner.specs.of(attempt)
        key = (id(spec), settings.setup, settings.launcher, *attempt.case.params.values())
        if key not in self._confined:
            program = spec.programs[0]
            texts = [program.command, program.wrapper, *program.launch_args, spec.cleanup]
            texts += [f"{name}={value}" for name, value in program.env.items()]
            texts += [spec.build, *attempt.case.params.values(), settings.setup, settings.launcher]
            text = "\n".join(texts).encode(errors="replace")
            self._confined[key] = self._steps.can_confine(text) and self._are_clean(attempt)
        return self._confined[key]

    def _are_clean(self, attempt: Attempt) -> bool:
        """The test's files."""
        digest = attempt.definition.files
        if digest and digest not in self._clean_files:
            packed = definitions.stored_archive(self._context.folder, digest)
            self._clean_files[digest] = packed is not None and self._steps.can_confine(packed)
        return not digest or self._clean_files[digest]


def _has_had_enough(attempt: Attempt) -> bool:
    """Whether being a step has spoilt it, or its allocation has ended under it twice."""
    earlier = attempt.case.attempts[: attempt.number - 1]
    cuts = [each.cause for each in earlier if isinstance(each.cause, CutOff)]
    return len(cuts) > 1 or any(cut.as_a_step for cut in cuts)
