"""The scripts that the driver runs in a run's folder, which the simulation only imitates."""

from contextlib import closing

import pytest

from hpcconsole.engine.drive import workdir as scripts
from hpcconsole.shell.pipes import ThisMachine
from hpcconsole.shell.protocol import Shell


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a 'run' *"


@pytest.fixture
def workdir(folder):
    with closing(Shell(ThisMachine())) as shell:
        opened = scripts.Workdir(shell, str(folder))
        assert opened.prepare({}) == ""
        yield opened


def test_a_look_says_whether_it_left_records_unread(workdir, folder, monkeypatch):
    monkeypatch.setattr(scripts, "FILES_A_LOOK", 2)
    assert workdir.read_inbox([], []) == (b"", False)
    for name in "abc":
        (folder / "inbox" / name).write_text(name)
    assert workdir.read_inbox([], []) == (b"a:a\nb:b\n", True)
    assert workdir.read_inbox([], [], extra=1) == (b"a:a\nb:b\nc:c\n", False)
    assert workdir.read_inbox(["a", "b"], []) == (b"c:c\n", False)
    assert workdir.read_inbox(["c"], []) == (b"", False)


def test_only_empty_spent_files_are_deleted(workdir, folder):
    (folder / "out/empty.err").touch()
    (folder / "out/said.err").write_text("x")
    workdir.delete([], ["out/empty.err", "out/said.err", "out/absent.err"])
    assert [path.name for path in folder.glob("*/*")] == ["said.err"]


def test_a_claim_is_known_for_ours_a_second_time_and_a_jobs_is_not(workdir, folder):
    (folder / "out/theirs.out").touch()
    workdir.mark_cancelled(["theirs"])
    assert workdir.claimed(["ours", "theirs"]) == {"theirs"}
    assert [workdir.claim(["ours", "theirs"]) for _ in range(2)] == [{"theirs"}] * 2
    assert workdir.claimed(["ours", "theirs"]) == {"ours", "theirs"}
