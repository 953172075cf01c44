"""What every backend must do, over every pipe."""

import json

import pytest

from tests.sim.live import LiveScheduler
from tests.support.tools import until

PIPES = ("subprocess", "paramiko", "openssh")
OTHER = pytest.mark.other_backend
BACKENDS = {"local": OTHER, "slurm": (), "pbs": OTHER, "sim": OTHER}


@pytest.fixture
def lab(default_lab):
    return default_lab


@pytest.fixture
def sim(user):
    """On the scheduler that the simulations use, here in real time and with real jobs."""
    with LiveScheduler(user):
        yield user
        user.close()


@pytest.fixture(
    params=[
        pytest.param((backend, pipe), id=f"{backend}-{pipe}", marks=marks)
        for backend, marks in BACKENDS.items()
        for pipe in PIPES
    ]
)
def anyone(request):
    backend, pipe = request.param
    user = request.getfixturevalue("user" if backend == "local" else backend)
    if pipe == "subprocess":
        user.configure(ssh="", output_wait="4s")
    elif backend == "pbs" and not user.settings.get("ssh"):
        pytest.skip("HPCCONSOLE_TEST_PBS has no ssh key")
    elif backend != "pbs":
        user.configure(ssh="lab", ssh_config=request.getfixturevalue("lab").ssh_config)
    if pipe != "subprocess":
        user.configure(ssh_pipe=pipe, output_wait="4s")
    return user


@pytest.mark.parametrize("packing", [[], ["--pack"]], ids=["jobs", "pack"])
def test_each_way_of_ending_has_its_verdict(anyone, packing):
    anyone.write("config/hpcconsole/tests/input.txt", "from a file\n")
    anyone.define(r"""
        [tests.t.good]
        files = ["input.txt"]
        matrix = { word = ["it's $(x) `y` \"z\" 100%"] }
        command = 'cat input.txt; echo "$word"; echo "speed 12.5"; echo warned >&2'
        expect = { stdout = ['^from a file$', '^${word}$'], stderr = "warned" }
        metrics.speed = { pattern = '^speed (\S+)', min = 10 }
        [tests.t.code]
        command = "echo disk on fire >&2; exit 3"
        [tests.t.output]
        command = "echo nearly"
        expect = { stdout = "^done" }
        [tests.t.said]
        command = "fail the fan is off"
        [tests.t.skip]
        command = "skip no fan here"
        [tests.t.crash]
        command = "echo no mesh >&2; kill -SEGV $$"
        [tests.t.slow]
        command = "sleep 60"
        resources = { time = "2s" }
    """)
    done = anyone("run", "t.*", *packing, status=1)
    assert f"({anyone.scheduler})" in done.stdout
    rows = {row["test"]: row for row in anyone.rows()}
    assert {test: (row["status"], row["reason"][:32]) for test, row in rows.items()} == {
        "t.good": ("passed", ""),
        "t.code": ("failed", "exit code 3: disk on fire"),
        "t.output": ("failed", "no stdout line matches '^done'"),
        "t.said": ("failed", "the fan is off"),
        "t.skip": ("skipped", "no fan here"),
        "t.crash": ("failed", "exit code 139 (SIGSEGV): no mesh"),
        "t.slow": ("failed", "it ran past its time limit of 2s"),
    }
    assert all(row["job_id"] and row["nodes"] and row["ended"] for row in rows.values())
    assert [row["value"] for row in anyone.rows("--table", "metrics")] == ["12.5"]


def test_a_running_case_is_listed_tailed_and_cancelled(anyone):
    anyone.define("""
        [tests.long]
        command = "echo first line; sleep 300"
    """)
    anyone("run", "long", "--detach")
    anyone.wait_for("long", "running")
    until(lambda: anyone("logs", "long").stdout == "first line\n")
    (job,) = json.loads(anyone("queue", "--json").stdout)
    assert job["name"].startswith("hc-long-")
    assert job["name"] in anyone("queue", job["id"]).stdout
    anyone("cancel")
    assert anyone.statuses() == {"long": "cancelled"}
    until(lambda: json.loads(anyone("queue", "--json").stdout) == [])
    assert anyone("logs", "long").stdout == "first line\n"


def test_a_chain_stops_at_a_failed_stage_and_resumes_there(anyone):
    anyone.define("""
        [[tests.chain.stages]]
        name = "make"
        command = "echo made >>thing; echo one"
        [[tests.chain.stages]]
        name = "check"
        command = "((HPCCONSOLE_ATTEMPT > 1)); echo two"
        [[tests.chain.stages]]
        name = "use"
        command = "cat thing"
    """)
    assert anyone.verdict("chain") == ("failed", "stage check: exit code 1")
    until(lambda: json.loads(anyone("queue", "--json").stdout) == [])
    anyone("rerun")
    assert anyone("logs", "chain").stdout == (
        "==> make <==\none\n\n==> check <==\ntwo\n\n==> use <==\nmade\n"
    )
    assert anyone.results()["chain"]["mark"] == "flaky"


def test_a_job_cancelled_from_outside_reads_cancelled(anyone):
    anyone.define("""
        [tests.long]
        command = "trap 'exit 0' TERM; sleep 300 & wait"
    """)
    waiting = anyone.start("run", "long")
    anyone("queue", "--cancel", anyone.wait_for("long", "running")["job_id"])
    anyone.finish(waiting, status=1)
    assert anyone.statuses() == {"long": "cancelled"}
