"""The README's first command, from a fresh clone.

It installs from the network, so it runs only when named, as .ci/run does.
"""

import csv
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.terminal import Terminal
from tests.support.tools import need

ROOT = Path(__file__).parents[2]


@pytest.mark.timeout(900)
def test_make_run_opens_the_console_and_runs_real_osu_over_ssh(user, default_lab, osu_dir):
    need("git", "make")
    clone = user.home / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    command = shlex.split(
        re.search(r"```sh\n(.*)", (clone / "README.md").read_text())[1], comments=True
    )
    assert command == ["make", "run"]
    shutil.rmtree(user.home / "config")
    default_lab.clear()

    # The user has no config, and none of the lab's variables: Slurm is found over SSH.
    arguments = [
        *("--ssh", "lab", "--ssh-config", default_lab.ssh_config),
        *("--workdir", str(user.workdir), "--osu-dir", str(osu_dir)),
        *("--setup", "export UCX_TLS=self,sm FI_PROVIDER=shm"),
    ]
    # An outer make would pass its own ARGS down.
    program = ["env", "-C", clone, "-u", "MAKEFLAGS", "-u", "MAKELEVEL", *command]
    with Terminal(user, f"ARGS={shlex.join(arguments)}", program=program) as terminal:
        terminal.expect("2 Results", 600)
        terminal.press("/", "osu.latency", "Enter", "Enter")
        terminal.expect("1 passed", 240)
        terminal.press("5")
        terminal.expect("at 4M:")
        terminal.press("2", "e")
        terminal.expect("a row a number")
        terminal.press("j", "Enter")
        terminal.expect("Export to")
        terminal.press("Enter")
        terminal.expect("Exported to")
        terminal.press("q")
        terminal.expect("exit status 0")

    printed = re.findall(r"(?m)^(\d+) +(\S+)$", user("logs", "osu.latency").stdout)
    with next(clone.glob("*-metrics.csv")).open() as file:
        exported = [(row["size"], float(row["value"])) for row in csv.DictReader(file)]
    assert exported == [(size, float(value)) for size, value in printed]
    assert len(exported) == 23
    job = user.results()["osu.latency"]["job_id"]
    assert f"{job} {os.getuid()} 2" in default_lab.jobs("%i %U %D", states="all")
