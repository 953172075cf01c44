"""Late, torn, full, huge and odd."""

import csv
import io
import json
import os
import shutil
import stat
import subprocess
import time
from contextlib import contextmanager, suppress
from xml.etree import ElementTree

import pytest

from tests.faults.test_jobs import release, running
from tests.support.text import nasty_texts
from tests.support.tools import missing, until, with_peak


def ended_unwatched(user):
    """A run whose one case has left its exit record, with nobody there to read it."""
    client, _ = running(user)
    client.kill()
    release(user)
    remote = user.workdir / user.runs()[0].name
    until(lambda: b"\tend" in b"".join(path.read_bytes() for path in remote.glob("inbox/*.exit")))
    return remote


@pytest.mark.parametrize("name", ["out/0.1.0.out", "inbox/0.1.0.exit"])
def test_a_file_that_shows_late_and_in_parts_is_waited_for(slurm, name):
    path = ended_unwatched(slurm) / name
    whole = path.read_bytes()
    path.write_bytes(whole[:7])
    client = slurm.start("wait")
    time.sleep(1.5)
    assert client.poll() is None
    path.write_bytes(whole)
    slurm.finish(client)


@pytest.mark.parametrize("name", ["out/0.1.0.out", "inbox/0.1.0.exit"])
def test_a_file_that_stays_torn_is_an_error_and_no_failure(slurm, name):
    path = ended_unwatched(slurm) / name
    path.write_bytes(path.read_bytes()[:-5])
    slurm("wait", status=1)
    assert slurm.statuses() == {"gated": "error"}


def test_a_work_directory_that_the_nodes_cannot_see_is_named(slurm):
    slurm.stand_in(
        "sbatch", """sed -i 's|^hc_run=[^ ]*|hc_run=/not/mounted|' "${@: -1}"; $real "$@" """
    )
    status, reason = slurm.verdict("smoke.shared")
    assert (status, f"write to {slurm.workdir}?" in reason) == ("error", True)


@contextmanager
def small_disk(path):
    path.mkdir(exist_ok=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", path]).returncode:
        missing("a small file system needs root")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def fill(folder):
    with suppress(OSError), open(folder / "filler", "wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    return folder / "filler"


def test_a_full_disk_here_stops_the_wait_and_loses_nothing(slurm):
    with small_disk(slurm.home / "data"):
        client, _ = running(slurm)
        filler = fill(slurm.home / "data")
        release(slurm)
        assert "No space left" in slurm.finish(client, status=1).stderr
        filler.unlink()
        slurm("wait")
        assert slurm("logs", "gated").stdout == "began\nended\n"


def test_a_full_disk_there_is_an_error_and_a_rerun_mends_it(slurm):
    with small_disk(slurm.workdir):
        filler = fill(slurm.workdir)
        slurm("run", "smoke.job", "smoke.shared", status=1)
        assert {(r["status"], "No space left" in r["reason"]) for r in slurm.rows()} == {
            ("error", True)
        }
        filler.unlink()
        slurm("rerun")


def test_output_that_a_full_disk_swallowed_is_no_pass(slurm):
    slurm.define("""
        [tests.a]
        command = "cat /dev/zero >big || true; echo FATAL; sleep 1; rm big"
        expect = { not_stdout = "FATAL" }
    """)
    with small_disk(slurm.workdir):
        assert slurm.verdict("a")[0] == "error"


def test_results_outlive_the_clusters_scratch(user):
    user.define("[tests.a]\ncommand = 'seq 200000; exit 1'")
    user("run", "a", "smoke.io", status=1)
    assert user("logs", "a").stdout.split() == [str(n) for n in range(1, 200001)]
    shutil.rmtree(user.workdir)
    kept = user("logs", "a").stdout
    assert kept.startswith("1\n2\n") and kept.endswith("\n200000\n") and "were not kept" in kept
    assert len(user.rows("--table", "metrics")) == 14
    assert "seq 200000" in user("export", "--format", "html").stdout


@pytest.mark.parametrize(
    ("flood", "status", "reason"),
    [
        ("yes a line of output", "failed", "a line that matches 'FATAL'"),
        ("cat /dev/zero | tr '\\\\0' x", "error", "a line longer than the limit"),
    ],
)
def test_a_flood_of_output_is_read_in_bounded_memory(user, flood, status, reason):
    user.define(f"""
        [tests.flood]
        command = "{{ {flood} || true; }} | head -c 150M; echo ' FATAL'; head -c 1M /dev/zero"
        expect = {{ not_stdout = "FATAL" }}
    """)
    peak = user.home / "peak"
    user.finish(user.start("run", "flood", before=with_peak(peak)), status=1)
    (row,) = user.rows()
    assert (row["status"], reason in row["reason"]) == (status, True)
    assert int(peak.read_text()) < 150 << 10
    assert sum(path.stat().st_size for path in user.runs()[0].iterdir()) < 1 << 20
    shutil.rmtree(user.workdir)


@pytest.mark.parametrize("packing", [[], ["--pack"]], ids=["jobs", "pack"])
def test_odd_text_stays_text_from_the_test_file_to_every_export(remote, packing):
    remote.workdir = remote.home / "w %j $(touch pwned) 'é\""
    remote.configure(workdir=str(remote.workdir))
    values = [*dict.fromkeys(nasty_texts(7, 20)), "=1+1", "@SUM(A1)"]
    remote.define("""
        [tests.odd]
        command = 'printf %s "$v" >HERE/got-$SLURM_JOB_ID-$$; echo "$v"; fail "$v"'
    """)
    done = remote("run", "odd", *packing, *(f"--set=v={value}" for value in values), status=1)
    got = [path.read_bytes().decode(errors="surrogateescape") for path in remote.home.glob("got-*")]
    assert sorted(got) == sorted(values)
    assert set(remote.statuses().values()) == {"failed"}
    assert not [
        *remote.home.rglob("pwned"),
        *filter(os.path.exists, ["/pwned", os.path.expanduser("~/pwned")]),
    ]
    exports = {
        kind: remote("export", "--format", kind).stdout for kind in ("csv", "json", "junit", "html")
    }
    assert not any(
        c in text
        for text in (done.stdout, remote("show").stdout, *exports.values())
        for c in "\x1b\x9b"
    )
    cells = [cell for row in csv.reader(io.StringIO(exports["csv"])) for cell in row]
    assert "'=1+1" in cells and not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert (
        len(json.loads(exports["json"]))
        == len(ElementTree.fromstring(exports["junit"])[0])
        == len(values)
    )
    assert "<b>" not in exports["html"] and "&lt;b&gt;" in exports["html"]


def test_odd_text_in_a_directive_reaches_slurm_as_it_is(slurm, lab):
    comments = [t for t in nasty_texts(8, 60) if t.isprintable() and t == t.strip()][:12]
    lines = []
    for number, text in enumerate(comments):
        words = json.dumps(["--hold", f"--comment={text}"], ensure_ascii=False)
        lines.append(f"[tests.c.n{number}]\ncommand = 'true'\nresources.extra_args = {words}")
    slurm.define("\n".join(lines).replace("${", "$${"))
    slurm("run", "c", "--detach")
    assert sorted(lab.jobs("<%k>")) == sorted(f"<{text}>" for text in comments)


def test_another_jobs_name_cannot_forge_a_row_or_reach_the_terminal(slurm, lab):
    lab(
        "sbatch",
        "--hold",
        "-o",
        "/dev/null",
        "-J",
        "x\n9|RUNNING\x1b]0;t\x07[/a]\udcff",
        "--wrap=true",
    )
    _, row = slurm("queue", "--all").stdout.splitlines()
    assert "x 9|RUNNING[/a]\ufffd" in row


def test_our_files_are_private_and_a_tests_own_follow_the_umask(slurm):
    slurm.define("[tests.a]\ncommand = 'echo hello; touch HERE/own'")
    slurm.finish(slurm.start("run", "a", umask=0o022))
    ours = [p for top in ("data/hpcconsole", "work") for p in (slurm.home / top).rglob("*")]
    until(lambda: not any(path.exists() and path.stat().st_mode & 0o077 for path in ours))
    assert stat.S_IMODE((slurm.home / "own").stat().st_mode) == 0o644


def test_prune_takes_only_old_ended_unlabelled_runs_and_only_our_files(user):
    for _ in range(3):
        user("run", "smoke.job")
    client, _ = running(user)
    old, named, baseline, live = (path.name for path in user.runs())
    user("label", named, "--name", "keep")
    user("label", baseline, "--baseline")
    treasure = user.write("elsewhere/treasure", "gold")
    (user.workdir / old / "work/link").symlink_to(treasure.parent)
    foreign = user.write("work/20200101-000000-aaaa/theirs", "x")
    user("prune", "--older-than", "1d")
    user("prune", "--older-than", "0s", "--dry-run")
    assert len(user.runs()) == 4
    user("prune", "--older-than", "0s")
    assert [path.name for path in user.runs()] == [named, baseline, live]
    assert not (user.workdir / old).exists() and treasure.exists() and foreign.exists()
    release(user)
    user.finish(client)
