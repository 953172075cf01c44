"""Gives an ended attempt its verdict, from its exit record, its output and the scheduler's word."""

import re

from msgspec.structs import replace

from hpcconsole.base.text import decode
from hpcconsole.diagnosis import causes, site_trouble, verdict
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Exit, Verdict
from hpcconsole.engine.drive import endings, unbuilt
from hpcconsole.engine.drive.context import Context, job_log_name
from hpcconsole.engine.drive.output import Output
from hpcconsole.readers.blame import among, named_nodes
from hpcconsole.readers.evidence import telling_lines
from hpcconsole.store import events
from hpcconsole.store.model import Attempt, Step
from hpcconsole.store.sheets import against_sheets

_MEMORY = re.compile(r"exceeded (job )?memory limit|oom.kill", re.IGNORECASE)
_JOB_LOG_TAIL = 4096
_ABOUT_FACTS = (causes.WrongFact, causes.UnreadFact)


def conclude(
    context: Context, attempt: Attempt, output: Output, cleanup: causes.Cause | None
) -> None:
    """`cleanup` is what went wrong with a cleanup that the driver had to run."""
    step, ending = attempt.current, context.endings.get(attempt)
    stdout, stderr = output.kept(step, "stdout"), output.kept(step, "stderr")
    found = _misplaced(context, attempt)
    if found is None:
        found = ending.verdict if ending else _by_its_record(context, step, output)
    metrics = output.reading.series()
    if step.exit and not ending:
        found = site_trouble.node_failure(found, stderr, step.shown_job)
        found = site_trouble.excuse(
            found,
            _exit_of_all_stages(attempt, step.exit),
            stdout,
            stderr,
            workdir=context.run.settings.workdir,
            measured=bool(metrics),
        )
        found = endings.spoilt_as_a_step(context, step, found, stdout + stderr) or found
        if found.kind is Kind.SITE:
            metrics = []
    evidence = []
    if found.status in (Status.FAILED, Status.ERROR):
        evidence = telling_lines(stdout + output.kept_files(step), stderr)
    if found.status is Status.ERROR and (job_log := _job_log(context, step)):
        evidence += telling_lines(b"", job_log)
        if _ran_out_of_memory(step, job_log):
            found = endings.OUT_OF_MEMORY
    if evidence and _says_little(found, output, step):
        found = replace(found, last_line=evidence[-1])
    found = unbuilt.verdict(context.run, step, found, evidence)
    if isinstance(found.cause, causes.BuildUnmet):  # the log is kept once, with the error
        context.conclude(attempt, _with_stage_and_cleanup(found, step, cleanup))
        return
    context.conclude(
        attempt,
        _with_stage_and_cleanup(found, step, cleanup),
        metrics=metrics,
        logs=_keep_logs(context, output),
        evidence=evidence,
        nodes=ending.nodes if ending else "",
        named=_named(context, attempt, found, stdout, stderr),
        facts=_keep_facts(context, output, found),
    )


def _exit_of_all_stages(attempt: Attempt, last: Exit) -> Exit:
    """A stage that was suspended spoils the whole attempt."""
    for step in attempt.steps:
        if step.exit and step.exit.suspended:
            return replace(last, suspended=True)
    return last


def _keep_facts(context: Context, output: Output, found: Verdict) -> events.KeptFacts | None:
    """Output that is not whole would make a node seem to lack the facts that come later."""
    is_whole = found.status is Status.PASSED or isinstance(found.cause, _ABOUT_FACTS)
    if not is_whole or not (sheet := output.reading.facts()):
        return None
    if kept := against_sheets(context.run.sheets, sheet):
        return kept
    context.emit(events.SheetAdded(sheet))
    return events.KeptFacts(len(context.run.sheets) - 1, {})


def _named(
    context: Context, attempt: Attempt, found: Verdict, stdout: bytes, stderr: bytes
) -> tuple[str, ...]:
    """The nodes of a pair or a group that its output blames for its failure."""
    nodes = attempt.current.nodes
    if len(attempt.case.nodes) < 2 or found.kind not in causes.ACCUSING:
        return ()
    if isinstance(found.cause, causes.BadOutput) and found.cause.hosts:
        named = among(found.cause.hosts, nodes)
        return named if len(named) < len(nodes) else ()
    ranks_per_node = context.planner.program(attempt.current).resources.ranks_per_node
    return named_nodes(decode(stdout + b"\n" + stderr), nodes, ranks_per_node)


def _misplaced(context: Context, attempt: Attempt) -> Verdict | None:
    """extra_args or a site's filter can send a job to other nodes than it asked for."""
    if not attempt.hosts:
        return None
    for step in attempt.steps:
        asked = attempt.hosts[: context.planner.program(step).resources.node_count]
        if step.attempt is attempt and step.nodes and not set(asked) <= set(step.nodes):
            return verdict.untested(causes.Misplaced(step.nodes, asked), allowed=False)
    return None


def _by_its_record(context: Context, step: Step, output: Output) -> Verdict:
    assert step.exit
    program, reading, missing = context.planner.program(step), output.reading, output.missing
    if found := verdict.of_exit(step.exit, program.expect.exit_code, program.parts[0].time):
        if missing or reading.obstacle or step.exit.stopped or step.exit.said:
            return found
        # All that is known is an exit code, and its reader may know what that stands for.
        fault = reading.reader_fault(step.index, step.exit.code)
        return verdict.of_output([fault]) if fault else found
    if missing:
        path = f"{context.run.remote}/{missing.file}"
        return Verdict(Status.ERROR, causes.OutputMissing(missing.name, missing.size or 0, path))
    if reading.obstacle:
        return Verdict(Status.ERROR, causes.Unjudgeable(reading.obstacle))
    return verdict.of_output(reading.faults(), reading.assumption())


def _job_log(context: Context, step: Step) -> bytes:
    """The end of what the job itself printed, for a step that did not end by itself."""
    if not step.job or (step.exit and not step.exit.stopped):
        return b""
    wanted = (job_log_name(step.job, step.task), -_JOB_LOG_TAIL, _JOB_LOG_TAIL)
    (chunk,) = context.workdir.read_chunks([wanted])
    return chunk.data if chunk else b""


def _ran_out_of_memory(step: Step, job_log: bytes) -> bool:
    """In a pack, the log does not say which case it was."""
    alone = step.job is not None and not step.job.packed
    return bool(step.started and alone and _MEMORY.search(decode(job_log)))


def _says_little(found: Verdict, output: Output, step: Step) -> bool:
    """Whether the last line of the output should be added to the cause."""
    if isinstance(found.cause, causes.BadOutput):
        return output.reading.printed_nothing(step.index)
    return isinstance(found.cause, causes.ExitCode | causes.ExitAfterSkip)


def _with_stage_and_cleanup(found: Verdict, step: Step, cleanup: causes.Cause | None) -> Verdict:
    if step.name and not step.succeeded:
        found = replace(found, stage=step.name)
    if step.exit and step.exit.cleanup:
        cleanup = causes.CleanupFailed(step.exit.cleanup)
        if found.status in (Status.PASSED, Status.SKIPPED):
            found = replace(found, status=Status.ERROR)
    return replace(found, cleanup=cleanup) if cleanup else found


def _keep_logs(context: Context, output: Output) -> list[events.KeptLog]:
    """Stages that a rerun took over from the attempt before have theirs already."""
    return [
        events.KeptLog(
            stream.step.index,
            stream.name,
            size=stream.offset,
            head=len(stream.kept.head),
            blob=context.journal.keep(stream.kept.data),
        )
        for stream in output.streams
        if stream.kept.head and stream.name not in stream.step.logs
    ]
