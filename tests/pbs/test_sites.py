"""The backend at a site with routing queues, limits and a second server, from its recordings."""

import re
import subprocess

import pytest

from hpcconsole.backends.base import TIMED_OUT
from hpcconsole.backends.model import Answer, JobState, Request, Target
from hpcconsole.backends.pbs import qstat, requests
from hpcconsole.backends.pbs.backend import Pbs
from hpcconsole.base.errors import BadInput, Unreachable
from hpcconsole.catalog.resources import Resources
from hpcconsole.config import Settings
from hpcconsole.shell.protocol import Reply
from tests.pbs import recorded

NAME = "hc-x-abc"
RUNS = "Job run at Tue Jan 05 at 08:25 on (pbs2:ncpus=1)"
TERMINATED = f"{RUNS} and terminated by alice@pbs1"
SILENCE = recorded.reply("server_down_qstat.stderr.txt")


class Site:
    """A shell that answers each command with the reply to the last pattern that it matches."""

    host = "login"

    def __init__(self, workdir):
        self.workdir, self.answers, self.asked = workdir, [], []
        for pattern, answer in {
            "id -.n": "alice",
            "qstat -B": "site_server.txt",
            "qstat -Q": "site_queues.txt",
            "pbsnodes": "site_vnodes.txt",
            "qmgr": "site_resources.txt",
            "qstat -B.* far": "far_server.txt",
            "qstat -Q.*@far": "far_queues.txt",
            "pbsnodes.* far": "far_vnodes.txt",
            "qstat.*nosuch": "server_unknown.stderr.txt",
        }.items():
            self.answer(pattern, answer)

    def answer(self, pattern, answer):
        if answer in recorded.CODES:
            answer = recorded.reply(answer)
        elif isinstance(answer, str):
            answer = Reply(0, f"{answer}\n".encode(), b"")
        self.answers.insert(0, (pattern, answer))

    def run(self, script, timeout=0, shown=None):
        if str(self.workdir) in script:
            done = subprocess.run(["bash", "-c", script], capture_output=True)
            return Reply(done.returncode, done.stdout, done.stderr)
        self.asked.append(shown)
        found = (reply for pattern, reply in self.answers if re.match(pattern, shown))
        reply = next(found, Reply(0, b"", b""))
        return reply() if callable(reply) else reply

    def run_all(self, scripts, timeout, shown):
        return [self.run(script, shown=each) for script, each in zip(scripts, shown, strict=True)]

    def connect(self):
        backend = Pbs(self, str(self.workdir))
        backend.greet()
        return backend

    def forget_history(self):
        self.answer(r"qstat -E -x(?!.*@far)", "history_off_x.stderr.txt")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def id_in(recording):
    return re.search(r"Job(?: Id)?: (\S+)", recorded.text(recording))[1]


def request(queue, count=1, **resources):
    return Request(NAME, (Resources(**resources),), Settings(partition=queue), count)


@pytest.mark.parametrize(
    ("queue", "resources", "walltime"),
    [
        ("workq", {}, "00:01:00"),
        ("long", {}, "01:00:00"),
        ("long", {"time": "2h"}, "02:00:00"),
        ("long", {"time": "2d"}, "48:00:00"),  # qsub refuses that, in its own words
        ("prod", {}, "01:00:00"),  # staff is for others, and wide takes two nodes or more
        ("prod", {"nodes": 2}, "00:05:00"),
        ("", {"extra_args": ["-q", "long"]}, "01:00:00"),
    ],
)
def test_the_walltime_is_raised_to_the_least_that_a_queue_takes(site, queue, resources, walltime):
    lines = site.connect().directives(request(queue, **{"time": "1m"} | resources))
    assert f"#PBS -l walltime={walltime}" in lines


@pytest.mark.parametrize(
    ("queue", "resources", "user", "size"),
    [
        ("workq", {}, "alice", 10_000),
        ("workq", {"extra_args": ["-r", "n"]}, "alice", 1),
        ("small", {}, "alice", 3),
        ("small", {}, "bob", 500),
        ("small", {"cpus_per_task": 8}, "bob", 250),
        ("entry", {}, "alice", 1),
        ("entry", {}, "bob", 50),
        ("away", {}, "alice", 1),
        ("workq@far", {}, "alice", 10_000),
    ],
)
def test_an_array_is_no_larger_than_its_queues_let_through(site, queue, resources, user, size):
    site.answer("id -.n", user)
    asked = request(queue, **resources)
    assert site.connect().largest_array(asked.parts, asked.settings) == size


def test_arrays_that_a_hook_refuses_are_offered_again_as_jobs_but_only_once(site):
    backend, array = site.connect(), request("workq", 3)
    refusal = recorded.reply("qsub_no_arrays.stderr.txt")
    backend.submit_command(array, "/a.sh", "/a", "")
    assert [backend.parse_submit(refusal).answer for _ in range(2)] == [Answer.BUSY] * 2
    assert backend.largest_array(array.parts, array.settings) == 1
    backend.submit_command(array._replace(tasks=1), "/a.sh", "/a", "")
    assert backend.parse_submit(refusal).answer is Answer.REJECTED


@pytest.mark.parametrize(
    ("queue", "closed", "nodes"),
    [
        ("workq", "", ["pbs1", "pbs2", "pbs3"]),
        ("mixed", "", ["pbs1", "pbs2", "pbs3"]),
        ("prod", "", ["pbs1", "pbs2", "pbs3"]),
        ("stopped", "the queue stopped is stopped", ["pbs1", "pbs2", "pbs3"]),
        ("staff", "the queue staff does not admit alice", ["pbs1", "pbs2", "pbs3"]),
        ("workq@pbs1.lab.test", "", ["pbs1", "pbs2", "pbs3"]),
        ("workq@far", "", ["far"]),
        ("@far", "", ["far"]),
        ("away", "", ["far"]),
    ],
)
def test_a_queue_has_the_nodes_where_its_jobs_run_and_says_if_it_is_closed(
    site, queue, closed, nodes
):
    partition = site.connect().partition(queue, "")
    assert (partition.closed, list(partition.by_name)) == (closed, nodes)


@pytest.mark.parametrize(
    ("queue", "words"),
    [("long@far", "It has: workq@far"), ("a@nosuch", "no PBS server"), ("a@$(x)", "not the name")],
)
def test_a_queue_or_server_that_does_not_exist_is_bad_input(site, queue, words):
    with pytest.raises(BadInput, match=words):
        site.connect().partition(queue, "")


@pytest.mark.parametrize(
    ("queue", "gres", "suited"),
    [
        ("workq", [], "123"),
        ("workq", ["model=milan"], "23"),
        ("workq", ["model=milan", "gpu:2"], "2"),
        ("workq", ["gpu:3"], ""),
        ("workq", ["switch=core"], "3"),
        ("workq", ["rack=7"], "2"),  # a name, so rack 12 is not more than enough
        ("workq", ["scratch:200G"], "3"),
        ("workq", ["scratch=100gb"], "13"),
        ("workq", ["bigmem=true"], "2"),
        ("workq", ["bigmem=f"], "13"),
        ("workq", ["unheard_of=1"], "123"),
        ("mixed", [], "1"),
        ("mixed", ["model=milan"], "23"),
    ],
)
def test_a_node_suits_what_the_chunk_names_and_else_the_queues_default(site, queue, gres, suited):
    backend, settings = site.connect(), Settings(partition=queue)
    nodes = backend.partition(queue, "").nodes
    found = [node for node in nodes if not backend.lacks(node, Resources(gres=gres), settings)]
    assert "".join(node.name[-1] for node in found) == suited


def select_of(site, queue, hosts, **resources):
    backend = site.connect()
    backend.partition(queue, "")
    lines = backend.directives(request(queue, **resources)._replace(hosts=hosts))
    return next(line for line in lines if "select=" in line).partition("select=")[2]


@pytest.mark.parametrize(
    ("resources", "chunk"),
    [
        ({}, "ncpus=4:mpiprocs=1:ompthreads=1"),
        (
            {"cpus_per_task": 2, "memory_per_cpu": "1G"},
            "ncpus=4:mpiprocs=1:ompthreads=2:mem=2048mb",
        ),
        ({"cpus_per_task": 9}, "ncpus=9:mpiprocs=1"),
        ({"gpus": 1}, "ncpus=4:mpiprocs=1:ompthreads=1:ngpus=2"),
        ({"gres": ["gpu:1"]}, "ncpus=4:mpiprocs=1:ompthreads=1:ngpus=2"),
        ({"gpus": 1, "exclusive": False}, "ncpus=1:mpiprocs=1:ngpus=1"),
    ],
)
def test_an_exclusive_job_asks_for_all_of_the_node_that_it_names(site, resources, chunk):
    asked = {"exclusive": True} | resources
    assert select_of(site, "workq", ("pbs2",), **asked) == f"1:{chunk}:host=pbs2"


@pytest.mark.parametrize(
    ("queue", "where", "limit", "cpus"),
    [
        ("workq", "workq", "resources_max.ncpus = 8", 4),
        ("workq", "workq", "resources_min.ncpus = 8", 4),
        ("workq", "workq", "resources_max.ncpus = 7", 1),
        ("workq", "workq", "resources_available.ncpus = 7", 1),
        ("workq", "workq", "max_run_res.ncpus = [u:PBS_GENERIC=7]", 1),
        ("workq", "server", "max_queued_res.ncpus = [u:alice=7]", 1),
        ("workq", "server", "max_user_res.ncpus = 7", 1),
        ("prod", "wide", "resources_max.ncpus = 8", 4),
        ("prod", "wide", "resources_max.ncpus = 7", 1),  # it would be routed to long
    ],
)
def test_whole_nodes_are_asked_for_only_within_the_sites_limits(site, queue, where, limit, cpus):
    if where == "server":
        site.answer("qstat -B", f"{recorded.text('site_server.txt').rstrip()}\n    {limit}")
    else:
        heading, listed = f"Queue: {where}\n", recorded.text("site_queues.txt")
        site.answer("qstat -Q", listed.replace(heading, f"{heading}    {limit}\n"))
    select = select_of(site, queue, ("pbs1", "pbs2"), nodes=2, exclusive=True)
    assert re.findall(r"ncpus=(\d+)", select) == [str(cpus)] * 2


def test_a_job_in_a_routing_queue_says_what_it_waits_for(site):
    site.answer("qstat -E", "routing.txt")
    seen = site.connect().poll([id_in("routing.txt")]).seen
    assert {(each.reason, each.hopeless) for each in seen} == {
        ("it waits in the routing queue entry for room in small", False)
    }


def routed_to_far(site, history):
    job_id = id_in("moved.txt")
    site.answer("qstat -E", "moved.txt" if history else "")
    site.answer("qstat (-E.*@far|-f)", "far_running.txt")
    site.answer("qselect.*@far", job_id)
    if not history:
        site.forget_history()
    return Target(NAME, job_id)


@pytest.mark.parametrize("history", [True, False], ids=["history", "no-history"])
def test_a_job_is_followed_to_another_server_where_later_commands_find_it(site, history):
    job, backend = routed_to_far(site, history), site.connect()
    (seen,) = backend.poll([job.job_id]).seen or backend.recall([job], 0)
    assert (seen.state, seen.partition, seen.nodes) == (JobState.RUNNING, "workq@far", "far")
    assert [row.id for row in site.connect().poll([]).listing.jobs()] == [job.job_id]
    site.connect().cancel([Target(NAME)])
    assert site.asked[-1] == f"qdel {job.job_id}@far"


def test_how_a_routed_job_ended_is_read_from_the_other_server(site):
    job = routed_to_far(site, history=True)
    site.answer("qselect", "")
    site.answer("qstat -E.*@far", "far_deleted.txt")
    assert [seen.state for seen in site.connect().poll([job.job_id]).seen] == [JobState.CANCELLED]


def test_a_silent_server_matters_only_while_it_has_a_job_of_ours(site):
    job = routed_to_far(site, history=True)
    site.connect().poll([job.job_id])
    site.answer(".*[@ ]far", SILENCE)
    backend = site.connect()
    assert backend.poll([]).seen == []
    with pytest.raises(Unreachable, match="server far does not answer"):
        backend.poll([job.job_id])
    with pytest.raises(Unreachable, match="server far does not answer"):
        backend.cancel([Target(NAME)])


@pytest.mark.parametrize(
    ("trace", "state", "words"),
    [
        ("tracejob_preempted.txt", JobState.PREEMPTED, "higher priority"),
        ("tracejob_hook_deleted.txt", JobState.REFUSED, "pbs2 says: health check failed"),
        ("tracejob_unrouted.txt", JobState.NOT_LAUNCHED, "no destination"),
    ],
)
def test_the_servers_log_explains_a_job_that_pbs_has_forgotten(site, trace, state, words):
    site.forget_history()
    site.answer("tracejob", trace)
    (seen,) = site.connect().recall([Target(NAME, id_in(trace))], 0)
    assert (seen.name, seen.state) == (NAME, state) and words in seen.reason


def test_a_prologues_words_come_from_the_jobs_log(site):
    (site.workdir / "run/jobs").mkdir(parents=True)
    (site.workdir / "run/jobs/abc.0.log").write_text(recorded.text("prologue_failed.log"))
    site.answer("qstat -E", "prologue_failed.txt")
    (seen,) = site.connect().poll([id_in("prologue_failed.txt")]).seen
    assert (seen.reason, seen.nodes) == ("its prologue failed: /scratch is not mounted", "pbs2")


def running(comments):
    return "".join(
        f"Job Id: {job_id}\n    Job_Name = {NAME}\n    job_state = R\n    comment = {comment}\n"
        for job_id, comment in comments.items()
    )


def cancel_on_a_hung_mom(site, comments):
    """`comments` are by id, and are those of running jobs after a qdel that never returned."""
    jobs = dict.fromkeys(map(qstat.whole, comments), "Job Array Began")
    site.answer("qselect", "\n".join(jobs))
    site.answer("qstat -E", running(jobs))
    site.answer("qstat -E.* -t", running(jobs | comments))
    site.answer("qdel '?1", Reply(TIMED_OUT, b"", b""))
    site.connect().cancel([Target(NAME)])
    return [command for command in site.asked if command.startswith("qdel")]


@pytest.mark.parametrize(
    ("comments", "commands"),
    [
        ({"1.a": TERMINATED}, ["qdel 1.a"]),
        ({"1[0].a": TERMINATED, "1[1].a": TERMINATED}, ["qdel '1[].a'"]),
        ({"1.a": TERMINATED, "2.a": RUNS}, ["qdel 1.a 2.a", "qdel 2.a"]),
    ],
    ids=["job", "array", "another-behind-it"],
)
def test_a_cancel_does_not_wait_for_a_mom_that_hangs(site, comments, commands):
    assert cancel_on_a_hung_mom(site, comments) == commands


@pytest.mark.parametrize("comments", [{"1.a": RUNS}, {"1[0].a": TERMINATED, "1[1].a": RUNS}])
def test_a_cancel_that_the_server_has_not_taken_is_no_success(site, comments):
    with pytest.raises(Unreachable, match="qdel got no answer"):
        cancel_on_a_hung_mom(site, comments)


def test_a_cancel_goes_on_while_the_server_works_through_a_large_array(site):
    tasks = {f"1[{task}].a": RUNS for task in range(3)}

    def delete_one_task():
        tasks.popitem()
        site.answer("qstat -E.* -t", running(tasks))
        return Reply(TIMED_OUT, b"", b"")

    site.answer("qselect", "1[].a")
    site.answer("qstat -E", running({"1[].a": "Job Array Began"}))
    site.answer("qdel", delete_one_task)
    site.connect().cancel([Target(NAME)])
    assert not tasks


def test_a_refused_job_that_pbs_holds_is_still_listed(site):
    site.answer("qselect", id_in("hook_held.txt"))
    site.answer("qstat -E", "hook_held.txt")
    assert [row.state for row in site.connect().poll([]).listing.jobs()] == ["HELD"]


@pytest.mark.parametrize(
    ("qstat", "may_move", "submits", "code"),
    [
        ("exit 0", False, ["afterok:1.a"], 0),
        ("exit 35", False, ["plain"], 0),
        ("[[ -e said ]] || exit 0; exit 153", False, ["afterok:1.a", "plain"], 0),
        ("[[ -e said ]] || exit 0; [[ $1 == -x ]] || exit 35; cat RAN", False, ["afterok:1.a"], 0),
        ("[[ $1 == -Q ]] && cat FAR_QUEUES || cat FAR", True, ["afterok:1.a@far"], 0),
        ("[[ $1 == -Q ]] && cat QUEUES || cat ROUTING", True, [], requests.UNROUTED),
    ],
    ids=["active", "gone", "child-deleted", "child-ran", "parent-moved", "parent-unrouted"],
)
def test_a_later_stage_goes_in_again_only_if_pbs_deleted_it(
    tmp_path, qstat, may_move, submits, code
):
    files = {"RAN": "qstat_F_fullwide", "FAR": "far_running", "ROUTING": "routing"}
    files |= {"FAR_QUEUES": "far_queues", "QUEUES": "site_queues"}
    qstat = re.sub(r"[A-Z_]{3,}", lambda word: f"'{recorded.FOLDER / files[word[0]]}.txt'", qstat)
    qsub = '[[ $2 == depend=* ]] && echo "${2#*=}" >>said || echo plain >>said; echo 2.a'
    for name, body in {"qstat": qstat, "qsub": qsub, "sleep": ":"}.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}")
        (tmp_path / name).chmod(0o755)
    command = requests.submit_command(request(""), "/a.sh", "/a", "parent", may_move=may_move)
    done = subprocess.run(["bash", "-c", f"PATH=$PWD:$PATH parent=1.a; {command}"], cwd=tmp_path)
    (tmp_path / "said").touch()
    assert ((tmp_path / "said").read_text().split(), done.returncode) == (submits, code)
