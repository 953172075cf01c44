"""The pages on a team's suite and on ReFrame, with the lab as the clusters alpha and beta."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from hpcconsole.catalog.layers import leaves
from tests.support.tools import need

ROOT = Path(__file__).parents[2]
SUITE = ROOT / "examples/suite"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text())


def commands(page):
    lines = re.findall(r"(?m)^\$ (.*)", "".join(blocks(page, "console")))
    return [shlex.split(line) for line in lines]


@pytest.fixture
def team(slurm, lab, osu_dir):
    """The site's config has what is this machine's own, so that the suite runs as it is."""
    need("cc", "c++", "gfortran")
    aliases = Path(lab.ssh_config).read_text().replace("Host lab", "Host alpha beta")
    mpi = f"PATH={osu_dir.parents[1]}/bin:$PATH MPICH_CC=cc UCX_TLS=self,sm FI_PROVIDER=shm"
    keys = {
        "ssh_config": str(slurm.write("ssh_config", aliases)),
        "workdir": str(slurm.workdir),
        "osu_dir": str(osu_dir),
        "setup": f"export {mpi}",
        "poll_interval": "2s",
    }
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    slurm.write("site/hpcconsole/config.toml", f"[clusters.alpha]\n{table}[clusters.beta]\n{table}")
    return slurm


@pytest.mark.timeout(1200)
def test_the_example_suite_runs_as_its_page_says(team):
    shutil.copytree(SUITE, team.home / "suite")
    # The lab's nodes are one machine, whose hard limit need not be the example's.
    limit = subprocess.check_output(["bash", "-c", "ulimit -Hs"], text=True).strip()
    own = (
        f'[tests.stack-limit]\non.alpha.params.limit = "{limit}"\non.beta.params.limit = "{limit}"'
    )
    team.write("suite/tests/lab.toml", own)
    ran = {}
    for program, *words in commands("suite.md"):
        if program == "export":
            team.env |= [words[0].split("=")]
        elif words[0] == "run":
            # The lab's nodes share two CPUs, so their speeds mean nothing.
            run = team.start(*words, "--threshold", "100000%")
            said = run.communicate()  # a dozen builds can outlast the usual wait on a busy machine
            assert run.returncode == 0, "".join(said)
            ran.setdefault(words[-1], team.statuses())
        elif words[0] == "compare":
            assert team(*words, status=None).returncode in (0, 1)
        else:
            listed = team(*words).stdout
    assert (ran["alpha"]["gpus"], ran["beta"]["gpus"]) == ("skipped", "passed")
    assert ran["alpha"]["hello:language=fortran"] == ran["beta"]["triad@n4"] == "passed"
    assert {"hello:language=fortran", "triad@n1"}.isdisjoint(ran["beta"])
    assert re.search(r"metrics\.triad\.reference.*\(alpha\.toml\)", listed)


def test_the_page_quotes_the_suite_rightly():
    config, tests = map(tomllib.loads, blocks("suite.md", "toml"))
    assert config == tomllib.loads((SUITE / "config.toml").read_text())
    written = dict(leaves(tomllib.loads((SUITE / "tests/nodes.toml").read_text())))
    assert all(written[path] == value for path, value in leaves(tests))


@pytest.mark.parametrize("page", ["layers.md", "references.md"])
def test_a_reference_pages_examples_load_on_each_cluster(user, page):
    user.write("suite/config.toml", "[clusters.alpha]\n[clusters.beta]")
    user.write("suite/tests/page.toml", "".join(blocks(page, "toml")))
    done = user("list", "--config", "suite", "--cluster", "alpha", "--json")
    assert done.stderr == ""
    assert any("tests." in json.dumps(case.get("keys")) for case in json.loads(done.stdout))


def test_both_sides_of_the_reframe_page_pass(team, lab):
    shutil.copytree(SUITE / "tests/src", team.home / "src")
    shutil.copy(SUITE / "config.toml", team.home / "config/hpcconsole")
    team.write("checks.py", "\n\n".join(blocks("reframe.md", "python")))
    team.write("checks.toml", "\n".join(blocks("reframe.md", "toml")))
    partition = {
        "name": "debug",
        "scheduler": "squeue",
        "launcher": "srun",
        "environs": ["builtin"],
    }
    system = {"name": "alpha", "hostnames": [".*"], "partitions": [partition]}
    team.write("settings.py", f"site_configuration = {{'systems': [{system}]}}")
    (_, *theirs), (_, *ours) = commands("reframe.md")
    done = subprocess.run(
        [Path(sys.executable).with_name("reframe"), *theirs],
        env=os.environ | lab.env | {"HOME": str(team.home), "TMPDIR": str(team.home)},
        cwd=team.home,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Ran 5/5 test case(s)" in done.stdout) == (0, True), done.stdout
    team(*ours)
    assert list(team.statuses().values()) == ["passed"] * 4
