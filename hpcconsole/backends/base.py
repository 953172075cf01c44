"""The interface that every scheduler implements."""

from __future__ import annotations

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import Node, Partition, Request, Seen, Submitted, Target
from hpcconsole.backends.topology import Topology
from hpcconsole.base.errors import Unreachable
from hpcconsole.shell.protocol import Reply, Shell

if TYPE_CHECKING:
    from hpcconsole.backends.steps import Steps
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

TIMED_OUT = 124
"""The exit code of `timeout`, which every scheduler command runs under."""


class Poll(NamedTuple):
    """One look at the user's own jobs, which serves the drivers and the queue view alike."""

    seen: list[Seen]
    """At least our own, and finished ones too, for as long as the scheduler lists them."""
    listing: Listing
    """Active jobs only."""


class Details(NamedTuple):
    text: str
    stdout: str = ""
    stderr: str = ""


@dataclass
class Backend(ABC):
    """When the scheduler does not answer, methods raise Unreachable. They never guess."""

    name: ClassVar[str]
    """As in `scheduler = "NAME"`."""
    job_environment: ClassVar[str]
    """bash for the top of a job: sets hc_job (its id), hc_task and HPCCONSOLE_NODES.

    What it exports reaches the cases. The runner then clears its own environment, so a trap that
    needs the scheduler's variables has to `eval "$hc_environment"`.
    """
    always_packs: ClassVar[bool] = False
    """Whether cases share jobs even without --pack."""

    shell: Shell
    workdir: str
    prelude: str = ""
    """bash that gives each command its environment."""
    version: str = ""
    config: dict[str, str] = field(default_factory=dict)
    """The scheduler's settings, for `requires.config`."""
    defaults: dict[str, str] = field(default_factory=dict)
    """The partition, account, qos or reservation that the user's environment names."""
    max_array: int = 1
    """The most tasks in an array. With 1, none is asked for."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about this site, for `doctor` to say."""
    site: str = ""
    """The scheduler's name for the cluster, where one login node can serve several."""

    def aim(self, site: str, extra_args: Sequence[str]) -> None:
        """Before `greet`: where an earlier run went, if any, and the cluster's extra_args."""
        self.site = site

    @abstractmethod
    def greet(self) -> None:
        """Proves that the scheduler answers, and fills in the fields above."""

    @abstractmethod
    def directives(self, request: Request) -> list[str]:
        """The header lines of a job script. Raises Inexpressible."""

    @abstractmethod
    def submit_command(self, request: Request, script: str, log: str, after: str) -> str:
        """One command that submits the script at a path, and prints the job's id.

        What the job prints outside its cases should go to `{log}.{task}.log`. `after` is empty,
        or the name of a shell variable with the id of a job that must succeed first.
        """

    @abstractmethod
    def parse_submit(self, reply: Reply) -> Submitted:
        """What the reply to `submit_command` means. If in doubt, UNCLEAR."""

    @abstractmethod
    def launcher(self, parts: Sequence[Resources], settings: Settings) -> str:
        """Shell words that start a program's ranks inside a job."""

    @abstractmethod
    def poll(self, job_ids: Sequence[str]) -> Poll:
        """Every job of the user's. The ids are the ones that we are waiting for."""

    def recall(self, jobs: Sequence[Target], since: float) -> list[Seen]:
        """What accounting, if there is any, knows of jobs that a poll no longer lists."""
        return []

    def everyone(self) -> Listing:
        """The active jobs of all users, where the scheduler shows more than one's own."""
        return self.poll([]).listing

    def details(self, job: QueueJob) -> Details:
        """All that the scheduler says of a job, with the paths of its output if it knows them."""
        lines = (f"{key}: {value}" for key, value in job._asdict().items() if value)
        return Details("\n".join(lines))

    @abstractmethod
    def cancel(self, targets: Sequence[Target]) -> None:
        """A job that is already gone is no failure; a refusal raises Problem."""

    @abstractmethod
    def partition(self, name: str, reservation: str) -> Partition:
        """With no name, the default one. A reservation narrows it to its nodes."""

    @staticmethod
    def drain_command(nodes: Sequence[str], reason: str) -> str:
        """The command that takes nodes out of service, for the user to run. We never do."""
        return ""

    def topology(self, partition: Partition) -> Topology:
        """The switches that its nodes hang on. Empty if the scheduler knows of none."""
        return Topology()

    def steps(self) -> Steps | None:
        """How a sweep's jobs can run inside an allocation. None if they cannot."""
        return None

    def arrival_script(self) -> str:
        """bash that waits, before a job's first case, until all its nodes can take work."""
        return ""

    def move_script(self, pair: Sequence[str], script: str) -> str:
        """bash for the top of a pair's job, if that may start on the second of the two nodes.

        It runs the script at that path on the first in its place.
        """
        return ""

    def pair_launcher(
        self, parts: Sequence[Resources], settings: Settings, pair: Sequence[str]
    ) -> str:
        """Like `launcher`, with rank 0 on the first of the two nodes."""
        return self.launcher(parts, settings)

    def largest_array(self, parts: Sequence[Resources], settings: Settings) -> int:
        """How many tasks one submission of such jobs may hold."""
        return self.max_array

    def lacks(self, node: Node, wants: Resources, settings: Settings) -> str:
        """What a request names and the node does not have, such as "the feature ib", or nothing.

        A sweep leaves such a node out. It covers constraints and generic resources.
        """
        return ""

    @staticmethod
    def is_elsewhere(job_id: str) -> bool:
        """Whether another cluster or server holds the job, so that only its id can find it."""
        return ";" in job_id

    def explain(self, reason: str) -> str:
        """A pending reason in plain words."""
        return reason

    def ask(self, argv: Sequence[str]) -> Reply:
        """Runs one of the scheduler's commands, in the cluster's environment."""
        return self.ask_all([argv])[0]

    def ask_all(self, argvs: Sequence[Sequence[str]]) -> list[Reply]:
        """Like `ask`, for several commands in one round trip."""
        commands = [shlex.join(argv) for argv in argvs]
        scripts = [f"{self.prelude}\ntimeout 100 {command}" for command in commands]
        return self.shell.run_all(scripts, 120, shown=commands)

    def output_of(self, argv: Sequence[str]) -> str:
        """Like `ask`, for a command whose failure means that the scheduler is unreachable."""
        return self.outputs_of([argv])[0]

    def outputs_of(self, argvs: Sequence[Sequence[str]]) -> list[str]:
        """Like `output_of`, for several commands in one round trip."""
        replies = self.ask_all(argvs)
        for argv, reply in zip(argvs, replies, strict=True):
            if reply.code:
                raise Unreachable(f"{argv[0]} failed: {reply.complaint}")
        return [reply.text for reply in replies]


def filled_launcher(template: str, values: Mapping[str, str]) -> str | None:
    """The launcher with shell text in its {placeholders}, or None if it has none."""
    filled = template
    for key, value in values.items():
        filled = filled.replace(f"{{{key}}}", value)
    return None if filled == template else filled


def launcher_values(parts: Sequence[Resources]) -> dict[str, str]:
    return {
        "tasks": str(sum(part.ranks for part in parts)),
        "nodes": str(sum(part.node_count for part in parts)),
        "tasks_per_node": str(parts[0].ranks_per_node),
        "cpus_per_task": str(parts[0].cpus_per_task or 1),
        "hosts": '"$HPCCONSOLE_NODES"',
    }
