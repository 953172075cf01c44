"""Submits allocations for the jobs that wait for idle nodes."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from math import inf
from typing import NamedTuple

from hpcconsole.backends.model import NAME_PREFIX, Answer, Node, Partition, Request, Submitted
from hpcconsole.backends.steps import Steps
from hpcconsole.base.errors import Unreachable
from hpcconsole.catalog.resources import Resources
from hpcconsole.engine.allotting import Lot, Wish, allot
from hpcconsole.engine.drive.allocations.appetite import Appetite
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.holds import Hold
from hpcconsole.engine.drive.workdir import CANNOT_WRITE, Launch
from hpcconsole.engine.job import allocation, script
from hpcconsole.engine.plan import Task
from hpcconsole.shell.protocol import Reply
from hpcconsole.store import events

_FEWEST_JOBS = 3  # fewer would start as soon in jobs of their own
_log = logging.getLogger(__name__)


class _Submit(NamedTuple):
    hold: Hold
    future: Future[Submitted]


def kind_of(task: Task) -> tuple[str, ...]:
    """What an allocation has to be submitted with, beyond the cluster's settings."""
    wants = task.shape.parts[0]
    return (wants.partition, *wants.extra_args)


def needs_gpus(task: Task, node: Node) -> bool:
    """An exclusive job's script sees all of its node's GPUs, and a step only the allocation's."""
    wants = task.shape.parts[0]
    sees_all = wants.exclusive and len(task.shape.hosts) == 1
    return bool(node.gres.get("gpu")) and (bool(wants.gpus) or sees_all)


class Taker:
    """One submit is under way at a time, since its answer says how large the next can be."""

    def __init__(self, context: Context, steps: Steps, appetite: Appetite) -> None:
        self._context = context
        self._steps = steps
        self._appetite = appetite
        self._submit: _Submit | None = None
        self._queue_full_at = inf
        """With so many allocations out, the site took no more."""

    @property
    def busy(self) -> bool:
        return self._submit is not None

    def take(self, tasks: Sequence[Task], partition: Partition) -> list[Task]:
        """Submits one allocation for some of them. Returns those that none is worth it for."""
        if not self._has_room():
            return [] if self._context.holds.out() else list(tasks)
        nodes = partition.by_name
        wishes = [
            Wish(task.shape.hosts, kind_of(task), needs_gpus(task, nodes[task.shape.hosts[0]]))
            for task in tasks
        ]
        gpus = {name: nodes[name].gres.get("gpu", 0) for wish in wishes for name in wish.hosts}
        most = self._appetite.most_nodes(partition, min(len(wish.hosts) for wish in wishes))
        for lot in allot(wishes, gpus, most):
            if len(lot.wishes) >= _FEWEST_JOBS:
                self._send(lot, [tasks[position] for position in lot.wishes], partition)
                return []
        return list(tasks)

    def _has_room(self) -> bool:
        context, out = self._context, len(self._context.holds.out())
        jobs = sum(len(job.live) for job in context.run.jobs_out.values() if not job.allocation)
        return out < self._queue_full_at and out + jobs < context.run.settings.max_jobs

    def _send(self, lot: Lot, tasks: Sequence[Task], partition: Partition) -> None:
        context, token = self._context, os.urandom(5).hex()
        run, backend = context.run, context.cluster.backend
        wants = self._wants(lot, tasks, partition)
        hosts = tuple(lot.nodes)
        request = Request(f"{NAME_PREFIX}sweep-{token}", (wants,), run.settings, hosts=hosts)
        path, log = script.script_path(run.remote, token), f"{run.remote}/jobs/{token}"
        launch = Launch(
            token=token,
            name=request.name,
            script=allocation.write(self._steps, request, run.remote, token),
            prelude=backend.prelude,
            command=backend.submit_command(request, path, log, ""),
        )
        context.emit(
            events.Allocating(
                token=token,
                name=request.name,
                at=context.clock.wall(),
                nodes=hosts,
                seconds=wants.time,
                gpus=wants.gpus,
                kind=kind_of(tasks[0]),
            )
        )
        context.journal.commit()
        hold, workdir = context.holds[token], context.workdir
        hold.submitting = True

        def submit() -> Submitted:
            answer = self._parse(workdir.submit_allocation(launch, allocation.folder(token)))
            if answer.answer is Answer.ACCEPTED:
                with suppress(Unreachable):  # it only saves time
                    self._steps.warm_up(answer.job_id, len(hosts))
            return answer

        self._submit = _Submit(hold, context.errands.act(submit))

    def _wants(self, lot: Lot, tasks: Sequence[Task], partition: Partition) -> Resources:
        """Whole nodes, since cases that are still to come may need all of them.

        If it can, it takes every CPU and is not exclusive, since Slurm cannot safely shrink that.
        """
        in_a_row: Counter[str] = Counter()
        for task in tasks:
            in_a_row.update(dict.fromkeys(task.shape.hosts, task.shape.parts[0].time))
        longest = max(task.shape.parts[0].time for task in tasks)
        busiest = 10**9 if self._context.run.later else max(in_a_row.values())
        gpus = {partition.by_name[name].gres.get("gpu", 0) for name in lot.nodes}
        cpus = {partition.by_name[name].cpus for name in lot.nodes}
        by_number = len(cpus) == 1 and self._appetite.counts_cpus
        like = tasks[0].shape.parts[0]
        return Resources.model_construct(
            nodes=len(lot.nodes),
            tasks_per_node=1,
            cpus_per_task=cpus.pop() if by_number else None,
            exclusive=not by_number,
            memory=0,
            gpus=gpus.pop() if len(gpus) == 1 else 0,
            time=self._appetite.seconds(partition, longest, busiest),
            partition=like.partition,
            extra_args=like.extra_args,
        )

    def _parse(self, reply: Reply) -> Submitted:
        if reply.code == CANNOT_WRITE:
            return Submitted(Answer.REJECTED, message=reply.complaint)
        return self._context.cluster.backend.parse_submit(reply)

    def take_answer(self) -> bool:
        """Whether one has come."""
        if not (self._submit and self._submit.future.done()):
            return False
        context, (hold, future) = self._context, self._submit
        self._submit, hold.submitting, hold.since = None, False, context.now()
        context.holds.changed = True
        try:
            answer = future.result()
        except Unreachable as error:
            answer = Submitted(Answer.UNCLEAR, message=str(error))
        taken, size = hold.allocation, len(hold.allocation.nodes)
        _log.info("allocation %s of %d nodes: %s %s", taken.name, size, answer.answer, answer[1:])
        if answer.answer is Answer.ACCEPTED:
            context.emit(events.AllocationChanged(taken.token, answer.job_id, answer.message))
        elif answer.answer is not Answer.UNCLEAR:  # else the polls will tell
            context.emit(events.AllocationChanged(taken.token, closed=True, over=True))
            if answer.answer is Answer.BUSY:
                self._queue_full_at = len(context.holds.out())
            else:
                self._appetite.was_refused(taken)
        return True
