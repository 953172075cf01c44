"""What keeps the console quick on large inputs, asserted as work done and never as time."""

import subprocess
import sys
import threading

from hpcconsole.store import fleet, node_past
from hpcconsole.tui.session import Session
from hpcconsole.tui.widgets.table import Table
from tests.support import stored
from tests.support.tools import until


def cursor_colours(hands):
    strips = hands.app.screen._compositor.render_strips()
    (line,) = (strip for strip in strips if strip.text.startswith(">"))
    return {segment.style.color.name for segment in line if segment.style.reverse}


def test_the_console_takes_up_an_early_connection_as_it_stands(user):
    session = Session("", {}, [])
    session.poll_early()
    cluster = until(lambda: session.cluster)
    session.note_trouble("squeue failed")
    session.configure()
    assert (session.connect(), session.trouble[1]) == (cluster, "squeue failed")
    session.client.close()


async def test_moving_the_cursor_repaints_two_lines(console, monkeypatch):
    stored.sweep(100)
    painted, paint = [], Table.render_line
    monkeypatch.setattr(Table, "render_line", lambda self, y: painted.append(y) or paint(self, y))
    async with console("results") as hands:
        await hands.see("bw@")
        await hands.until(lambda: hands.app.session.cluster)
        await hands.pilot.pause(0.2)
        painted.clear()
        await hands.press("j")
        await hands.until(lambda: hands.text.split("\n")[5].startswith(">"))
        assert sorted(painted) == [1, 2]


async def test_lines_that_were_kept_follow_a_new_theme_and_a_new_size(console, user):
    user.write("config/hpcconsole/themes/own.toml", 'primary = "#ff00ff"')
    stored.sweep(100)
    async with console("results") as hands:
        await hands.see("bw@")
        assert cursor_colours(hands) == {hands.app.look.primary} != {"#ff00ff"}
        await hands.press("t", "end", "enter")
        await hands.until(lambda: hands.app.look.name == "own" and len(hands.app.screen_stack) == 1)
        await hands.until(lambda: cursor_colours(hands) == {"#ff00ff"})
        await hands.press("7")
        await hands.pilot.resize_terminal(120, 50)
        await hands.press("2")
        table = hands.app.pane.table
        await hands.until(lambda: table.page > 20 and table.rows[table.page - 1].id in hands.text)


async def test_the_map_opens_on_the_verdicts_of_a_sweep_that_is_still_being_read(console):
    stored.sweep(100)
    async with console("nodes") as hands:
        await hands.see("X n7")


async def test_plots_do_not_give_their_own_limit_as_the_total(console):
    stored.sweep(400)
    async with console("plots") as hands:
        await hands.see("bw@")
        await hands.press("/", "b", "w", "enter")
        await hands.see("8 of 500+ curves")


async def test_a_node_opens_before_its_earlier_runs_are_read(console, monkeypatch):
    for _ in range(3):
        stored.sweep(100)
    go, read = threading.Event(), node_past.past_of
    monkeypatch.setattr(node_past, "past_of", lambda *asked: go.wait(40) and read(*asked))
    async with console("results", size=(120, 50)) as hands:
        await hands.see("bw@")
        await hands.press("6")
        await hands.see("X n7")
        await hands.press("enter", "d")
        await hands.see("Reading…")
        assert "failed    bw@n7," in hands.text and "It was bad in" not in hands.text
        go.set()
        await hands.see("It was bad in 3 of the 3 runs")
        await hands.until(lambda: "Reading…" not in hands.text)


async def test_a_sweeps_median_is_taken_once_and_off_the_uis_thread(console, monkeypatch):
    stored.sweep(100)
    threads, median = [], fleet.fleet_median

    def watched(run, case):
        threads.append(threading.current_thread())
        return median(run, case)

    monkeypatch.setattr(fleet, "fleet_median", watched)
    async with console("plots") as hands:
        await hands.see("median of like nodes")
        await hands.press("l", "left", ">", "<")
        await hands.see("median of like nodes")
        assert len(threads) == 1 and threads[0] is not threading.current_thread()


def test_the_first_frame_waits_for_no_store_and_no_engine():
    code = "import sys, hpcconsole.tui.app, hpcconsole.tui.panes.tests; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    later = ("store", "engine", "backends", "reports", "diagnosis")
    assert [name for name in later if f"hpcconsole.{name}" in imported] == []
