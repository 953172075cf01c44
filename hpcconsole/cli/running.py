"""run, wait, rerun and cancel."""

import time
from argparse import Namespace

from hpcconsole.backends.cluster import Cluster, Clusters
from hpcconsole.base.errors import BadInput, Problem, describe
from hpcconsole.base.text import count
from hpcconsole.base.units import format_duration
from hpcconsole.catalog import select
from hpcconsole.cli import common, progress, terminal
from hpcconsole.cli.options import choices_of
from hpcconsole.cli.terminal import say, warn
from hpcconsole.diagnosis.status import LIVE
from hpcconsole.engine import admin, cancelling, create
from hpcconsole.engine.follow import Follower, carry_on_in_background, has_held_back_work
from hpcconsole.engine.rerun import Rerun, failed_cases
from hpcconsole.reports import summary
from hpcconsole.store import folders, requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.model import CaseRun, Options
from hpcconsole.store.state import Run

_NO_DETACH = (
    "--detach needs a background process to submit the later jobs, and that could not log in "
    "without you. Keep an ssh ControlMaster open, or leave --detach out."
)


def run(args: Namespace) -> int:
    settings, catalog = common.settings_of(args), common.catalog_of(args)
    axes = select.parse_settings(args.set)
    cases = select.select(catalog, args.selectors, args.tag, axes, to_run=True)
    cases = select.with_needs(catalog, cases)
    for name in select.unused_parameters(cases):
        warn(f"No selected test mentions '{name}'; it only becomes an environment variable.")
    if args.name:
        folders.check_name(args.name)
    options = Options(
        tests=tuple(str(path.resolve()) for path in args.tests),
        flags=tuple(common.flags_of(args)),
        allow_admin=args.dry_run or _consent(create.admin_changes(cases), args.allow_admin),
        **{key: value for key, value in choices_of(args).items() if key != "name"},
    )
    with common.connections() as clusters:
        cluster = clusters.get(settings, ask=True)
        draft = create.draft(cases, cluster, settings, options)
        if args.dry_run:
            from hpcconsole.engine.job.preview import standalone

            terminal.say_raw(standalone(draft, cluster).encode(errors="surrogateescape"))
            return 0
        if args.detach and draft.needs_a_driver and not cluster.shell.dialer.unaided:
            raise BadInput(_NO_DETACH)
        _mention_cluster_notes(cluster)
        folder = draft.save()
        if args.name:
            folders.label(folder.name, name=args.name)
        follower = Follower(Stored(folder), clusters)
        deadline = draft.options.deadline
        warn(
            f"Run {folder.name}: {count(len(draft.cases), 'case')} on {summary.place(follower.run)}"
            + (f"; none starts after {format_duration(deadline)}" if deadline else "")
        )
        return _detach(follower, cluster) if args.detach else progress.follow(follower, clusters)


def _consent(changes: list[str], given: bool) -> bool:
    if given or not changes:
        return given
    question = create.consent_question(changes)
    if not terminal.can_ask():
        raise BadInput(f"{question} Pass --allow-admin to say yes.")
    if not terminal.confirm(question):
        raise BadInput("Not run.")
    return True


def _mention_cluster_notes(cluster: Cluster) -> None:
    for note in cluster.backend.notes:
        warn(note)
    if left := admin.leftover(cluster):
        if terminal.confirm(f"{left} Undo them now?"):
            warn(admin.undo(cluster) + "Undone.")
        else:
            warn(f"{left} `hpcconsole undo` restores the cluster.")


def _detach(follower: Follower, cluster: Cluster) -> int:
    with follower:
        time.sleep(min(follower.step(), 0.01))
        while not (follower.done or follower.settled or follower.run.stale):
            time.sleep(follower.step())
    run = follower.run
    if not run.finished and cluster.shell.dialer.unaided:
        carry_on_in_background(run.id)
    elif has_held_back_work(run):
        warn("Some jobs are held back, and go in only while `hpcconsole wait` runs.")
    if run.finished and not any(job.id for job in run.jobs.values()):
        return progress.report(run, run.concluded)  # nothing was submitted at all
    say(run.id)
    warn(f"Follow it with `hpcconsole wait {run.id}`.")
    return 0


def _picked_up(stored: Stored, clusters: Clusters, *, writes: bool = True) -> Follower:
    follower = Follower(stored, clusters)
    if follower.wants_a_driver:
        clusters.get(follower.run.settings, ask=True, writes=writes)
    return follower


def wait(args: Namespace) -> int:
    stored = Stored(common.scope_of(args).find(args.run))
    with common.connections(may_ask=not args.background) as clusters:
        if args.background:
            return progress.follow_silently(Follower(stored, clusters))
        return progress.follow(_picked_up(stored, clusters), clusters)


def rerun(args: Namespace) -> int:
    stored = common.open_run(args, args.run)
    run = stored.run
    again = Rerun(
        run, common.find_cases(run, args.case) if args.case else failed_cases(run), args.tests
    )
    for note in again.notes:
        warn(note)
    _consent(again.admin_changes(), args.allow_admin)
    with common.connections() as clusters:
        if not again.cases:
            warn("Nothing to rerun: no case has failed.")
            return progress.follow(_picked_up(stored, clusters), clusters)
        cluster = clusters.get(run.settings, ask=True)
        if args.detach and args.retries and not cluster.shell.dialer.unaided:
            raise BadInput(_NO_DETACH)
        seen = len(run.concluded)
        again.post(
            stored.folder,
            common.flags_of(args),
            same_nodes=args.same_nodes,
            retries=args.retries or 0,
        )
        warn(f"Run {run.id}: {count(len(again.cases), 'case')} again on {summary.place(run)}")
        follower = Follower(stored, clusters)
        return (
            _detach(follower, cluster) if args.detach else progress.follow(follower, clusters, seen)
        )


def cancel(args: Namespace) -> int:
    stored = Stored(common.scope_of(args).find(args.run))
    run, whole_run = stored.run, not args.case
    chosen = run.cases if whole_run else common.find_cases(run, args.case)
    live = [case for case in chosen if case.status in LIVE]
    if not (live or (whole_run and not run.finished)):
        say(f"Nothing to cancel. {summary.headline(run)}")
        return 0
    with common.connections() as clusters:
        try:
            told = summary.headline(_cancelled(stored, clusters, live, whole_run))
        except OSError as error:
            # Nothing is printed first: the output may be going to the same full disk.
            cluster = clusters.get(run.settings, ask=True, writes=False)
            told = cancelling.end_jobs(stored.folder, cluster, live, whole_run=whole_run)
            warn(f"The cancel cannot be stored: {describe(error)}.")
    say(told)
    return 0


def _cancelled(stored: Stored, clusters: Clusters, cases: list[CaseRun], whole_run: bool) -> Run:
    """Has the run's driver cancel the cases, and returns the run once they have ended."""
    folder, settings = stored.folder, stored.run.settings
    # In reverse, so that the last to end is the first to be looked at.
    wanted = [(case.index, case.last.number) for case in reversed(cases)]
    with _picked_up(stored, clusters, writes=False) as follower:
        requests.cancel(folder, cases, whole_run=whole_run)
        began = time.monotonic()
        while not follower.done and (
            requests.pending(folder)
            or any(follower.run.cases[i].attempts[n - 1].status in LIVE for i, n in wanted)
            or (follower.driving and whole_run)
        ):
            time.sleep(follower.step())
            waited = time.monotonic() - began
            if waited > cancelling.PATIENCE and not follower.driving and requests.pending(folder):
                cluster = clusters.get(settings, ask=True, writes=False)
                told = cancelling.end_jobs(folder, cluster, cases, whole_run=whole_run)
                warn(f"The run's driver has not taken up the cancel. {told}")
                return follower.run
            if waited > 120:
                why = follower.run.stale[1] if follower.run.stale else "The jobs are slow to end."
                raise Problem(f"The cancel is stored, and `hpcconsole wait` sees it through. {why}")
        drove = follower.driving
    if drove and not follower.run.finished and clusters.shell(settings).dialer.unaided:
        carry_on_in_background(folder.name)
    return follower.run
