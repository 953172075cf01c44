"""Deletes old runs, here and on their clusters."""

import re
import shutil
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from hpcconsole.backends.cluster import Clusters
from hpcconsole.base.errors import Problem
from hpcconsole.store import folders, open_faults, requests
from hpcconsole.store.folders import Stored, Summary
from hpcconsole.store.lookup import Scope


class Expired(NamedTuple):
    id: str
    stored: Stored | None = None
    """None for a run that has to stay."""
    why_kept: str = ""


def expired(age: int, scope: Scope) -> Iterator[Expired]:
    """The runs in which nothing has happened for `age` seconds."""
    finders = cache(open_faults.finders)
    for summary in scope.summaries():
        if time.time() - summary.created < age:
            continue
        if why := _why_its_labels_keep(summary):
            yield Expired(summary.id, why_kept=why)
            continue
        if summary.check and (nodes := finders(summary.cluster).get(summary.id)):
            why = f"it found a fault that is still open; `check --nodes {nodes}` tries it again"
            yield Expired(summary.id, why_kept=why)
            continue
        try:
            stored = Stored(folders.root() / summary.id)
        except Problem as error:
            yield Expired(summary.id, why_kept=str(error))
            continue
        run = stored.run
        last_verdict = (run.concluded[-1].concluded or 0) if run.concluded else 0
        if not run.finished or requests.pending(stored.folder):
            why = "it has results that are not collected; see `hpcconsole wait`"
            yield Expired(summary.id, why_kept=why)
        elif time.time() - last_verdict >= age:
            yield Expired(summary.id, stored)


def _why_its_labels_keep(summary: Summary) -> str:
    if summary.baseline:
        return "it is the baseline"
    if summary.name:
        return "it has a name"
    if summary.labels_damaged:
        return "its labels.json is damaged, and may have held a name"
    return ""


def delete(stored: Stored, clusters: Clusters | None) -> None:
    """Without `clusters`, its folder on the cluster stays."""
    run = stored.run
    if clusters and run.jobs and run.has_cluster and re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]+", run.id):
        # Only a real folder with our layout, and not while an undo record still points into it.
        script = (
            f"cd {quote(run.settings.workdir)} 2>/dev/null || exit 0\n"
            f"[[ -d {run.id}/inbox && -d {run.id}/jobs && ! -L {run.id} ]] || exit 0\n"
            f"if head -n 1 admin.lock 2>/dev/null | grep -q {run.id}; then\n"
            "    echo 'an admin test left changes behind; see hpcconsole undo' >&2; exit 1\n"
            f"fi\nchmod -R u+rwX {run.id} 2>/dev/null; rm -rf --one-file-system -- {run.id}"
        )
        shell = clusters.shell(run.settings)
        shell.connect(clusters.prompter)
        if (reply := shell.run(script, 900)).code:
            raise Problem(f"Cannot delete {run.remote}: {reply.complaint}")
    _remove(stored.folder)


def _remove(folder: Path) -> None:
    """Hidden first, so that a crash leaves no half of a run in the listings."""
    shutil.rmtree(folder.rename(folder.with_name(f".deleted-{folder.name}")))
