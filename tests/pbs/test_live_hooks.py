"""The hook suite on a real server, which must be the same afterwards. See docs/pbs.md."""

import os
import signal
from contextlib import suppress

import pytest

from tests.support.tools import until

SERVER_SIDE, MOM_SIDE = "pbs.hooks.runjob", "pbs.hooks.execjob"
both_sides = pytest.mark.parametrize("test", [SERVER_SIDE, MOM_SIDE])


@pytest.fixture(autouse=True)
def mom(server):
    """The host of the mom to test on. Fails the test unless all is afterwards as it was."""
    server.await_free()
    before, host = server.state(), server.hosts()[-1]
    yield host
    server.close()
    with suppress(AssertionError):  # moms take a moment to drop a hook
        until(lambda: server.state() == before, 10)
    assert server.state() == before
    assert not server.mom_logs_everything(host)


def start_stuck(pbs, server, test, mom, *words):
    """Returns once the hook is in place, with a job that is held and so never triggers it."""
    stuck = ("--set", "qsub_args=-h", "--set", f"mom_host={mom}")
    client = pbs.start("run", test, "--allow-admin", *stuck, *words)
    until(lambda: "hpcconsole_" in server("qstat -f"))
    assert "Hook hpcconsole_" in server.manage("list hook")
    return client


def kill_outright(pbs):
    runner, group = map(int, (pbs.workdir / "admin.lock").read_text().split()[2:4])
    os.killpg(os.getpgid(runner), signal.SIGKILL)
    os.killpg(group, signal.SIGKILL)


@pytest.mark.parametrize("pipe", ["subprocess", "paramiko", "openssh"])
def test_all_eight_pass(pbs, server, mom, pipe):
    if pipe != "subprocess" and not pbs.over_ssh:
        pytest.skip("HPCCONSOLE_TEST_PBS has no ssh key")
    elif pipe != "subprocess":
        pbs.configure(ssh=pbs.over_ssh, ssh_pipe=pipe)
    server.set("job_history_enable", pipe != "paramiko")
    pbs("run", "pbs.hooks.*", "--allow-admin", *["--set", f"mom_host={mom}"] * (pipe != "openssh"))
    assert list(pbs.statuses().values()) == ["passed"] * 8
    assert len(pbs.rows("--table", "metrics")) == 152


def test_the_sites_own_hooks_and_log_levels_are_kept(pbs, server, mom):
    server.set("log_events", 255)
    server.manage('create hook site event="queuejob,modifyjob,runjob"', "delete hook site")
    script = "import pbs; pbs.server().name"
    server(
        f"echo '{script}' | qmgr -c 'import hook site application/x-python default -'", root=True
    )
    before = server.state()
    pbs("run", "pbs.hooks.queuejob", "pbs.hooks.modifyjob", SERVER_SIDE, "--allow-admin")
    assert set(pbs.statuses().values()) == {"passed"}
    assert server.state() == before


def test_a_server_that_logs_no_records_fails_by_name(pbs, server):
    pbs.stand_in("sudo", '[[ $* == *"set server log_events"* ]] || exec "$real" "$@"')
    status, reason = pbs.verdict("pbs.hooks.queuejob", "--allow-admin", "--set", "wait=2")
    assert status == "failed"
    assert "queuejob server_process_hooks profile_start" in reason
    assert "queuejob hook_output" in reason


@both_sides
def test_a_refused_trigger_is_an_error(pbs, mom, test):
    words = ("--allow-admin", "--set", "queue=nosuch", "--set", f"mom_host={mom}")
    assert pbs.verdict(test, *words) == ("error", "qsub failed: qsub: Unknown queue")


@both_sides
def test_a_cancel_restores_the_server(pbs, server, mom, test):
    client = start_stuck(pbs, server, test, mom)
    assert server.mom_logs_everything(mom) is (test == MOM_SIDE)
    pbs("cancel")
    pbs.finish(client, status=1)
    assert list(pbs.statuses().values()) == ["cancelled"]


@both_sides
def test_a_time_limit_restores_the_server(pbs, server, mom, test):
    pbs.finish(start_stuck(pbs, server, test, mom, "--set", "time=25s"), status=1)
    assert [row["reason"] for row in pbs.rows()] == ["it ran past its time limit of 25s"]


@both_sides
def test_the_server_is_restored_without_the_connection(pbs, server, mom, test):
    if not pbs.over_ssh:
        pytest.skip("HPCCONSOLE_TEST_PBS has no ssh key")
    pbs.configure(ssh=pbs.over_ssh, ssh_pipe="paramiko")
    start_stuck(pbs, server, test, mom, "--set", "wait=8").kill()
    until(lambda: not (pbs.workdir / "admin.lock").exists())
    assert "hpcconsole_" not in server.manage("list hook")


@both_sides
def test_after_a_hard_kill_undo_restores_the_server(pbs, server, mom, test):
    client = start_stuck(pbs, server, test, mom)
    kill_outright(pbs)
    pbs.finish(client, status=1)
    assert "Hook hpcconsole_" in server.manage("list hook")
    assert "without undoing its changes" in pbs("run", "smoke.job").stderr
    assert "as it was" in pbs("undo", "--yes").stdout


def test_no_mom_keeps_a_hook_for_having_a_job_end_during_the_cleanup(pbs, server, mom):
    server.manage("create hook slow event=execjob_end,order=2", "delete hook slow")
    script = "import time; time.sleep(15)"
    server(
        f"echo '{script}' | qmgr -c 'import hook slow application/x-python default -'", root=True
    )
    client = start_stuck(pbs, server, MOM_SIDE, mom)
    job = server(f"qsub -o /dev/null -j oe -l select=1:host={server.hosts()[0]} -- /bin/true")
    until(lambda: "job_state = E" in server(f"qstat -f {job}"))
    pbs("cancel")
    pbs.finish(client, status=1)
    until(lambda: job not in server("qselect"))


def test_the_lock_holds_across_work_directories_and_can_restore_the_server_alone(pbs, server, mom):
    client = start_stuck(pbs, server, SERVER_SIDE, mom)
    kill_outright(pbs)
    pbs.finish(client, status=1)
    before = server.state()
    pbs.configure(workdir=f"{pbs.workdir}-other")
    status, reason = pbs.verdict("pbs.hooks.periodic", "--allow-admin")
    assert status == "error" and f"locked by {SERVER_SIDE}" in reason
    assert server.state() == before
    assert "as it was" in server(reason.rpartition(": ")[2], root=True)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("user=no such", "there is no account 'no such'"),
        ("mom_host=nosuch", "PBS has no mom on nosuch"),
        ("wait=soon", "wait should be a number of seconds"),
    ],
)
def test_a_bad_parameter_is_named_before_anything_changes(pbs, setting, reason):
    status, said = pbs.verdict(MOM_SIDE, "--allow-admin", "--set", setting)
    assert status == "error" and reason in said


def test_the_trigger_job_meets_a_queues_least_walltime(pbs, server):
    server.queue("long", resources_min__walltime="01:00:00")
    server.queue("entry", route_destinations="long")
    pbs("run", SERVER_SIDE, "--allow-admin", "--set", "queue=entry")
