"""A run's cache never gives another answer than its journals do."""

import contextlib
import io
import math
import os
import shutil
import stat
import tempfile
import time
import zipfile
from pathlib import Path
from unittest import mock

import msgspec
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from hpcconsole.api import Client
from hpcconsole.cli import main
from hpcconsole.readers.metrics import Series
from hpcconsole.store import cache, checkpoint, events, folders, model, requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.journal import Reader, Writer
from tests.support import checked, stored
from tests.support.graphs import flattened
from tests.support.user import User

RELEASED = [
    header.parent
    for header in sorted((Path(__file__).parents[1] / "data/runs").rglob("run.json"))
    if Stored(header.parent).run.finished
]
COMMANDS = (
    "show",
    "show --failures",
    "show --json",
    "show latest CASE",
    "show latest *1*",
    "logs latest CASE",
    "plot",
    "plot --case CASE",
    "suspects",
    "export --all-attempts",
    "export --table metrics",
)


@pytest.fixture(autouse=True)
def every_run_is_large(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "FEWEST_CASES", 1)
    monkeypatch.setattr(checkpoint, "PAGE", 3)
    monkeypatch.setattr(main, "gc", mock.Mock())  # the tests' own garbage is to be collected
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def said(command):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with out, err, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main.main(command.split())
        out.flush()
        return status, out.buffer.getvalue(), err.buffer.getvalue()


def answers(case):
    return {command: said(command.replace("CASE", case)) for command in COMMANDS}


@contextlib.contextmanager
def no_cache():
    with mock.patch.multiple(cache, FOLDER="nowhere", FEWEST_CASES=math.inf):
        yield


@contextlib.contextmanager
def no_replay():
    with mock.patch.object(Reader, "events", side_effect=AssertionError("it replays")):
        yield


def cached_files(folder):
    return sorted(folder.glob("cache/*"))


def odd_values():
    """What msgpack has no form for."""
    folder = stored.plain(4)
    rerun(folder, 1, Series("\udcff", "rate", "", "higher", [1, 1 << 70], [math.nan, math.inf]))
    return folder


def bundled():
    folder = folders.root() / stored.sweep(12).id
    answers("bw@*")
    bundle = folders.root().with_name("run.zip")
    assert said(f"export -o {bundle}")[0] == 0
    with zipfile.ZipFile(bundle) as files:
        assert not [name for name in files.namelist() if cache.FOLDER in name]
    shutil.rmtree(folder)
    said(f"import {bundle}")
    return folders.root() / folders.ids()[0]


def released(source):
    return shutil.copytree(source, folders.root() / source.name)


RUNS = {
    "curves": lambda: stored.plain(8, sizes=[1, 2, 4]),
    "numbers": lambda: stored.plain(8, sizes=[]),
    "odd values": odd_values,
    "sweep": lambda: folders.root() / stored.sweep(12).id,
    "bundle": bundled,
    **{source.name: lambda source=source: released(source) for source in RELEASED},
}


def rerun(folder, number, series=None):
    with no_cache():
        before = Stored(folder)
    case, now = before.run.cases[number % len(before.run.cases)], time.time()
    journal = Writer(folder, before.reader.tenure + 1)
    again = events.NewAttempt(case.index, case.last.number, case.last.definition.digest)
    journal.add(events.AttemptsAdded(now, [again], asked=True))
    series = series or Series.of("rate", [number], better="higher")
    stored.end(journal, case.index, series, now, attempt=case.last.number + 1)
    if before.run.hardware:
        journal.add(events.DiagnosedInWords())
    journal.close()


def label(folder, number):
    folders.label(folder.name, name=f"run{number}", baseline=bool(number % 2))


def edit_the_journal(folder, number):
    """In place, and keeping its size and its time."""
    journal = max(folder.glob("journal-*"), key=lambda path: path.stat().st_size)
    before = journal.stat()
    text = journal.read_bytes().replace(b'"passed"', b'"failed"', 1 + number % 3)
    while journal.stat().st_ctime_ns == before.st_ctime_ns:  # the clock of files ticks slowly
        journal.write_bytes(text)
        os.utime(journal, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip_a_bit(folder, number):
    for path in cached_files(folder):
        if data := bytearray(path.read_bytes()):
            data[number % len(data)] ^= 1 << number % 8
            path.write_bytes(data)


def cut_short(folder, number):
    for path in cached_files(folder):
        os.truncate(path, number % (path.stat().st_size + 1))


def lose_a_file(folder, number):
    if files := cached_files(folder):
        files[number % len(files)].unlink()


def swap_files(folder, number):
    if files := cached_files(folder):
        data = files[number % len(files)].read_bytes()
        for path in files:
            path.write_bytes(data)


def take_another_runs_cache(folder, number):
    other = stored.plain(5, seed=number)
    answers("curve:i=1")
    shutil.copytree(other / "cache", folder / "cache", dirs_exist_ok=True)
    shutil.rmtree(other)


def move_to_another_machine(folder, _):
    copy = shutil.copytree(folder, folder.with_name(".copy"))
    shutil.rmtree(folder)
    copy.rename(folder)


MISHAPS = (
    rerun,
    label,
    edit_the_journal,
    flip_a_bit,
    cut_short,
    lose_a_file,
    swap_files,
    take_another_runs_cache,
    move_to_another_machine,
)


@settings(
    max_examples=15,
    deadline=None,
    database=None,
    derandomize=True,
    suppress_health_check=HealthCheck,
)
@given(
    st.sampled_from(list(RUNS)),
    st.lists(st.tuples(st.sampled_from(MISHAPS), st.integers(0, 10**6)), min_size=1, max_size=3),
)
@example("curves", [(mishap, 12345) for mishap in MISHAPS])
@example("sweep", [(mishap, 777) for mishap in MISHAPS])
def test_whatever_befalls_a_run_or_its_cache_each_command_says_what_a_replay_does(kind, mishaps):
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, XDG_DATA_HOME=home):
        folder = RUNS[kind]()
        case = Stored(folder).run.cases[-1].id
        answers(case)
        for mishap, number in mishaps:
            mishap(folder, number)
            with no_cache():
                replayed = answers(case)
            assert answers(case) == replayed


@pytest.mark.parametrize("kind", RUNS)
def test_a_cached_run_answers_alike_without_a_replay(kind):
    folder = RUNS[kind]()
    with no_cache():
        run = Stored(folder).run
        case, replayed = run.cases[-1].id, answers(run.cases[-1].id)
    assert replayed["show"][1]
    assert answers(case) == replayed
    with no_replay():
        assert answers(case) == replayed
        assert flattened(Stored(folder).run) == flattened(run)


def test_the_usual_commands_do_not_load_the_whole_run():
    case = stored.sweep(12).cases[4].id
    commands = ("show", "show --failures", "plot", "suspects", f"show {case}", f"logs {case}")
    before = list(map(said, commands))
    with no_replay(), mock.patch.object(checkpoint, "load", side_effect=AssertionError):
        assert list(map(said, commands)) == before


def test_a_run_that_was_loaded_for_one_case_still_has_the_others():
    Stored(stored.plain(8))
    with Client() as client:
        run, (case,) = client.runs.open().some_cases(lambda ids, tests: [ids.index("curve:i=7")])
        assert case.index == 7
        assert [each.index for each in run.cases] == list(range(8))
        assert len(run.jobs) == 1


def test_another_release_or_time_zone_finds_nothing(monkeypatch):
    folder = stored.plain(4)

    def has_answer():
        with contextlib.suppress(cache.Miss), cache.Cache(folder).reading("answer"):
            return True
        return False

    cache.Cache(folder).write("answer", [1])
    assert has_answer()
    with mock.patch.object(cache, "_program", return_value=("99.0", 0)):
        assert not has_answer()
    monkeypatch.setenv("TZ", "Pacific/Chatham")
    assert not has_answer()


def test_a_changed_source_file_makes_another_program(tmp_path, monkeypatch):
    source = tmp_path / "package/reports/wording.py"
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "package/store/cache.py"))
    source.write_text("WORD = 'bad'")
    before = cache._program.__wrapped__()
    source.write_text("WORD = 'worse'")
    assert cache._program.__wrapped__() != before


def test_a_rerun_that_waits_for_a_driver_is_not_answered_from_the_cache():
    folder = stored.plain(4)
    run = Stored(folder).run
    requests.cancel(folder, run.cases, whole_run=True)
    unreadable = mock.patch.object(Stored, "__init__", side_effect=LookupError)
    with Client() as client, unreadable, pytest.raises(LookupError):
        client.runs.open()


@pytest.mark.parametrize("obstacle", ["read-only", "full", "a file in its place", "another's"])
def test_a_cache_that_cannot_be_written_is_done_without(obstacle, monkeypatch):
    folder = stored.plain(4)
    with no_cache():
        replayed = answers("curve:i=1")
    if obstacle == "read-only":  # root could write whatever the mode
        monkeypatch.setattr(os, "access", lambda *_: False)
    elif obstacle == "full":
        monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=OSError(28, "No space left")))
    elif obstacle == "another's":
        monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    else:
        (folder / "cache").touch()
    assert answers("curve:i=1") == replayed
    assert not cached_files(folder)


def test_a_run_is_cached_as_it_ends_privately_and_without_the_environment(tmp_path, monkeypatch):
    user = User(tmp_path)
    user.define("""
        [tests.two]
        matrix.i = [1, 2]
        command = "echo rate $i; echo token=$MY_TOKEN >&2"
        metrics.rate.pattern = 'rate (.*)'
    """)
    for name, value in {**user.env, "MY_TOKEN": "hunter2hunter2"}.items():
        monkeypatch.setenv(name, value)
    assert said("run two --scheduler local")[0] == 0
    folder = folders.root() / folders.ids()[0]
    with no_cache():
        replayed = said("show"), said("plot")
    with no_replay(), mock.patch.object(checkpoint, "load", side_effect=AssertionError):
        assert (said("show"), said("plot")) == replayed
    for path in (folder / "cache", *cached_files(folder)):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    assert not any(b"hunter2" in path.read_bytes() for path in cached_files(folder))


def test_each_field_that_points_into_the_run_is_stored_as_a_link():
    """As a plain field it would come back as a copy. Name it among `links` in checkpoint.py."""
    shapes = (checkpoint._HEAD_SHAPE, checkpoint._PAGE_SHAPE, checkpoint._JOBS.shape)
    _, classes = msgspec.json.schema_components(shapes)
    parts = (model.CaseRun, model.Attempt, model.Step, model.Job)
    assert "Verdict" in classes
    assert classes.keys().isdisjoint(part.__name__ for part in parts)


def test_an_import_reads_its_bundle_once_and_caches_what_a_replay_gives():
    folder = folders.root() / checked.machine(16, in_full=True).id
    bundle = folders.root().with_name("run.zip")
    assert said(f"export -o {bundle}")[0] == 0
    shutil.rmtree(folder)
    with mock.patch.object(Stored, "_replay", side_effect=AssertionError("it replays")):
        assert said(f"import {bundle}")[0] == 1
        cached = Stored(folders.root() / folders.ids()[0])
    with no_cache():
        replayed = Stored(cached.folder)
    assert flattened(cached.run) == flattened(replayed.run)
    assert cached.reader.position == replayed.reader.position
