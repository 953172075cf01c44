"""The console does to a run what the command line does."""

import json

import pytest

from hpcconsole.api.options import RUN_OPTIONS
from hpcconsole.cli.main import main
from hpcconsole.store.folders import Stored

TYPED = {
    "pack": "yes",
    "each": "node",
    "sample": "1",
    "rounds": "2",
    "retries": "1",
    "deadline": "1h30m15s",
    "seed": "7",
    "retest": "no",
    "allow_untested": "yes",
}


async def fill_in(hands, **typed):
    await hands.press("p")
    await hands.see("Parameters and options")
    fields = list(hands.app.screen.query("Input"))
    for key, field in zip(
        ["set", *(option.key for option in RUN_OPTIONS), "cluster_keys"], fields, strict=True
    ):
        field.value = typed.get(key, field.value)
    await hands.press("enter")


async def test_the_fields_and_the_flags_store_the_same_options(console, user):
    user.define("[tests.a]\ncommand = 'true'")
    async with console() as hands:
        await hands.see("smoke.job")
        await fill_in(hands, **TYPED, name="first")
        await hands.see("--pack --each node")
        await fill_in(hands)  # looking at the form changes nothing
        await hands.press("enter")
        await hands.notice("1 passed")
        await hands.until(lambda: hands.app.current == "results")
        await hands.press("1", "p", "ctrl+r", "enter")
        flags = hands.app._panes["tests"].launch.typed.as_flags().split()
    assert "--no-retest" in flags and "--name" not in flags
    user("run", "a", *flags)
    from_console, from_flags = (Stored(folder).run.options for folder in user.runs())
    assert from_console == from_flags
    assert (from_flags.deadline, from_flags.retest, from_flags.seed) == (5415, False, 7)
    assert "[first]" in user("runs").stdout


@pytest.mark.parametrize(
    ("key", "text"), [("retries", "101"), ("rounds", "0"), ("nodes", "n[1-"), ("deadline", "5")]
)
async def test_a_field_refuses_what_its_flag_refuses(console, capsys, key, text):
    assert main(["run", f"--{key}", text]) == 2
    mend = capsys.readouterr().err.partition(f"--{key}: ")[2].partition(". See")[0]
    async with console(size=(120, 30)) as hands:
        await hands.see("smoke.job")
        await fill_in(hands, **{key: text})
        await hands.see(f"{key.title()}: {mend}")


async def test_the_whole_form_and_its_complaint_fit_a_standard_terminal(console):
    async with console() as hands:
        await hands.see("smoke.job")
        await fill_in(hands, retries="x")
        await hands.see("Retries: should be")
        assert [option.label for option in RUN_OPTIONS if option.label not in hands.text] == []
        assert "Esc leave" in hands.text


@pytest.mark.parametrize("picked", [["script"], ["script", "mentions"]], ids=" and ".join)
async def test_a_variable_reaches_a_script_whose_test_never_mentions_it(console, user, picked):
    user.write("config/hpcconsole/tests/s.sh", 'echo "$kept $word"')
    user.define("""
        [tests.script]
        files = ["s.sh"]
        params.kept = "default"
        command = "bash s.sh"
        [tests.mentions]
        command = "echo $word"
    """)
    async with console() as hands:
        await hands.see("smoke.job")
        await hands.press(*["space"] * len(picked))
        await fill_in(hands, set="word=typed")
        if "mentions" not in picked:
            await hands.see("No selected test mentions 'word'")
            await hands.press("enter")
        await hands.press("enter")
        await hands.notice(f"{len(picked)} passed")
    assert user("logs", "script").stdout == "default typed\n"
    from_console = list(user.statuses())
    user("run", *picked, "--set", "word=typed")
    assert from_console == list(user.statuses())


async def test_one_tests_parameter_stays_out_of_the_next_runs_ids(console, user):
    user.define("[tests.a]\ncommand = 'echo $word'\n[tests.b]\ncommand = 'true'")
    async with console() as hands:
        await hands.see("smoke.job")
        await fill_in(hands, set="word=typed")
        await hands.press("j", "enter")
        await hands.notice("1 passed")
    assert list(user.statuses()) == ["b"]


@pytest.fixture
def one_node_failed_and_one_runs(slurm):
    slurm.define("""
        [tests.a]
        command = 'case $HPCCONSOLE_NODES in n3) exit 1 ;; n4) sleep 300 ;; esac'
    """)
    slurm("run", "a", "--each", "node", "--detach")
    for node, status in {"n1": "waiting", "n2": "waiting", "n3": "failed", "n4": "running"}.items():
        slurm.wait_for(f"a@{node}", status)
    return slurm


async def test_cancelling_the_last_case_leaves_the_retests(console, one_node_failed_and_one_runs):
    user = one_node_failed_and_one_runs
    async with console("results") as hands:
        await hands.see("1 running")
        await hands.press("/", *"running", "enter", "x")
        await hands.see("Cancel 1 case?")
        await hands.press("y")
        await hands.notice("1 cancelled")
    run = Stored(user.runs()[0]).run
    assert not run.cancelled
    assert "failed" in [case.status for case in run.cases if case.retest and "n3" in case.nodes]
    assert user("suspects", status=None).stdout == "n3\n"


async def test_cancelling_every_case_cancels_the_run(console, one_node_failed_and_one_runs):
    async with console("results") as hands:
        await hands.see("1 running")
        await hands.press("a", "x")
        await hands.see("Cancel 1 case?")
        await hands.press("y")
        await hands.notice("1 cancelled")
    assert Stored(one_node_failed_and_one_runs.runs()[0]).run.cancelled


async def test_a_rerun_takes_the_flags_that_the_console_was_opened_with(console, user):
    user.define("[tests.a]\ncommand = '[[ $mended ]]'")
    user("run", "a", status=1)
    async with console("results", flags={"setup": "export mended=1"}) as hands:
        await hands.see("1 failed")
        await hands.see("connected")
        await hands.press("R")
        await hands.notice("1 passed")


async def test_an_export_first_collects_what_the_jobs_left(console, user):
    user.define("[tests.a]\ncommand = 'until [[ -e HERE/go ]]; do sleep 0.1; done'")
    client = user.start("run", "a")
    user.wait_for("a", "running")
    client.kill()
    client.wait()
    (user.home / "go").touch()
    user("run", "smoke.job")
    async with console("history") as hands:
        await hands.until(lambda: len(list(user.workdir.glob("*/inbox/*.exit"))) == 1)
        await hands.see("2 runs")
        await hands.press("j", "e", "enter", *"old.csv", "enter")
        await hands.notice("Exported")
    assert ",a,a,passed," in (user.home / "old.csv").read_text()


async def test_the_console_opens_the_latest_run_of_the_named_cluster(console, user):
    settings = f"scheduler = 'local'\nworkdir = {json.dumps(str(user.workdir))}"
    clusters = (f"[clusters.{name}]\n{settings}\n" for name in ("alpha", "beta"))
    user.write("config/hpcconsole/config.toml", "".join(clusters))
    for cluster in ("alpha", "beta"):
        user("run", "smoke.job", "--cluster", cluster)
    async with console("results", cluster="alpha") as hands:
        await hands.see(user.runs()[0].name)
