"""Every key, once, so that it means the same on each screen that has it."""

from typing import NamedTuple

from textual.binding import Binding, BindingType


class Key(NamedTuple):
    names: str
    """Textual's, with commas between them."""
    word: str
    """For the bottom line."""
    about: str
    """For `?` and the palette."""


# By the action that each key runs.
KEYS = {
    "help": Key("question_mark", "help", "List the keys"),
    "command_palette": Key("colon,ctrl+p", "", "Find any action by name"),
    "back": Key("escape", "", "Clear the filter or the marks, or go back"),
    "commands": Key("at", "", "Show the commands sent to the cluster"),
    "check": Key("C", "check", "Check the machine, or the marked nodes"),
    "cluster": Key("c", "", "Switch cluster"),
    "login": Key("L", "", "Log in again"),
    "pick_theme": Key("t", "", "Switch theme"),
    "quit": Key("q,ctrl+c", "quit", "Quit; the jobs keep running"),
    "move(1)": Key("j,down", "", "Down"),
    "move(-1)": Key("k,up", "", "Up"),
    "page(1)": Key("pagedown", "", "A page down"),
    "page(-1)": Key("pageup", "", "A page up"),
    "top": Key("g,home", "", "To the top"),
    "bottom": Key("G,end", "", "To the end"),
    "aside(1)": Key("right", "", "Right"),
    "aside(-1)": Key("left", "", "Left"),
    "open": Key("enter", "open", "Open or run what is under the cursor, or marked"),
    "filter": Key("slash", "filter", "Filter the list, or search the log"),
    "mark": Key("space", "mark", "Mark or unmark"),
    "mark_all": Key("a", "", "Mark all that are shown"),
    "sort": Key("s", "", "Sort by the next column, or on Nodes by the picked one"),
    "reverse": Key("S", "", "Reverse the order"),
    "reload": Key("ctrl+r", "", "Read it afresh"),
    "details": Key("d", "details", "Show everything about it"),
    "view": Key("v", "view", "Next view: script, stage, trend, or another view of the nodes"),
    "copy": Key("y", "", "Copy an id, a path or a hostlist"),
    "edit": Key("E", "", "Open the test's file in $EDITOR"),
    "parameters": Key("p", "params", "Set parameters and run options"),
    "sweep": Key("w", "sweep", "Sweep over each node, each pair, or not"),
    "rerun": Key("r", "rerun", "Rerun the marked cases"),
    "retest": Key("r", "retest", "Run the tests of the marked nodes again"),
    "rerun_failed": Key("R", "rerun failed", "Rerun every failed case"),
    "rerun_with": Key("P", "", "Rerun on the same nodes, or with retries"),
    "failures": Key("F", "failures", "Show only failures, or everything"),
    "cancel": Key("x", "cancel", "Cancel, after asking"),
    "export": Key("e", "export", "Export the run"),
    "import": Key("O", "import", "Import a bundle, or outputs of benchmarks"),
    "everyone": Key("u", "users", "My jobs or everyone's; this cluster's runs or all"),
    "fold": Key("z", "fold", "Unfold or fold an array"),
    "follow": Key("f", "follow", "Follow the log's end"),
    "stream": Key("o", "out/err", "stdout or stderr"),
    "next(1)": Key("n", "next", "Next match, or next node with trouble"),
    "next(-1)": Key("N", "", "Previous match, or previous node with trouble"),
    "case(1)": Key("greater_than_sign", "next case", "Next case"),
    "case(-1)": Key("less_than_sign", "", "Previous case"),
    "attempt(-1)": Key("left_square_bracket", "", "Earlier attempt"),
    "attempt(1)": Key("right_square_bracket", "", "Later attempt"),
    "metric": Key("m", "metric", "Next metric"),
    "facts": Key("i", "facts", "Show the nodes' facts, folded by value"),
    "scale": Key("l", "log/lin", "Log or linear values"),
    "against": Key("X", "scaling", "Plot against the next parameter"),
    "ideal": Key("I", "", "Next kind of ideal line"),
    "picture": Key("W", "save", "Save the plot as PNG or SVG"),
    "compare": Key("equals_sign", "compare", "Compare two marked runs, or one with the baseline"),
    "baseline": Key("b", "baseline", "Make it the baseline, or no longer"),
    "name": Key("T", "name", "Name the run"),
}
MOVES = ("move(1)", "move(-1)", "page(1)", "page(-1)", "top", "bottom")
LISTS = (*MOVES, "open", "filter", "mark", "mark_all", "sort", "reverse")
_SPELLED = {
    "question_mark": "?",
    "colon": ":",
    "escape": "Esc",
    "at": "@",
    "slash": "/",
    "greater_than_sign": ">",
    "less_than_sign": "<",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "equals_sign": "=",
    "pagedown": "PgDn",
    "pageup": "PgUp",
}


def bindings(*actions: str) -> list[BindingType]:
    return [Binding(KEYS[action].names, action, KEYS[action].about) for action in actions]


def actions_of(declared: list[BindingType]) -> list[str]:
    return [b.action for b in declared if isinstance(b, Binding) and b.action in KEYS]


def spelled(action: str) -> list[str]:
    """Its keys as a keyboard shows them."""
    names = KEYS[action].names.split(",")
    return [name if len(name) == 1 else _SPELLED.get(name, name.title()) for name in names]
