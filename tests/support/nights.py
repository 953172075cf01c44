"""Stored runs with values that the test chooses, one a night."""

import time

from hpcconsole.catalog.ids import split_id
from hpcconsole.config import Settings
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import PASSED, Verdict
from hpcconsole.readers.metrics import Series
from hpcconsole.store import folders
from hpcconsole.store.events import CasesAdded, Concluded, Defined, NewCase
from hpcconsole.store.model import Definition, Options

FAILED = Verdict(Status.FAILED, causes.CalledFail("it broke"))
SKIPPED = Verdict(Status.SKIPPED, causes.CalledSkip("not tonight"))
_FIRST_NIGHT = 1_767_225_600
_DAY = 86_400


def store_night(results, cluster="test", partition=""):
    """`results` has a rate, a list of series or a verdict for each case id. Returns the id."""
    at = _FIRST_NIGHT + len(folders.ids()) * _DAY
    run_id = time.strftime("%Y%m%d-%H%M%S-0000", time.gmtime(at))
    cases = [NewCase(case, split_id(case)[1], split_id(case)[0]) for case in results]
    settings = Settings(cluster, scheduler="local", partition=partition)
    with folders.creating(run_id, settings, Options("nightly")) as (_, journal):
        for test in {case.definition for case in cases}:
            journal.add(Defined.of(Definition(test, test, "", {"command": "true"})))
        journal.add(CasesAdded(at, cases))
        for index, result in enumerate(results.values()):
            if isinstance(result, Verdict):
                journal.add(Concluded(index, 1, at, result))
                continue
            if not isinstance(result, list):
                result = [Series.of("rate", [result], unit="MB/s", better="higher", step=0.001)]
            journal.add(Concluded(index, 1, at, PASSED, metrics=result))
    folders.Stored(folders.root() / run_id).save_summary()
    return run_id
