"""The page of a run's facts."""

from textwrap import wrap

from hpcconsole.reports import facts as report
from hpcconsole.store.state import Run
from hpcconsole.tui.dialogs import Reader
from hpcconsole.tui.host import Host
from hpcconsole.tui.widgets.base import Piece, fit

_MOST_ROWS = 1500
_NODE_COUNT = 9  # the room for " (20,000)"


def open_facts(host: Host, run: Run | None, width: int) -> None:
    if not (run and run.sheets):
        host.tell("This run has read no facts. In 1, w sweeps node.facts over the nodes.")
        return
    host.read_run(
        lambda: _page(run, width),
        lambda pieces: host.push_screen(Reader(f"Facts of {run.id}", pieces, "")),
    )


def _page(run: Run, width: int) -> list[Piece]:
    facts = report.folded(run)
    widest = max(width // 3, 16)
    rows = [(*report.HEADINGS, "heading"), *report.rows(facts, widest - _NODE_COUNT)]
    shown = rows[:_MOST_ROWS]
    names = min(widest, max(len(row[0]) for row in shown))
    nodes = min(widest, max(len(row[1]) for row in shown))
    room = max(width - names - nodes - 4, 10)
    pieces: list[Piece] = [("key", f"{report.headline(facts)}\n\n")]
    for name, where, value, tone in shown:
        pieces.append(("heading" if tone == "heading" else "key", f"{fit(name, names)}  "))
        text = f"\n{' ' * (names + nodes + 4)}".join(wrap(value, room))
        pieces.append((tone, f"{fit(where, nodes)}  {text}\n"))
    if len(rows) > len(shown):
        pieces.append(("muted", "`hpcconsole facts` lists the rest."))
    return pieces
