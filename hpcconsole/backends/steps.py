"""What a scheduler adds so that a sweep's jobs can run as steps inside an allocation."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.backends.model import Node, Request, Target

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings


class StepLimits(NamedTuple):
    """Of one allocation."""

    at_once: int
    in_all: int


class Steps(ABC):
    """A step runs a job's script on its first node, and shows it only that job's nodes."""

    @abstractmethod
    def limits(self) -> StepLimits: ...

    @abstractmethod
    def can_give(self, wants: Resources, settings: Settings) -> bool:
        """Whether a step on whole nodes can give a case all that a job of its own would."""

    @abstractmethod
    def can_confine(self, text: bytes) -> bool:
        """False for a command or a file that could reach past its step, to the allocation."""

    @abstractmethod
    def were_in_the_way(self, output: bytes) -> bool:
        """Whether a failed case's output shows trouble that a job of its own would not have had."""

    @abstractmethod
    def directives(self, request: Request) -> list[str]:
        """The header lines of an allocation, which has to outlive the loss of a node."""

    @abstractmethod
    def functions(self) -> str:
        """bash for an allocation's script. `engine/job/allocation.sh` says what it defines."""

    @abstractmethod
    def arguments(self, wants: Resources, nodes: Sequence[Node], gpus: int) -> list[str]:
        """For hc_launch. The allocation has asked for `gpus` on each node."""

    @abstractmethod
    def warm_up(self, job_id: str, node_count: int) -> None:
        """Just after the submit: whatever makes the nodes ready sooner. It may do nothing."""

    @abstractmethod
    def shrink(self, job: Target, keep: Sequence[str]) -> None:
        """Gives back a running allocation's other nodes. Raises Problem."""
