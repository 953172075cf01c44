"""The log that goes with a bug report."""

import logging
import stat
import subprocess
import sys
import threading

import pytest

from hpcconsole.base import log, logfile
from hpcconsole.config import Settings

_log = logging.getLogger("hpcconsole.test")


def text_of(folder):
    return (folder / log.FILE_NAME).read_text()


@pytest.mark.quick
def test_a_run_has_a_private_log_of_its_connection_and_commands(user):
    done = user("run", "smoke.io")
    (folder,) = user.runs()
    text = text_of(folder)
    assert stat.S_IMODE((folder / log.FILE_NAME).stat().st_mode) == 0o600
    for part in ("on Python 3.", "connected to this machine", "exit 0 in ", "0 cases are left"):
        assert part in text
    assert " INFO " not in done.stderr + done.stdout


def test_debug_shows_the_log_on_stderr_and_hides_the_same_secrets(user):
    user.configure(setup="export REGISTRY_PASSWORD=setup-8fj3k2l1")
    user.env["SITE_API_TOKEN"] = "inherited-77hq2x9z"
    user.define("""
        [tests.leaky]
        env.DB_PASSWORD = "env-41kd93ms"
        matrix.word = ["param-5tg7uj2w"]
        command = '''
        login() { :; }; login --password $word
        fail "$DB_PASSWORD $REGISTRY_PASSWORD $SITE_API_TOKEN $word $(echo printed)-9d8s7a"
        '''
    """)
    done = user("run", "leaky", "--debug", "--set", "api_key=given-3nb6vc1x", status=1)
    shown = [line for line in done.stderr.splitlines() if " hpcconsole." in line]
    assert any("connected to this machine" in line for line in shown)
    text = text_of(user.runs()[0]) + "\n".join(shown)
    for secret in ("8fj3k2l1", "77hq2x9z", "41kd93ms", "5tg7uj2w", "9d8s7a", "3nb6vc1x"):
        assert secret not in text


def test_a_run_goes_on_when_its_log_cannot_be_written(user):
    user.define("tests.bad.command = 'false'")
    user("run", "bad", status=1)
    path = user.runs()[0] / log.FILE_NAME
    for spoil in (lambda: path.symlink_to("/dev/full"), path.mkdir):
        path.unlink()
        spoil()
        done = user("rerun", status=1)
        assert "exit code 1" in done.stdout + done.stderr
        assert "Logging error" not in done.stderr


CRASH = """
import os, sys
from hpcconsole.cli.main import main
from hpcconsole.backends.local import Local
def broken(*_):
    raise KeyError("env-41kd93ms")
setattr(Local, sys.argv[1], broken)
main(sys.argv[2:])
"""


@pytest.mark.parametrize("in_a_run", [True, False])
def test_an_unexpected_error_is_logged_with_its_traceback_and_the_log_is_named(user, in_a_run):
    user.define("tests.own = { command = 'true', env.DB_PASSWORD = 'env-41kd93ms' }")
    words = ["parse_submit", "run", "own"] if in_a_run else ["partition", "nodes"]
    done = subprocess.run([sys.executable, "-c", CRASH, *words], capture_output=True, text=True)
    folder = user.runs()[0] if in_a_run else user.home / "data/hpcconsole"
    assert f"send {folder / log.FILE_NAME} with" in done.stderr
    assert "Traceback" in text_of(folder) and "in broken" in text_of(folder)
    if in_a_run:
        assert "KeyError: '***'" in text_of(folder)


def test_a_secret_in_extra_args_is_hidden_where_it_shows_without_its_name(tmp_path):
    with log.into_folder(tmp_path, Settings(extra_args=("--export=ALL,HF_TOKEN=k3j4h5g6f7",))):
        _log.warning("sbatch: error: bad value k3j4h5g6f7")
    assert text_of(tmp_path).endswith("bad value ***\n")


def test_the_log_is_bounded_and_keeps_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(logfile, "MOST_BYTES", 5000)
    with log.into_folder(tmp_path, Settings()):
        for number in range(500):
            _log.warning("line %d", number)
    files = sorted(tmp_path.glob("hpcconsole.log*"))
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600, 0o600]
    assert all(file.stat().st_size <= 5000 for file in files)
    assert text_of(tmp_path).endswith("line 499\n")


def test_two_runs_in_one_process_keep_their_own_lines(tmp_path):
    both_open = threading.Barrier(2)

    def drive(name):
        (tmp_path / name).mkdir()
        with log.into_folder(tmp_path / name, Settings()):
            both_open.wait()
            _log.warning("news of %s", name)
            both_open.wait()

    threads = [threading.Thread(target=drive, args=(name,)) for name in ("one", "two")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for name in ("one", "two"):
        assert text_of(tmp_path / name).count("news of") == 1
        assert f"news of {name}" in text_of(tmp_path / name)


def test_debug_lines_wait_until_the_console_has_left_the_screen(capsys, monkeypatch):
    monkeypatch.setattr(log._router, "to_stderr", True)
    with log.off_the_screen():
        _log.warning("meanwhile")
        assert capsys.readouterr().err == ""
    assert "meanwhile" in capsys.readouterr().err
