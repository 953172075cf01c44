"""The hook tests' own `require` lines, against recorded logs."""

import re

import pytest

from hpcconsole.catalog.load import BUILTIN, load
from tests.pbs import recorded

# The recorded log, and how many timed steps the test must find in it.
LOGS = {
    "queuejob": ("hook_queuejob_hook.log", 5),
    "modifyjob": ("hook_modifyjob_hook.log", 7),
    "movejob": ("hook_movejob_hook.log", 6),
    "runjob": ("hook_runjob_hook.log", 5),
    "resvsub": ("hook_resvsub_hook.log", 5),
    "periodic": ("hook_periodic_hook.log", 6),
    "execjob": ("hook_mom_hooks.log", 35),
    "exechost_periodic": ("hook_mom_period_hook.log", 7),
}
# Stands in for hooks.sh: the steps that touch a server do nothing, and the log is a recording.
STEPS = """
source hooks-records.sh
prefix=ours job='' mom_name=''
begin() { cp earlier log; log_mark pbs "$PWD/log"; cat later >>log; }
install_hook() { :; }; submit() { :; }; reserve() { :; }
as_user() { :; }; attribute() { :; }; await_state() { :; }
"""


def log_of(event):
    """With the recorded hooks named as the tests name theirs."""
    names = "qhook|mhook|mvhook|rhook|phook|mom_period|begin|launch|prologue|epilogue|end"
    pattern = rf"label=hook_([a-z]+|exec[a-z]+_[a-z]+)_({names})_(?=\d)"
    return re.sub(pattern, r"label=hook_\1_ours_\1_", recorded.text(LOGS[event][0]))


@pytest.fixture
def judge(user, replay):
    def run(event, later, earlier=""):
        user.write("suite/hooks.toml", (BUILTIN / "pbs/hooks.toml").read_text())
        user.write("suite/hooks-records.sh", (BUILTIN / "pbs/hooks-records.sh").read_text())
        user.write("suite/hooks-undo.sh", "")
        logs = f"cp {user.write('later', later)} {user.write('earlier', earlier)} .\n"
        user.write("suite/hooks.sh", logs + STEPS)
        words = ("--tests", "suite", "--allow-admin", "--set", "wait=1")
        return user.verdict(f"pbs.hooks.{event}", *words)

    return run


def test_the_suite_is_eight_admin_tests_that_list_their_changes():
    suite = {name: test.first for name, test in load().tests.items() if name.startswith("pbs.")}
    assert list(suite) == [f"pbs.hooks.{event}" for event in LOGS]
    assert all(spec.admin and spec.changes and spec.cleanup for spec in suite.values())


@pytest.mark.parametrize("event", LOGS)
def test_a_healthy_log_passes_with_two_metrics_a_step(user, judge, event):
    assert judge(event, log_of(event)) == ("passed", "")
    rows = user.rows("--table", "metrics")
    assert len({(row["series"], row["metric"]) for row in rows}) == len(rows) == 2 * LOGS[event][1]


def test_a_steps_times_are_those_in_the_log(user, judge):
    judge("periodic", log_of("periodic"))
    rows = user.rows("--table", "metrics")
    assert {
        row["metric"]: row["value"] for row in rows if row["series"] == "periodic run_code"
    } == {
        "walltime": "0.000615",
        "cputime": "0.000614",
    }


@pytest.mark.parametrize(
    ("event", "dropped", "named"),
    [
        ("queuejob", "profile_start", "queuejob server_process_hooks profile_start"),
        ("queuejob", r"populate:pbs.server\(\) ", "queuejob populate:server"),
        ("modifyjob", r"populate:pbs.server\(\) ", "modifyjob populate:server"),
        ("runjob", "profile_stop", "runjob server_process_hooks profile_stop"),
        ("execjob", "epilogue.*start_interpreter", "execjob_epilogue start_interpreter"),
        ("exechost_periodic", "job_list", "exechost_periodic populate:event.job_list"),
    ],
)
def test_a_missing_record_fails_by_name(judge, event, dropped, named):
    lines = [
        line for line in log_of(event).splitlines(keepends=True) if not re.search(dropped, line)
    ]
    reason = f"no hook_perf_stat record in the log for: {named}"
    assert judge(event, "".join(lines)) == ("failed", reason)


def test_records_from_before_the_test_do_not_count(judge):
    assert judge("runjob", "", earlier=log_of("runjob"))[0] == "failed"


def test_another_hooks_records_do_not_count(judge):
    status, reason = judge("runjob", recorded.text("hook_runjob_hook.log"))
    assert status == "failed" and "runjob run_code" in reason


@pytest.mark.parametrize(
    ("version", "reason"),
    [
        ("23.06.06", "it needs root"),
        ("19.1.3", "it needs PBS 20 or newer, and the server is 19.1.3"),
    ],
)
def test_where_they_cannot_run_they_skip_and_say_why(user, replay, version, reason):
    home = user.home
    conf = user.write("pbs.conf", f"PBS_EXEC={home}\nPBS_HOME={home}\nPBS_SERVER=elsewhere\n")
    user.env["PBS_CONF_FILE"] = str(conf)
    user.stand_in("qstat", f"printf 'Server: x\\n    pbs_version = {version}\\n'")
    user.stand_in("sudo", "exit 1")
    user.stand_in("qmgr", 'echo "$*" >>HERE/managed; echo unauthorized to access hooks >&2')
    user.write("managed", "")
    user("run", "pbs.hooks.*", "--allow-admin", status=1)
    assert [(r["status"], r["reason"][: len(reason)]) for r in user.rows()] == [
        ("skipped", reason)
    ] * 8
    assert set((home / "managed").read_text().splitlines()) <= {"-c list hook"}
