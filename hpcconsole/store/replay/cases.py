"""What the events about cases and their verdicts do to a run."""

from msgspec.structs import asdict, replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.readers.facts import Facts
from hpcconsole.store import events, format1
from hpcconsole.store.contents import Contents
from hpcconsole.store.model import Attempt, CaseRun, Definition, LogCopy, Step
from hpcconsole.store.replay import progress


def _add_attempt(
    run: Contents,
    case: CaseRun,
    event: events.CasesAdded | events.AttemptsAdded,
    new: events.NewCase | events.NewAttempt,
    kept_steps: list[Step],
) -> None:
    number, definition = len(case.attempts) + 1, run.definitions[new.definition]
    attempt = Attempt(
        case=case,
        number=number,
        definition=definition,
        created=event.at,
        hosts=case.nodes if new.hosts is None else new.hosts,
        deadline=event.deadline,
        retries=new.retries,
        settings=run.settings,
        steps=kept_steps,
    )
    stages, stem = definition.stages or ("",), case.stem or case.index
    for index in range(len(kept_steps), len(stages)):
        step = Step(attempt, index, stages[index], f"{stem}.{number}.{index}")
        attempt.steps.append(step)
        run.steps[step.key] = step
    case.attempts.append(attempt)
    run.live[attempt] = None
    progress.recount(run, case)
    if run.on_change:
        run.on_change(attempt)


def on_defined(run: Contents, event: events.Defined) -> None:
    run.definitions[event.digest] = Definition(**asdict(event))


def on_cases_added(run: Contents, event: events.CasesAdded) -> None:
    for new in event.cases:
        test = run.definitions[new.definition].name
        case = CaseRun(len(run.cases), new.id, test, new.params, new.nodes, new.retest)
        case.ticket, case.batch = new.ticket, new.batch
        if run.burn_in:
            case.stem = f"r{run.burn_in.round}-{case.index}"
        run.cases.append(case)
        run.by_id[case.id] = case
        if not case.retest:
            run.counts[case.status] += 1
        _add_attempt(run, case, event, new, [])


def on_attempts_added(run: Contents, event: events.AttemptsAdded) -> None:
    if run.burn_in:
        run.burn_in = replace(run.burn_in, is_open=True)
    if event.resumes and run.cancelled:
        run.undiagnosed, run.resumed_until = True, event.deadline
    if event.asked:
        run.cancelled = False
    for new in event.attempts:
        case = run.cases[new.case]
        _add_attempt(run, case, event, new, case.last.steps[: new.resume])


def on_settings_changed(run: Contents, event: events.SettingsChanged) -> None:
    run.settings = event.settings
    flags = tuple(dict.fromkeys([*run.options.flags, *event.flags]))
    run.options = replace(run.options, flags=flags)


def on_concluded(run: Contents, event: events.Concluded) -> None:
    attempt = run.cases[event.case].attempts[event.attempt - 1]
    _conclude(run, attempt, event.verdict, event.at, event)


def on_concluded_in_words(run: Contents, event: events.ConcludedInWords) -> None:
    attempt = run.cases[event.case].attempts[event.attempt - 1]
    _conclude(run, attempt, format1.verdict_of(event, attempt), event.at, event)


def _conclude(
    run: Contents, attempt: Attempt, verdict: Verdict, at: float, event: events.Ended
) -> None:
    if attempt not in run.live:
        return
    del run.live[attempt]
    attempt.verdict, attempt.status, attempt.concluded = verdict, verdict.status, at
    attempt.wait_reason = ""
    attempt.evidence, attempt.metrics = event.evidence, event.metrics
    run.share_sizes(event.metrics)
    attempt.named = event.named
    if isinstance(verdict.cause, causes.BuildFailed):
        run.failed_builds[verdict.cause.build] = attempt.case.index
    if event.facts:
        attempt.facts = Facts(run.sheets[event.facts.sheet], event.facts.own)
    for step in attempt.steps:
        progress.release(run, step)
    for log in event.logs:
        attempt.steps[log.stage].logs[log.stream] = LogCopy(log.size, log.head, log.blob)
    if event.nodes and not attempt.current.nodes:
        attempt.current.nodes = hostlist.expand(event.nodes)
    progress.changed(run, attempt)
    run.concluded.append(attempt)
    if attempt.case.nodes or run.later:
        run.undiagnosed = True


def on_cancelling(run: Contents, event: events.Cancelling) -> None:
    if event.all:
        run.cancelled = True
    for case, number in event.attempts:
        attempt = run.cases[case].attempts[number - 1]
        if attempt in run.live:
            attempt.cancelling, attempt.wait_reason = True, "cancelling"
            progress.changed(run, attempt)


def on_stopping(run: Contents, event: events.Stopping) -> None:
    run.cases[event.case].attempts[event.attempt - 1].stopping = event.verdict
