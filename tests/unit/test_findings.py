"""What the user reads of a sweep's diagnosis."""

import csv
import io
import json
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from msgspec.structs import replace

from hpcconsole.cli.main import main
from hpcconsole.diagnosis.results import (
    Basis,
    Kind,
    Measure,
    NodeVerdict,
    Note,
    Remark,
    Scope,
    Standing,
    Symptom,
    Why,
)
from hpcconsole.reports import nodemap
from hpcconsole.reports.check_news import News
from hpcconsole.reports.findings import layout, overview
from hpcconsole.reports.findings.standings import why
from tests.support.diagnosed import (
    DRAINED,
    ODD,
    SLOW,
    diagnosis_with,
    finding,
    names,
    of_every_kind,
    store,
)

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/sweep.schema.json").read_text())
UNTESTED = Standing(NodeVerdict.UNTESTED, Why.MISSING, ("n2",), "t", measure=SLOW)
UNJUDGED = Standing(NodeVerdict.UNJUDGED, Why.NO_PEERS, ("n2",), "t", measure=SLOW)


@pytest.fixture
def said(user, capsys):
    def say(*words, status=0):
        assert main(list(words)) == status
        return capsys.readouterr()

    return say


def table(said, *words):
    return list(csv.DictReader(io.StringIO(said("export", *words).out)))


def test_the_summary_gives_the_counts_and_each_finding_with_its_evidence(said):
    store(of_every_kind())
    lines = [" ".join(line.split()) for line in said("wait", status=1).out.splitlines()]
    assert lines[2] == (
        "12 of 32 nodes are good. 2 are bad, 13 are suspect, 3 are untested, and 2 are unjudged. "
        "1 link is slow, 1 switch is slow, and 1 group is slow."
    )
    assert lines[4] == (
        "bad n1 In t, bw is 6.1% under its 29 peers (939 against 1,000 MB/s; they spread 0.4%), in "
        "3 of 3 runs. It alone has 496 GiB of memory, where 31 like nodes have 512 GiB. "
        "Check its DIMMs."
    )
    for start in (
        "bad n2 gpu3 In t, bw (gpu3) is 49% under 239 like devices",
        "slow switch leaf2 Its 8 nodes are fine with each other",
        "suspect n3 In t",
        "untested n[21-23] drained: awaiting parts",
        "unjudged n24,n25 In t, iops is too noisy to judge: it spreads 14%.",
        "was bad n26 A rerun has cleared this.",
        "covered Of 4 leaf switches, t did not run from leaf4 to another leaf.",
    ):
        assert any(line.startswith(start) for line in lines), start


def test_only_bad_nodes_are_listed_and_drained(said):
    store(of_every_kind())
    out, err = said("suspects")
    assert out == "n1,n2\n"
    assert "NodeName=n1,n2 State=DRAIN" in err
    store(diagnosis_with(8, [finding(Kind.SWITCH, "leaf1", names(1, 4))]))
    out, err = said("suspects", status=1)
    assert out == ""
    assert "drain" not in (err + said("export", "--format", "html").out).lower()


@pytest.mark.parametrize(
    ("diagnosis", "allowed", "status"),
    [
        (diagnosis_with(4), False, 0),
        (diagnosis_with(4, standings=[UNJUDGED]), False, 0),
        (diagnosis_with(4, standings=[UNTESTED]), False, 1),
        (diagnosis_with(4, standings=[UNTESTED]), True, 0),
        (diagnosis_with(4, standings=[replace(UNTESTED, nodes=names(1, 4))]), True, 1),
        (diagnosis_with(4, [ODD]), True, 1),
        (diagnosis_with(4, [replace(ODD, confirmed=False)]), True, 1),
    ],
)
def test_every_front_agrees_on_whether_the_run_passed(said, diagnosis, allowed, status):
    store(diagnosis, allow_untested=allowed)
    said("wait", status=status)
    suites = ElementTree.fromstring(said("export", "--format", "junit").out)
    assert int(suites.get("failures")) + int(suites.get("errors")) == status
    assert json.loads(said("show", "--json").out)["passed"] is (status == 0)
    assert json.loads(said("runs", "--json").out)[0]["passed"] is (status == 0)


@pytest.mark.parametrize(("is_rerun", "told"), [(False, ["n1", "n2"]), (True, ["n2"])])
def test_what_a_rerun_is_to_clear_is_not_told_as_news(user, is_rerun, told):
    old, new = (finding(Kind.NODE, node, (node,)) for node in ("n1", "n2"))
    run = store(diagnosis_with(4, [old]))
    news = News(run, is_rerun=is_rerun)
    run.diagnosis, run.undiagnosed = diagnosis_with(4, [old, new]), True
    assert [entry.subject for entry in news.findings(run)] == told


def test_the_tables_have_a_row_a_node_and_a_row_a_finding(said):
    store(of_every_kind())
    nodes = table(said, "--table", "nodes")
    assert list(nodes[0]) == ["run", "node", "verdict", "reason", "hardware"]
    assert [row["node"] for row in nodes] == list(names(1, 32))
    assert {row["verdict"] for row in nodes} == set(NodeVerdict)
    assert (nodes[8]["verdict"], nodes[8]["reason"][:21]) == ("suspect", "Switch leaf2 is slow.")
    assert (nodes[25]["verdict"], nodes[25]["reason"]) == ("good", "It was bad before a rerun.")
    findings = table(said, "--table", "findings")
    columns = "run kind name nodes test metric value expected basis evidence action"
    assert list(findings[0]) == columns.split()
    switch = next(list(row.values()) for row in findings if row["kind"] == "switch")
    assert switch[2:9] == ["leaf2", "n[9-16]", "t", "bw", "939.0", "1000.0", "peers"]
    assert "2 bad, 13 suspect, 3 untested, 2 unjudged, 12 good nodes" in said("runs").out


def test_the_json_follows_its_schema(said):
    store(of_every_kind())
    document = json.loads(said("suspects", "--json").out)
    jsonschema.validate(document, SCHEMA)
    assert set(document) == set(SCHEMA["properties"])
    assert json.loads(said("show", "--json").out)["nodes"] == document
    assert (list(document["bad_links"]), document["was_bad"]) == (["n4,n5"], ["n26"])
    for row in json.loads(said("export", "--table", "nodes", "--format", "json").out):
        jsonschema.validate(row, SCHEMA["$defs"]["node"])


def test_a_retest_that_confirms_a_fault_is_no_pass(said):
    run = store(of_every_kind())
    assert table(said, "--all-attempts")[-1]["status"] == "failed"
    assert said("show", "t:retest=1@n1").out.startswith("failed")
    assert "passed" not in [tone for tone, _ in nodemap.story(run, "n1")]


def test_the_map_tells_every_verdict_apart_without_colour(user):
    marks = nodemap.by_verdict(store(of_every_kind()))
    drawn = "".join(marks[node].symbol for node in names(1, 32))
    assert drawn == "XXSLL...SSSSSSSSSSSS???~~w......"


def test_a_secret_parameter_is_hidden_in_the_sentences_too(said):
    test = "t:api_token=zq%207"
    slow = finding(Kind.NODE, "n1", ("n1",), test=test, cases=(f"{test}@n1",))
    store(diagnosis_with(4, [slow], [replace(UNJUDGED, test=test)]), {"api_token": "zq 7"})
    for words in ("--table=nodes", "--table=findings", "--format=html", "--format=junit", "-o-"):
        text = said("export", words).out
        assert "api_token=***" in text and "zq" not in text


def test_a_summary_of_20000_nodes_fits_a_screen_and_hides_no_rare_finding():
    slow = [
        finding(Kind.NODE, node, (node,), measure=replace(SLOW, value=900 - number / 10))
        for number, node in enumerate(names(1, 18_000)[::9])
    ]
    untested = Standing(NodeVerdict.UNTESTED, Why.NOT_RUN, names(2, 18_000)[::9], cause=DRAINED)
    switch = finding(Kind.SWITCH, "leaf9", names(19_001, 19_032))
    entries = overview.brief_entries(diagnosis_with(20_000, [*slow, switch], [untested]))
    lines = [line.head + line.text for line in layout.lines(entries, 80)]
    assert len(lines) <= 30 and max(map(len, lines)) <= 80
    assert [entry.subject for entry in entries[:2]] == ["switch leaf9", "n17992"]
    assert entries[4].text == "1,997 more like these in t, off by 10% to 30%."


def test_whatever_a_diagnosis_can_say_has_words():
    bare, texts = Measure("m"), []
    for kind, symptom, scope, basis, measure in product(
        Kind, Symptom, Scope, [*Basis, None], [SLOW, bare, replace(SLOW, expected=0), None]
    ):
        more = {"symptom": symptom, "scope": scope, "basis": basis, "measure": measure}
        texts.append(overview.finding_entry(finding(kind, "n1", ("n1",), **more)).text)
    for measure in (SLOW, bare, None):
        notes = tuple(Note(remark, "t", ("n1",), measure) for remark in Remark)
        texts += [entry.text for entry in overview.note_entries(diagnosis_with(1, notes=notes))]
        reasons = {
            why(diagnosis_with(1), Standing(NodeVerdict.UNTESTED, each, test="t", measure=measure))
            for each in set(Why) - {Why.PASSED, Why.FINDING}
        }
        assert len(reasons) == len(Why) - 2
        texts += reasons
    assert [text for text in texts if not text or "None" in text or "{" in text] == []


def test_odd_hardware_is_reproduced_beside_good_nodes(said):
    store(diagnosis_with(4, [ODD]))
    assert "hpcconsole run t@n2 t@n1 t@n3 t@n4 --cluster test\n" in said("suspects").err
