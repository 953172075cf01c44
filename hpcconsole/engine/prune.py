"""Deletes old runs, here and on their clusters."""

import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from hpcconsole.backends.cluster import Clusters
from hpcconsole.base.errors import Problem
from hpcconsole.store import folders, requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.lookup import Scope


def expired(age: int, scope: Scope) -> Iterator[tuple[Stored | None, str, str]]:
    """Each run that old, its id, and why it has to stay, if it has to."""
    for summary in scope.summaries():
        if time.time() - summary.created < age:
            continue
        if summary.name or summary.baseline:
            yield None, summary.id, "it is the baseline" if summary.baseline else "it has a name"
            continue
        if summary.labels_damaged:
            yield None, summary.id, "its labels.json is damaged, and may have held a name"
            continue
        try:
            stored = Stored(folders.root() / summary.id)
        except Problem as error:
            yield None, summary.id, str(error)
            continue
        if not stored.run.finished or requests.pending(stored.folder):
            yield None, summary.id, "it has results that are not collected; see `hpcconsole wait`"
        elif all(time.time() - (a.concluded or 0) >= age for a in stored.run.concluded[-1:]):
            yield stored, summary.id, ""


def delete(stored: Stored, clusters: Clusters | None) -> None:
    """Without `clusters`, its folder on the cluster stays."""
    run = stored.run
    if clusters and run.jobs and re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]+", run.id):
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
