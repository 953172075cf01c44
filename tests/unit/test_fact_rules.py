"""Which facts and counters make findings, and which never do."""

import pytest

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.evidence import Outcome, Sweep, Trial
from hpcconsole.diagnosis.hardware import Hardware
from hpcconsole.diagnosis.judge import judge
from hpcconsole.diagnosis.results import Note, Remark
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.readers.facts import Compare, Facts, Rise, Rule, Sheet
from hpcconsole.readers.metrics import Series
from hpcconsole.reports.findings.evidence import evidence
from hpcconsole.reports.findings.notes import remark
from hpcconsole.store.sheets import against_sheets

SAME = Rule()
PORT = Rule(best="active")
MEMORY = Rule(tolerance=0.015, best="highest")


def trials_with(rules, each_nodes_values):
    """Stored as a run stores them."""
    sheets, trials = [], []
    for number, values in enumerate(each_nodes_values, 1):
        sheet = Sheet(rules, {name: value for name, value in values.items() if value is not None})
        if kept := against_sheets(sheets, sheet):
            facts = Facts(sheets[kept.sheet], kept.own)
        else:
            sheets.append(sheet)
            facts = Facts(sheet)
        assert facts.values() == sheet.values
        trials.append(Trial(f"f@n{number}", "f", (f"n{number}",), Outcome.PASSED, facts=facts))
    return trials


def judged(trials):
    hardware = {trial.nodes[0]: Hardware(cores=4) for trial in trials}
    return judge(Sweep(trials, hardware, may_retest=False))[0]


def letters(diagnosis):
    """Each node's verdict: good, Bad, suspect, untested, or ~ for unjudged."""
    standings = diagnosis.by_node()
    spelled = {"good": ".", "bad": "B", "suspect": "s", "untested": "u", "unjudged": "~"}
    return "".join(spelled[standings[f"n{n + 1}"].verdict] for n in range(len(standings)))


@pytest.mark.parametrize(
    ("rule", "values", "verdicts"),
    [
        (SAME, "a a b a", "..B."),
        (SAME, "a a b", "..B"),
        (SAME, "a b", "ss"),
        (SAME, "a b a b", "ssss"),
        (SAME, "a a a b b", "...ss"),
        (SAME, "a b c d e", "....."),
        (SAME, "a", "~"),
        (SAME, "a a - a", "..B."),
        (SAME, "- - a -", "...."),
        (SAME, "a -", ".."),
        (SAME, "a a unreadable", "..u"),
        (SAME, "unreadable unreadable", ".."),
        (Rule(compare=Compare.NEVER), "a a b a", "...."),
        (Rule(compare=Compare.KIND), "a a a a b b", "......"),
        (Rule(equals="no"), "no yes", ".B"),
        (Rule(equals="no"), "yes yes no", "BB."),
        (Rule(equals="no"), "yes yes yes", "sss"),
        (Rule(equals="no"), "unreadable unreadable", "uu"),
        (PORT, "active down active", ".B."),
        (PORT, "down down down", "..."),
        (PORT, "down down active down", "...."),
        (PORT, "down down down down active active", "ssss.."),
        (PORT, "active down", ".s"),
        (PORT, "down " * 18 + "active active", "s" * 18 + ".."),
        (MEMORY, "503.1 503.5 503.2 503.9 502.8", "....."),
        (MEMORY, "503.1 503.5 487.2 503.9 502.8", "..B.."),
        (MEMORY, "503.1 503.5 540.0 503.9 502.8", "....."),
        (Rule(tolerance=0.02), "512GiB 512MiB 512GiB", ".B."),
        (Rule(tolerance=0.02), "1TiB 1,023GiB 1TiB", "..."),
        (Rule(tolerance=0.02), "5W 5V 5W", ".B."),
        (Rule(tolerance=0.02), "1s 995ms 1s", "..."),
        *(
            (Rule(best="highest"), values, verdicts)
            for high, low in [
                ("3.8TB", "960GB"),
                ("1.5T", "900G"),
                ("1Gb/s", "100Mb/s"),
                ("2.5GHz", "2.25GHz"),
                ("2.10", "2.9"),
                ("2.11.0", "2.9.4"),
                ("6.1.0-28", "6.1.0-9"),
                ("x16", "x8"),
            ]
            for values, verdicts in [
                (f"{high} {low} {high}", ".B."),
                (f"{low} {high} {low}", "..."),
            ]
        ),
        (Rule(best="highest"), "2.11 2.9 2.11", ".B."),
    ],
)
def test_one_fact(rule, values, verdicts):
    each = [{"x": None if value == "-" else value} for value in values.split()]
    assert letters(judged(trials_with({"x": rule}, each))) == verdicts


def test_most_nodes_behind_a_single_one_get_a_note():
    each = [
        {"port": "active" if n == 3 else "down", "own": "x" if n == 3 else None} for n in range(6)
    ]
    found = judged(trials_with({"port": PORT, "own": SAME}, each))
    (note,) = found.notes
    assert (letters(found), note.nodes) == ("......", ("n1", "n2", "n3", "n5", "n6"))
    assert "does better than these in port. " in remark(note)


def test_a_test_whose_program_is_missing_was_not_tested():
    def said(cause):
        return remark(Note(Remark.NOT_MEANT, "burn", ("n1",), cause=Verdict(Status.SKIPPED, cause)))

    assert said(causes.CalledSkip("no gpu_burn")) == "burn was not tested: no gpu_burn"
    assert said(causes.NodeLacks("", "a GPU")).startswith("burn does not apply")


def test_a_whole_batch_on_other_firmware_is_one_finding():
    found = judged(trials_with({"bios": SAME}, [{"bios": str(n % 5 == 0)} for n in range(400)]))
    assert [(each.kind, len(each.nodes)) for each in found.findings] == [("group", 80)]


def test_a_device_that_is_gone_is_said_once():
    rules = dict.fromkeys(("ecc", "power"), Rule(of_device=True))
    whole = {"ecc[gpu0]": "on", "power[gpu0]": "700 W"}
    (finding,) = judged(trials_with(rules, [whole, whole, whole, {}])).findings
    assert finding.name == "n4/gpu0"
    assert evidence(finding) == "It alone has no ecc[gpu0], where 3 like nodes have 'on'."


def test_nodes_that_lost_their_gpus_are_not_another_model():
    rules = {"product": Rule(compare=Compare.KIND), "model": Rule(compare=Compare.KIND)}
    whole = {"product": "R760", "model[gpu0]": "H100"}
    assert letters(judged(trials_with(rules, [whole] * 4 + [{"product": "R760"}] * 2))) == "....BB"


def test_a_slow_group_is_explained_by_what_it_shares_and_not_by_what_good_nodes_have_too():
    facts = [{"bios": "old" if n < 10 else "new", "os": str(n % 2)} for n in range(24)]
    trials = trials_with({"bios": SAME, "os": SAME}, facts)
    for n in range(24):
        rate = Series.of("rate", [(700 if n < 10 else 1000) + n % 3], better="higher")
        trials.append(Trial(f"t@n{n + 1}", "t", (f"n{n + 1}",), Outcome.PASSED, [rate]))
    (slow,) = (each for each in judged(trials).findings if each.test == "t")
    assert evidence(slow).endswith("They have bios 'old', where 14 like nodes have 'new'.")
    assert len(slow.oddities) == 1


@pytest.mark.parametrize(
    ("label", "rising", "verdicts"),
    [
        ("memory_uncorrected[mc0]", 1, "B......."),
        ("memory_corrected[mc0]", 1, "s......."),
        ("adapters_lost[mlx5_1]", 1, "B......."),
        ("gpus_lost", 1, "B......."),
        ("link_downed[mlx5_0:1]", 2, "BB......"),
        ("link_downed[mlx5_0:1]", 6, "ssssss.."),
    ],
)
def test_rises(label, rising, verdicts):
    trials = [Trial(f"t@n{n}", "t", (f"n{n}",), Outcome.PASSED, job=str(n)) for n in range(1, 9)]
    for trial in trials[:rising]:
        trial.rises = [Rise(label, 0, 2)]
    assert letters(judged(trials)) == verdicts
