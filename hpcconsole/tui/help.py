"""`?`, `@` and the command palette, all made from the bindings."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.app import SystemCommand

from hpcconsole.base.text import one_line
from hpcconsole.base.units import format_moment
from hpcconsole.tui import SCREENS, keys
from hpcconsole.tui.dialogs import Reader
from hpcconsole.tui.host import Host
from hpcconsole.tui.panes.base import pane_class
from hpcconsole.tui.widgets.base import Piece


def _actions_on(screen: str) -> list[str]:
    return keys.actions_of(pane_class(screen).BINDINGS)


def key_reference(host: Host, screen: str) -> Reader:
    def rows(actions: list[str]) -> list[tuple[str, str]]:
        return [(" ".join(keys.spelled(action)), keys.KEYS[action].about) for action in actions]

    own = _actions_on(screen)
    groups = {
        f"On {screen.title()}": rows([action for action in own if action not in keys.MOVES]),
        "Everywhere": [("1 to 7", "Go to a screen"), *rows(keys.actions_of(host.BINDINGS))],
        "Moving": rows([action for action in own if action in keys.MOVES]),
    }
    pieces: list[Piece] = []
    for title, group in groups.items():
        pieces.append(("heading", f"\n{title}\n" if pieces else f"{title}\n"))
        for key, about in group:
            pieces += [("key", f"  {key:<10}"), ("", f"{about}\n")]
    return Reader("Keys", pieces, "")


def command_log(host: Host) -> Reader:
    everywhere, run = [host.session.settings], host.selection.run
    if run and run.has_cluster:
        everywhere.append(run.settings)
    pieces: list[Piece] = []
    for sent in host.session.client.logins.commands_sent(everywhere):
        outcome = f"{format_moment(sent.at, '%H:%M:%S')} {sent.seconds:5.2f}s exit {sent.code}  "
        pieces.append(("bad" if sent.code else "muted", outcome))
        pieces.append(("", one_line(sent.command, 600) + "\n"))
    return Reader("Commands sent, newest first", pieces or [("muted", "None yet.")], "")


def palette(
    host: Host, current: str, perform: Callable[[str, str], None]
) -> Iterator[SystemCommand]:
    """This screen's actions, then the global ones, then those of the other screens."""
    seen = set(keys.MOVES) | {"command_palette"}

    def commands(actions: list[str], screen: str) -> Iterator[SystemCommand]:
        for action in actions:
            if action not in seen:
                seen.add(action)
                how = " or ".join(keys.spelled(action))
                if screen:
                    how += f" on {screen.title()}"
                yield SystemCommand(keys.KEYS[action].about, how, partial(perform, screen, action))

    yield from commands(_actions_on(current), current)
    yield from commands(keys.actions_of(host.BINDINGS), "")
    for number, name in enumerate(SCREENS, 1):
        yield SystemCommand(f"Go to {name.title()}", str(number), partial(host.show, name))
        yield from commands(_actions_on(name), name)
