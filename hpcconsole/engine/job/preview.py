"""What --dry-run prints: one script that writes a run's job scripts and submits them."""

import base64
import gzip
from collections.abc import Callable
from shlex import quote

from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.text import one_line
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.create import Draft
from hpcconsole.engine.job import script
from hpcconsole.engine.plan import Planner
from hpcconsole.store import definitions
from hpcconsole.store.model import Step


def standalone(draft: Draft, cluster: Cluster, reason: Callable[[Verdict], str]) -> str:
    """The jobs come first, for a reader. The files that they need follow."""
    run = draft.preview()
    planner = Planner(run, cluster)
    lines = [
        "#!/bin/bash",
        f"# A dry run for {run.backend}. Run on the cluster, this submits the same jobs; their",
        "# output lands in the folder at the end, and nothing judges it.",
        "submit_jobs() {",
        ":",
    ]
    if run.burn_in:
        lines.insert(3, "# It is one round of the burn-in.")
    first_steps = []
    for attempt in run.live:
        if obstacle := planner.obstacle(attempt):
            lines.append(one_line(f"# {attempt.case.id}: {obstacle.status}: {reason(obstacle)}"))
        else:
            first_steps.append(attempt.steps[0])
    jobs = []
    for array in planner.arrays(planner.tasks(first_steps)):
        jobs.append(script.write(planner, array))
        for step in array[0].steps[0].attempt.steps[1:]:
            jobs.append(script.write(planner, planner.tasks([step]), chained=True))
    for job in jobs:
        lines += _write_file(script.script_path(run.remote, job.token), job.script, job.token)
        lines.append(f"hc_after=$({job.command} | grep -E '^[0-9]' | tail -n 1)")
        lines.append(f'echo "{job.name}: $hc_after"')
    lines += ["}", "", "set -e -o pipefail", script.make_folders(run.remote)]
    for runner in dict.fromkeys(job.runner for job in jobs):
        lines += _write_file(f"{run.remote}/{runner.name}", runner.text, "runner")
    for step in {step.attempt.definition.digest: step for step in first_steps}.values():
        lines += _files(planner, draft, step)
    return "\n".join([*lines, "", "submit_jobs\n"])


def job_scripts(draft: Draft, cluster: Cluster, reason: Callable[[Verdict], str]) -> str:
    """The first case's own part of its scripts."""
    run = draft.preview()
    planner = Planner(run, cluster)
    attempt = run.cases[0].last
    if obstacle := planner.obstacle(attempt):
        return f"# No job: {obstacle.status}: {reason(obstacle)}\n"
    return "\n".join(script.excerpt(planner, step) for step in attempt.steps)


def _files(planner: Planner, draft: Draft, step: Step) -> list[str]:
    definition = step.attempt.definition
    if not definition.files:
        return []
    params = [dict(case.params) for case in draft.cases if case.test.name == definition.name]
    archive = definitions.archive(planner.specs.test(definition), params)
    path = f"{planner.run.remote}/files/{definition.files}.tar"
    packed = base64.encodebytes(gzip.compress(archive)).decode()
    return ["", f"base64 -d <<'END' | gzip -d >{quote(path)}", f"{packed}END"]


def _write_file(path: str, text: str, end: str) -> list[str]:
    return ["", f"cat >{quote(path)} <<'END-{end}'", f"{text}END-{end}"]
