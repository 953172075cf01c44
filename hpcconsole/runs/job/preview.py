"""What --dry-run prints: one script that writes a run's job scripts and submits them."""

import base64
import gzip
from shlex import quote

from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.text import one_line
from hpcconsole.runs import definitions
from hpcconsole.runs.create import Draft
from hpcconsole.runs.job import script
from hpcconsole.runs.model import Step
from hpcconsole.runs.plan import Planner


def standalone(draft: Draft, cluster: Cluster) -> str:
    run = draft.preview()
    planner = Planner(run, cluster)
    lines = [
        "#!/bin/bash",
        f"# A dry run for {run.backend}. Run on the cluster, this submits the same jobs; their",
        "# output lands in the folder below, and nothing judges it.",
        "set -e -o pipefail",
        f"mkdir -p {quote(run.remote)}/{{{','.join(script.FOLDERS)}}}",
    ]
    firsts = []
    for attempt in run.live:
        if obstacle := planner.obstacle(attempt):
            lines.append(one_line(f"# {attempt.case.id}: {obstacle.status}: {obstacle.reason}"))
        else:
            firsts.append(attempt.steps[0])
    for step in {step.attempt.definition.digest: step for step in firsts}.values():
        lines += _files(planner, draft, step)
    for array in planner.arrays(planner.tasks(firsts)):
        lines += _submit(planner, script.write(planner, array))
        for step in array[0].steps[0].attempt.steps[1:]:
            lines += _submit(planner, script.write(planner, planner.tasks([step]), chained=True))
    return "\n".join(lines) + "\n"


def job_scripts(draft: Draft, cluster: Cluster) -> str:
    """The first case's own part of its scripts."""
    run = draft.preview()
    planner = Planner(run, cluster)
    attempt = run.cases[0].last
    if obstacle := planner.obstacle(attempt):
        return f"# No job: {obstacle.status}: {obstacle.reason}\n"
    return "\n".join(
        script.own_part(script.write(planner, planner.tasks([step])).script, step.key)
        for step in attempt.steps
    )


def _files(planner: Planner, draft: Draft, step: Step) -> list[str]:
    definition = step.attempt.definition
    if not definition.files:
        return []
    params = [dict(case.params) for case in draft.cases if case.test.name == definition.name]
    archive = definitions.archive(planner.specs.test(definition), params)
    path = f"{planner.run.remote}/files/{definition.files}.tar"
    packed = base64.encodebytes(gzip.compress(archive)).decode()
    return ["", f"base64 -d <<'END' | gzip -d >{quote(path)}", f"{packed}END"]


def _submit(planner: Planner, job: script.Submission) -> list[str]:
    path = script.script_path(planner.run.remote, job.token)
    return [
        "",
        f"cat >{quote(path)} <<'END-{job.token}'",
        f"{job.script}END-{job.token}",
        f"hc_after=$({job.command} | grep -E '^[0-9]' | tail -n 1)",
        f'echo "{job.name}: $hc_after"',
    ]
