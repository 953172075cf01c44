"""What keeps large runs quick, asserted as work done and never as time."""

import time
from contextlib import closing

from hpcconsole.backends.cluster import Clusters
from hpcconsole.cli.main import main
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.drive import collect
from hpcconsole.engine.follow import Follower
from hpcconsole.readers.reading import Reading
from hpcconsole.store import folders, requests
from tests.support.tools import until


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
    stored, pauses = folders.Stored(user.runs()[0]), []
    requests.cancel(stored.folder, stored.run.cases[1:], whole_run=False)
    with closing(Clusters()) as clusters, Follower(stored, clusters) as follower:
        while (pause := follower.step()) and stored.run.counts[Status.CANCELLED] < 4500:
            pauses.append(pause)
    assert len(pauses) >= 4 and max(pauses) <= 0.01


def test_slow_judging_is_stored_case_by_case_and_never_taken_for_late_output(user, monkeypatch):
    user.configure(output_wait="1s")
    user.define("""
        [tests.a]
        matrix.lines = [1, 2, 500000]
        command = "until [[ -e HERE/go ]]; do sleep 0.1; done; seq $lines"
        expect.not_stdout = "x"
    """)
    client = user.start("run", "a")
    user.wait_for("a:lines=1", "running")
    client.kill()
    client.wait()
    (user.home / "go").touch()
    until(lambda: len(list(user.workdir.glob("*/inbox/*.exit"))) == 3)
    feed = Reading.feed
    monkeypatch.setattr(Reading, "feed", lambda *a, **k: feed(*a, **k) or time.sleep(1.1))
    monkeypatch.setattr(collect, "_GIVE_WAY_AFTER", 0)
    passed = []
    with closing(Clusters()) as clusters, Follower(folders.Stored(user.runs()[0]), clusters) as own:
        while not own.done:
            own.step()
            passed.append(own.run.counts[Status.PASSED])
    assert (passed[0], passed[-1]) == (1, 3)


def test_a_command_reads_its_run_once(user, monkeypatch, capsys):
    user.define("[tests.a]\ncommand = 'echo hello; ((HPCCONSOLE_ATTEMPT > 1))'")
    user("run", "a", status=1)
    opened, read = [], folders.Stored.__init__
    monkeypatch.setattr(folders.Stored, "__init__", lambda *args: opened.append(read(*args)))
    for words in (["logs", "a"], ["rerun"], ["rerun"], ["wait"], ["show"], ["export"], ["cancel"]):
        opened.clear()
        assert (words, main(words), len(opened)) == (words, 0, 1)
    assert capsys.readouterr().out.startswith("hello\n")


def long_pack(user, cases, command):
    """One lane, so that most of its records share files."""
    user.define(f"""
        [tests.a]
        matrix.n = {list(range(cases))}
        resources.exclusive = true
        command = '''{command}'''
    """)
    return user.start("run", "a", "--pack")


def test_a_long_pack_writes_few_files_and_leaves_only_what_holds_something(user):
    command = """
        until [[ -e HERE/go ]]; do sleep 0.1; done
        if ((n == 7)); then touch kept; echo said >&2; fi
    """
    client = long_pack(user, 130, command)
    user.wait_for("a:n=0", "running")
    client.kill()
    client.wait()
    (user.home / "go").touch()
    (remote,) = user.workdir.glob("[0-9]*")
    until(lambda: (remote / "inbox/129.1.0.exit").exists())
    assert len(list(remote.glob("inbox/*"))) < 130
    user("wait")
    assert set(user.statuses().values()) == {"passed"}

    def left():
        patterns = ("inbox/*", "work/*", "out/*.err")
        return [path.name for pattern in patterns for path in remote.glob(pattern)]

    until(lambda: left() == ["7.1", "7.1.0.err"])
