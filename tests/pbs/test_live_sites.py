"""A live PBS that is set up as real sites are. See docs/pbs.md."""

import json
import os
import re

import pytest

from tests.pbs.runs import LONG, outcome, queued
from tests.support.tools import until

MANY = f"[tests.many]\nmatrix.n = {list(range(6))}\ncommand = 'true'"
ALL_PASSED = ["passed"] * 6
SICK = "/scratch is not mounted"


@pytest.fixture
def other(pbs, server):
    """A second server that takes this account's jobs, into its queue workq."""
    if not (name := os.environ.get("HPCCONSOLE_TEST_PBS_OTHER")):
        pytest.skip("HPCCONSOLE_TEST_PBS_OTHER names no second PBS server")
    return name


@pytest.fixture(params=["named", "routed"])
def abroad(request, pbs, either, other):
    """The user's jobs run on the second server."""
    if request.param == "routed":
        either.queue("away", route_destinations=f"workq@{other}")
    pbs.configure(partition="away" if request.param == "routed" else f"workq@{other}")
    return lambda: either(f"qselect -q @{other}").split()


def waiting_for(user, case, words):
    until(lambda: user.runs() and words in user.results().get(case, {}).get("reason", ""))


def test_arrays_run_where_jobs_are_not_rerunnable_by_default(pbs, server):
    server.set("default_qsub_arguments", '"-r n"')
    pbs.define(MANY)
    pbs("run", "many")
    assert all("[" in row["job_id"] for row in pbs.rows())


@pytest.mark.parametrize("who", ["user", "hook"])
def test_where_reruns_are_forbidden_cases_go_in_as_plain_jobs(pbs, server, who):
    if who == "user":
        pbs.configure(extra_args=["-r", "n"])
    else:
        server.hook("queuejob", "if e.job.Rerunable: e.reject('jobs must not be rerunnable')")
    pbs.define(MANY)
    pbs("run", "many")
    assert list(pbs.statuses().values()) == ALL_PASSED


@pytest.mark.parametrize("queue", ["long", "entry"])
def test_a_queues_least_walltime_is_met_and_the_cases_own_limit_holds(pbs, server, queue):
    server.queue("long", resources_min__walltime="01:00:00")
    server.queue("entry", route_destinations="long")
    pbs.configure(partition=queue)
    assert re.search(r"ok +job ", pbs("doctor").stdout)
    pbs("run", "smoke.*")
    pbs.define(LONG)
    assert pbs.verdict("long", "--set", "time=2s") == ("failed", "it ran past its time limit of 2s")


@pytest.mark.parametrize(
    "limit",
    [
        {"max_queued": "[u:PBS_GENERIC=3]"},
        {"queued_jobs_threshold": "[o:PBS_ALL=3]"},
        {"max_queued_res__ncpus": "[u:PBS_GENERIC=3]"},
    ],
    ids=lambda limit: next(iter(limit)),
)
def test_cases_get_through_a_routing_queue_into_a_small_one(pbs, server, limit):
    server.queue("small", **limit)
    server.queue("entry", route_destinations="small", route_retry_time=1)
    pbs.define(MANY)
    pbs("run", "many", "--partition", "entry")
    assert list(pbs.statuses().values()) == ALL_PASSED


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"resources_min__ncpus": 3}, "picky takes at least ncpus=3"),
        ({"max_queued_res__ncpus": "[u:PBS_GENERIC=1]"}, "picky takes at most ncpus=1"),
    ],
    ids=["dropped", "kept"],
)
def test_a_job_that_no_route_takes_is_an_error_that_names_the_limit(pbs, server, limit, words):
    server.queue("picky", **limit)
    server.queue("entry", route_destinations="picky")
    status, reason = pbs.verdict("smoke.job", "--partition", "entry", "--set", "cpus_per_task=2")
    assert status == "error" and words in reason
    assert not queued(pbs)


def test_a_waiting_job_says_why_where_pbs_makes_no_comment(pbs, server):
    server.queue("full", max_queued="[u:PBS_GENERIC=1]")
    server.queue("entry", route_destinations="full", route_retry_time=1)
    blocker = server("qsub -h -q full -o /dev/null -j oe -- /bin/true")
    client = pbs.start("run", "smoke.job", "--partition", "entry")
    waiting_for(pbs, "smoke.job", "routing queue entry for room in full")
    server.manage("set server scheduling = False", "set server scheduling = True")
    server(f"qdel {blocker}")
    waiting_for(pbs, "smoke.job", "scheduling is turned off")
    server.manage("set server scheduling = True")
    pbs.finish(client)


def test_a_job_on_another_server_is_listed_and_cancelled(pbs, abroad, other):
    pbs.define(LONG)
    pbs("run", "long", "--detach")
    (job_id,) = until(abroad)
    for options in ([], ["--all"]):
        listed = [(job["id"], job["partition"]) for job in queued(pbs, *options)]
        assert listed == [(job_id, f"workq@{other}")]
    pbs.wait_for("long", "running")
    pbs("cancel")
    until(lambda: not abroad())
    assert pbs.statuses() == {"long": "cancelled"}


def test_a_job_deleted_on_another_server_reads_cancelled(pbs, abroad, server, other):
    pbs.define(LONG)
    client = pbs.start("run", "long")
    server(f"qdel {pbs.wait_for('long', 'running')['job_id']}@{other}")
    assert outcome(pbs, client)[0] == "cancelled"


def test_many_cases_and_a_sweep_run_on_another_servers_nodes(pbs, abroad, server, other):
    theirs = re.findall(r"resources_available.host = (\S+)", server(f"pbsnodes -a -s {other}"))
    pbs.define(MANY)
    pbs("run", "many")
    assert {row["nodes"] for row in pbs.rows()} <= set(theirs)
    pbs("run", "smoke.job", "--each", "node")
    assert sorted(row["nodes"] for row in pbs.rows()) == sorted(theirs)


def test_a_chain_on_another_server_goes_in_once_and_needs_no_client(pbs, abroad, server):
    pbs.stand_in("qsub", 'echo >>HERE/submits; exec "$real" "$@"')
    pbs.env["PATH"] += ":" + server('echo "$PBS_EXEC/bin"')
    command = "until [[ -e HERE/go ]]; do sleep 0.1; done; echo >>HERE/ran"
    pbs.define("".join(f"[[tests.c.stages]]\nname = '{n}'\ncommand = '{command}'\n" for n in "abc"))
    pbs("run", "c", "--detach")
    until(lambda: len(abroad()) == 3)
    pbs.write("go", "")
    until(lambda: not abroad())
    assert (pbs.home / "ran").read_text() == "\n" * 3
    pbs("wait")
    assert (pbs.home / "submits").read_text() == "\n" * 3


def test_a_quick_last_stage_goes_in_once_however_slow_qstat_is(pbs, either):
    pbs.stand_in("qsub", 'echo >>HERE/submits; exec "$real" "$@"')
    pbs.stand_in("qstat", '[[ $1 == -* ]] || sleep 4; exec "$real" "$@"')
    pbs.env["PATH"] += ":" + either('echo "$PBS_EXEC/bin"')
    pbs.define("".join(f"[[tests.two.stages]]\nname = '{n}'\ncommand = 'true'\n" for n in "ab"))
    assert pbs.verdict("two") == ("passed", "")
    assert (pbs.home / "submits").read_text() == "\n" * 2


@pytest.fixture
def mixed(pbs, server, hosts):
    """The first node is a rome, as the queue's jobs are by default, and the others are milans."""
    server.resource("test_model", "type = string, flag = h")
    for host in hosts:
        server.label(host, "test_model", "rome" if host == hosts[0] else "milan")
    server.queue("mixed", default_chunk__test_model="rome")
    pbs.configure(partition="mixed")


def test_a_queues_default_chunk_is_no_limit(pbs, hosts, mixed):
    assert [node["name"] for node in json.loads(pbs("nodes", "--json").stdout)] == hosts
    pbs("run", "smoke.job", "--set", "gres=test_model=milan", "--nodes", hosts[-1])
    assert [row["nodes"] for row in pbs.rows()] == hosts[-1:]


@pytest.mark.parametrize("model", ["milan", ""], ids=["named", "default"])
def test_a_sweep_does_not_wait_on_nodes_of_another_model(pbs, hosts, mixed, model):
    named = ["--set", f"gres=test_model={model}"] if model else []
    pbs("run", "smoke.job", "--each", "node", *named)
    passed = [row["nodes"] for row in pbs.rows() if row["status"] == "passed"]
    assert passed == (hosts[1:] if model else hosts[:1])


def test_options_of_the_cluster_and_the_test_combine_with_our_placement(pbs, server, hosts):
    server.resource("test_switch", "type = string_array, flag = h")
    for host in hosts:
        server.label(host, "test_switch", "b" if host in hosts[-2:] else "a")
    pbs.configure(extra_args=["-l", "place=group=test_switch", "-v", "ONE=1"])
    pbs.define("""
        [tests.a]
        resources = { nodes = 2, extra_args = ["-v", "TWO=2", "-l", "place=excl"] }
        command = 'echo "$ONE$TWO"'
    """)
    pbs("run", "a")
    (row,) = pbs.rows()
    assert pbs("logs", "a").stdout == "12\n"
    assert "place = scatter:excl:group=test_switch" in server(f"qstat -x -f -w {row['job_id']}")
    if len(hosts) == 3:
        assert row["nodes"].split(",") == hosts[-2:]


def preempt(server, host, method):
    """Returns the id of an urgent job that takes the whole host."""
    server.manage(f"set sched preempt_order = {method}", "unset sched preempt_order")
    server.queue("urgent", priority=200)
    select = f"-l select=1:host={host} -l place=exclhost"
    return server(f"qsub -q urgent {select} -o /dev/null -j oe -- /bin/sleep 300")


def test_a_job_that_preemption_deletes_reads_preempted(pbs, either, hosts):
    pbs.define(LONG)
    client = pbs.start("run", "long", "--nodes", hosts[-1])
    pbs.wait_for("long", "running")
    preempt(either, hosts[-1], "D")
    status, reason = outcome(pbs, client)
    assert status == "error" and "was preempted" in reason


def test_a_node_whose_case_is_suspended_past_its_limit_is_not_accused(pbs, server, hosts):
    pbs.define("""
        [tests.gated]
        command = 'until [[ -e HERE/go ]]; do sleep 0.1; done'
        resources = { time = "20s" }
    """)
    client = pbs.start("run", "gated", "--each", "node", "--nodes", hosts[-1])
    pbs.wait_for(f"gated@{hosts[-1]}", "running")
    urgent = preempt(server, hosts[-1], "S")
    until(lambda: any("suspended to make room" in job["why"] for job in queued(pbs)))
    until(lambda: re.search(r"used.walltime = 00:00:[2-5]", server(f"qstat -f {urgent}")))
    pbs.write("go", "")
    server(f"qdel {urgent}")
    pbs.finish(client)
    assert list(pbs.statuses().values()) == ["passed"]


@pytest.mark.parametrize(
    ("event", "action", "words"),
    [
        ("execjob_begin", "pass", SICK),
        ("execjob_begin", "e.job.delete()", SICK),
        ("execjob_prologue", "pass", "a hook on the node rejected it"),
        ("execjob_launch", "pass", "a hook on the node rejected it"),
    ],
    ids=["held", "deleted", "prologue", "launch"],
)
def test_a_node_whose_hook_refuses_jobs_has_its_own_cause(pbs, either, hosts, event, action, words):
    sick = hosts[-1]
    body = f"if pbs.get_local_nodename().split('.')[0] == '{sick}': {action}; e.reject('{SICK}')"
    either.hook(event, body, [sick])
    said = pbs("run", "smoke.job", "--each", "node", status=1).stdout
    others = [row for row in pbs.rows() if row["status"] != "passed"]
    assert others and all(sick in row["case"] and words in row["reason"] for row in others)
    assert "Lower its resources" not in said
    assert not queued(pbs)


def test_a_node_that_its_hook_takes_offline_is_reported_in_the_hooks_words(pbs, server, hosts):
    sick = hosts[-1]
    server.callback(server, f"pbsnodes -r -C '' {sick}", root=True)
    body = f"""
        if pbs.get_local_nodename().split(".")[0] == "{sick}":
            for vnode in e.vnode_list.values():
                vnode.state, vnode.comment = pbs.ND_OFFLINE, "{SICK}"
            e.job.rerun()
            e.reject("unhealthy")
    """
    server.hook("execjob_begin", body, [sick])
    pbs("run", "smoke.job", "--each", "node", status=1)
    (reason,) = [row["reason"] for row in pbs.rows() if row["status"] != "passed"]
    assert f"{sick} is offline: {SICK}" in reason


def test_a_prologue_that_fails_is_quoted(pbs, either, hosts):
    path = '"$PBS_HOME/mom_priv/prologue"'
    script = f"set -C; printf '#!/bin/sh\\necho {SICK} >&2; exit 1\\n' >{path} && chmod 755 {path}"
    either(script, host=hosts[-1], root=True)
    either.callback(either, f"rm {path}", host=hosts[-1], root=True)
    status, reason = pbs.verdict("smoke.job", "--nodes", hosts[-1])
    assert status == "error" and f"its prologue failed: {SICK}" in reason
