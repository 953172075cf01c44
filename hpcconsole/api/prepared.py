"""What is worked out as a large run ends, so that the first look at it is as quick as the next."""

import contextlib

from hpcconsole.base.errors import BadInput
from hpcconsole.store import answers
from hpcconsole.store.folders import Stored


def prepare(stored: Stored) -> None:
    if not stored.save_checkpoint():
        return
    from hpcconsole.store import index, outcomes

    outcomes.save(index.of_run(stored.run.id, outcomes.INDEX), stored)
    from hpcconsole.reports import listing, run_charts, suspects

    def keep(question: answers.Question[object], *args: object) -> None:
        answers.recall(stored.folder, lambda: stored, question, *args)

    keep(listing.of_run)
    keep(listing.of_failures)
    if stored.run.hardware:
        keep(suspects.of_run)
    with contextlib.suppress(BadInput):  # it has no metrics
        keep(run_charts.of_run, None)
