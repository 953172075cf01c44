"""Finds stored runs by the words that users call them, on one cluster or on all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from hpcconsole import config
from hpcconsole.base.errors import BadInput, Problem, did_you_mean
from hpcconsole.store import folders
from hpcconsole.store.folders import Summary

if TYPE_CHECKING:
    from hpcconsole.store.state import Run

_MOST_CANDIDATES = 30


class Scope(Struct, frozen=True):
    names: tuple[str, ...] = ()
    """What runs on the cluster may call it. Empty for every cluster."""

    @classmethod
    def of(cls, cluster: str, ssh: str | None) -> Self:
        """From --cluster and --ssh. A cluster that has left the config still has its runs."""
        if cluster:
            scope = cls((cluster,))
            if not any(summary.cluster == cluster for summary in scope.summaries()):
                config.load(cluster)  # refuses a name that is mistyped
            return scope
        if ssh:
            configured = config.read_clusters()[1].values()
            return cls((ssh, *(each.name for each in configured if each.ssh == ssh)))
        return cls()

    @property
    def no_runs(self) -> str:
        return f"There are no runs{self._where} yet. Start one with `hpcconsole run`."

    @property
    def _where(self) -> str:
        return f" on {self.names[0]}" if self.names else ""

    def summaries(self) -> Iterator[Summary]:
        """Newest first."""
        return filter(self._includes, folders.summaries())

    def ids(self) -> Iterator[str]:
        if not self.names:
            return iter(folders.ids())
        return (summary.id for summary in self.summaries())

    def is_a_name(self, word: str) -> bool:
        """Whether the word is a run's whole id or name, on whichever cluster."""
        known = folders.ids()
        if word in folders.RUN_WORDS or word in known:
            return True
        return any(folders.labels(run_id).name == word for run_id in known)

    def ids_with(self, part: str) -> list[str]:
        """The ids that begin or end with it."""
        if len(part) < 4:  # a shorter word would fit some id by chance
            return []
        fitting = (each for each in folders.ids() if each.startswith(part) or each.endswith(part))
        return [summary.id for summary in folders.summaries(fitting) if self._includes(summary)]

    def find(self, word: str | None) -> Path:
        """A run by its id, the start or end of that, its name, or one of the `RUN_WORDS`."""
        if not (latest := next(self.ids(), None)):
            raise BadInput(self.no_runs)
        if not word or word == "latest":
            return folders.root() / latest
        if word == "baseline":
            return folders.root() / self._baseline()
        if word == "previous":
            return folders.root() / _previous(latest)
        run_id = self._named(word)
        if self.names:
            summary = next(folders.summaries([run_id]))
            if summary.cluster and not self._includes(summary):
                raise BadInput(f"Run {run_id} is on {summary.cluster}, not{self._where}.")
        return folders.root() / run_id

    def _includes(self, summary: Summary) -> bool:
        """True for an unreadable run too: it may be the latest here, and must not go unnoticed."""
        return not self.names or summary.cluster in self.names or not summary.readable

    def _baseline(self) -> str:
        if found := next(filter(self._includes, _baselines()), None):
            return found.id
        raise BadInput(
            f"No run{self._where} is the baseline. `hpcconsole label RUN --baseline` marks one."
        )

    def _named(self, word: str) -> str:
        known = folders.ids()
        if word in known:
            return word
        names = {run_id: folders.labels(run_id).name for run_id in known}
        matches = [run_id for run_id, name in names.items() if name == word] or self.ids_with(word)
        if len(matches) > 1:
            raise BadInput(f"'{word}' fits {len(matches)} runs: {', '.join(matches[:3])}...")
        if not matches:
            mend = did_you_mean(word, [*names.values(), *folders.RUN_WORDS])
            mend = mend or " `hpcconsole runs` lists them."
            raise BadInput(f"There is no run '{word}'{self._where}.{mend}")
        return matches[0]


def _baselines() -> Iterator[Summary]:
    return folders.summaries(run_id for run_id in folders.ids() if folders.labels(run_id).baseline)


def baseline_of(run: Run | Summary) -> str | None:
    """The id of the baseline of the run's own cluster."""
    return next((each.id for each in _baselines() if each.cluster == run.cluster), None)


def _previous(run_id: str) -> str:
    """The id of the run before that one, on its cluster, with the same tests."""
    run = summary_of(run_id)
    same_tests = (earlier.id for earlier in folders.before(run) if earlier.tests == run.tests)
    if candidates := list(islice(same_tests, _MOST_CANDIDATES)):
        return _most_alike(run_id, candidates)
    related = next((each for each in folders.before(run) if set(each.tests) & set(run.tests)), None)
    where = f" on {run.cluster}" if run.cluster else ""
    mend = f" Run {related.id} has some of them: name it to use it." if related else ""
    raise BadInput(f"Run {run.id} has no previous run: none{where} had the same tests.{mend}")


def _most_alike(run_id: str, candidates: list[str]) -> str:
    """A run in another partition, or one by hand with other parameters, is not last night's."""
    if len(candidates) == 1:
        return candidates[0]
    from hpcconsole.store.outcomes import selection_of  # with numpy behind it

    own, same_partition = selection_of(run_id), []
    for candidate in candidates:
        try:
            other = selection_of(candidate)
        except Problem:
            return candidate  # it may be the one, and whoever opens it will say what is wrong
        if other == own:
            return candidate
        if other.partition == own.partition:
            same_partition.append(candidate)
    return (same_partition or candidates)[0]


def summary_of(run_id: str) -> Summary:
    """Raises Problem if the run cannot be read."""
    summary = next(folders.summaries([run_id]))
    if not summary.readable:
        raise Problem(summary.title)
    return summary


def is_at_rest(run_id: str) -> bool:
    """Whether it has ended, and nothing more has been asked of it. It loads no run."""
    with contextlib.suppress(OSError):
        return summary_of(run_id).finished and not os.listdir(folders.root() / run_id / "requests")
    return False


def beside(run: Run | Summary, word: str) -> Path:
    """A run to hold against another. Only an id or a name reaches beyond that one's cluster."""
    if word == "latest":
        return Scope((run.cluster,)).find(word)
    if word == "previous":
        return folders.root() / _previous(run.id)
    if word != "baseline":
        return Scope().find(word)
    if baseline := baseline_of(run):
        return folders.root() / baseline
    where = f"on {run.cluster}" if run.cluster else "that was imported"
    mend = "`hpcconsole label RUN --baseline` marks one, and `previous` names the run before."
    if other := next(_baselines(), None):
        mend += f" To use that of {other.place}, name it: {other.id}."
    raise BadInput(f"No run {where} is the baseline. {mend}")
