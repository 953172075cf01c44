"""A bundle carries a whole run, and is outside input where it arrives."""

import gzip
import json
import random
import shutil
import stat
import zipfile
from pathlib import Path

import pytest

from hpcconsole.backends.cluster import Clusters
from hpcconsole.base.errors import BadInput
from hpcconsole.cli.main import main
from hpcconsole.engine import bundle_limits
from hpcconsole.reports.bundle import write_bundle
from hpcconsole.store import bundle, folders, history
from hpcconsole.store.bundle import DATA, JOURNAL, MANIFEST
from tests.support import diagnosed

RUNS = Path(__file__).parents[1] / "data/runs"
FORMAT_1 = sorted([*RUNS.glob("format-1/2*"), *RUNS.glob("format-1-more/*/2*")])


@pytest.fixture
def hpc(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        code = main(list(map(str, words)))
        out, err = capsys.readouterr()
        assert status is None or code == status, out + err
        return out if code != 2 else err

    return call


def stored_runs():
    return sorted(path.name for path in folders.root().iterdir())


def latest():
    return folders.Stored(folders.root() / folders.ids()[0]).run


def tables(hpc):
    names = ("results", "metrics", "nodes", "findings", "facts")
    texts = [hpc("export", "--all-attempts", "--table", name) for name in names]
    return [text.replace(f"\n{latest().id},", "\nRUN,") for text in texts]


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack(path, contents, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


@pytest.fixture
def sweep(hpc):
    """The members of a sweep's bundle."""
    diagnosed.store(diagnosed.of_every_kind())
    hpc("export", "-o", "run.zip")
    return members("run.zip")


def test_a_run_arrives_whole_on_another_machine(user, hpc, monkeypatch, tmp_path):
    user.define("""
        [tests.t]
        each = "node"
        matrix.n = [1, 2]
        command = 'echo "rate $((n * 10))"; echo bios 1.4; printf "\\377 odd\\n" >&2; ((n == 1))'
        metrics.rate = { pattern = '^rate (\\d+)', unit = "MB/s", better = "higher" }
        facts.bios = { pattern = '^bios (.+)' }

        [tests.long]
        stages = [{ name = "a", command = "seq 100000" }, { name = "b", command = "echo done" }]
    """)
    user("run", "t", "long", "--name", "acceptance", "--no-retest", status=1)
    before, original = tables(hpc), latest()
    hpc("export", "--format", "bundle", "-o", "any.name")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "elsewhere"))
    hpc("import", "any.name", status=1)
    assert tables(hpc) == before
    run = latest()
    assert run.options.origin.name == "acceptance"
    assert (run.created, run.diagnosis) == (original.created, original.diagnosis)
    assert [d.table for d in run.definitions.values()] == [
        d.table for d in original.definitions.values()
    ]
    log = hpc("logs", "long")
    assert "\n1\n2\n" in log and "were not kept]\n" in log and "100000\n" in log and "done" in log
    assert user("logs", "t:n=1@*", "--stderr").stdout == "\ufffd odd\n"


def test_findings_arrive_as_they_were_signed(hpc, sweep):
    before = tables(hpc)
    hpc("import", "run.zip", status=1)
    assert tables(hpc) == before
    assert hpc("suspects").strip() == "n1,n2"
    hpc("export", "-o", "again.zip")
    hpc("import", "again.zip", status=1)
    assert tables(hpc) == before and latest().cluster == "imported:test"


@pytest.mark.parametrize("folder", FORMAT_1, ids=lambda folder: folder.parent.name)
def test_a_run_of_format_1_arrives_whole(hpc, folder):
    shutil.copytree(folder, folders.root() / folder.name)
    original = latest()
    if not original.finished:
        with open("run.zip", "wb") as out:  # the command would go to its cluster to catch up
            write_bundle(folders.Stored(folders.root() / folder.name), out, keep_secrets=False)
        shutil.rmtree(folders.root())
        assert "had not ended when the bundle was made" in hpc("import", "run.zip", status=1)
        assert latest().finished
        return
    before = tables(hpc)
    hpc("export", "-o", "run.zip")
    shutil.rmtree(folders.root())
    hpc("import", "run.zip", status=None)
    assert tables(hpc) == before


def test_it_overwrites_no_run_and_is_nobodys_baseline_or_history(hpc):
    mine = diagnosed.store(diagnosed.diagnosis_with(4))
    hpc("label", "--name", "signed", "--baseline")
    hpc("export", "-o", "run.zip")
    files = {path: path.read_bytes() for path in (folders.root() / mine.id).glob("*.*")}
    hpc("import", "run.zip")
    imported = latest()
    assert {path: path.read_bytes() for path in files} == files
    assert [(s.name, s.baseline) for s in folders.summaries()] == [("", False), ("signed", True)]
    hpc("label", imported.id, "--baseline")
    later = diagnosed.store(diagnosed.diagnosis_with(4))
    assert history.baseline_for(later).id == mine.id
    assert [run.id for run in history.earlier_runs(later)] == [mine.id]
    hpc("import", "run.zip", "--cluster", "test")
    assert latest().cluster == "test"


def test_nothing_in_it_is_run_connected_to_or_deleted(user, hpc):
    user.define("[tests.t]\ncommand = 'echo ran >>HERE/ran; seq 100000; exit 1'")
    user("run", "t", "--setup", f"echo setup >>{user.home}/ran", status=1)
    (own,) = user.runs()
    hpc("export", "--keep-secrets", "-o", "run.zip")
    contents = members("run.zip")
    # As if it were still going, and had a long log on the cluster.
    lines = contents[JOURNAL].splitlines(keepends=True)
    going = [line for line in lines if json.loads(line)["e"] not in ("exited", "concluded")]
    (intent,) = (event for event in map(json.loads, lines) if event["e"] == "intent")
    script = contents[DATA][: intent["script"][2]]
    pack("going.zip", contents | {JOURNAL: b"".join(going), DATA: script})
    pack("long.zip", contents | {JOURNAL: contents[JOURNAL].replace(b'"stdout",', b'"stdout",9')})
    (user.home / "ran").unlink()
    shutil.rmtree(own)
    for name in ("long.zip", "going.zip"):
        hpc("import", name, status=1)
        there = user.workdir / latest().id
        (there / "inbox").mkdir(parents=True)
        (there / "jobs").mkdir()
        assert "bundle" in hpc("rerun", "--allow-admin", status=2)
        hpc("wait", status=1)
        hpc("cancel")
        hpc("logs", "t", "--follow")
        with pytest.raises(BadInput, match="bundle"):
            Clusters().get(latest().settings)
        hpc("prune", "--older-than", "0s")
        assert not user.runs() and there.exists() and not (user.home / "ran").exists()
    assert (user.workdir / own.name).exists()


def test_the_way_to_its_cluster_is_not_kept(hpc, sweep):
    manifest = json.loads(sweep[MANIFEST])
    settings = manifest["header"]["settings"]
    settings |= {"ssh": "their-login", "ssh_config": "/their/config", "from_bundle": False}
    manifest["header"]["options"] |= {"tests": ["/their/tests"], "flags": ["ssh"]}
    changed = json.dumps({"e": "settings", "settings": settings, "flags": ["ssh"]}).encode()
    journal = sweep[JOURNAL] + changed + b"\n"
    pack("run.zip", sweep | {MANIFEST: json.dumps(manifest), JOURNAL: journal})
    hpc("import", "run.zip", status=1)
    assert latest().settings.from_bundle and not latest().options.flags
    for path in (folders.root() / latest().id).glob("*.*"):
        assert b"their" not in path.read_bytes()


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


def with_line(contents, event):
    return contents | {JOURNAL: contents[JOURNAL] + json.dumps(event).encode() + b"\n"}


def replaced(name, old, new):
    def change(contents):
        assert old in contents[name]
        return contents | {name: contents[name].replace(old, new)}

    return change


ENDED = {"e": "concluded", "case": 0, "attempt": 1, "at": 1, "verdict": {"status": "passed"}}
FAULTS = {
    "a path": (lambda c: c | {"../outside": b"x"}, "'../outside', which no bundle has"),
    "labels": (lambda c: c | {"labels.json": b"{}"}, "which no bundle has"),
    "a link": (lambda c: {link(n) if n == DATA else n: c[n] for n in c}, "is a link"),
    "no journal": (lambda c: {n: c[n] for n in (MANIFEST, DATA)}, "lacks journal.jsonl"),
    "another zip": (lambda c: {"osu.txt": b"1 2"}, "no bundle"),
    "many members": (lambda c: c | {f"{n:090}": b"" for n in range(2000)}, "no bundle"),
    "newer layout": (replaced(MANIFEST, b'"version":1', b'"version":2'), "newer hpcconsole"),
    "newer run": (replaced(MANIFEST, b'"format":', b'"format":9'), "newer hpcconsole"),
    "a path as id": (replaced(MANIFEST, b'"id":"', b'"id":"../'), "no valid id"),
    "no manifest": (lambda c: c | {MANIFEST: b"[" * 10**5}, "damaged"),
    "a bomb": (lambda c: c | {JOURNAL: b"\n" * (20 << 20)}, "over the limit"),
    "stray data": (lambda c: c | {DATA: b"x" * 100}, "does not account for"),
    "a torn line": (lambda c: c | {JOURNAL: c[JOURNAL][:-9]}, "cut short"),
    "no cases": (lambda c: c | {JOURNAL: b""}, "no cases"),
    "unknown event": (lambda c: with_line(c, {"e": "what"}), "of its journal is damaged"),
    "unknown case": (lambda c: with_line(c, ENDED | {"case": 999}), "does not hold together"),
    "no date": (lambda c: with_line(c, ENDED | {"at": 1e300}), "no date"),
    "absent log": (
        lambda c: with_line(c, ENDED | {"logs": [[0, "stdout", 9, 9, [1, 0, 9]]]}),
        "logs that it does not have",
    ),
    "absent finding": (replaced(JOURNAL, b'"finding":0', b'"finding":99'), "hold together"),
    "a command as node": (replaced(JOURNAL, b'"n3"', b'"n3; reboot"'), "no node's name"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_bundle_is_refused_and_leaves_nothing(hpc, sweep, fault, tmp_path):
    change, said = FAULTS[fault]
    pack("bad.zip", change(sweep))
    before = sorted(tmp_path.rglob("*"))
    assert said in hpc("import", "bad.zip", status=2)
    assert [path for path in sorted(tmp_path.rglob("*")) if path.suffix != ".log"] == [
        path for path in before if path.suffix != ".log"
    ]


def test_damage_anywhere_is_refused_or_harmless(hpc, sweep):
    whole, before, chance = Path("run.zip").read_bytes(), tables(hpc), random.Random(1)
    for at in [
        0,
        1,
        *range(len(whole) - 200, len(whole), 3),
        *chance.sample(range(len(whole)), 30),
    ]:
        runs = stored_runs()
        Path("cut").write_bytes(whole[: max(at, 4)])
        hpc("import", "cut", status=2)
        Path("flipped").write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        said = hpc("import", "flipped", status=None)
        assert ("Cannot import" in said) == (stored_runs() == runs)
    assert tables(hpc) == before


def test_sizes_are_limited(hpc, sweep, monkeypatch):
    pack("bzip.zip", sweep, zipfile.ZIP_BZIP2)
    assert "packed in a way" in hpc("import", "bzip.zip", status=2)
    monkeypatch.setattr(bundle_limits, "MOST_STEPS", 10)
    assert "more than 10 steps" in hpc("import", "run.zip", status=2)
    monkeypatch.setitem(bundle.LIMITS, JOURNAL, 100)
    assert "over the limit" in hpc("import", "run.zip", status=2)
    assert "too large for a bundle" in hpc("export", "-o", "large.zip", status=2)
    assert not Path("large.zip").exists()
    monkeypatch.setattr(bundle, "MOST_BYTES", 100)
    assert "larger than the limit" in hpc("import", "run.zip", status=2)


def test_a_bundle_comes_by_itself_and_other_archives_are_no_outputs(hpc, sweep):
    assert "by itself" in hpc("import", "run.zip", "--each", "node", status=2)
    Path("out.gz").write_bytes(gzip.compress(b"text"))
    assert "by itself" in hpc("import", "out.gz", "run.zip", status=2)
    assert "Unpack it" in hpc("import", "out.gz", status=2)
    assert len(stored_runs()) == 1


def test_a_burn_in_arrives_with_its_rounds_and_kept_logs(user, hpc):
    user.define("""
        [tests.t]
        each = "node"
        command = 'echo x >>HERE/n; n=$(wc -l <HERE/n); echo "rate $n"; ((n != 2))'
        metrics.rate = { pattern = '^rate (\\d+)', better = "higher" }
    """)
    user("run", "t", "--repeat", "3", "--no-retest", status=1)

    def told():
        rounds = hpc("export", "--table", "rounds").replace(latest().id, "RUN")
        return tables(hpc), rounds, hpc("logs", "t:round=2@*")

    before = told()
    assert before[2] == "rate 2\n"
    hpc("export", "-o", "run.zip")
    hpc("import", "run.zip", status=1)
    assert told() == before
    assert "Not passed" in hpc("export", "--format", "html")
