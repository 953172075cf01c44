"""Ordinary bash that must not cost a case its output or its verdict."""

import json

import pytest


def verdicts(user, command, checks, repeats=1):
    user.define(
        f"[tests.a]\nmatrix.n = {list(range(repeats))}\ncommand = {json.dumps(command)}\n{checks}"
    )
    user("run", "a", status=None)
    return set(user.statuses().values())


@pytest.mark.parametrize(
    ("command", "checks"),
    [
        ("echo ERROR; echo done >/dev/stdout", "expect.not_stdout = 'ERROR'"),
        ("echo ERROR >&2; echo on | tee /dev/stderr", "expect.not_stderr = 'ERROR'"),
        ("echo v 1; echo v 100 >/proc/self/fd/1", "metrics.v = { pattern = 'v (.+)', min = 50 }"),
        ("exec > >(sleep 1; cat); echo ERROR", "expect.not_stdout = 'ERROR'"),
        ("exec 2> >(sleep 1; cat >&2); echo ERROR >&2", "expect.not_stderr = 'ERROR'"),
        ("(skip no GPU); echo corrupt; exit 1", ""),
        ("(skip no GPU); fail corrupt", ""),
        ("(fail corrupt) || true", ""),
        ("echo OK; exit 3", "expect = { stdout = 'OK', not_stderr = 'x' }"),
    ],
)
def test_a_failure_is_not_hidden(user, command, checks):
    assert verdicts(user, command, checks) == {"failed"}


def test_output_through_tee_is_whole_every_time(user):
    assert verdicts(user, "exec > >(tee log); echo OK", "expect.stdout = 'OK'", 60) == {"passed"}


@pytest.mark.parametrize("daemon", ["sleep 300", "setsid sleep 20"])
def test_a_process_left_behind_neither_hangs_a_case_nor_times_it_out(user, daemon):
    checks = "resources.time = '2s'\nexpect = { stdout = 'OK', not_stderr = 'x' }"
    assert verdicts(user, f"{daemon} & echo OK", checks) == {"passed"}
    assert float(user.rows()[0]["duration_s"]) < 15


def test_a_chain_that_was_cleaned_up_is_rerun_from_its_start(user):
    user.define("""
        [tests.a]
        cleanup = "rm -f data"
        stages = [
            { name = "make", command = "touch data" },
            { name = "use", command = "cat data; ((HPCCONSOLE_ATTEMPT > 1))" },
        ]
    """)
    user("run", "a", status=1)
    user("rerun")


def test_a_pattern_that_would_never_end_is_an_error_and_holds_up_no_other_case(user):
    user.define(r"""
        [tests.a]
        matrix.length = [5, 90]
        command = "printf %0${length}d 0"
        expect.not_stdout = '^(0|00)+[a-z]$'
    """)
    user("run", "a", status=1)
    assert user.statuses() == {"a:length=5": "passed", "a:length=90": "error"}


def test_extra_args_that_clash_with_ours_are_an_error_and_no_skip(slurm):
    assert slurm.verdict("smoke.job", "--extra-args=--output=x")[0] == "error"
