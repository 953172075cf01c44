"""logs."""

import time
from argparse import Namespace
from collections.abc import Callable

from hpcconsole.backends.model import NAME_PREFIX
from hpcconsole.base.errors import BadInput
from hpcconsole.cli import common
from hpcconsole.cli.terminal import say_raw, warn
from hpcconsole.engine.follow import Follower
from hpcconsole.reports import queue
from hpcconsole.shell.protocol import Shell
from hpcconsole.store import logs as sources

_CHUNK = 4 << 20


def logs(args: Namespace) -> int:
    if args.job:
        return _of_job(args)
    stored, pattern = common.run_and_case(args)
    with common.connections() as clusters, Follower(stored, clusters) as follower:
        run = follower.run
        case = common.find_case(run, pattern)
        if (args.attempt or 1) > len(case.attempts):
            raise BadInput(f"The last attempt of {case.id} is number {len(case.attempts)}.")
        attempt = case.attempts[(args.attempt or 0) - 1]
        stages = attempt.definition.stages
        if args.stage and args.stage not in stages:
            raise BadInput(
                f"{case.id} has no stage '{args.stage}'. It has: {', '.join(stages) or 'none'}."
            )

        def connect() -> Shell:
            shell = clusters.shell(run.settings)
            shell.connect(clusters.prompter)
            return shell

        stage = stages.index(args.stage) if args.stage else None
        stream = "stderr" if args.stderr else "stdout"
        log = sources.of_attempt(stored.folder, run, attempt, stream, connect, stage)
        if not _print(log, args, lambda: time.sleep(max(follower.step(), 0.1))):
            why = f": {attempt.reason}" if attempt.reason else ""
            warn(f"{case.id} has nothing on {stream} ({attempt.status}{why}).")
    return 0


def _of_job(args: Namespace) -> int:
    with common.connected(args, writes=False) as cluster:
        job = queue.find(cluster.poll(0).listing, args.job)[0]
        if job.name.startswith(NAME_PREFIX):
            raise BadInput(
                f"Job {job.id} is hpcconsole's. `hpcconsole logs RUN CASE` has its output."
            )
        details = cluster.backend.details(job)
        path = details.stderr or details.stdout if args.stderr else details.stdout
        if not path:
            raise BadInput(f"The scheduler names no output file for job {job.id}.")
        log = sources.FileLog(lambda: cluster.shell, path)
        if not log.read(0, 0).size:
            warn(sources.NOT_THERE_YET.format(path=path))

        def pause() -> None:
            time.sleep(0.5)
            listing = cluster.poll(time.monotonic() - 10).listing
            log.growing = bool(queue.named(listing, queue.family(job.id)))

        _print(log, args, pause)
    return 0


def _print(log: sources.Log, args: Namespace, pause: Callable[[], None]) -> int:
    """Returns the log's size."""
    offset = _start_of_last_lines(log, args.tail) if args.tail else 0
    while True:
        more_to_come = args.follow and log.growing
        chunk = log.read(offset, _CHUNK)
        # Whole lines, so that no character or escape sequence is cut in two.
        whole = chunk.end >= chunk.size and not more_to_come
        data = chunk.data if whole else chunk.data[: chunk.data.rfind(b"\n") + 1]
        data = data or (chunk.data if len(chunk.data) == _CHUNK else b"")
        say_raw(data)
        offset = 0 if chunk.size < offset and more_to_come else offset + len(data)
        if whole or not (data or more_to_come):
            return chunk.size
        if chunk.end >= chunk.size:
            pause()


def _start_of_last_lines(log: sources.Log, lines: int) -> int:
    length = 1 << 14
    while True:
        chunk = log.read(-length, length)
        before, *last = chunk.data.removesuffix(b"\n").rsplit(b"\n", lines)
        if len(last) == lines:
            return chunk.offset + len(before) + 1
        if not chunk.offset or length >= 16 * _CHUNK:
            return chunk.offset
        length *= 8
