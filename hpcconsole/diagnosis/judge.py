"""From a sweep's evidence to its diagnosis, and the retests that would settle the rest."""

from hpcconsole.diagnosis.evidence import Sweep
from hpcconsole.diagnosis.experiments import Experiment
from hpcconsole.diagnosis.results import Diagnosis


def judge(sweep: Sweep) -> tuple[Diagnosis, list[Experiment]]:
    """Call it again, with the retests among the trials, until it asks for no more."""
    raise NotImplementedError
