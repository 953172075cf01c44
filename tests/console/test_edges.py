"""What the console asks, counts and keeps in sight."""

from hpcconsole.store.folders import Stored
from hpcconsole.tui.widgets.eliding import elided
from tests.console.test_same_as_cli import fill_in
from tests.support import checked


def test_long_ids_keep_what_tells_them_apart():
    ids = tuple(
        f"osu.allreduce:block={block},iterations=1000,ranks={ranks},warmup=200@n1,n2"
        for block in (4, 64)
        for ranks in (16, 128)
    )
    for width in (14, 20, 28, 40, 60):
        short = elided(ids, width)
        assert len(set(short)) == 4 and max(map(len, short)) <= width
    assert elided(ids, 40)[3].startswith("osu.allreduce") and "ranks=128" in elided(ids, 40)[3]


async def test_a_large_rerun_asks_first_and_retests_are_counted_apart(console, user):
    user.define(f"[tests.a]\ncommand = 'true'\nmatrix.n = {list(range(37))}")
    user("run", "a", "--pack")
    async with console("results") as hands:
        await hands.see("37 passed")
        await hands.press("a", "r")
        await hands.see("Rerun 37 cases?")
        await hands.press("n")
        await hands.notice("Not rerun.")
        assert "37 marked" in hands.text
    assert {len(case.attempts) for case in Stored(user.runs()[0]).run.cases} == {1}
    run = checked.machine()
    async with console("results", size=(120, 24)) as hands:
        await hands.see(
            f"{run.counts.total()} cases, {len(run.cases) - run.counts.total()} retests"
        )


async def test_a_rerun_takes_retries_and_the_same_nodes(console, user):
    user.define("[tests.a]\ncommand = 'false'")
    user("run", "a", status=1)
    async with console("results") as hands:
        await hands.see("1 failed")
        await hands.press("P", "tab")
        await hands.until(lambda: hands.app.screen.focused.value == "")
        await hands.press("1", "enter")
        await hands.see("failed #3")
    first, second, _ = Stored(user.runs()[0]).run.cases[0].attempts
    assert second.hosts == first.nodes


async def test_what_p_sets_goes_to_one_run_and_a_typo_is_caught(console, user):
    user.define("[tests.a]\nparams.size = 1\ncommand = 'echo $size'")
    async with console() as hands:
        await hands.see("smoke.job")
        await fill_in(hands, set="sise=2")
        await hands.see("'size'?")
        await hands.press("escape")
        await fill_in(hands, set="size=2", cluster_keys="osu_dir=/opt/x")
        await hands.see("next run: --set size=2 --osu-dir /opt/x")
        for runs in (1, 2):
            await hands.press("1", "enter")
            await hands.until(lambda runs=runs: len(user.runs()) == runs)
            await hands.until(lambda: hands.app.current == "results")
            await hands.see("1 passed")
    runs = [Stored(folder).run for folder in user.runs()]
    assert {(run.cases[0].id, run.settings.osu_dir) for run in runs} == {
        ("a:size=2", "/opt/x"),
        ("a", ""),
    }


async def test_a_search_counts_its_matches_and_a_notice_covers_nothing(console, user):
    user.define("[tests.a]\ncommand = 'seq 300; echo the end'")
    user("run", "a")
    async with console("logs", notices=True) as hands:
        await hands.see("the end")
        hands.app.complain("a long complaint " * 8)
        await hands.see("a long complaint")
        await hands.see("the end")
        assert "stdout  passed a" in hands.text and "q quit" in hands.text
        await hands.press("/", "9", "9", "enter")
        for key, place in (("n", 1), ("N", 2), ("N", 1), ("n", 3)):
            await hands.see(f"/99  {place} of 3")
            await hands.press(key)


async def test_history_keeps_to_the_cluster_and_imports_a_bundle(console, user):
    user.define("[tests.a]\ncommand = 'true'")
    user("run", "a")
    user("export", "-o", "my run.zip")
    user("import", "my run.zip")
    user("run", "a")
    async with console("history") as hands:
        await hands.see("2 runs; u adds 1 of other clusters")
        await hands.press("u")
        await hands.see("3 runs of every cluster")
        await hands.press("O", *"gone", "enter")
        await hands.notice("gone")
        await hands.press("O")
        await hands.see("Each node")
        hands.app.screen.query("Input")[0].value = "my run.zip"
        await hands.press("enter")
        await hands.until(lambda: hands.app.current == "results")
        assert not hands.app.selection.run.has_cluster
