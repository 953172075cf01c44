"""`where`, `admin`, `cleanup`, the lock, `undo` and waiting on logs."""

import os
import signal
import socket
import time
from pathlib import Path

import pytest

from tests.support.tools import until

# `setting` stands for something on the cluster. The test holds on until `go` shows.
TUNE = """
    [tests.tune]
    admin = true
    changes = ["turns the knob"]
    where = "${place}"
    params = { place = "login", code = 0 }
    command = '''
    echo changed >HERE/setting
    until [[ -e HERE/go ]]; do sleep 0.05; done
    echo changed >HERE/setting
    exit $code
    '''
    cleanup = '[[ ! -e HERE/jammed ]] || { echo the knob is stuck >&2; exit 9; }; echo "as before" >HERE/setting'
"""  # noqa: E501


@pytest.fixture(params=["user", "slurm"])
def anyone(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[("user", "login"), ("slurm", "login"), ("slurm", "job")], ids="-".join)
def tuner(request):
    backend, place = request.param
    user = request.getfixturevalue(backend)
    user.define(TUNE.replace('place = "login"', f'place = "{place}"'))
    return user


def setting(user):
    path = user.home / "setting"
    return path.exists() and path.read_text().strip()


def start_tuning(user, *words):
    process = user.start("run", "tune", "--allow-admin", *words)
    until(lambda: setting(user) == "changed")
    return process


def holders(user):
    """The runner's pid and the command's process group."""
    words = (user.workdir / "admin.lock").read_text().split()
    return int(words[2]), int(words[3])


def is_running(pid):
    path = Path(f"/proc/{pid}/cmdline")
    return path.exists() and bool(path.read_bytes())


def test_a_login_test_runs_on_the_login_node_without_a_job(slurm, lab):
    slurm.define("""
        [tests.here]
        where = "login"
        command = 'echo "job ${SLURM_JOB_ID:-none}"; sinfo -h -o %R'
        expect = { stdout = ["^job none$", "^debug$"] }
    """)
    before = lab.jobs(states="all")
    assert slurm.verdict("here") == ("passed", "")
    assert set(lab.jobs(states="all")) <= set(before)


def test_an_admin_test_needs_its_name_and_consent(user):
    user.define(TUNE + '[tests.tame]\ncommand = "true"')
    user.write("go", "")
    assert "turns the knob" in user("run", "tune", status=2).stderr
    user("run", "t*", "--allow-admin")
    assert user.statuses() == {"tame": "passed"}
    assert not setting(user)


def test_an_admin_test_runs_alone(anyone):
    anyone.define("""
        [tests.plain]
        matrix = { n = [1, 2] }
        command = "echo in >>HERE/order; sleep 1; echo out >>HERE/order"
        [tests.alone]
        admin = true
        where = "login"
        matrix = { n = [1, 2] }
        command = "echo admin >>HERE/order; sleep 0.5"
        cleanup = "echo undone >>HERE/order"
    """)
    anyone("run", "alone", "plain", "--allow-admin")
    order = (anyone.home / "order").read_text().split()
    assert order[4:] == ["admin", "undone", "admin", "undone"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [([], ("passed", "")), (["--set", "code=3"], ("failed", "exit code 3"))],
    ids=["pass", "failure"],
)
def test_the_cleanup_follows_any_exit(tuner, words, expected):
    tuner.write("go", "")
    assert tuner.verdict("tune", "--allow-admin", *words) == expected
    assert setting(tuner) == "as before"
    assert tuner("undo").stdout == "Nothing to undo.\n"


def test_the_cleanup_follows_a_time_limit(tuner):
    verdict = tuner.verdict("tune", "--allow-admin", "--set", "time=1s")
    assert verdict == ("failed", "it ran past its time limit of 1s")
    assert setting(tuner) == "as before"


def test_the_cleanup_follows_a_cancel(tuner):
    waiting = start_tuning(tuner)
    tuner("cancel")
    tuner.finish(waiting, status=1)
    assert tuner.statuses() == {"tune": "cancelled"}
    assert setting(tuner) == "as before"
    assert not (tuner.workdir / "admin.lock").exists()


def test_the_cleanup_needs_no_connection(remote):
    remote.define(TUNE)
    waiting = start_tuning(remote)
    waiting.kill()
    waiting.communicate()
    remote.write("go", "")
    until(lambda: setting(remote) == "as before")
    remote("wait")


def test_an_ordinary_cleanup_sees_the_cases_folder_and_variables(anyone):
    anyone.define("""
        [tests.tidy]
        matrix = { word = ["it's $(x)"] }
        command = "echo kept >note; fail on purpose"
        cleanup = 'echo "$word $(<note)" >HERE/setting'
    """)
    assert anyone.verdict("tidy") == ("failed", "on purpose")
    assert setting(anyone) == "it's $(x) kept"


def test_a_failed_cleanup_is_an_error_and_stays_to_be_undone(tuner):
    tuner.write("go", "")
    jam = tuner.write("jammed", "")
    reason = "cleanup failed: exit code 9: the knob is stuck"
    assert tuner.verdict("tune", "--allow-admin") == ("error", reason)
    assert "the knob is stuck" in tuner("undo", "--yes", status=1).stderr
    jam.unlink()
    tuner("undo", "--yes")
    assert setting(tuner) == "as before"


def test_a_second_admin_test_is_turned_away_while_the_first_runs(tuner):
    first = start_tuning(tuner)
    status, reason = tuner.verdict("tune", "--allow-admin")
    assert status == "error" and "another admin test is running" in reason
    assert "still running" in tuner("undo", "--yes", status=1).stderr
    assert setting(tuner) == "changed"
    tuner.write("go", "")
    tuner.finish(first)
    assert setting(tuner) == "as before"


def test_after_a_hard_kill_the_next_start_says_what_is_left_and_undo_restores_it(tuner):
    waiting = start_tuning(tuner)
    os.kill(holders(tuner)[0], signal.SIGKILL)
    tuner.finish(waiting, status=1)
    assert tuner.statuses() == {"tune": "error"}
    assert setting(tuner) == "changed"
    assert "tune of run" in tuner("run", "smoke.job").stderr
    assert "--yes" in tuner("undo", status=2).stderr
    tuner("undo", "--yes")
    assert setting(tuner) == "as before"
    assert tuner("undo").stdout == "Nothing to undo.\n"


def test_undo_first_ends_a_command_that_outlived_its_runner(user):
    user.define(TUNE)
    waiting = start_tuning(user)
    runner, group = holders(user)
    os.killpg(os.getpgid(runner), signal.SIGKILL)
    user.finish(waiting, status=1)
    assert is_running(group)
    user("undo", "--yes")
    until(lambda: not is_running(group), 5)
    assert setting(user) == "as before"


def leave_lock(user, host, pid, seconds):
    header = f"# {host} {pid} 0 - {int(time.time()) + seconds} some-run some test"
    user.write("work/admin.lock", f"{header}\necho restored\n")


def test_a_lock_from_another_host_is_undone_only_once_its_time_is_up(user):
    leave_lock(user, "node7", 1, 600)
    assert "may still be running on node7" in user("undo", "--yes", status=1).stderr
    leave_lock(user, "node7", 1, -1)
    assert "It ran on node7" in user("undo", status=2).stderr
    assert user("undo", "--yes").stdout == "restored\nUndone.\n"


def test_a_reused_pid_does_not_keep_a_lock_for_ever(user):
    leave_lock(user, socket.gethostname(), os.getpid(), -1)
    assert user("undo", "--yes").stdout == "restored\nUndone.\n"


def watch(user, command):
    user.define(f"[tests.watch]\nwhere = 'login'\ncommand = '''\n{command}\n'''")
    user("run", "watch")
    return user("logs", "watch").stdout.splitlines()


def test_a_wait_sees_only_what_follows_the_mark(anyone):
    lines = watch(
        anyone,
        """
        echo "ready early" >log; log_mark m "$PWD/log"
        log_wait m '^ready' 1 || echo "not yet"
        (sleep 1; echo "ready late" >>log) &
        log_wait m '^ready' 20
        """,
    )
    assert lines == ["not yet", "ready late"]


@pytest.mark.parametrize(
    ("rotate", "expected"),
    [
        ("echo last >>log; mv log log.1; echo new >log", ["last", "new"]),
        ("echo new and longer than before >log", ["new and longer than before"]),
        ("rm log; echo new and longer than before >log", ["new and longer than before"]),
    ],
    ids=["renamed", "emptied", "replaced"],
)
def test_a_log_is_followed_through_its_rotation(user, rotate, expected):
    assert watch(user, f'echo old >log; log_mark m "$PWD/log"; {rotate}; log_since m') == expected


def test_a_log_is_followed_across_midnight(anyone):
    lines = watch(
        anyone,
        """
        behind=$((($(date +%s) + 3) % 86400)) # a zone whose midnight is three seconds away
        export TZ=XXX$((behind / 3600)):$((behind / 60 % 60)):$((behind % 60))
        say() { echo "$1" >>"$(date +%Y%m%d)"; }
        say old; log_mark m "$PWD/%Y%m%d"; say evening
        (sleep 4; say morning) &
        log_wait m morning 20 >/dev/null; log_since m; ls | wc -l
        """,
    )
    assert lines == ["evening", "morning", "2"]


def test_a_log_is_read_through_ssh(user, lab):
    lines = watch(
        user,
        f"""
        log="$PWD/it's a log"; echo old >"$log"
        log_mark m "$log" ssh -F {lab.ssh_config} lab
        echo 'new $(x) "y"' >>"$log"
        log_wait m 'new \\$\\(x\\) "' 20
        """,
    )
    assert lines == ['new $(x) "y"']


def test_a_wait_without_a_mark_is_an_error(user):
    user.define("[tests.watch]\ncommand = 'log_wait nothing x'")
    assert user.verdict("watch") == ("error", "no log is marked 'nothing'; call log_mark first")
