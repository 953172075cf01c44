"""The commands of docs/sign-off.md, with all of a quick check's tests."""

import re
import shlex

import pytest

from tests.cluster.test_docs import blocks
from tests.support.sysroot import on_a_small_node
from tests.support.tools import need

# The lab's nodes share two CPUs. So the tests are made small, and their speeds decide nothing.
SMALL = "--set seconds=1 --set megabytes=20 --set patience=100 --set max_skew=600"
SMALL += " --rounds 1 --no-retest --threshold 10000%"


@pytest.mark.slow
@pytest.mark.timeout(900)  # three checks
def test_the_pages_commands_run(slurm, lab):
    need("mpicc", "cc")
    lab.need_pmix()
    on_a_small_node(slurm)
    for command in re.findall(
        r"(?m)^\$ hpcconsole (.*)", "".join(blocks("sign-off.md", "console"))
    ):
        words = shlex.split(command)
        judges_nodes = words[0] in ("check", "suspects", "compare", "facts")
        if words[0] == "check":
            words += SMALL.split()
        assert slurm(*words, status=None).returncode in ((0, 1) if judges_nodes else (0,))
    ran = {row["test"] for row in slurm.rows("after") if row["nodes"] and row["exit_code"] == "0"}
    assert ran >= {"node.facts", "node.memory", "node.compute", "io.shared"}
    assert "n4" in (slurm.home / "nodes.csv").read_text()
    assert "Not tested" in (slurm.home / "sign-off.html").read_text()
