"""`file`, on a reader and on a metric."""

import pytest

from tests.support.readers import OWN

TESTS = f"""
[tests.reader]
command = "cp {OWN}/hpl/hpcc.txt 'hpcc out.txt'; echo noise; echo 'v 7' >v.txt; echo 'v 1'"
cleanup = "rm -f ./*.txt"
reader = {{ name = "hpl", file = "hpcc out.txt" }}
metrics.gflops = {{ min = 0.01 }}
metrics.v = {{ pattern = '^v (.+)', file = "v.txt", min = 5 }}

[tests.slow]
command = "cp {OWN}/hpl/hpcc.txt out-1.txt"
reader = {{ name = "hpl", file = "out-*.txt" }}
metrics.gflops = {{ min = 2400 }}

[tests.unwritten]
command = "cat {OWN}/hpl/hpcc.txt; echo error: no room >&2"
reader = {{ name = "hpl", file = "hpccoutf.txt" }}

[tests.complains]
command = "cp {OWN}/hpl/hpcc.txt out; echo '>>> Need at least 4 processes for these tests <<<'"
reader = {{ name = "hpl", file = "out" }}

[tests.large]
command = "seq 900000 >n; echo 'v 1' >>n; seq 900000 >>n"
metrics.v = {{ pattern = '^v (.+)', file = "n", min = 5 }}

[tests.stages]
metrics.last = {{ pattern = '^v (.+)', file = "v", min = 2 }}
stages = [
  {{ name = "a", command = "printf 'v 1' >v", metrics.v = {{ pattern = '^v (.+)', file = "v" }} }},
  {{ name = "b", command = "printf 'v 2' >v" }},
]
"""


@pytest.mark.parametrize("where", ["user", "remote"])
def test_files_are_judged_as_the_command_left_them(request, where):
    user = request.getfixturevalue(where)
    user.define(TESTS)
    user("run", "reader", "slow", "unwritten", "complains", "large", "stages", status=1)
    reasons = {case: (row["status"], row["reason"]) for case, row in user.results().items()}
    assert reasons == {
        "reader": ("passed", ""),
        "slow": ("failed", "gflops is 0.0559 GFLOP/s, below the minimum of 2400"),
        "unwritten": (
            "failed",
            "the command wrote no hpccoutf.txt, or left it empty: error: no room",
        ),
        "complains": ("failed", "HPL: Need at least 4 processes for these tests"),
        "large": ("failed", "v is 1, below the minimum of 5"),
        "stages": ("passed", ""),
    }
    rows = user.rows("--table", "metrics")
    values = {(row["case"], row["metric"]): float(row["value"]) for row in rows}
    assert (values["reader", "v"], values["stages", "v"], values["stages", "last"]) == (7, 1, 2)


@pytest.mark.parametrize(
    ("key", "error"),
    [
        ("reader = { name = 'hpl', file = '../x' }", "inside the case's directory"),
        ("reader = { file = 'x' }", "name"),
        ("reader = 'hpl'\nmetrics.gflops = { file = 'x' }", "give file to the reader"),
        ("metrics.v = { pattern = '(.)', file = 'x', stream = 'stderr' }", "not both"),
    ],
)
def test_a_file_that_cannot_be_judged_is_refused(user, key, error):
    user.define(f"[tests.a]\ncommand = 'true'\n{key}")
    assert error in user("run", "a", status=2).stderr
