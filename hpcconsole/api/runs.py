"""The stored runs: list, open, label, import and prune them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.base.errors import BadInput, Problem, did_you_mean
from hpcconsole.store import folders, history, lookup
from hpcconsole.store.folders import Summary

if TYPE_CHECKING:
    from hpcconsole.api.handle import RunHandle
    from hpcconsole.api.logins import Logins
    from hpcconsole.catalog.osu_sizes import SizeRange
    from hpcconsole.reports.changes import Comparison
    from hpcconsole.store.node_past import NodePast
    from hpcconsole.store.state import Run

__all__ = ["Pruned", "StoredRuns", "Summary"]


class Pruned(NamedTuple):
    id: str
    why_kept: str = ""
    """Empty for a run that was deleted, or would be."""
    failure: Problem | None = None


class StoredRuns:
    """A `word` is a run's id, its start or end, a name, `latest`, `previous` or `baseline`."""

    def __init__(self, scope: lookup.Scope, logins: Logins) -> None:
        self.scope = scope
        self._logins = logins

    def summaries(self) -> list[Summary]:
        """Newest first."""
        return list(self.scope.summaries())

    def with_id(self, run_id: str) -> RunHandle:
        """It reads nothing until it is used."""
        from hpcconsole.api.handle import RunHandle

        return RunHandle(folders.root() / run_id, self._logins)

    def find(self, word: str | None = None) -> RunHandle:
        return self.with_id(self.scope.find(word).name)

    def latest(self) -> RunHandle | None:
        run_id = next(self.scope.ids(), None)
        return self.with_id(run_id) if run_id else None

    def open(self, word: str | None = None) -> RunHandle:
        """Like `find`, but caught up with its jobs, for a report."""
        handle = self.find(word)
        handle.catch_up()
        return handle

    def beside(self, run: Run, word: str) -> Run:
        """A run to hold against another. `latest`, `previous` and `baseline` go by that one."""
        handle = self.with_id(lookup.beside(run, word).name)
        handle.catch_up()
        return handle.run

    def compare(
        self, old: str, new: str | None = None, threshold: float | None = None
    ) -> Comparison:
        """`previous` and `baseline` go by the other run. `threshold` is a share."""
        from hpcconsole.reports.changes import Comparison

        if new == "baseline":
            old_id = self.scope.find(old).name
            new_id = lookup.beside(lookup.summary_of(old_id), new).name
        else:
            new_id = self.scope.find(new).name
            old_id = lookup.beside(lookup.summary_of(new_id), old).name
        for run_id in (old_id, new_id):
            if not lookup.is_at_rest(run_id):
                self.with_id(run_id).catch_up()
        return Comparison(old_id, new_id, threshold)

    def yardstick_for(self, run_id: str) -> str:
        """`baseline` if its cluster has one that is another run, and else `previous`."""
        baseline = lookup.baseline_of(lookup.summary_of(run_id))
        return "baseline" if baseline and baseline != run_id else "previous"

    def node_past(self, node: str, word: str | None = None) -> NodePast:
        """A node through all the runs of its cluster, which is that of the run if one is named."""
        from hpcconsole.store import node_past

        clusters = self.scope.names
        if word:
            clusters = (lookup.summary_of(self.scope.find(word).name).cluster,)
        past = node_past.past_of(node.strip(), clusters, self._logins.user.notify)
        if past.visits:
            return past
        where = f" on {past.cluster}" if past.cluster else ""
        known = {n for run_id in islice(self.scope.ids(), 5) for n in node_past.nodes_of(run_id)}
        if past.elsewhere and past.elsewhere[0]:
            mend = f" Try --cluster {past.elsewhere[0]}."
        elif past.unreadable:
            mend = f" Run {past.unreadable[0]} cannot be read."
        else:
            mend = did_you_mean(node, sorted(known)[:2000])
        raise BadInput(f"No stored run{where} had a node '{node}'.{mend}")

    def earlier(self, run: Run, tests: Collection[str]) -> Iterator[Run]:
        """The last few runs before it on its cluster with any of the tests, newest first."""
        return history.earlier_runs(run, tests)

    def label(
        self, word: str | None, *, name: str | None = None, baseline: bool | None = None
    ) -> Summary:
        """None leaves a label as it is."""
        run_id = self.scope.find(word).name
        folders.label(run_id, name=name, baseline=baseline)
        return next(folders.summaries([run_id]))

    def import_files(
        self,
        files: Sequence[Path],
        sizes: SizeRange | None = None,
        reader: str = "",
        *,
        each_node: bool = False,
        threshold: float | None = None,
    ) -> RunHandle:
        """One bundle, or any number of outputs."""
        from hpcconsole.api.handle import RunHandle
        from hpcconsole.api.prepared import prepare
        from hpcconsole.engine import importing, unbundling

        cluster = self.scope.names[-1] if self.scope.names else ""
        if unbundling.has_bundle(files):
            if len(files) > 1 or sizes or reader or each_node or threshold:
                raise BadInput("Import a bundle by itself: it is a whole run, with its verdicts.")
            from hpcconsole.reports.bundle_check import check_showable

            stored = unbundling.import_bundle(files[0], cluster, check_showable)
            stored.save_checkpoint()  # its indexes can wait: few bundles are ever compared
        else:
            folder = importing.import_files(
                files, cluster, sizes, reader, each_node=each_node, threshold=threshold
            )
            stored = folders.Stored(folder)
            prepare(stored)
        stored.save_summary()
        return RunHandle(stored.folder, self._logins, stored=stored)

    def prune(self, age: int, *, dry_run: bool, local_only: bool) -> Iterator[Pruned]:
        """Deletes the runs that are `age` seconds old, one for each result that is taken."""
        from hpcconsole.engine import prune

        clusters = None if local_only else self._logins.clusters
        for old in prune.expired(age, self.scope):
            try:
                if old.stored and not dry_run:
                    prune.delete(old.stored, clusters)
            except Problem as error:
                yield Pruned(old.id, str(error), error)
            else:
                yield Pruned(old.id, old.why_kept)
