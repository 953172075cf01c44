"""A scheduler command that does not return must not hold up what needs no answer from it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hpcconsole.api import Client
from hpcconsole.catalog.select import select
from tests.support.tools import until

HANGS = "touch HERE/hanging; until [[ -e HERE/answer ]]; do sleep 0.1; done"
WAITS = "until [[ -e HERE/hanging ]]; do sleep 0.1; done"


@pytest.fixture(params=["subprocess", "openssh", "paramiko"])
def anyone(request, slurm, lab):
    if request.param != "subprocess":
        slurm.configure(ssh="lab", ssh_config=lab.ssh_config, ssh_pipe=request.param)
        slurm.configure(setup=f"PATH={slurm.home}/bin:$PATH")
    yield slurm
    slurm.write("answer", "")


def test_verdicts_and_submits_go_on_while_squeue_hangs(anyone):
    anyone.stand_in("squeue", f'{HANGS}; exec $real "$@"')
    anyone.define(f"""
        [tests.first]
        command = "{WAITS}"
        [tests.second]
        needs = "first"
        command = "exit 3"
    """)
    done = anyone("run", "second", status=1)
    assert anyone.statuses() == {"first": "passed", "second": "failed"}
    assert "Stale" not in done.stderr


def test_a_verdict_comes_while_the_sbatch_of_its_own_job_hangs(anyone):
    anyone.stand_in("sbatch", f'echo >>HERE/calls; $real "$@"; {HANGS}')
    client = anyone.start("run", "smoke.job")
    assert anyone.wait_for("smoke.job", "passed")["job_id"]
    anyone.write("answer", "")
    anyone.finish(client)
    assert (anyone.home / "calls").read_text() == "\n"


def test_a_cancel_and_a_poll_go_on_while_sbatch_hangs(slurm, lab):
    slurm.stand_in("sbatch", f'mkdir HERE/once 2>/dev/null || {{ {HANGS}; }}; exec $real "$@"')
    slurm.define("""
        [tests.a]
        matrix.n = [0, 1, 2]
        command = "((n == 0)) || sleep 300"
        [tests.gate]
        command = "true"
        [tests.later]
        needs = "gate"
        command = "true"
    """)
    client = slurm.start("run", "a", "later")
    until(lambda: (slurm.home / "hanging").exists())
    lab("scancel", slurm.wait_for("a:n=1", "running")["job_id"])
    slurm.wait_for("a:n=1", "cancelled")
    slurm("cancel", "--case", "a:n=2")
    assert slurm.statuses()["later"] == "queued"
    slurm.write("answer", "")
    slurm.finish(client, status=1)
    assert slurm.statuses()["later"] == "passed"


def test_a_queue_on_screen_holds_up_no_verdict(slurm, monkeypatch):
    slurm.stand_in("squeue", f'[[ $* == *--me* ]] || {{ {HANGS}; }}; exec $real "$@"')
    slurm.define(f'[tests.a]\ncommand = "{WAITS}"')
    for name, value in slurm.env.items():
        monkeypatch.setenv(name, value)
    with Client() as client, ThreadPoolExecutor() as threads:
        handle = client.plan(select(client.catalog(), ["a"]), {}).start()
        handle.follow(until=lambda: bool(handle.run.jobs))
        listing = threads.submit(client.connect().all_jobs)
        assert handle.follow() and not listing.done()
        slurm.write("answer", "")
        listing.result()
