"""How the project's own test run ends on a machine that lacks something."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = """
import pytest
from tests.support.tools import need, shared

@pytest.mark.parametrize("n", range(3))
def test_program(n):
    need("no-such-program")

def test_samples():
    shared("no-such-samples")
"""


def run(folder, **settings):
    (folder / "test_it.py").write_text(TESTS)
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "tests.support.skips", folder / "test_it.py"],
        env=os.environ | {"CI": "true", "HPCCONSOLE_TEST_STRICT": ""} | settings,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )


def test_it_groups_the_skips_and_names_the_command_that_runs_them(tmp_path):
    done = run(tmp_path)
    assert done.returncode == 0, done.stdout
    _, samples, _, program, command, _ = done.stdout.splitlines()[-6:]
    assert samples == "     1  ../shared/no-such-samples is absent"
    assert program == "     3  no-such-program is not installed"
    assert command.endswith("sudo .ci/run")


def test_a_strict_run_fails_for_a_missing_program_and_not_for_missing_samples(tmp_path):
    done = run(tmp_path, HPCCONSOLE_TEST_STRICT="1")
    assert (done.returncode, "3 failed, 1 skipped" in done.stdout) == (1, True), done.stdout
