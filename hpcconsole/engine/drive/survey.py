"""One round of questions to the scheduler about a run's jobs. `take` is an errand."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import JobState, Seen, Target

_ACTIVITY = {JobState.RUNNING: 3, JobState.ENDING: 2, JobState.PENDING: 1}


class Question(NamedTuple):
    """A job as it stood when the survey began."""

    name: str
    job_id: str
    where: str
    size: int
    submitted: float
    expected: frozenset[int]
    """If the queue lacks one of these tasks, accounting is asked."""


class Survey(Struct, frozen=True):
    began: float
    """On the monotonic clock. Nothing in it is older."""
    seen: dict[str, list[Seen]]
    """By the job's name, so that a reused id means nothing."""

    def by_task(self, name: str, job_id: str, size: int) -> dict[int, Seen]:
        """Of a job and its duplicates, the most active one speaks for each task."""
        sightings = sorted(
            self.seen.get(name, ()),
            key=lambda seen: (_ACTIVITY.get(seen.state, 0), seen.job_id == job_id),
        )
        return {task: seen for seen in sightings for task in tasks_of(seen, size)}

    def of_one(self, name: str, job_id: str, task: int, size: int) -> Seen | None:
        """The task in the job with that id, and in none of its duplicates."""
        for seen in self.seen.get(name, ()):
            if job_number(seen.job_id) == job_number(job_id) and task in tasks_of(seen, size):
                return seen
        return None


def job_number(job_id: str) -> str:
    """Without the task, the server or the cluster, as in 7_2, 7[2].pbs1 and 7;alpha."""
    return re.split(r"[_\[.;]", job_id)[0]


def take(cluster: Cluster, questions: Sequence[Question], newer_than: float) -> Survey:
    """Makes do with a poll that anyone began after `newer_than`. Raises Unreachable."""
    seen: dict[str, list[Seen]] = defaultdict(list)
    began = float("inf")
    for where in sorted({question.where for question in questions}):
        ids = [each.job_id for each in questions if each.job_id and each.where == where]
        for sighting in cluster.poll(newer_than, ids, where).seen:
            seen[sighting.name].append(sighting)
        began = min(began, cluster.polled_at(where))
    survey = Survey(began, seen)
    unlisted = [
        each
        for each in questions
        if each.where == "job"
        and not each.expected.issubset(survey.by_task(each.name, each.job_id, each.size))
    ]
    if unlisted:
        targets = [Target(each.name, each.job_id) for each in unlisted]
        for sighting in cluster.backend.recall(targets, min(each.submitted for each in unlisted)):
            seen[sighting.name].append(sighting)
    return survey


def tasks_of(seen: Seen, size: int) -> Iterator[int]:
    return chain.from_iterable(seen.tasks or [range(size)])
