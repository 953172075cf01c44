"""`build` runs once for each kind of hardware and set of values, and never accuses a node."""

import pytest

from tests.support.tools import need, until

# Says where it ran, and leaves a program that prints what it was built with.
COUNTED = """
echo "$HPCCONSOLE_NODES" >>HERE/builds
printf '#!/bin/sh\\necho built with %s\\n' "$opt" >program
chmod +x program
"""


def builds(user):
    return (user.home / "builds").read_text().split()


def define(user, build=COUNTED, command="./program", more=""):
    user.define(f"[tests.t]\nbuild = '''{build}'''\ncommand = '''{command}'''\n{more}")


@pytest.mark.parametrize("how", [(), ("--pack",), ("--each", "node")], ids=str)
def test_a_build_runs_once_for_each_value_that_it_uses(slurm, how):
    matrix = 'matrix = { opt = ["a", "b"], n = [1, 2] }\nenv.OMP_NUM_THREADS = "${n}"\n'
    define(slurm, more=matrix + "expect.stdout = '^built with ${opt}$'")
    slurm("run", "t", *how, "--nodes", "n[1-2]")
    assert set(slurm.statuses().values()) == {"passed"}
    assert len(builds(slurm)) == 2


def test_nodes_that_the_scheduler_calls_unlike_have_their_own_builds(slurm):
    build = COUNTED + 'echo "$HPCCONSOLE_NODES" >builder'
    define(slurm, build, 'echo "$HPCCONSOLE_NODES $(<builder)" >>HERE/used')
    slurm("run", "t", "--each", "node")
    used = dict(line.split() for line in (slurm.home / "used").read_text().splitlines())
    assert used["n1"] == used["n2"] in ("n1", "n2")
    assert used["n3"] == used["n4"] in ("n3", "n4")  # those with GPUs


def test_each_stage_gets_the_build_for_the_cpu_that_it_lands_on(slurm):
    for node in ("n1", "n2"):
        slurm.write(f"{node}/proc/cpuinfo", f"model name\t: CPU of {node}\n")
    slurm.configure(setup=f"export HPCCONSOLE_SYSROOT={slurm.home}/$HPCCONSOLE_NODES")
    slurm.write("config/hpcconsole/tests/input", "as given\n")
    slurm.define("""
        [tests.t]
        files = ["input"]
        build = 'cp "$HPCCONSOLE_SYSROOT/proc/cpuinfo" made'
        [[tests.t.stages]]
        name = "one"
        resources.extra_args = "--exclude=n[2-4]"
        command = 'grep "of n1" made; echo changed >input'
        [[tests.t.stages]]
        name = "two"
        resources.extra_args = "--exclude=n1,n3,n4"
        command = 'grep "of n2" made; grep changed input'
    """)
    assert slurm.verdict("t") == ("passed", "")


@pytest.mark.parametrize(
    ("build", "more"),
    [
        ("make -s", 'files = ["Makefile"]'),
        ('echo "$FLAVOUR" >made', 'env.FLAVOUR = "${opt}"'),
        ("HERE/elsewhere.sh", ""),
        ("from_setup", ""),
        ('echo "$LOADEDMODULES" >made', 'modules = ["${opt}"]'),
    ],
    ids=["files", "env", "a script elsewhere", "setup", "modules"],
)
def test_a_value_that_is_used_indirectly_gets_its_own_build(user, build, more):
    need("make")
    user.write("config/hpcconsole/tests/Makefile", "made:\n\techo $(opt) >made\n")
    user.write("elsewhere.sh", '#!/bin/sh\necho "$opt" >made\n').chmod(0o755)
    setup = "module() { export LOADEDMODULES=$2; }"
    if build == "from_setup":
        setup = 'from_setup() { echo "$opt" >made; }'
    user.configure(setup=setup)
    define(user, build, '[[ $(<made) == "$opt" ]]', f'matrix.opt = ["a", "b"]\n{more}')
    user("run", "t")


@pytest.mark.parametrize(
    ("build", "file"),
    [
        ("make -s", "Makefile"),
        ("for each in *.sh; do bash $each >made; done", "step.sh"),
        ("printenv opt >made || true", "step.sh"),
        ("awk 'BEGIN { print ENVIRON[\"opt\"] }' >made", "step.sh"),
    ],
    ids=["a makefile", "a glob", "printenv", "awk"],
)
def test_a_value_reaches_the_build_though_only_the_command_names_its_file(user, build, file):
    need("make")
    user.write("config/hpcconsole/tests/Makefile", "made:\n\techo $(opt) >made\n")
    user.write("config/hpcconsole/tests/step.sh", 'echo "${opt:-default}"\n')
    command = f'test -e {file}; [[ $(<made) == "$opt" ]]'
    define(user, build, command, f'matrix.opt = ["a", "b"]\nfiles = ["{file}"]')
    user("run", "t")


def test_a_parameter_that_only_the_commands_script_reads_costs_no_build(user):
    user.write("config/hpcconsole/tests/run.sh", './program "$n"\n')
    define(user, command="source run.sh", more='files = ["run.sh"]\nmatrix.n = [1, 2, 3]')
    user("run", "t")
    assert len(builds(user)) == 1


def test_a_failed_build_is_one_error_with_its_log_and_a_rerun_mends_all(slurm):
    broken = "[[ -e HERE/mended ]] || { echo 'x.c:1: error: no such type' >&2; exit 2; }"
    define(slurm, COUNTED + broken)
    slurm("run", "t", "--each", "node", "--nodes", "n[1-2]", "--retries", "1", status=1)
    error, held_up = sorted(slurm.rows(), key=lambda row: row["status"])
    (node,) = builds(slurm)
    assert (error["status"], held_up["status"]) == ("error", "skipped")
    assert error["reason"] == f"the build failed on {node}: exit code 2: x.c:1: error: no such type"
    assert held_up["reason"] == f"its build failed; see {error['case']}"
    assert "no such type" in slurm("logs", error["case"], "--stderr").stdout
    assert {row["verdict"] for row in slurm.rows("--table", "nodes")} == {"untested"}
    slurm.write("mended", "")
    slurm("rerun")
    assert set(slurm.statuses().values()) == {"passed"}
    assert len(builds(slurm)) == 2


def test_a_rerun_builds_again_only_if_the_build_has_changed(user):
    define(user, command="exit 1")
    user("run", "t", status=1)
    define(user, command="./program; exit 1")
    user("rerun", status=1)
    assert len(builds(user)) == 1
    define(user, COUNTED + "touch more", "test -e more")
    user("rerun")


def test_a_build_has_its_own_time_and_its_output_is_not_the_cases(user):
    build = "sleep 7; echo rate 1; echo 1 >rate.txt"
    more = "resources.time = '6s'\nmetrics.rate.pattern = 'rate (\\d+)'\n"
    more += "metrics.written = { pattern = '(\\d+)', file = 'rate.txt' }"
    define(user, build, "echo rate 2; echo 2 >>rate.txt", more)
    assert user.verdict("t") == ("passed", "")
    assert float(user.rows()[0]["duration_s"]) < 7
    assert [row["value"] for row in user.rows("--table", "metrics")] == ["2.0", "2.0"]


def test_a_command_that_hangs_after_its_build_still_runs_out_of_time(user):
    define(user, command="sleep 600", more="resources.time = '1s'")
    assert user.verdict("t") == ("failed", "it ran past its time limit of 1s")


@pytest.mark.parametrize("trouble", ["sleep 600", "kill -KILL $$", "skip no compiler here"])
def test_one_nodes_trouble_with_a_build_does_not_hold_up_the_others(slurm, trouble):
    build = f"if mkdir HERE/first; then {trouble}; fi\n{COUNTED}"
    define(slurm, build, more="build_time = '10s'")
    slurm("run", "t", "--each", "node", "--nodes", "n[1-2]", status=None)
    first = "skipped" if trouble.startswith("skip") else "passed"
    assert sorted(slurm.statuses().values()) == ["passed", first]


def test_a_build_that_always_hangs_is_given_up(user):
    define(user, "echo here >>HERE/builds; sleep 600", more="build_time = '3s'\nmatrix.n = [1, 2]")
    user("run", "t", status=1)
    assert sorted(user.statuses().values()) == ["error", "skipped"]
    assert any("past its build_time of 3s" in row["reason"] for row in user.rows())
    assert len(builds(user)) <= 2


def test_another_case_takes_over_from_a_builder_whose_job_is_cancelled(slurm):
    define(
        slurm, f"if mkdir HERE/first; then echo $HPCCONSOLE_NODES >HERE/who; sleep 600; fi{COUNTED}"
    )
    run = slurm.start("run", "t", "--each", "node", "--nodes", "n[1-2]")
    who = slurm.home / "who"
    node = until(lambda: who.exists() and who.read_text().strip())
    slurm("cancel", "--case", f"t@{node}")
    slurm.finish(run, status=None)
    assert sorted(slurm.statuses().values()) == ["cancelled", "passed"]
