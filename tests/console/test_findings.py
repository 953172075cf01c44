"""A sweep's diagnosis on the screens."""

from tests.support.diagnosed import ODD, diagnosis_with, of_every_kind, store


async def test_the_map_leads_to_each_finding_and_to_the_whole_summary(console):
    store(of_every_kind())
    async with console("nodes") as hands:
        await hands.see("n1  XXSLL...SS")
        assert "1 switch is slow" in hands.text and "X bad: 2  L slow link: 2" in hands.text
        await hands.see("496 GiB")
        await hands.press("y", "j", "j", "j", "enter")
        assert "NodeName=n1,n2 " in hands.app.clipboard
        await hands.press("enter")
        await hands.see("failed  t:retest=1@n1")
        assert "Check its DIMMs." in hands.text
        await hands.press("escape", "d")
        await hands.see("12 of 32 nodes are good.")
        await hands.press("G")
        await hands.see("drained: awaiting parts")


async def test_on_a_wide_terminal_the_map_keeps_its_room(console):
    store(of_every_kind(2000))
    async with console("nodes", size=(180, 40)) as hands:
        await hands.see("n1951")
        await hands.see("496 GiB")


async def test_a_finding_that_fails_no_case_still_shows_in_results_and_history(console):
    store(diagnosis_with(4, [ODD]))
    async with console("results") as hands:
        await hands.see("4 passed  1 finding")
        await hands.see("3 of 4 nodes are good. 1 is bad.")
        await hands.press("7")
        await hands.see("1 bad, 3 good nodes")
        table = hands.app.pane.table
        assert table.cells(table.current)[2][0] == "bad"


async def test_a_retest_that_may_yet_confirm_a_fault_is_not_green(console, slurm):
    slurm.define("""
        [tests.t]
        command = '''
        rate=1000
        [[ $HPCCONSOLE_NODES != n2 ]] || rate=500
        [[ $HPCCONSOLE_CASE != *retest=2* ]] || until [[ -e HERE/go ]]; do sleep 0.1; done
        echo $((rate + RANDOM % 5))
        '''
        metrics.rate = { pattern = '^(\\d+)', better = "higher" }
    """)
    client = slurm.start("run", "t", "--each", "node", "--nodes", "n[1-2]")
    slurm.wait_for("t@n2", "waiting")
    async with console("results", size=(120, 40)) as hands:

        def first_retest():
            return next((row for row in hands.rows() if row[1] == "t:retest=1@n2"), [""] * 5)

        await hands.until(lambda: first_retest()[4].startswith("rate 50"))
        assert first_retest()[0] == "waiting" and "retests done" in hands.text
        slurm.write("go", "")
        await hands.until(lambda: first_retest()[0] == "failed")
    slurm.finish(client, status=1)


async def test_the_map_leads_to_the_facts_folded_by_value(console, slurm):
    slurm.define("""
        [tests.t]
        command = '[[ $HPCCONSOLE_NODES == n2 ]] && echo "[bold]old" || echo new'
        facts.bios = { pattern = '^(.+)$' }
    """)
    slurm("run", "t", "--each", "node", "--nodes", "n[1-3]", status=1)
    async with console("nodes") as hands:
        await hands.see("X n2")
        await hands.press("i")
        await hands.see("bios  n1,n3  new")
        await hands.see("n2     [bold]old")
