"""What only a real terminal shows."""

import re

from tests.support.terminal import Terminal
from tests.support.tools import until


def test_without_utf_8_or_colour_it_is_plain_ascii(user):
    user("run", "smoke")
    with Terminal(user, "--screen", "plots", env=["LC_ALL=C", "NO_COLOR=1"]) as terminal:
        terminal.expect("at 4M")
        assert terminal.text().isascii()
        terminal.press("?")
        terminal.expect("On Plots")
        assert terminal.text().isascii()
        terminal.press("Escape")
        terminal.expect("at 4M")
        terminal.press("2")
        terminal.expect("> passed")
        assert not re.search(r"\x1b\[(\d+;)*(3[1-6]|4[1-6]|9[1-6]|[34]8;)", terminal.text("-e"))


def test_a_test_is_mended_in_the_editor_and_rerun(user):
    user.define("[tests.a]\ncommand = 'false'")
    user("run", "a", status=1)
    with Terminal(user, "--screen", "results", env=["VISUAL=sed -i s/false/true/"]) as terminal:
        terminal.expect("1 failed")
        terminal.press("E")
        until(lambda: "true" in (user.home / "config/hpcconsole/tests/own.toml").read_text())
        terminal.expect("1 failed")
        terminal.press("r")
        terminal.expect("changed: failed before")


def test_a_closed_terminal_leaves_the_run_with_a_driver(user):
    user.define("[tests.b]\nneeds = 'a'\ncommand = 'touch HERE/b'\n[tests.a]\ncommand = 'sleep 3'")
    with Terminal(user) as terminal:
        terminal.expect("smoke.job")
        terminal.press("Enter")
        terminal.expect("1 running")
    until((user.home / "b").exists, 30)
    user("wait")


def test_a_bad_config_closes_the_console_with_the_reason(user):
    user.configure(partiton="x")
    with Terminal(user) as terminal:
        terminal.expect("exit status 2")
        assert "Did you mean 'partition'?" in terminal.text()


def test_the_queue_that_was_asked_for_early_is_asked_for_once(slurm, lab):
    lab("sbatch", "--hold", "-J", "early", "-o", "/dev/null", "--wrap=true")
    # Only listings count: another squeue may ask about jobs that earlier tests left in the lab.
    slurm.stand_in("squeue", '[[ $* != *--format=* ]] || echo >>HERE/polls; exec $real "$@"')
    with Terminal(slurm, "--screen", "queue") as terminal:
        terminal.expect("early")
        assert (slurm.home / "polls").read_text() == "\n"


def test_run_shows_a_progress_bar_and_ctrl_c_says_how_to_go_on(user):
    user.define("[tests.a]\ncommand = 'sleep 300'")
    with Terminal(user, "run", "a") as terminal:
        terminal.expect("1 running")
        terminal.press("C-c")
        terminal.expect("exit status 130")
        assert "hpcconsole wait 2" in terminal.text()
    assert user.statuses() == {"a": "running"}


def test_keys_typed_ahead_in_one_burst_all_land_in_order(user):
    with Terminal(user) as terminal:
        terminal.expect("2 Results")
        form = ("p", "time=9", "BSpace", "3m", "Tab", "yes", "Enter")
        terminal.press("/", "smoke", "Enter", "a", *form, "Enter")
        terminal.expect("3 passed")
        terminal.press("e", "Enter", "ouX", "BSpace", "t.csv", "Enter")
        terminal.expect("Exported")
        terminal.press("1")
        terminal.expect("/smoke  3 of")
    assert "smoke.io:time=3m" in (user.home / "out.csv").read_text()


def test_a_burst_of_keys_across_screens_acts_on_the_case_that_it_moved_to(user):
    user.define("[tests.a]\nmatrix.n = [1, 2, 3]\ncommand = 'echo output of $n'")
    user("run", "a")
    with Terminal(user, "--screen", "logs") as terminal:
        terminal.expect("output of 1")
        terminal.press("2", "G", "Enter")
        terminal.expect("output of 3")
        terminal.press("2", "k", "4")
        terminal.expect("output of 2")
