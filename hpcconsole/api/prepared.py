"""What is worked out as a large run ends, so that the first look at it is as quick as the next."""

import contextlib

from hpcconsole.base.errors import BadInput
from hpcconsole.store import answers, cache
from hpcconsole.store.folders import Stored


def prepare(stored: Stored) -> None:
    _save_indexes(stored)
    if not stored.save_checkpoint():
        return
    from hpcconsole.reports import listing, run_charts, suspects

    def keep(question: answers.Question[object], *args: object) -> None:
        answers.recall(stored.folder, lambda: stored, question, *args)

    keep(listing.of_run)
    keep(listing.of_failures)
    if stored.run.hardware:
        keep(suspects.of_run)
    with contextlib.suppress(BadInput):  # it has no metrics
        keep(run_charts.of_run, None)


def _save_indexes(stored: Stored) -> None:
    """Comparing needs numpy, which takes longer to load than a small run does to replay."""
    from hpcconsole.store import index, node_past

    run, folder = stored.run, str(stored.folder)
    node_past.save(index.Index(folder, node_past.INDEX), stored)
    if run.hardware or len(run.cases) >= cache.FEWEST_CASES:
        from hpcconsole.store import outcomes

        outcomes.save(index.Index(folder, outcomes.INDEX), stored)
