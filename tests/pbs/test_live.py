"""What only a real PBS can show. See docs/pbs.md."""

import json

import pytest

from hpcconsole.backends.pbs import reasons
from tests.pbs.runs import LONG, outcome, queued
from tests.support.tools import until


def test_the_built_in_scheduler_tests_pass(pbs, hosts):
    pbs("run", "smoke.*", "scheduler.*")
    assert set(pbs.statuses().values()) == {"passed"}
    assert "[0]." in pbs.results()["scheduler.array:task=1"]["job_id"]


def test_a_work_directory_and_an_account_of_any_name_work(pbs):
    account = 'it\'s "$x" `y` #1 \\'
    pbs.configure(workdir=f"{pbs.settings['workdir']}/a 'b':c,$d%e")
    pbs.define("""[tests.a]\nmatrix.n = [1, 2]\ncommand = 'echo "$PBS_ACCOUNT"'""")
    pbs("run", "a", "--account", account)
    assert pbs("logs", "a:n=2").stdout == f"{account}\n"


def test_a_sweep_lands_on_each_node_and_pair(pbs, hosts):
    pbs("run", "smoke.job", "smoke.shared", "--each", "node")
    assert {case: row["nodes"] for case, row in pbs.results().items()} == {
        f"{test}@{host}": host for host in hosts for test in ("smoke.job", "smoke.shared")
    }
    pbs("run", "scheduler.launch", "--each", "pair")
    for case, row in pbs.results().items():
        assert set(case.partition("@")[2].split(",")) == set(row["nodes"].split(","))


def test_an_exclusive_sweep_is_given_every_cpu_and_keeps_its_ranks_and_threads(pbs, hosts):
    pbs.define("""
        [tests.whole]
        resources = { exclusive = true }
        command = '''
        qstat -f -w "$PBS_JOBID" | sed -n 's/.*Resource_List.ncpus = //p'
        wc -l <"$PBS_NODEFILE"
        echo "$OMP_NUM_THREADS"
        '''
    """)
    pbs("run", "whole", "--each", "node")
    for node in json.loads(pbs("nodes", "--json").stdout):
        if node["name"] in hosts:
            assert pbs("logs", f"whole@{node['name']}").stdout == f"{node['cpus']}\n1\n1\n"


def test_ranks_are_spread_as_the_components_ask(pbs, hosts):
    pbs.define("""
        [tests.parts]
        components = [{ tasks = 1 }, { tasks = 2 }]
        command = "launch hostname | sort | uniq -c | awk '{ print $1 }' | sort | paste -s"
    """)
    pbs("run", "parts")
    assert pbs("logs", "parts").stdout == "1\t2\n"


def test_some_tasks_of_an_array_are_cancelled_and_the_rest_go_on(pbs):
    pbs.define("[tests.a]\nmatrix.n = [1, 2, 3]\ncommand = 'true'")
    pbs("run", "a", "--detach", "--extra-args=-h")
    assert "[3 tasks]" in pbs("queue").stdout
    pbs("cancel", "--case", "a:n=2")
    assert [job["id"].partition("[")[2][0] for job in queued(pbs)] == ["0", "2"]


def test_a_walltime_kill_fails_the_case(pbs, either):
    pbs.configure(setup="sleep 10")  # so that PBS, if its moms poll often, ends it first
    pbs.define(LONG)
    assert pbs.verdict("long", "--set", "time=24s") == (
        "failed",
        "it ran past its time limit of 24s",
    )
    assert "job killed: walltime" in next(pbs.workdir.glob("*/jobs/*.log")).read_text()


@pytest.mark.parametrize("status", ["queued", "running"])
def test_a_deleted_job_reads_cancelled(pbs, either, status):
    pbs.define(LONG)
    client = pbs.start("run", "long", *["--extra-args=-h"] * (status == "queued"))
    pbs.wait_for("long", status)
    either(f"qdel {until(lambda: queued(pbs))[0]['id']}")
    assert outcome(pbs, client)[0] == "cancelled"


def test_a_deleted_task_of_an_array_reads_cancelled(pbs, either):
    pbs.define("[tests.a]\nmatrix.n = [300, 15]\ncommand = 'sleep $n'")
    client = pbs.start("run", "a")
    either(f"qdel '{pbs.wait_for('a:n=300', 'running')['job_id']}'")
    pbs.finish(client, status=1)
    assert pbs.statuses() == {"a:n=300": "cancelled", "a:n=15": "passed"}


def test_chains_of_quick_stages_pass_and_a_failed_parent_stops_its_child(pbs, either):
    stages = "".join(
        f"[[tests.chain.stages]]\nname = 's{i}'\ncommand = '((n != {i}))'\n" for i in range(4)
    )
    pbs.define(f"[tests.chain]\nmatrix.n = [1, 5, 6, 7, 8, 9]\n{stages}")
    pbs("run", "chain", status=1)
    assert [row["reason"] for row in pbs.rows()] == ["stage s1: exit code 1", *[""] * 5]
    until(lambda: not queued(pbs))


def test_a_stage_whose_parent_is_already_forgotten_still_runs(pbs, either):
    pbs.stand_in("qsub", '[[ $* != *depend=* ]] || sleep 5; exec "$real" "$@"')
    pbs.env["PATH"] += ":" + either('echo "$PBS_EXEC/bin"')
    pbs.define("".join(f"[[tests.two.stages]]\nname = '{n}'\ncommand = 'true'\n" for n in "ab"))
    assert pbs.verdict("two") == ("passed", "")


@pytest.mark.parametrize("greed", ["cpus_per_task=9999", "nodes=999"])
def test_a_job_that_can_never_run_is_an_error_and_leaves_the_queue(pbs, either, greed):
    status, reason = pbs.verdict("smoke.job", "--set", greed)
    assert status == "error" and "can never run" in reason
    assert not queued(pbs)


def test_a_server_that_is_down_changes_no_verdict(pbs, either):
    pbs.define("[tests.gated]\ncommand = 'until [[ -e HERE/go ]]; do sleep 0.1; done'")
    client = pbs.start("run", "gated")
    pbs.wait_for("gated", "running")
    either("qterm -t quick", root=True)
    try:
        until(lambda: "Stale since" in pbs("show").stdout)
        assert pbs.statuses() == {"gated": "running"}
        assert "does not answer" in pbs("queue", status=3).stderr
    finally:
        lock = '"$PBS_HOME/server_priv/server.lock"'
        either(
            f"timeout 60 tail --pid=$(<{lock}) -f /dev/null; pbs_server </dev/null &>/dev/null",
            root=True,
        )
    pbs.write("go", "")
    pbs.finish(client)
    either.await_free()


def test_past_the_queue_limit_jobs_are_held_back_and_all_run(pbs, server):
    limit = 'max_queued = "[u:PBS_GENERIC=3]"'
    server.manage(f"set server {limit}", "unset server max_queued")
    pbs.define(f"[tests.many]\nmatrix.n = {list(range(10))}\ncommand = 'true'")
    pbs("run", "many")
    assert list(pbs.statuses().values()) == ["passed"] * 10


def test_an_offline_node_is_reported_untested(pbs, server, hosts):
    server.callback(server, f"pbsnodes -r -C '' {hosts[-1]}", root=True)
    server(f"pbsnodes -o -C 'bad DIMM' {hosts[-1]}", root=True)
    pbs("run", "smoke.job", "--each", "node", status=1)
    assert [row["reason"] for row in pbs.rows() if row["status"] != "passed"] == [
        f"untested: {hosts[-1]} is offline: bad DIMM"
    ]


def hang_mom(server, host):
    """At the test's end it wakes, and must then end every job that was deleted meanwhile."""
    signal = 'kill -{} "$(<"$PBS_HOME/mom_priv/mom.lock")"'
    server.callback(until, lambda: not server("qselect"))
    server.callback(server, signal.format("CONT"), host=host, root=True)
    server(signal.format("STOP"), host=host, root=True)


def test_a_check_ends_although_a_mom_hangs(pbs, server, hosts):
    server.await_free()
    hang_mom(server, hosts[-1])
    said = pbs("check", "node.clock", status=1).stdout
    assert f"untested {hosts[-1]} " in said
    assert reasons.SENT in pbs.results()[f"node.clock@{hosts[-1]}"]["reason"]
    assert [job["why"] for job in queued(pbs)] == [reasons.BEING_DELETED]


def test_an_array_and_a_chain_are_cancelled_although_their_mom_hangs(pbs, either, hosts):
    either.await_free()
    hang_mom(either, hosts[-1])
    stages = "".join(f"[[tests.c.stages]]\nname = '{n}'\ncommand = 'true'\n" for n in "ab")
    pbs.define(f"[tests.a]\nmatrix.n = [1, 2]\ncommand = 'true'\n{stages}")
    pbs("run", "a", "c", "--nodes", hosts[-1], "--detach")
    until(lambda: reasons.SENT in [job["why"] for job in queued(pbs)])
    pbs("cancel")
    assert set(pbs.statuses().values()) == {"cancelled"}
    assert {job["why"] for job in queued(pbs)} == {reasons.BEING_DELETED}


def test_a_reservation_is_swept_by_its_name(pbs, server, hosts):
    server.await_free()
    start = "$(date -d '+8 seconds' +%Y%m%d%H%M.%S)"
    select = f"-l select=1:host={hosts[-1]} -l place=exclhost"
    reservation = server(f"pbs_rsub -I 5 -N maint -R {start} -D 600 {select}").split()[0]
    server.callback(server, f"pbs_rdel {reservation}")
    until(lambda: "pass --reservation" in pbs("nodes").stdout)
    pbs("run", "smoke.job", "--each", "node", "--reservation", "maint")
    assert [row["nodes"] for row in pbs.rows()] == hosts[-1:]


@pytest.mark.parametrize(
    ("which", "history", "words"),
    [
        (0, True, "a node failed"),
        (0, False, "lost"),
        (1, True, "a node failed"),
        (1, False, "a node failed"),
    ],
    ids=["first", "first-no-history", "sister", "sister-no-history"],
)
def test_a_mom_that_dies_is_an_error(pbs, server, hosts, which, history, words):
    server.set("job_history_enable", history)
    server.set("node_fail_requeue", 2)
    pbs.define(LONG + "\nresources = { nodes = 2 }")
    client = pbs.start("run", "long", "--nodes", ",".join(hosts[:2]))
    host = pbs.wait_for("long", "running")["nodes"].split(",")[which]
    server('kill -KILL "$(<"$PBS_HOME/mom_priv/mom.lock")"', host=host, root=True)
    try:
        if which == 0:  # PBS waits minutes for a sister, unless that comes back without the job
            client.wait(120)
    finally:
        server("sleep 1; pbs_mom </dev/null &>/dev/null", host=host, root=True)
    status, reason = outcome(pbs, client)
    assert status == "error" and words in reason
    server.await_free()
