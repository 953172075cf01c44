"""The HTML report: what it says, in which order, and how large it gets."""

import re
from collections import Counter
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from hpcconsole.cli.main import main
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import Kind, NodeVerdict, Note, Remark, Standing, Why
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.reports.page.coverage import coverage_of
from tests.support import checked
from tests.support.diagnosed import diagnosis_with, finding, names, of_every_kind, store


class Page(HTMLParser):
    """Its text by section, and its tags."""

    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes = source, Counter(), []
        self._texts, self._section, self._open = {"top": []}, "top", []
        self.feed(source)
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1
        self.attributes += attrs
        if tag != "meta":
            self._open.append(tag)
        if tag == "section":
            self._section = dict(attrs).get("id", "charts")
            self._texts[self._section] = []

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        if "style" not in self._open and "title" not in self._open:
            self._texts[self._section].append(data)

    @property
    def sections(self):
        return list(self._texts)

    def __getitem__(self, section):
        return " ".join(" ".join(self._texts[section]).split())


@pytest.fixture
def page(capsys):
    def export(*words):
        capsys.readouterr()
        assert main(["export", "--format", "html", *words]) == 0
        return Page(capsys.readouterr().out)

    return export


def test_a_check_is_told_from_its_verdict_down(page):
    checked.machine()
    main(["label", "--name", "after-maintenance"])
    shown = page()
    assert shown.sections[:5] == ["top", "coverage", "findings", "nodes", "metrics"]
    assert "after-maintenance Not passed 22 of 32 nodes are good." in shown["top"]
    assert "net 32 of 32 nodes , in pairs" in shown["coverage"]
    assert re.search(r"slow switch leaf2 Its 8 nodes.* Check its uplinks", shown["findings"])
    assert "leaf1 n1 n2 X n3 n4 n5 X n6 n7 n8 leaf2 S n9" in shown["nodes"]
    assert re.search(r"n6 \S+ -50% .* Switch by switch.* leaf2 -50% \S+ -50% -50%", shown["nodes"])
    assert re.search(r"memory triad MB/s, higher is better 32 \S+ n3 \S+ \S+ n\d", shown["metrics"])
    assert shown.source.count('<rect class="bad"') >= 3


def test_it_says_what_was_not_tested_and_claims_no_more(page):
    store(of_every_kind())
    assert "untested n[21-23] drained: awaiting parts" in page()["coverage"]
    store(diagnosis_with(4))
    assert "Passed 4 of 4" in page()["top"]
    no_mpi = Verdict(Status.SKIPPED, causes.CalledSkip("load an MPI module"))
    unjudged = Standing(NodeVerdict.UNJUDGED, Why.NO_PEERS, ("n1",), "t")
    for more in (
        {"standings": [unjudged]},
        {"notes": (Note(Remark.NOT_MEANT, "mpi", names(1, 4), cause=no_mpi),)},
    ):
        store(diagnosis_with(4, **more))
        assert "Passed, with gaps" in page()["top"]
    assert re.search(
        "Not tested.* mpi was not tested: load an MPI module.* Tested", page()["coverage"]
    )


def test_a_drained_node_under_a_slow_switch_is_still_said_to_be_untested():
    run = store(diagnosis_with(8, [finding(Kind.SWITCH, "leaf1", names(1, 4))]))
    run.unusable = {"n2": "drained: awaiting parts", "n3": "down, and back since"}
    run.by_id["t@n2"].last.status = Status.ERROR
    gaps = coverage_of(run).gaps.rows
    assert [(gap.subject, gap.text) for gap in gaps] == [("n2", "drained: awaiting parts")]


def test_a_plain_run_has_its_failures_scaling_and_nothing_from_outside(user, page):
    user.define("""
        [tests.t]
        description = "<script>alert(1)</script> `<img src=x>`"
        matrix.threads = [1, 2, 4]
        params.note = '"><img src=x>'
        command = 'echo "rate $((threads * 10)) $note"; ((threads < 4)) || fail "`echo $note`"'
        metrics.rate = { pattern = '^rate (\\d+)', unit = "<i>/s", better = "higher" }

        [tests.fans]
        command = "skip no fans here"
    """)
    user("run", "t", "fans", "--name", "</title><img>", status=1)
    shown = page()
    assert shown.sections[:3] == ["top", "coverage", "failures"]
    assert "2 of 4 cases passed." in shown["top"] and "failed t:threads=4" in shown["top"]
    assert "skipped fans no fans here" in shown["coverage"]
    assert '"><img src=x>' in shown["failures"]
    assert "t: rate, by threads" in shown["charts"] and 'class="ideal"' in shown.source
    assert not shown.tags.keys() & {"script", "img", "link", "iframe"}
    assert all(value[0] == "#" for name, value in shown.attributes if name in ("href", "src"))
    assert "url(" not in shown.source and "@import" not in shown.source


def test_changes_and_facts_are_shown_without_the_baselines_secrets(user, page):
    test = """
        [tests.t]
        env.A_TOKEN = "%s"
        command = 'echo rate %d; echo bios %s; echo "note $A_TOKEN"'
        metrics.rate = { pattern = 'rate (\\d+)', unit = "MB/s", better = "higher" }
        facts.bios = { pattern = 'bios (.+)' }
        facts.note = { pattern = 'note (.+)' }
    """
    user.define(test % ("zq-of-the-baseline", 100, "1.4"))
    user("run", "t", "--name", "before")
    assert "There is no baseline" in page()["changes"]
    user("label", "--baseline")
    user.define(test % ("zq-of-this-run", 50, "1.5"))
    user("run", "t")
    shown = page()
    assert "Baseline before" in shown["top"] and "bios 1.5" in shown["facts"]
    assert "100 -> 50 MB/s (-50%)" in shown["changes"] and "1.4 -> 1.5" in shown["changes"]
    assert "zq" not in shown.source


def test_facts_that_differ_come_with_their_nodes(user, page):
    user.define("""
        [tests.t]
        each = "node"
        command = "echo bios 1.4"
        facts.bios = { pattern = 'bios (.+)', equals = "2.0" }
    """)
    user("run", "t", "--no-retest", status=1)
    assert "Fact Value Nodes bios 1.4 (should be 2.0)" in page()["facts"]


def test_many_long_logs_do_not_swell_it(user, page):
    user.define(f"[tests.t]\nmatrix.n = {list(range(40))}\ncommand = 'seq 30000; exit 1'")
    user("run", "t", status=1)
    shown = page()
    assert len(shown.source) < 1_300_000
    assert shown["failures"].count("left out of the page") == 40
    assert shown["failures"].count("29999 30000") >= 40


def test_20000_nodes_with_2000_findings_hide_no_rare_one(page):
    slow = [finding(Kind.NODE, node, (node,)) for node in names(1, 18_000)[::9]]
    switch = replace(finding(Kind.SWITCH, "leaf9", names(19_001, 19_032)), confirmed=False)
    store(diagnosis_with(20_000, [*slow, switch]))
    shown = page()
    assert len(shown.source) < 2_000_000
    assert "switch leaf9" in shown["findings"] and "And 1,681 more." in shown["findings"]
    assert shown.source.count("<i></i>") == 20_000 - 2000 - 32
