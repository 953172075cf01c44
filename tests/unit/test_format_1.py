"""Runs that release 0.1.0 stored, each beside the tables that that release exported from it."""

import io
import json
import shutil
from pathlib import Path

import pytest

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import export, reasons
from hpcconsole.store import format1, header
from hpcconsole.store.events import ConcludedInWords
from hpcconsole.store.folders import Stored
from hpcconsole.store.journal import Writer

RUNS = Path(__file__).parents[1] / "data/runs/format-1-more"
NAMES = sorted(folder.name for folder in RUNS.iterdir())
pytestmark = pytest.mark.usefixtures("user")  # so that no baseline of the real user is read


def folder_of(name):
    (folder,) = (RUNS / name).glob("2*")
    return folder


def exported(folder, **choices):
    out = io.StringIO(newline="")
    export.write(Stored(folder), export.Export(all_attempts=True, **choices), out)
    return out.getvalue()


@pytest.mark.parametrize("name", NAMES)
def test_it_exports_what_its_own_release_did(name):
    for table in ("results", "metrics"):
        expected = (RUNS / name / f"{table}.csv").read_bytes().decode()
        assert exported(folder_of(name), table=table) == expected
    for kind in ("junit", "html"):
        assert folder_of(name).name in exported(folder_of(name), format=kind)


@pytest.mark.parametrize(
    ("name", "case", "cause"),
    [
        ("endings", "fine:i=1", None),
        ("endings", "code", causes.ExitCode(3)),
        ("endings", "nan", causes.Failure()),
        ("endings", "hangs", causes.Hang()),
        ("endings", "chain", causes.Hang()),
        ("endings", "says-hang", causes.CalledFail("it ran past its time limit of 1s")),
        ("endings", "says-untested", causes.CalledSkip("untested: n1 is drained")),
        ("endings", "says-lacks", causes.CalledSkip("it needs a fan, which n1 lacks")),
        ("endings", "late-skip", causes.ExitAfterSkip(4, "inside")),
        ("endings", "blocked", causes.NeedsUnmet("code", Status.FAILED)),
        ("endings", "elsewhere", causes.Skip()),
        ("endings", "untidy", causes.Unexplained()),
        ("endings", "untidy-skip", causes.Unexplained()),
        ("endings", "module", causes.JobError("module load absent failed")),
        ("retried", "refused", causes.Unrunnable()),
        ("retried", "huge", causes.NeverRuns("it asks for 99 nodes; debug has 7")),
        ("cancelled", "long:i=2", causes.Cancelled()),
        ("nodes", "rate@n1", causes.NodeUnusable("n1", "drained: awaiting parts")),
        ("nodes", "gpu@n2", causes.NodeLacks("n2", "1 GPU")),
        ("died", "dies", causes.NodeDied("34", "n5")),
    ],
)
def test_its_verdicts_get_their_causes(name, case, cause):
    assert Stored(folder_of(name)).run.by_id[case].attempts[0].cause == cause


@pytest.mark.parametrize(
    ("status", "word", "sentence", "kind"),
    [
        ("error", "", "job 7_1 was preempted", Kind.SITE),
        ("error", "", "job 7 was interrupted and requeued", Kind.SITE),
        ("error", "", "job 7 ran out of time before this case had had its own", Kind.SITE),
        ("error", "", "cannot write to /x: Permission denied", Kind.SITE),
        ("error", "", "lost: job 7 left the queue with no exit record", Kind.UNKNOWN),
        ("error", "", "job 7 was killed, or could not write its exit record", Kind.UNKNOWN),
        ("error", "", "its stdout could not be judged: it has a long line", Kind.TEST),
        ("error", "site", "No space left in the work directory /x (exit code 1)", Kind.SITE),
        ("error", "refused", "job 7 was not let onto its node: bad disk", Kind.SITE),
        ("error", "files gone", "its stdout of 5 bytes did not show whole at /x", Kind.UNKNOWN),
        ("skipped", "untested", "untested: n3 is still busy at the deadline", Kind.UNTESTED),
        ("skipped", "blocked", "it needs a, which is not in this run", Kind.BLOCKED),
        ("failed", "", "it ran past its memory limit", Kind.FAILURE),
    ],
)
def test_sentences_that_no_kept_run_has_get_their_kinds_too(status, word, sentence, kind):
    attempt = Stored(folder_of("unfinished")).run.by_id["long:i=1"].last
    verdict = format1.verdict_of(ConcludedInWords(0, 1, 0, Status(status), sentence, word), attempt)
    assert (verdict.kind, reasons.reason(verdict)) == (kind, sentence)


def test_reading_leaves_its_format_and_driving_raises_it(tmp_path):
    folder = shutil.copytree(folder_of("endings"), tmp_path / folder_of("endings").name)
    stored, before = Stored(folder), exported(folder)
    assert json.loads((folder / "run.json").read_text())["format"] == 1
    Writer.take_over(folder, stored.reader.tenure).close()
    assert json.loads((folder / "run.json").read_text())["format"] == header.FORMAT
    assert exported(folder) == before


def test_it_can_be_rerun_with_its_old_attempts_kept(user):
    runs = user.home / "data/hpcconsole/runs"
    folder = shutil.copytree(folder_of("endings"), runs / folder_of("endings").name)
    for path in (folder / "run.json", *folder.glob("journal-*")):
        path.write_text(path.read_text().replace("/home/tester/.hpcconsole", str(user.workdir)))
    before = user.rows("--all-attempts")
    user.define(
        "[tests.code]\ncommand = 'true'\n[tests.blocked]\nneeds = ['code']\ncommand = 'true'"
    )
    user("rerun", "--case", "code", status=1)
    after = user.rows("--all-attempts")
    assert all(row in after for row in before)
    added = {row["case"]: row["status"] for row in after if row not in before}
    assert added == {"code": "passed", "blocked": "passed"}
    assert Stored(folder).run.finished
