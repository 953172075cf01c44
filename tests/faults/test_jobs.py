"""What can befall a job, or the controller, once it is in."""

import signal

from tests.support.relay import Relay
from tests.support.tools import until

GATED = """
    [tests.gated]
    command = "echo began; until [[ -e HERE/go ]]; do sleep 0.1; done; echo ended"
    expect = { stdout = "ended" }
"""
PACK = """
    [tests.pack]
    matrix = { n = [1, 2, 3] }
    resources = { exclusive = true }
    pack = true
    command = "echo $n >>HERE/ran; [[ $n != 2 ]] || sleep 300"
"""


def running(user, case="gated", test=GATED):
    user.define(test)
    client = user.start("run", case.partition(":")[0])
    return client, user.wait_for(case, "running")


def release(user):
    (user.home / "go").touch()


def test_a_controller_restart_changes_no_verdict(slurm, lab):
    client, _ = running(slurm)
    with lab.stopped("slurmctld"):
        until(lambda: "Stale since" in slurm("show").stdout)
        assert slurm.statuses() == {"gated": "running"}
    release(slurm)
    assert "Unable to contact" in slurm.finish(client).stderr


def test_a_dropped_connection_is_made_again(remote, lab):
    with Relay(lab.ssh_port) as relay:
        remote.configure(ssh_config=relay.ssh_config(lab, remote.home / "ssh_config"))
        client, _ = running(remote)
        relay.cut()
        until(lambda: "Stale since" in remote("show").stdout)
        release(remote)
        relay.up = True
        assert "In touch again" in remote.finish(client).stderr


def test_a_poll_that_fails_without_a_word_changes_nothing(slurm):
    slurm.write("polls", "")
    slurm.stand_in("squeue", "echo >>HERE/polls; exit 1")
    slurm.configure(output_wait="1s", poll_interval="1s")
    client, _ = running(slurm)
    until(lambda: len((slurm.home / "polls").read_text()) > 4)
    release(slurm)
    slurm.finish(client)


def test_a_node_failure_is_an_error_that_names_the_node(slurm, lab):
    client, row = running(slurm)
    with lab.node_in_state(row["nodes"], "down"):
        slurm.finish(client, status=1)
    after = slurm.results()["gated"]
    assert (after["status"], after["nodes"]) == ("error", row["nodes"])
    assert "a node failed" in after["reason"]


def test_the_failure_of_a_second_node_is_not_blamed_on_the_test(slurm, lab):
    test = "[tests.gated]\nresources.nodes = 2\ncommand = 'launch sleep 300'"
    client, row = running(slurm, test=test)
    with lab.node_in_state(row["nodes"].split(",")[1], "down"):
        slurm.finish(client, status=1)
    assert slurm.statuses() == {"gated": "error"}


def test_a_requeued_pack_runs_no_case_twice_and_loses_none(slurm, lab):
    client, row = running(slurm, "pack:n=2", PACK)
    lab("scontrol", "update", f"job={row['job_id']}", "requeue=1")
    lab("scontrol", "requeue", row["job_id"])
    slurm.finish(client, status=1)
    assert list(slurm.statuses().values()) == ["passed", "error", "passed"]
    assert "requeued" in slurm.results()["pack:n=2"]["reason"]
    assert (slurm.home / "ran").read_text().split() == ["1", "2", "3"]
    until(lambda: not lab.jobs())


def test_a_dead_pack_hands_back_the_cases_that_it_never_started(slurm, lab):
    client, row = running(slurm, "pack:n=2", PACK)
    lab("scancel", "--batch", "--signal=KILL", row["job_id"])
    slurm.finish(client, status=1)
    assert list(slurm.statuses().values()) == ["passed", "error", "passed"]
    assert (slurm.home / "ran").read_text().split() == ["1", "2", "3"]


def test_a_long_pack_that_dies_loses_and_doubles_nothing(slurm):
    slurm.define(f"""
        [tests.pack]
        matrix.n = {list(range(300))}
        resources = {{ exclusive = true, time = "1m" }}
        command = '''
        echo $n >>HERE/ran
        if ((n == 3)); then scancel --batch --signal=KILL $SLURM_JOB_ID; sleep 300; fi
        '''
    """)
    slurm("run", "pack", "--pack", status=1)
    others = {case for case, status in slurm.statuses().items() if status != "passed"}
    assert others == {"pack:n=3"}
    assert sorted(map(int, (slurm.home / "ran").read_text().split())) == list(range(300))


def test_a_pack_that_an_admin_cancels_is_not_submitted_again(slurm, lab):
    client, row = running(slurm, "pack:n=2", PACK)
    lab("scancel", row["job_id"])
    slurm.finish(client, status=1)
    assert list(slurm.statuses().values()) == ["passed", "cancelled", "cancelled"]


def test_one_case_of_a_pack_can_be_cancelled_alone(slurm):
    client, _ = running(slurm, "pack:n=2", PACK)
    slurm("cancel", "--case", "pack:n=2")
    slurm.finish(client, status=1)
    assert list(slurm.statuses().values()) == ["passed", "cancelled", "passed"]


def test_a_pending_array_task_that_vanishes_is_an_error_and_no_pass(slurm, lab):
    slurm.define("[tests.a]\nmatrix.n = [0, 1, 2]\ncommand = 'true'")
    client = slurm.start("run", "a", "--extra-args=--hold")
    array = until(lambda: lab.jobs("%F"))[0]
    lab("scancel", f"{array}_1")
    lab("scontrol", "release", array)
    slurm.finish(client, status=1)
    first, second, third = slurm.statuses().values()
    assert (first, third) == ("passed", "passed")
    assert second in ("error", "cancelled")


def test_a_job_that_is_forgotten_still_has_its_verdict_from_its_records(slurm):
    client, _ = running(slurm)
    client.kill()
    slurm.stand_in("squeue", "true")
    release(slurm)
    slurm("wait")


def test_a_job_that_is_forgotten_and_left_no_record_is_lost(slurm, lab):
    client, row = running(slurm)
    client.kill()
    lab("scancel", "--batch", "--signal=KILL", row["job_id"])
    slurm.stand_in("squeue", "true")
    slurm("wait", status=1)
    assert slurm.results()["gated"]["reason"].startswith("lost")


def test_cancel_spares_another_job_that_now_has_our_id(slurm, lab):
    stranger = lab(
        "sbatch", "--parsable", "--hold", "--array=0-1", "-o", "/dev/null", "--wrap=true"
    )
    slurm.stand_in("sbatch", f"echo {stranger}")
    slurm.define("[tests.a]\nmatrix.n = [0, 1]\ncommand = 'true'")
    slurm("run", "a", "--detach", "--output-wait", "60s")
    slurm("cancel", "--case", "a:n=0")
    slurm("cancel")
    assert set(slurm.statuses().values()) == {"cancelled"}
    assert sorted(lab.jobs()) == [f"{stranger}_0", f"{stranger}_1"]


def test_a_stage_does_not_run_because_the_scheduler_let_it_through(slurm):
    slurm.stand_in("sbatch", 'exec $real "${@/#--dependency=*/--nice=0}"')
    slurm.define("""
        [tests.chain]
        stages = [
            { name = "one", command = "sleep 2; false" },
            { name = "two", command = "touch HERE/ran" },
        ]
    """)
    assert slurm.verdict("chain") == ("failed", "stage one: exit code 1")
    assert not (slurm.home / "ran").exists()


def test_two_clients_on_one_run_agree_and_one_takes_over_from_the_other(slurm):
    first, _ = running(slurm)
    second, third = slurm.start("wait"), slurm.start("wait")
    first.send_signal(signal.SIGINT)
    parting = slurm.finish(first, status=130).stderr
    assert f"hpcconsole wait {slurm.runs()[0].name}" in parting
    assert "hpcconsole cancel" in parting
    release(slurm)
    assert slurm.finish(second).stdout == slurm.finish(third).stdout
    assert [row["attempt"] for row in slurm.rows("--all-attempts")] == ["1"]


def test_the_scheduler_is_asked_a_few_times_however_many_cases_there_are(slurm):
    for command in ("sbatch", "squeue", "sinfo", "sacct", "scontrol", "scancel"):
        slurm.stand_in(command, f'echo {command} >>HERE/calls; exec $real "$@"')
    slurm.define(f"[tests.many]\nmatrix.n = {list(range(100))}\ncommand = 'true'")
    slurm("run", "many", "--poll-interval", "30s")
    calls = (slurm.home / "calls").read_text().split()
    assert calls.count("sbatch") == 1
    assert len(calls) <= 12


def test_a_ranks_exit_code_is_its_cases_own(slurm):
    slurm.define("[tests.a]\nmatrix.n = [0, 7]\ncommand = 'launch sh -c \"exit $n\"'")
    slurm("run", "a", status=1)
    assert [(row["status"], row["exit_code"]) for row in slurm.rows()] == [
        ("passed", "0"),
        ("failed", "7"),
    ]
