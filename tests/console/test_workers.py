"""Work off the UI's thread: it may fail, and the run that it reads goes on."""

import threading

import pytest

from hpcconsole.store import fleet, logs
from hpcconsole.tui.panes import lists
from hpcconsole.tui.panes.results import ResultsPane
from hpcconsole.tui.widgets import logview
from tests.support import stored


def broken(*_, **__):
    raise ZeroDivisionError("on purpose")


@pytest.mark.parametrize("inline_up_to", [0, 10**6], ids=["on a worker", "inline"])
async def test_the_keys_go_on_after_a_filter_fails(console, monkeypatch, inline_up_to):
    stored.sweep(10)
    monkeypatch.setattr(lists, "_INLINE_UP_TO", inline_up_to)
    monkeypatch.setattr(ResultsPane, "searchable", broken)
    async with console("results") as hands:
        await hands.see("bw@")
        await hands.press("/", *"bw", "enter")
        await hands.notice("on purpose")
        assert hands.rows() == [] and len(hands.app._notifications) == 1
        await hands.press("escape")
        await hands.until(hands.rows)
        await hands.press("7")
        await hands.see("1 run")


async def test_the_keys_go_on_when_no_thread_can_be_started(console, monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    stored.sweep(10)
    monkeypatch.setattr(lists, "_INLINE_UP_TO", 0)
    async with console("results") as hands:
        await hands.see("bw@")
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", refuse)
            await hands.press("s")
            await hands.notice("can't start new thread")
        await hands.press("7")
        await hands.see("1 run")


async def test_a_search_that_fails_says_so_and_the_next_one_works(console, user, monkeypatch):
    user.define("[tests.a]\ncommand = 'echo hello'")
    user("run", "a")
    monkeypatch.setattr(logview, "search", broken)
    async with console("logs", size=(200, 24)) as hands:
        await hands.see("hello")
        await hands.press("/", "x", "enter")
        await hands.until(lambda: "on purpose" in hands.app.pane.view.failure)
        monkeypatch.setattr(logview, "search", logs.search)
        await hands.press("n")
        await hands.see("no match")


async def test_a_median_that_fails_does_not_stop_later_ones(console, monkeypatch):
    for _ in range(2):
        stored.sweep(10)
    median = fleet.fleet_median
    monkeypatch.setattr(fleet, "fleet_median", broken)
    async with console("plots") as hands:
        await hands.notice("on purpose")
        monkeypatch.setattr(fleet, "fleet_median", median)
        await hands.press("7")
        await hands.see("2 runs")
        await hands.press("j", "enter")
        await hands.see("STATUS")
        await hands.press("5")
        await hands.see("median of like nodes")


async def test_the_run_stands_still_while_a_worker_reads_it(console, user):
    user.define("[tests.a]\ncommand = 'until [[ -e HERE/go ]]; do sleep 0.1; done'")
    user("run", "a", "--detach")
    begun, finish, seen = threading.Event(), threading.Event(), []
    async with console("results") as hands:
        await hands.see("1 running")
        run = hands.app.selection.run

        def work():
            live = iter(run.live)
            begun.set()
            finish.wait(60)
            return [attempt.status for attempt in live]

        hands.app.read_run(work, seen.append)
        await hands.until(begun.is_set)
        (user.home / "go").touch()
        await hands.notice("1 passed")  # the driver was not held up
        await hands.until(lambda: hands.app._feed._held_up)
        await hands.press("s")  # and neither are the keys
        await hands.see("STATUS^")
        finish.set()
        await hands.until(lambda: seen == [["running"]] and run.finished)


async def test_a_crash_is_reported_without_the_values_of_variables(console, capsys):
    def crash(password="hunter" + "2"):
        raise ZeroDivisionError("on purpose")

    with pytest.raises(ZeroDivisionError):
        async with console() as hands:
            hands.app.call_later(crash)
            await hands.until(lambda: hands.app.return_code)
    report = "".join(capsys.readouterr())
    assert "in crash" in report and "Please report it" in report and "hunter2" not in report
