"""What the views of the Nodes screen have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, TypeVar, cast

from textual.containers import Vertical
from textual.message import Message

from hpcconsole.tui.host import Host
from hpcconsole.tui.nodes.survey import Figures, Verdicts

if TYPE_CHECKING:
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run

Shown = TypeVar("Shown")
WORKING = "Working it out…"
NO_MATCH = "Nothing matches the filter. Esc clears it."


@dataclass
class Picked:
    """It stays from view to view."""

    node: str = ""
    marks: set[Hashable] = field(default_factory=set)


class Given(NamedTuple):
    """What a view is made from."""

    run: Run | None
    verdicts: Verdicts
    figures: Figures | None
    """None until they are worked out."""
    matches: Callable[[str], bool] | None
    """The filter, if there is one."""


class Subject(NamedTuple):
    """What Enter leads to: one node's cases, a table of several nodes, or else these cases."""

    title: str
    nodes: Sequence[str] = ()
    test: str = ""
    cases: Sequence[CaseRun] = ()


class View(Vertical, Generic[Shown]):
    """`prepare` runs on another thread, and all the rest on the UI's."""

    DEFAULT_CSS = "View { height: 1fr; }"
    NAME: ClassVar[str] = ""
    HINTS: ClassVar[Sequence[str | tuple[str, str]]] = ()
    NEEDS_FIGURES: ClassVar[bool] = True

    class Outdated(Message):
        """Its `options` have changed, and not by a key."""

    def __init__(self, picked: Picked) -> None:
        super().__init__()
        self.picked = picked
        self.display = False

    @property
    def host(self) -> Host:
        return cast(Host, self.app)

    def options(self) -> object:
        """Whatever else `prepare` depends on."""
        return None

    def prepare(self, given: Given) -> Shown:
        raise NotImplementedError

    def show(self, shown: Shown, *, afresh: bool) -> None:
        """`afresh`: the user has asked for something else, and it is not only newer."""
        raise NotImplementedError

    def redraw(self) -> None:
        """The marks have changed."""

    def nodes_here(self) -> Sequence[str]:
        """Those under the cursor."""
        return [self.picked.node] if self.picked.node else []

    def nodes_shown(self) -> Sequence[str]:
        return self.nodes_here()

    def subject(self) -> Subject | None:
        nodes = self.nodes_here()
        return Subject(nodes[0], nodes) if nodes else None

    def move(self, rows: int) -> None:
        raise NotImplementedError

    def aside(self, steps: int) -> None:
        """Left or right."""

    def after_marking(self) -> None:
        self.move(1)

    def next_trouble(self, direction: int) -> None:
        self.move(direction)

    def next_metric(self) -> bool:
        """Whether it has any use for that key."""
        return False

    def sort(self, *, reverse: bool) -> None:
        """By the column under the cursor, or with `reverse` the other way round."""


def next_where(holds: Callable[[int], bool], start: int, direction: int, length: int) -> int:
    """The next index for which it holds, going round the end, or else `start`."""
    order = ((start + direction * step) % length for step in range(1, length + 1))
    return next(filter(holds, order), start)
