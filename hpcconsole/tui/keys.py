"""Every key, once, so that it means the same on each screen that has it."""

from textual.binding import Binding, BindingType

# The action, its keys, a word for the bottom line, and a sentence for `?` and the palette.
KEYS = {
    "help": ("question_mark", "help", "List the keys"),
    "command_palette": ("colon,ctrl+p", "", "Find any action by name"),
    "back": ("escape", "", "Clear the filter or the marks, or go back"),
    "commands": ("at", "", "Show the commands sent to the cluster"),
    "cluster": ("c", "", "Switch cluster"),
    "login": ("L", "", "Log in again"),
    "pick_theme": ("t", "", "Switch theme"),
    "quit": ("q,ctrl+c", "quit", "Quit; the jobs keep running"),
    "move(1)": ("j,down", "", "Down"),
    "move(-1)": ("k,up", "", "Up"),
    "page(1)": ("pagedown", "", "A page down"),
    "page(-1)": ("pageup", "", "A page up"),
    "top": ("g,home", "", "To the top"),
    "bottom": ("G,end", "", "To the end"),
    "aside(1)": ("right", "", "Right"),
    "aside(-1)": ("left", "", "Left"),
    "open": ("enter", "open", "Open or run what is under the cursor, or marked"),
    "filter": ("slash", "filter", "Filter the list, or search the log"),
    "mark": ("space", "mark", "Mark or unmark"),
    "mark_all": ("a", "", "Mark all that are shown"),
    "sort": ("s", "", "Sort by the next column"),
    "reverse": ("S", "", "Reverse the order"),
    "reload": ("ctrl+r", "", "Read it afresh"),
    "details": ("d", "details", "Show everything about it"),
    "view": ("v", "view", "Next view: script, stage, trend, or what the map shows"),
    "copy": ("y", "", "Copy an id, a path or a hostlist"),
    "edit": ("E", "", "Open the test's file in $EDITOR"),
    "parameters": ("p", "params", "Set parameters and run options"),
    "sweep": ("w", "sweep", "Sweep over each node, each pair, or not"),
    "rerun": ("r", "rerun", "Rerun the marked cases"),
    "rerun_failed": ("R", "rerun failed", "Rerun every failed case"),
    "failures": ("F", "failures", "Show only failures, or everything"),
    "cancel": ("x", "cancel", "Cancel, after asking"),
    "export": ("e", "export", "Export the run"),
    "everyone": ("u", "users", "My jobs, or everyone's"),
    "fold": ("z", "fold", "Unfold or fold an array"),
    "follow": ("f", "follow", "Follow the log's end"),
    "stream": ("o", "out/err", "stdout or stderr"),
    "next(1)": ("n", "next", "Next match, or next node with trouble"),
    "next(-1)": ("N", "", "Previous match, or previous node with trouble"),
    "case(1)": ("greater_than_sign", "next case", "Next case"),
    "case(-1)": ("less_than_sign", "", "Previous case"),
    "attempt(-1)": ("left_square_bracket", "", "Earlier attempt"),
    "attempt(1)": ("right_square_bracket", "", "Later attempt"),
    "metric": ("m", "metric", "Next metric"),
    "scale": ("l", "log/lin", "Log or linear values"),
    "compare": ("equals_sign", "compare", "Compare two marked runs, or one with the baseline"),
    "baseline": ("b", "baseline", "Make it the baseline, or no longer"),
    "name": ("T", "name", "Name the run"),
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
    return [Binding(KEYS[action][0], action, KEYS[action][2]) for action in actions]


def actions_of(declared: list[BindingType]) -> list[str]:
    return [b.action for b in declared if isinstance(b, Binding) and b.action in KEYS]


def spelled(action: str) -> list[str]:
    return [_SPELLED.get(k) or (k.title() if len(k) > 1 else k) for k in KEYS[action][0].split(",")]
