"""The home folder is full, read-only or damaged."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from hpcconsole.cli.main import main
from tests.faults.test_files import fill, small_disk
from tests.faults.test_jobs import running
from tests.support.tools import until

DATA = Path(__file__).parents[1] / "data"
LONG = "[tests.long]\nmatrix.n = [1, 2, 3]\nmax_parallel = 2\ncommand = 'echo began; sleep 300'"
READING = (
    ["runs"],
    ["show"],
    ["show", "--json"],
    ["logs", "long:n=1"],
    ["compare", "latest", "latest"],
    *(["export", "--format", kind] for kind in ("csv", "junit", "html")),
    ["queue"],
    ["nodes"],
    ["list"],
)


def unattended(user, lab):
    """Two jobs run, a third is held back, and nobody drives the run."""
    client, _ = running(user, "long:n=1", LONG)
    user.wait_for("long:n=2", "running")
    client.terminate()
    user.finish(client, status=130)
    assert len(lab.jobs()) == 2


def remount(path, mode):
    subprocess.run(["mount", "-o", f"remount,{mode}", path], check=True)


def test_on_a_full_disk_all_can_be_read_and_a_cancel_holds(slurm, lab):
    data = slurm.home / "data"
    with small_disk(data):
        unattended(slurm, lab)
        filler = fill(data)
        for words in READING:
            assert slurm(*words, status=1 if "compare" in words else 0).stdout
        for words in (["label", "--name", "x"], ["wait"], ["run", "smoke.job"]):
            complaint = slurm(*words, status=1).stderr
            assert f"hpcconsole: {data}/" in complaint and "No space left" in complaint
        assert "Ended the jobs of 3 cases" in slurm("cancel").stdout
        until(lambda: not lab.jobs())
        filler.unlink()
        slurm("wait", status=1)
        assert {(r["status"], r["reason"]) for r in slurm.rows()} == {
            ("cancelled", "cancelled from hpcconsole")
        }


def test_on_a_read_only_disk_a_cancel_ends_just_the_chosen_job(slurm, lab):
    data = slurm.home / "data"
    with small_disk(data):
        unattended(slurm, lab)
        remount(data, "ro")
        assert "Read-only file system" in slurm("show").stderr
        assert "Cancel again" in slurm("cancel", "--case", "long:n=1").stdout
        until(lambda: len(lab.jobs()) == 1)
        remount(data, "rw")
        slurm.wait_for("long:n=1", "cancelled")
        assert slurm.statuses()["long:n=2"] == "running"
        slurm("cancel")


def test_a_read_only_work_directory_stops_no_reading_and_no_cancel(slurm, lab):
    slurm.configure(workdir=str(slurm.home / "data/work"))
    with small_disk(slurm.home / "data"):
        # They wait, since a disk cannot turn read-only while a job has a file open on it.
        slurm.define(f"{LONG}\nresources.extra_args = ['--begin=now+1hour']")
        client = slurm.start("run", "long")
        until(lambda: len(lab.jobs()) == 2)
        client.terminate()
        slurm.finish(client, status=130)
        remount(slurm.home / "data", "ro")
        for words in READING:
            slurm(*words, status=1 if "compare" in words else 0)
        assert "Ended the jobs of 3 cases" in slurm("cancel").stdout
        until(lambda: not lab.jobs())


def test_a_cancel_does_not_wait_for_a_driver_that_is_stuck(slurm, lab):
    client, _ = running(slurm)
    client.send_signal(signal.SIGSTOP)
    assert "Ended the jobs of 1 case" in slurm("cancel").stderr
    until(lambda: not lab.jobs())
    client.send_signal(signal.SIGCONT)
    slurm.finish(client, status=1)
    assert slurm.statuses() == {"gated": "cancelled"}


@pytest.mark.parametrize("damage", ["", "\0\0", "[]", "{}", '{"name": 5, "baseline": 1}'])
def test_a_damaged_side_file_costs_only_itself(user, capsys, damage):
    user.define("[tests.t]\ncommand = 'echo said; false'")
    user("run", "t", "--name", "sound", status=1)
    (sound,) = user.runs()
    other = shutil.copytree(sound, sound.with_name("29990101-000000-0000"))
    for name in ("labels.json", "summary.json", "requests/1-a.json", "../2024-notes.txt"):
        (other / name).write_text(damage)
    (other / "data-2.bin").unlink()
    for words, shown in (
        (["runs"], "[labels.json is damaged] t"),
        (["show", "sound"], f"Run {sound.name}"),
        (["show"], f"Run {other.name} on test (local): 1 failed"),
        (["logs", "t"], "the stored copy is lost"),
        (["export", "--format", "html"], "exit code 1: said"),
        (["label", "--name", "mended"], "[mended] t"),
    ):
        assert main(words) == 0
        assert shown in capsys.readouterr().out
    assert not list((other / "requests").iterdir())


@pytest.mark.parametrize("name", ["run.json", "journal-1.jsonl"])
@pytest.mark.parametrize("damage", ["", "[]\n"])
def test_a_run_that_has_lost_its_record_is_named_and_never_green(user, capsys, name, damage):
    user("run", "smoke.job")
    (folder,) = user.runs()
    for path in (*folder.glob("journal-[2-9]*"), folder / "summary.json"):
        path.unlink()
    (folder / name).write_text(damage)
    assert main(["export", "--format", "junit"]) == 1
    assert str(folder) in capsys.readouterr().err
    assert main(["runs"]) == 0
    assert "unreadable" in capsys.readouterr().out


def test_prune_keeps_a_run_whose_labels_cannot_be_read(user):
    shutil.copytree(DATA / "runs/format-1", user.home / "data/hpcconsole/runs")
    (folder,) = user.runs()
    (folder / "labels.json").write_text("")
    assert "labels.json is damaged" in user("prune", "--older-than", "0s", "--local-only").stdout
    assert folder.exists()
