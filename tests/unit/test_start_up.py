"""A command loads only what it uses. Most of a short command's time goes into imports."""

import os
import subprocess
import sys
from unittest import mock

import platformdirs
import pytest

from hpcconsole.base import paths
from hpcconsole.catalog.load import BUILTIN, check_needs, load
from tests.support import stored
from tests.support.user import User

PRINTS_MODULES = """
import atexit, sys
before = set(sys.modules)
atexit.register(lambda: print("MODULES", *set(sys.modules) - before))
from hpcconsole.cli.main import main
sys.exit(main())
"""
OF_OTHER_COMMANDS = """
    textual rich numpy jinja2 matplotlib plotext paramiko ClusterShell statistics
    .diagnosis.judge .diagnosis.rules .diagnosis.measuring .diagnosis.facts .store.fleet
    .reports.findings.overview .readers.osu .readers.programs .backends.slurm .backends.pbs
"""
TESTS = " pydantic importlib.metadata socket regex .catalog.load "
CLUSTER = " subprocess .shell .backends.base "
DRIVER = " .engine.drive .readers.reading "
REPLAY = " .store.state .store.events .diagnosis.causes "
WORDS = " .readers.base .reports.burn_in .reports.findings.of_run signal "
SPARED = {
    "--version": TESTS + CLUSTER + DRIVER + REPLAY + "tomllib msgspec logging",
    "runs": TESTS + CLUSTER + DRIVER + REPLAY + "tomllib",
    "show": TESTS + CLUSTER + DRIVER + WORDS + "tomllib platformdirs .base.redact",
    "show --json": TESTS + CLUSTER + DRIVER + WORDS + "tomllib platformdirs",
    "logs smoke.job": TESTS + DRIVER + "tomllib subprocess .backends.base .shell.protocol",
    "export": TESTS + CLUSTER + DRIVER + WORDS + "tomllib",
    "queue": TESTS + DRIVER + REPLAY + "msgspec",
    "list": CLUSTER + REPLAY + "msgspec regex",
    "run smoke.job": "",
}


def modules_of(user, command):
    argv = [sys.executable, "-c", PRINTS_MODULES, *command.split()]
    done = subprocess.run(argv, cwd=user.home, capture_output=True, text=True, timeout=250)
    assert done.returncode == 0, done.stderr
    return {name.removeprefix("hpcconsole") for name in done.stdout.split("MODULES")[1].split()}


@pytest.mark.parametrize("command", SPARED)
def test_a_command_spares_itself_the_heavy_modules(tmp_path, command):
    user = User(tmp_path)
    if command in ("runs", "show", "show --json", "logs smoke.job", "export"):
        modules_of(user, "run smoke.job")
    loaded = modules_of(user, command)
    assert ".cli.main" in loaded
    assert loaded & set((OF_OTHER_COMMANDS + SPARED[command]).split()) == set()


def test_a_page_without_failures_loads_no_tests_and_no_backend(tmp_path):
    user = User(tmp_path)
    modules_of(user, "run smoke.job")
    loaded = modules_of(user, "export --format html")
    assert ".reports.page.render" in loaded
    assert loaded.isdisjoint((TESTS + CLUSTER + DRIVER + "numpy .backends.model").split())


@pytest.mark.parametrize("command", ["show", "plot", "suspects"])
def test_a_cached_answer_needs_nothing_that_replays_a_run(tmp_path, command):
    user = User(tmp_path)
    with mock.patch.dict(os.environ, user.env):
        stored.sweep(700)
    assert ".store.state" in modules_of(user, command)
    assert modules_of(user, command).isdisjoint((REPLAY + CLUSTER + ".engine.follow").split())


@pytest.mark.parametrize("home", [None, "", " ", "/data", "/data/", "relative"])
def test_the_data_folder_is_the_one_that_platformdirs_names(home, monkeypatch):
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    if home is not None:
        monkeypatch.setenv("XDG_DATA_HOME", home)
    assert paths.user_data() == platformdirs.user_data_path("hpcconsole")


def test_the_built_in_tests_hold_what_loading_takes_on_trust():
    tests, parsed = load().tests, load([BUILTIN])
    assert {name: test.table for name, test in tests.items()} == {
        name: parsed.tests[name].table for name in parsed.given
    }
    check_needs({name: set(test.first.needs) for name, test in tests.items()}, tests)
    for test in tests.values():
        assert test.label == parsed.tests[test.name].label


LEAVES_WORK_BEHIND = """
import atexit, threading
from hpcconsole.cli import main

def command():
    atexit.register(print, "handler")
    threading.Timer(0.2, print, ["thread"]).start()
    print("unflushed")
    return 3

main.main = command
main.program()
"""


def test_the_quick_exit_loses_no_output_and_no_last_duty():
    done = subprocess.run([sys.executable, "-c", LEAVES_WORK_BEHIND], capture_output=True)
    assert (done.returncode, done.stdout.split()) == (3, [b"unflushed", b"thread", b"handler"])
