"""`?`, `@` and the command palette, all made from the bindings."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual.app import SystemCommand

from hpcconsole.base.text import one_line
from hpcconsole.base.units import format_moment
from hpcconsole.tui import SCREENS, keys
from hpcconsole.tui.dialogs import Reader
from hpcconsole.tui.widgets.base import Piece

if TYPE_CHECKING:
    from hpcconsole.tui.app import Console


def key_reference(console: Console) -> Reader:
    own = keys.actions_of(console.pane.BINDINGS)
    groups = {
        f"On {console.current.title()}": [action for action in own if action not in keys.MOVES],
        "Everywhere": keys.actions_of(console.BINDINGS),
        "Moving": [action for action in own if action in keys.MOVES],
    }
    pieces: list[Piece] = []
    for title, actions in groups.items():
        rows = [(" ".join(keys.spelled(action)), keys.KEYS[action][2]) for action in actions]
        rows[:0] = [("1 to 7", "Go to a screen")] * (title == "Everywhere")
        pieces.append(("heading", f"{chr(10) * bool(pieces)}{title}\n"))
        pieces += [p for key, about in rows for p in (("key", f"  {key:<10}"), ("", f"{about}\n"))]
    return Reader("Keys", pieces, "")


def command_log(console: Console) -> Reader:
    session, run = console.session, console.stored.run if console.stored else None
    everywhere = [session.settings, *([run.settings] if run and run.settings.scheduler else [])]
    shells = {session.clusters.shell(settings) for settings in everywhere}
    pieces: list[Piece] = []
    for sent in sorted((s for shell in shells for s in shell.log.copy()), key=lambda s: -s.at):
        when = format_moment(sent.at, "%H:%M:%S")
        pieces.append(
            ("bad" if sent.code else "muted", f"{when} {sent.seconds:5.2f}s exit {sent.code}  ")
        )
        pieces.append(("", one_line(sent.command, 600) + "\n"))
    return Reader("Commands sent, newest first", pieces or [("muted", "None yet.")], "")


def palette(console: Console) -> Iterator[SystemCommand]:
    """This screen's actions, then the global ones, then those of the other screens."""
    seen = set(keys.MOVES) | {"command_palette"}

    def commands(declared: list[str], screen: str) -> Iterator[SystemCommand]:
        for action in declared:
            if action not in seen:
                seen.add(action)
                where = f" on {screen.title()}" * bool(screen)
                key = " or ".join(keys.spelled(action))
                yield SystemCommand(
                    keys.KEYS[action][2], key + where, partial(console.perform, screen, action)
                )

    yield from commands(keys.actions_of(console.pane.BINDINGS), console.current)
    yield from commands(keys.actions_of(console.BINDINGS), "")
    for number, name in enumerate(SCREENS, 1):
        yield SystemCommand(f"Go to {name.title()}", str(number), partial(console.show, name))
        yield from commands(keys.actions_of(console.pane_class(name).BINDINGS), name)
