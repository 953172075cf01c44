"""`show --node`, and the index behind it."""

import json
import os
import shutil
from pathlib import Path

import pytest

from hpcconsole.api import Client
from hpcconsole.diagnosis.results import Kind, NodeVerdict, Standing, Why
from hpcconsole.store import folders
from tests.support import diagnosed
from tests.support.nights import store_night

RUNS = Path(__file__).parents[1] / "data/runs"
FLAKY = """
    [tests.rate]
    command = "echo rate $(cat HERE/rate); echo bios $(cat HERE/bios); [ ! -e HERE/broken ]"
    metrics.rate = { pattern = 'rate (\\S+)', better = "higher", unit = "MB/s" }
    facts.bios = { pattern = 'bios (\\S+)' }
"""


def sweep(*bad):
    findings = [diagnosed.finding(Kind.NODE, node, (node,)) for node in bad]
    return diagnosed.store(diagnosed.diagnosis_with(8, findings)).id


def past(user, node, *words):
    return json.loads(user("show", "--node", node, "--json", *words).stdout)


def verdicts(node):
    with Client() as client:
        return [visit.standing.verdict for visit in client.runs.node_past(node).visits]


def test_it_says_that_this_is_the_third_time(user):
    ids = [sweep(*bad) for bad in (["n2"], [], ["n2", "n3"], ["n2"], [], ["n2"])]
    text = user("show", "--node", "n2").stdout
    assert "It was bad in 4 of the 6 runs that judged it. This is the third time" in text
    assert "6.1% under" in text
    assert "It went bad 1 time" in user("show", "--node", "n3").stdout
    assert "It was bad in none of the 6" in user("show", "--node", "N4").stdout
    document = past(user, "n2")
    assert (document["verdict"], document["times_bad"]) == ("bad", 3)
    assert document["counts"] == {"bad": 4, "good": 2}
    assert [run["run"] for run in document["runs"]] == ids[::-1]
    values = [metric["value"] for run in document["runs"] for metric in run["metrics"]]
    assert values == [939, 1000, 939, 939, 1000, 939]
    assert [run["run"] for run in past(user, "n3", "--failures")["runs"]] == [ids[2]]


def test_an_imported_run_stands_where_it_ran_and_counts_once(user):
    good, bad = sweep(), sweep("n2")
    cluster = past(user, "n2")["cluster"]
    user("export", good, "--format", "bundle", "-o", "old.zip")
    user("import", "old.zip", "--cluster", cluster)
    assert [run["run"] for run in past(user, "n2")["runs"]] == [bad, good]
    shutil.rmtree(folders.root() / good)
    user("import", "old.zip", "--cluster", cluster)
    document = past(user, "n2")
    assert (document["verdict"], document["counts"]) == ("bad", {"bad": 1, "good": 1})


def test_a_pass_of_other_tests_or_no_verdict_does_not_end_a_time(user):
    sweep("n2")
    diagnosed.store(diagnosed.diagnosis_with(8), params={"other": "test"})
    drained = Standing(NodeVerdict.UNTESTED, Why.NOT_RUN, ("n2",), "t", cause=diagnosed.DRAINED)
    diagnosed.store(diagnosed.diagnosis_with(8, standings=[drained]))
    sweep("n2")
    assert past(user, "n2")["times_bad"] == 1


def test_every_verdict_and_reason_is_that_of_the_run(user):
    diagnosed.store(diagnosed.of_every_kind())
    rows = {row["node"]: row for row in user.rows("--table", "nodes")}
    for node in ("n1", "n2", "n9", "n21", "n24"):
        (run,) = past(user, node)["runs"]
        assert (run["verdict"], run["reason"]) == (rows[node]["verdict"], rows[node]["reason"])
    assert "Link n4" in past(user, "n4")["runs"][0]["reason"]
    assert past(user, "n26")["times_bad"] == 1  # before its rerun


def test_it_follows_real_runs_through_a_rerun_a_changed_fact_and_a_prune(user):
    user.define(FLAKY)
    for rate, bios in ((100, "1.0"), (90, "2.0")):
        user.write("rate", str(rate))
        user.write("bios", bios)
        user("run", "rate")
    broken = user.write("broken", "")
    user("run", "rate", status=1)
    node = user.rows()[0]["nodes"]
    assert past(user, node)["runs"][0]["counts"] == {"failed": 1}
    text = user("show", "--node", node).stdout
    assert "Cases failed on it in 1 run" in text and "bios  1.0 -> 2.0" in text
    broken.unlink()
    user("rerun")
    document = past(user, node)
    assert [run["counts"] for run in document["runs"]] == [{"passed": 1}] * 3
    assert [run["metrics"][0]["value"] for run in document["runs"]] == [90, 90, 100]
    assert document["runs"][2]["facts"] == [{"test": "rate", "fact": "bios", "value": "1.0"}]
    user("label", "--name", "kept")
    user("prune", "--older-than", "0s")
    assert len(past(user, node)["runs"]) == 1


@pytest.mark.parametrize("damage", ["gone", "empty", "cut", "another run's", "a folder"])
def test_damage_to_the_index_costs_nothing(user, damage):
    other, own = (folders.root() / each / "nodes.index" for each in (sweep(), sweep("n2")))
    assert verdicts("n2") == ["bad", "good"]
    whole = own.read_bytes()
    own.unlink()
    if damage == "a folder":
        own.mkdir()
    elif damage != "gone":
        contents = {"empty": b"", "cut": whole[:200], "another run's": other.read_bytes()}
        own.write_bytes(contents[damage])
    assert verdicts("n2") == ["bad", "good"]
    assert own.is_dir() or own.read_bytes() == whole


def test_no_flipped_byte_of_the_index_changes_the_answer(user):
    index = folders.root() / sweep("n2") / "nodes.index"
    with Client() as client:
        expected, whole = client.runs.node_past("n2"), index.read_bytes()
        for at in range(0, len(whole), 7):
            index.write_bytes(whole[:at] + bytes([whole[at] ^ 0x21]) + whole[at + 1 :])
            assert client.runs.node_past("n2") == expected


def test_an_indexed_run_is_not_replayed(user, monkeypatch):
    sweep("n2")
    assert verdicts("n2") == ["bad"]
    monkeypatch.setattr(folders, "Stored", None)
    assert verdicts("n3") == ["good"]


def test_a_run_that_cannot_be_read_is_named(user):
    lost, _ = sweep("n2"), sweep()
    assert past(user, "n2")["times_bad"] == 1
    os.remove(folders.root() / lost / "run.json")
    assert f"cannot be read, such as {lost}" in user("show", "--node", "n2").stdout


def test_imports_count_and_clusters_are_kept_apart(user):
    sweep("n2")
    text = (RUNS.parent / "osu/latency.txt").read_text()
    files = [user.write(f"n{number}.txt", text) for number in (1, 2, 3)]
    user("import", "--each", "node", *files, status=None)
    newest = past(user, "n2")
    assert (newest["cluster"], newest["other_clusters"], newest["times_bad"]) == ("", ["test"], 0)
    assert len(newest["runs"][0]["metrics"]) == 2  # a curve's two ends
    assert past(user, "n2", "--cluster", "test")["times_bad"] == 1
    assert past(user, "n2", user.runs()[0].name)["times_bad"] == 1


def test_a_run_of_format_1_has_its_verdicts(user):
    shutil.copytree(RUNS / "format-1-more/nodes", folders.root())
    rows = user.rows("--table", "nodes")
    assert len({row["verdict"] for row in rows}) > 1
    for row in rows:
        (run,) = past(user, row["node"])["runs"]
        assert (run["verdict"], run["judged_anew"]) == (row["verdict"], True)


def test_an_unknown_node_is_refused(user):
    assert "No stored run had a node 'n2'" in user("show", "--node", "n2", status=2).stderr
    store_night({"a": 1})
    sweep()
    assert "Did you mean" in user("show", "--node", "n02", status=2).stderr
    assert "takes no case" in user("show", "latest", "t", "--node", "n2", status=2).stderr
