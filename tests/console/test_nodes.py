"""The Nodes screen: each view, and the way from a finding to a log."""

import threading

import pytest

from hpcconsole.store.folders import Stored
from hpcconsole.tui.panes import nodes
from tests.support import checked


def line_with(hands, text):
    return " ".join(next(line for line in hands.text.split("\n") if text in line).split())


async def test_every_view_shows_the_planted_faults_at_80_by_24(console):
    checked.machine()
    async with console("nodes") as hands:
        await hands.see("Check its uplinks.")
        await hands.see("leaf2 SSSSSSSS")
        assert "22 of 32 nodes are good. 2 are bad and 8 are suspect." in hands.text
        await hands.press("v")
        await hands.see("n3: 80")
        assert [line.node for line in hands.app.pane.table.table.rows[:2]] == ["n6", "n3"]
        assert line_with(hands, "> n3").startswith("> n3 bad -20% -20%")
        await hands.press("v")
        await hands.see("S n9")
        assert line_with(hands, "leaf1").startswith("leaf1 . n1 . n2 X n3")
        await hands.press("m")
        await hands.see("tens of % worse: 1")
        await hands.press("v", "j")
        await hands.see("copy (gpu*) of gpu: 128 values")
        await hands.burst(*["left"] * 32)
        await hands.see("n6 gpu2: 12.")
        await hands.press("v", "n")
        await hands.see("Switch leaf2 is slow.")
        assert line_with(hands, "-50%").startswith("leaf2")


async def test_the_table_sorts_by_the_picked_test_and_filters_by_switch(console):
    checked.machine()
    async with console("nodes") as hands:
        await hands.see("Check its uplinks.")
        await hands.press("v")
        await hands.see("WORST")
        table = hands.app.pane.table.table
        await hands.press("right", "s")
        await hands.until(lambda: table.rows[0].node == "n3")
        await hands.press("S")
        await hands.until(lambda: table.rows[-1].node == "n3")
        await hands.burst("slash", *"leaf4", "enter", "a")
        await hands.see("8 marked")
        assert sorted(hands.app.pane.marked_nodes()) == [f"n{n}" for n in range(25, 33)]


async def test_enter_leads_from_a_switch_to_a_log_and_esc_leads_back(console):
    checked.machine()
    async with console("nodes") as hands:
        await hands.see("Check its uplinks.")
        await hands.press("j", "j", "enter")
        await hands.see("8 nodes")
        await hands.press("enter")
        await hands.see("Findings > switch leaf2 > n")
        await hands.press("enter")
        await hands.see("stdout  failed net@")
        await hands.press("escape")
        await hands.see("Findings > switch leaf2 > n")
        await hands.press("escape", "escape")
        await hands.see("> slow")


async def test_a_nodes_page_says_that_this_is_the_third_time(console):
    for _ in range(3):
        checked.machine()
    async with console("nodes", size=(140, 24)) as hands:
        await hands.see("> bad")
        await hands.press("enter")
        await hands.see("It was bad in 3 of the 3 runs")


async def test_the_findings_do_not_wait_for_the_figures(console, monkeypatch):
    checked.machine()
    go, figures_of = threading.Event(), nodes.figures_of
    monkeypatch.setattr(nodes, "figures_of", lambda run: go.wait(60) and figures_of(run))
    async with console("nodes") as hands:
        await hands.see("Check its uplinks.")
        await hands.press("v")
        await hands.see("Working it out")
        await hands.burst("j", "right", "enter", "space", "v", "n")
        await hands.see("n6  bad")
        go.set()
        await hands.press("v")
        await hands.see("MEDIAN")


@pytest.mark.parametrize("size", [(20, 6), (160, 48)])
async def test_no_key_breaks_a_view_at_any_size(console, size):
    checked.machine(160, leaf=4)
    keys = ("G", "right", "n", "m", "s", "space", "pageup", "enter", "m", "escape", "left")
    async with console("nodes", size=size) as hands:
        await hands.until(lambda: hands.app.pane._figures)
        pane = hands.app.pane
        for index in range(5):
            pane._pick_view(index)
            await hands.burst(*keys)
            await hands.until(lambda: pane.ready)
        assert [n.message for n in hands.app._notifications if n.severity == "error"] == []


async def test_a_failure_shows_while_the_run_goes_on_and_r_retests_its_node(console, slurm):
    slurm.define("""
        [tests.a]
        command = '''
        [[ $HPCCONSOLE_NODES != n4 ]] || until [[ -e HERE/go ]]; do sleep 0.1; done
        [[ $HPCCONSOLE_NODES != n3 || -e HERE/mended ]] || fail "the fan is off"
        '''
    """)
    async with console() as hands:
        await hands.see("smoke.job")
        await hands.press("w", "enter")
        await hands.until(lambda: hands.app.current == "results")
        await hands.press("6")
        await hands.see("the fan is off")
        slurm.write("go", "")
        await hands.notice("3 passed, 1 failed")
        await hands.see("> bad")
        slurm.write("mended", "")
        await hands.press("space", "r")
        await hands.notice("4 passed")
        await hands.see("was bad")
    run = Stored(slurm.runs()[0]).run
    assert [case.id for case in run.cases if len(case.attempts) > 1] == ["a@n3"]


async def test_c_shows_a_checks_plan_and_asks_when_it_is_costly(console, slurm, monkeypatch):
    monkeypatch.setattr("hpcconsole.api.check._MOST_NODE_HOURS_UNASKED", 0)
    async with console() as hands:
        await hands.see("smoke.job")
        await hands.press("C", *"slow", "enter")
        await hands.see("Level: should be quick, full or burn.")
        await hands.press("ctrl+u", "enter")
        await hands.see("Go ahead?")
        assert "A quick check of 4 nodes" in hands.text
        await hands.press("n")
        await hands.until(lambda: not hands.app.is_starting)
    assert slurm.runs() == []
