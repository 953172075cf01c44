"""What keeps large runs quick, asserted as work done and never as time."""

from contextlib import closing

from hpcconsole.backends.cluster import Clusters
from hpcconsole.cli.main import main
from hpcconsole.results.status import Status
from hpcconsole.runs import requests, store
from hpcconsole.runs.follow import Follower


def test_a_driver_does_not_pause_between_the_batches_of_a_large_cancel(user):
    user.define(f"""
        [tests.gate]
        command = "sleep 300"
        [tests.many]
        needs = "gate"
        matrix.n = {list(range(4500))}
        command = "true"
    """)
    client = user.start("run", "many")
    user.wait_for("gate", "running")
    client.kill()
    client.wait()
    stored, pauses = store.Stored(user.runs()[0]), []
    requests.cancel(stored.folder, stored.run.cases[1:], whole_run=False)
    with closing(Clusters()) as clusters, Follower(stored, clusters) as follower:
        while (pause := follower.step()) and stored.run.counts[Status.CANCELLED] < 4500:
            pauses.append(pause)
    assert len(pauses) >= 4 and max(pauses) <= 0.01


def test_a_command_reads_its_run_once(user, monkeypatch, capsys):
    user.define("[tests.a]\ncommand = 'echo hello; ((HPCCONSOLE_ATTEMPT > 1))'")
    user("run", "a", status=1)
    opened, read = [], store.Stored.__post_init__
    monkeypatch.setattr(store.Stored, "__post_init__", lambda self: opened.append(read(self)))
    for words in (["logs", "a"], ["rerun"], ["rerun"], ["wait"], ["show"], ["export"], ["cancel"]):
        opened.clear()
        assert (words, main(words), len(opened)) == (words, 0, 1)
    assert capsys.readouterr().out.startswith("hello\n")
