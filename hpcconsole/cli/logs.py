"""logs."""

import time
from argparse import Namespace

from hpcconsole.api import Client
from hpcconsole.base.errors import BadInput
from hpcconsole.cli.cases import load_case, run_and_case
from hpcconsole.cli.terminal import say_raw, warn
from hpcconsole.store.logs import NOT_THERE_YET, Log

_CHUNK = 4 << 20


def logs(client: Client, args: Namespace) -> int:
    stream = "stderr" if args.stderr else "stdout"
    if args.job:
        _print_job(client, args, stream)
    else:
        _print_case(client, args, stream)
    return 0


def _print_case(client: Client, args: Namespace, stream: str) -> None:
    handle, pattern = run_and_case(client, args)
    run, case = load_case(handle, pattern)
    if not args.attempt and (earlier := case.last.kept_as):
        warn(f"This is the log of {earlier}. --attempt 1 prints that of the last round.")
        case = run.by_id[earlier]
    if (args.attempt or 1) > len(case.attempts):
        raise BadInput(f"The last attempt of {case.id} is number {len(case.attempts)}.")
    attempt = case.attempts[args.attempt - 1] if args.attempt else case.last
    stages = attempt.definition.stages
    if args.stage and args.stage not in stages:
        known = ", ".join(stages) or "none"
        raise BadInput(f"{case.id} has no stage '{args.stage}'. It has: {known}.")
    stage = stages.index(args.stage) if args.stage else None
    printer = _Printer(handle.log(run, attempt, stream, stage), args)
    printer.print_new()
    if not printer.done:
        handle.follow(each_step=printer.print_new, until=lambda: printer.done)
    if not printer.size:
        from hpcconsole.reports import reasons

        why = reasons.reason(attempt.shown)
        state = f"{attempt.shown.status}: {why}" if why else attempt.shown.status
        warn(f"{case.id} has nothing on {stream} ({state}).")


def _print_job(client: Client, args: Namespace, stream: str) -> None:
    from hpcconsole.api.connection import is_ours
    from hpcconsole.reports import queue

    cluster = client.connect(writes=False)
    job = queue.find(cluster.my_jobs(), args.job)[0]
    if is_ours(job):
        raise BadInput(f"Job {job.id} is hpcconsole's. `hpcconsole logs RUN CASE` has its output.")
    log = cluster.job_log(cluster.details(job), stream)
    if not log.path:
        raise BadInput(f"The scheduler names no output file for job {job.id}.")
    if not log.read(0, 0).size:
        warn(NOT_THERE_YET.format(path=log.path))
    printer = _Printer(log, args)
    printer.print_new()
    while not printer.done:
        time.sleep(0.5)
        log.growing = bool(queue.named(cluster.my_jobs(max_age=10), queue.family(job.id)))
        printer.print_new()


class _Printer:
    def __init__(self, log: Log, args: Namespace) -> None:
        self._log = log
        self._follow = args.follow
        self._offset = _start_of_last_lines(log, args.tail) if args.tail else 0
        self.size = 0
        self.done = False

    def print_new(self) -> None:
        """Prints up to where the log ends now."""
        more_to_come = self._follow and self._log.growing
        while self._print_chunk(more_to_come=more_to_come):
            pass
        self.done = not more_to_come

    def _print_chunk(self, *, more_to_come: bool) -> bool:
        """Returns whether there is more to read at once."""
        chunk = self._log.read(self._offset, _CHUNK)
        self.size = chunk.size
        if more_to_come and chunk.size < self._offset:  # a requeued job has begun it again
            self._offset = 0
            return True
        at_end = chunk.end >= chunk.size
        data = chunk.data
        if more_to_come or not at_end:
            # Whole lines, so that no character or escape sequence is cut in two.
            lines = data[: data.rfind(b"\n") + 1]
            if lines or len(data) < _CHUNK:
                data = lines
        say_raw(data)
        self._offset += len(data)
        return bool(data) and not at_end


def _start_of_last_lines(log: Log, lines: int) -> int:
    length = 1 << 14
    while True:
        chunk = log.read(-length, length)
        before, *last = chunk.data.removesuffix(b"\n").rsplit(b"\n", lines)
        if len(last) == lines:
            return chunk.offset + len(before) + 1
        if not chunk.offset or length >= 16 * _CHUNK:
            return chunk.offset
        length *= 8
