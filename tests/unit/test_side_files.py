"""Only `run.json` and the journals are a run's record. Damage to any other file costs only it."""

import shutil
from pathlib import Path

import pytest

from hpcconsole.cli.main import main
from hpcconsole.store import folders, requests
from hpcconsole.store.events import AttemptsAdded, Cancelling, Intended, NewAttempt, Resent
from hpcconsole.store.journal import Writer
from hpcconsole.store.model import Blob

RUNS = Path(__file__).parents[1] / "data/runs/format-1"


def as_folder(path):
    path.unlink()
    path.mkdir()


def edited(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new))


DAMAGE = {
    "a folder": as_folder,
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:20]),
    "no UTF-8": lambda path: path.write_bytes(b"\xff\xfe\x80"),
    "nested": lambda path: path.write_bytes(b'{"x":' + b"[" * 100_000),
    "no date": edited(b'"created": ', b'"created": 1e300, "was": '),
    "no count": edited(b'"passed": ', b'"passed": Infinity, "waiting": '),
}


@pytest.fixture
def folder(user):
    shutil.copytree(RUNS, folders.root())
    (folder,) = user.runs()
    yield folder
    shutil.rmtree(folder)  # or the user's own teardown would try to read it


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_run_is_still_listed_shown_and_exported(folder, capsys, damage):
    assert main(["export"]) == 0
    table = capsys.readouterr().out
    for name in ("labels.json", "summary.json", "data-2.bin", "data-3.bin"):
        DAMAGE[damage](folder / name)
    for words, shown in (
        (["runs"], "1 failed"),
        (["show"], f"Run {folder.name}"),
        (["logs", "chain"], "==> two <=="),
        (["export"], table),
        (["export", "--format", "junit"], "</testsuites>"),
        (["export", "--format", "html"], "</html>"),
    ):
        assert main(words) == 0
        assert shown in capsys.readouterr().out


def test_a_data_file_that_is_cut_short_is_not_taken_for_a_long_log(folder, capsys):
    DAMAGE["cut short"](folder / "data-2.bin")
    main(["logs", "chain", "--attempt", "1"])
    assert "data-2.bin: it is cut short" in capsys.readouterr().out


@pytest.mark.parametrize(
    "event",
    [
        Cancelling([(999, 1)], all=False),
        Cancelling([(0, 0)], all=False),
        AttemptsAdded(0, [NewAttempt(case=999, after=1, definition="")]),
        AttemptsAdded(0, [NewAttempt(case=0, after=1, definition="unknown")]),
        Resent("unknown"),
    ],
)
def test_a_request_that_does_not_fit_the_run_asks_for_nothing(folder, event):
    requests.post(folder, [Cancelling([(0, 1)], all=False), event])
    (request,) = requests.pending(folder)
    assert list(requests.events_of(request, folders.Stored(folder).run)) == []


def test_what_is_no_file_among_the_requests_holds_nothing_up(folder):
    (folder / "requests/1-a.json").mkdir(parents=True)
    (folder / "requests/2-b.json").symlink_to("absent")
    assert requests.pending(folder) == []


def test_a_damaged_archive_costs_only_its_cases_until_a_rerun(user):
    user.write("config/hpcconsole/tests/input", "given")
    user.define("[tests.a]\nfiles = ['input']\ncommand = 'cat input'\n[tests.b]\ncommand = 'true'")
    user("run", "a", "b")
    (folder,) = user.runs()
    (archive,) = folder.glob("files-*.tar")
    archive.write_bytes(b"")
    shutil.rmtree(user.workdir / folder.name)
    again = [
        NewAttempt(c.index, 1, c.last.definition.digest) for c in folders.Stored(folder).run.cases
    ]
    requests.post(folder, [AttemptsAdded(1, again)])
    user("wait", status=1)
    assert user.statuses() == {"a": "error", "b": "passed"}
    assert "cannot unpack" in user.results()["a"]["reason"]
    user("rerun")


def test_a_job_whose_script_is_lost_before_it_is_resent_is_written_anew(user):
    user.define("[tests.t]\ncommand = 'true'")
    user("run", "t")
    (folder,) = user.runs()
    stored = folders.Stored(folder)
    journal = Writer.take_over(folder, stored.reader.tenure)
    journal.add(AttemptsAdded(1, [NewAttempt(0, 1, stored.run.cases[0].last.definition.digest)]))
    lost = Blob(journal.tenure, offset=0, length=100)
    journal.add(Intended("never", "hc-never", 1, 1, lost, command="false", tasks=[["0.2.0"]]))
    journal.close()
    user("wait")
    assert [(row["attempt"], row["status"]) for row in user.rows()] == [("2", "passed")]
