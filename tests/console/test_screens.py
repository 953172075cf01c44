import json
import re

import pytest

from hpcconsole.store import folders
from hpcconsole.tui import SCREENS, keys, look
from tests.faults.test_files import fill, small_disk
from tests.faults.test_jobs import running
from tests.support.relay import Relay

MIXED = """
    [tests.mixed]
    matrix.n = [1, 2, 3]
    command = '''
    echo "attempt $HPCCONSOLE_ATTEMPT"; echo "[/red] on stderr" >&2
    for size in 1 1024 1048576; do echo "$size $((n * size)).25 $n"; done
    ((n != 2 || HPCCONSOLE_ATTEMPT > 1))
    '''
    metrics.time = { pattern = '^(?P<size>\\d+) (?P<value>\\S+)', unit = "us", better = "lower" }
    metrics.flat = { pattern = '^(?P<size>\\d+) \\S+ (?P<value>\\S+)' }
"""


@pytest.fixture
def after_a_run(user):
    user.define(MIXED)
    user("run", "mixed", status=1)
    return user


async def test_marked_cases_run_with_the_parameters_that_were_set(console, user):
    user.define("[tests.greet]\nparams.word = 'hi'\ncommand = 'echo $word'")
    async with console() as hands:
        await hands.see("smoke.job")
        await hands.press("space", "space", "p", *"time=5", "enter")
        await hands.see("has no unit")
        await hands.press(*"m word=yo", "enter", "g", "v")
        await hands.see("hc_command='echo $word'")
        await hands.press("enter")
        await hands.see("2 passed")
    assert list(user.statuses()) == ["greet:time=5m,word=yo", "smoke.job:time=5m"]


async def test_a_bad_test_file_is_explained_and_can_be_read_again(console, user):
    user.define("[tests.a]\ncomand = 'true'")
    async with console() as hands:
        await hands.see("'command'?")
        assert hands.app.pane._bad_file.name == "own.toml"  # which E opens
        user.define("[tests.mended]\ncommand = 'true'")
        await hands.press("ctrl+r")
        await hands.see("mended")


async def test_r_reruns_the_marked_and_capital_r_the_failed(console, after_a_run):
    async with console("results") as hands:
        await hands.see("2 passed  1 failed")
        await hands.press("F")
        assert [row[1] for row in hands.rows()] == ["mixed:n=2"]
        assert "[/red] on stderr" in hands.text
        await hands.press("R")
        await hands.see("No case has failed")
        await hands.notice("3 passed")
        await hands.press("F", "g", "space", "r")
        await hands.until(
            lambda: [r[0] for r in hands.rows()] == ["passed #2", "passed #2", "passed"]
        )
        await hands.press("g", "j", "enter")
        await hands.see("attempt 2/2")
        await hands.press("[")
        await hands.see("failed mixed:n=2  attempt 1/2")


async def test_tables_filter_and_sort_by_key_and_by_mouse(console, after_a_run):
    async with console("results") as hands:
        await hands.see("mixed:n=3")
        await hands.press("s")
        assert hands.rows()[0][:2] == ["failed", "mixed:n=2"]
        await hands.pilot.click(offset=(12, 3))
        await hands.pilot.click(offset=(12, 3))
        await hands.until(lambda: hands.rows()[0][1] == "mixed:n=3")
        await hands.press("/", *"N=1 pass", "enter")
        assert len(hands.rows()) == 1
        await hands.press("escape")
        assert len(hands.rows()) == 3
        await hands.pilot.click(offset=(33, 1))
        assert hands.app.current == "logs"


async def test_cancel_asks_with_a_count_and_no_means_no(console, user):
    user.define("[tests.long]\nmatrix.n = [1, 2]\ncommand = 'sleep 300'")
    user("run", "long", "--detach")
    async with console("results") as hands:
        await hands.see("running")
        await hands.press("a", "x")
        await hands.see("Cancel 2 cases?")
        await hands.press("n")
        assert "cancelled" not in user.statuses().values()
        await hands.press("x", "y")
        await hands.see("2 cancelled")


async def test_export_writes_the_file_and_asks_before_replacing_one(console, after_a_run):
    mine = after_a_run.write("mine.csv", "precious")
    async with console("results") as hands:
        await hands.see("mixed:n=3")
        await hands.press("e", "enter", *"mine.csv", "enter")
        await hands.see("Replace")
        assert mine.read_text() == "precious"
        await hands.press("y")
        await hands.notice("Exported")
    assert mine.read_text() == after_a_run("export").stdout


async def test_a_log_opens_at_its_end_follows_scrolls_and_searches(console, user):
    user.define("""
        [tests.long]
        command = '''seq -f 'line %g.' 300000; echo oops >&2
        until [[ -e HERE/go ]]; do sleep 0.1; done; echo later; sleep 300'''
    """)
    user("run", "long", "--detach")
    async with console("logs") as hands:
        await hands.see("line 300000.")
        view = hands.app.pane.view
        assert len(view.window.data) < 1 << 20
        (user.home / "go").touch()
        await hands.see("later")
        await hands.press("pageup")
        assert not view.following and "later" not in hands.text
        await hands.press("g")
        await hands.see("line 1.")
        await hands.press("/", *"LINE 15000", "enter")
        await hands.see("line 15000.")
        await hands.press("n")
        await hands.see("line 150000.")
        await hands.press("N")
        await hands.see("line 15000.")
        await hands.press("f")
        await hands.see("later")
        await hands.press("o")
        await hands.see("oops")


async def test_plots_overlay_cases_and_read_out_exact_values(console, after_a_run):
    async with console("plots") as hands:
        await hands.see("time (us)  log")
        await hands.press("left")
        view = hands.app.pane.view
        assert view.readings() == [(f"mixed:n={n}", f"{n * 1024}.25 us") for n in (1, 2, 3)]
        assert re.search(r"1 .* 1K .* 1M", hands.text)
        await hands.press("l")
        assert not view.logarithmic
        await hands.press("m", "2", "space", "5")
        assert (view.chart.title, len(view.chart.curves)) == ("flat", 1)


async def test_a_curve_grows_while_its_job_runs(console, user):
    user.define("""
        [tests.slow]
        command = "echo 1 5; until [[ -e HERE/go ]]; do sleep 0.1; done; echo 2 7; sleep 300"
        metrics.m.pattern = '(?P<size>\\d+) (?P<value>\\d+)'
    """)
    user("run", "slow", "--detach")
    async with console("plots") as hands:
        await hands.see("at 1: 5")
        (user.home / "go").touch()
        await hands.see("at 2: 7")


async def test_history_opens_names_compares_and_overlays_runs(console, after_a_run):
    after_a_run("rerun")
    after_a_run("run", "mixed", status=1)
    old = after_a_run.runs()[0].name
    async with console("history") as hands:
        await hands.see("2 runs")
        await hands.press("j", "b")
        await hands.see("[baseline]")
        await hands.press("T", *"good", "enter")
        await hands.see("[good]")
        assert folders.labels(old) == folders.Labels("good", baseline=True)
        await hands.press("k", "=")
        await hands.see("new failure  mixed:n=2")
        await hands.press("escape", "j", "space", "5")
        await hands.until(lambda: len(hands.app.pane.view.chart.curves) == 6)
        await hands.press("v")
        await hands.until(lambda: len(hands.app.pane.view.chart.names) == 2)
        await hands.press("7", "enter")
        await hands.until(lambda: hands.app.selection.run.id == old)


async def test_the_queue_folds_explains_tails_and_cancels(console, slurm, lab):
    lab("sbatch", "--hold", "--array=1-5", "-J", "[/held]\x1b[2J", "-o", "/dev/null", "--wrap=true")
    lab("sbatch", "-J", "mine", "-o", slurm.home / "%x-%j.log", "--wrap=echo my output; sleep 300")
    async with console("queue") as hands:
        await hands.see("[5 tasks]")
        assert "[/held]" in hands.text and "held by" in hands.text
        await hands.press("/", *"held", "enter", "d")
        await hands.see("JobState=PENDING")
        await hands.press("escape", "x")
        await hands.see("Cancel 5 jobs?")
        await hands.press("y", "escape")
        await hands.until(lambda: [row[1:4:2] for row in hands.rows()] == [["mine", "running"]])
        await hands.press("u")
        await hands.see("Everyone's jobs  1 row")
        await hands.press("enter")
        await hands.see("my output")
        await hands.press("@")
        await hands.see("scancel")


async def test_a_sweep_starts_from_a_key_and_the_map_names_the_bad_node(console, slurm):
    slurm.define("[tests.a]\ncommand = '[[ $HPCCONSOLE_NODES != n3 ]] || fail the fan is off'")
    async with console() as hands:
        await hands.see("smoke.job")
        await hands.press("w", "enter")
        await hands.notice("3 passed, 1 failed")
        await hands.press("6")
        await hands.see(". n1   . n2   X n3   . n4")
        await hands.press("n", "y", "enter")
        assert hands.app.clipboard == "n3"
        await hands.press("enter")
        await hands.see("failed  a@n3")
        await hands.press("escape", "v", "v", "v", "v")
        await hands.see("Scheduler state of debug")


async def test_the_console_stays_usable_while_the_link_is_down_and_reconnects(console, remote, lab):
    remote.define("[tests.a]\ncommand = 'until [[ -e HERE/go ]]; do sleep 0.1; done'")
    with Relay(lab.ssh_port) as relay:
        remote.configure(ssh_config=relay.ssh_config(lab, remote.home / "ssh_config"))
        async with console() as hands:
            await hands.see("smoke.job")
            await hands.press("enter")
            await hands.see("1 running")
            relay.cut()
            await hands.see("Stale since")
            await hands.press("7")
            await hands.see("1 run")
            (remote.home / "go").touch()
            relay.up = True
            await hands.see("1 passed")
            await hands.until(lambda: "Stale" not in hands.text)


async def test_the_cluster_can_be_switched(console, slurm):
    path = slurm.home / "config/hpcconsole/config.toml"
    other = f"[clusters.other]\nscheduler = 'local'\nworkdir = {json.dumps(str(slurm.workdir))}"
    path.write_text(f"default_cluster = 'test'\n{path.read_text()}\n{other}")
    async with console() as hands:
        await hands.see("test (slurm)  connected")
        await hands.press("c", "j", "enter")
        await hands.see("other (local)  connected")


async def test_admin_tests_list_their_changes_and_wait_for_a_yes(console, user):
    user.define("[tests.a]\nadmin = true\nchanges = 'stops the fans'\ncommand = 'true'")
    async with console() as hands:
        await hands.see("smoke.job")
        await hands.press("enter")
        await hands.see("- stops the fans (a)")
        await hands.press("n")
        await hands.pilot.pause(0.2)
        assert user.runs() == []
        await hands.press("enter")
        await hands.see("Go ahead?")
        await hands.press("y")
        await hands.see("1 passed")


@pytest.mark.parametrize("size", [(80, 24), (200, 50), (30, 8), (5, 3), (1, 1)])
@pytest.mark.parametrize("with_a_run", [False, True], ids=["empty", "filled"])
async def test_no_key_on_any_screen_breaks_the_console(request, console, size, with_a_run):
    if with_a_run:
        request.getfixturevalue("after_a_run")
    leaving = ("quit", "edit", "command_palette", "open", "rerun", "retest", "rerun_failed")
    async with console(size=size) as hands:
        await hands.until(lambda: hands.app.session.cluster)
        for number, name in enumerate(SCREENS, 1):
            await hands.press(str(number))
            for action in keys.actions_of(hands.app.pane.BINDINGS):
                if action not in leaving:
                    await hands.press(keys.KEYS[action][0].split(",")[0])
                    if len(hands.app.screen_stack) > 1 or hands.app.pane.typing:
                        await hands.press("escape")
            await hands.until(lambda: len(hands.app.screen_stack) == 1)
            assert hands.app.current == name
        assert not [note for note in hands.app._notifications if "Unexpected" in note.message]


@pytest.mark.parametrize("opener", ["t", "?", ":", "p", "2 e enter"])
async def test_no_key_breaks_a_dialog_in_a_tiny_terminal(console, after_a_run, opener):
    async with console() as hands:
        await hands.until(lambda: hands.app.selection.run and "smoke.job" in hands.text)
        for key in opener.split():
            await hands.press(key)
            if key.isdigit():
                await hands.see("mixed")
        await hands.until(lambda: len(hands.app.screen_stack) == 2)
        for size in ((5, 3), (4, 5), (1, 1), (80, 2), (2, 24)):
            await hands.pilot.resize_terminal(*size)
            await hands.press("j", "pagedown", "pageup", "end", "home", "tab")
        await hands.pilot.resize_terminal(80, 24)
        await hands.press("escape")
        await hands.until(lambda: len(hands.app.screen_stack) == 1)


async def test_cancel_and_themes_work_on_a_full_disk(console, slurm, lab):
    with small_disk(slurm.home / "data"):
        client, _ = running(slurm)
        client.kill()
        filler = fill(slurm.home / "data")
        async with console("results") as hands:
            await hands.see("1 running")
            await hands.press("x", "y")
            await hands.notice("Ended the jobs of 1 case")
            await hands.until(lambda: not lab.jobs())
            await hands.press("t", "j", "enter")
            await hands.until(lambda: hands.app.look.name != look.DEFAULT)
            filler.unlink()
            await hands.see("1 cancelled")


async def test_help_and_the_palette_reach_every_action(console, after_a_run):
    async with console("results") as hands:
        await hands.see("mixed:n=3")
        titles = {command.title for command in hands.app.get_system_commands(hands.app.screen)}
        assert {a for a, (_, _, about) in keys.KEYS.items() if about not in titles} == {
            *keys.MOVES,
            "command_palette",
        }
        await hands.press("?")
        await hands.see("Rerun every failed case")
        await hands.press("escape", "1", ":", *"only failures")
        await hands.see("F on Results")
        await hands.press("enter")
        await hands.see("failures only")


async def test_a_users_theme_is_offered_and_remembered(console, user):
    user.write("config/hpcconsole/themes/own.toml", 'primary = "#ff00ff"')
    async with console() as hands:
        await hands.press("t", "end", "enter")
        await hands.until(lambda: hands.app.look.name == "own")
    async with console() as hands:
        assert hands.app.look.primary == "#ff00ff"


def luminance(colour):
    parts = (int(colour[i : i + 2], 16) / 255 for i in (1, 3, 5))
    linear = (p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts)
    return sum(weight * p for weight, p in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("name", ["dark", "light", "high-contrast", "colour-blind"])
def test_every_text_colour_has_enough_contrast(name):
    theme = look.load(name)
    colours = (theme.foreground, theme.muted, theme.primary, theme.good, theme.warning, theme.bad)
    pairs = [(c, theme.panel) for c in colours] + [
        (c, theme.background) for c in (*colours, *theme.plot)
    ]
    for pair in pairs:
        darker, lighter = sorted(luminance(colour) + 0.05 for colour in pair)
        assert lighter / darker >= (7 if name == "high-contrast" else 4.5), pair


async def test_the_stale_notice_goes_when_the_scheduler_is_back(console, slurm):
    slurm.stand_in("squeue", '[[ -e HERE/back ]] || exit 1; exec $real "$@"')
    async with console("queue") as hands:
        await hands.see("Stale since")
        await hands.press("1")
        (slurm.home / "back").touch()
        await hands.until(lambda: "Stale" not in hands.text)
        assert "connected" in hands.text


async def test_an_empty_queue_says_why_the_cluster_did_not_connect(console, slurm):
    slurm.stand_in("scontrol", "sleep 1; exit 1")
    async with console("queue") as hands:
        await hands.see("L tries again; c switches cluster.")


async def test_on_a_wide_terminal_the_details_stand_beside_the_list(console):
    async with console(size=(200, 50)) as hands:
        await hands.see("smoke.job")
        pane = hands.app.pane
        assert pane.detail.region.x == pane.table.region.right
