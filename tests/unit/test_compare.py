"""Two runs compared. The values are synthetic."""

import random

import pytest

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.comparing.changes import CaseResult, RunResults
from hpcconsole.diagnosis.comparing.compare import compare
from hpcconsole.diagnosis.comparing.values import Values
from hpcconsole.diagnosis.results import (
    Diagnosis,
    Finding,
    Kind,
    NodeVerdict,
    Standing,
    Symptom,
    Why,
)
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.readers.metrics import Series


def rate(*values, sizes=(), better="higher", step=0.001, metric="rate"):
    return Series("", metric, "", better, list(sizes), list(values), step)


def swept(nodes, *metrics, status=Status.PASSED, cause=None, **more):
    names, verdict = tuple(nodes.split(",")), Verdict(status, cause)
    return CaseResult(f"t@{nodes}", "t", names, status, verdict, swept=True, **more), metrics


def lone(*metrics, status=Status.PASSED):
    return [(CaseResult("t", "t", (), status), metrics)]


def results(cases, diagnosis=None):
    values = Values.of(metrics for _, metrics in cases)
    return RunResults([case for case, _ in cases], values, diagnosis)


def sweep(speeds, chance, noise=0.005, kinds=None):
    return [
        swept(f"n{n}", rate(speed * chance.gauss(1, noise)), hardware=ord(kinds[n]) if kinds else 0)
        for n, speed in enumerate(speeds)
    ]


def changes(old, new, threshold=None):
    found = compare(results(old), results(new), threshold).changes
    return [(c.kind, f"median of {len(c.nodes)}" if c.of_median else c.case) for c in found]


def test_a_lost_dimm_shows_among_quiet_nodes_unless_the_threshold_is_higher():
    chance = random.Random(1)
    old, new = sweep([100] * 200, chance), sweep([100] * 199 + [93], chance)
    assert changes(old, new) == [("worse", "t@n199")]
    assert changes(old, new, threshold=0.1) == []


def test_a_whole_machine_that_slowed_is_one_change_and_hides_no_node():
    chance = random.Random(1)
    old, new = sweep([100] * 200, chance, 0.02), sweep([80] * 199 + [50], chance, 0.02)
    assert changes(old, new) == [("worse", "median of 200"), ("worse", "t@n199")]


def test_one_of_two_kinds_that_slowed_is_a_change_of_that_kind():
    chance, kinds = random.Random(1), "aaaaabbbbb"
    old = sweep([1000] * 5 + [4000] * 5, chance, kinds=kinds)
    new = sweep([600] * 5 + [4000] * 5, chance, kinds=kinds)
    assert changes(old, new) == [("worse", "median of 5")]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([100] * 10, [85] * 5 + [100] * 5),
        ([1000] * 5 + [4000] * 5, [600] * 5 + [4000] * 5),
        ([100] * 16, [70] * 10 + [100] * 6),
        ([100] * 30, [60] * 10 + [80] * 10 + [100] * 10),
    ],
)
def test_a_large_part_of_like_nodes_that_slowed_is_not_taken_for_noise(seed, before, after):
    chance = random.Random(seed)
    slowed = [("worse", f"t@n{n}") for n, speed in enumerate(after) if speed < before[n]]
    assert changes(sweep(before, chance), sweep(after, chance)) == slowed


@pytest.mark.parametrize("nodes", [2, 5, 8, 30, 300])
@pytest.mark.parametrize("noise", [0.001, 0.01, 0.02])
def test_noise_alone_is_seldom_a_change(nodes, noise):
    chance = random.Random(nodes)
    speeds = [chance.gauss(100, 1) for _ in range(nodes)]
    runs = ((sweep(speeds, chance, noise), sweep(speeds, chance, noise)) for _ in range(100))
    assert sum(any(kind == "worse" for kind, _ in changes(*pair)) for pair in runs) <= 3


def test_a_hiccup_that_retests_cleared_is_no_change():
    old = [swept(f"n{n}", rate(100)) for n in range(6)]
    assert changes(old, [swept("n0", rate(70), cleared=True), *old[1:]]) == []


@pytest.mark.parametrize(
    ("old", "new", "step", "worse"),
    [
        (1, 2, 0.01, True),
        (1, 2, 1, True),
        (0.2, 0.3, 0, True),
        (0.07, 0.08, 0.01, False),
        (0.07, 0.08, 0.0001, True),
        (0, 900, 1, True),
        (100, 110, 1, True),
        (100, 109, 1, False),
    ],
)
def test_rounding_is_no_change_and_hides_no_doubling(old, new, step, worse):
    before, now = (lone(rate(value, better="lower", step=step)) for value in (old, new))
    assert changes(before, now) == ([("worse", "t")] if worse else [])


def test_a_curve_must_move_at_three_sizes_in_a_row():
    sizes = [1, 2, 4, 8]
    old = lone(rate(10, 20, 40, 80, sizes=sizes))
    assert changes(old, lone(rate(10, 10, 40, 80, sizes=sizes))) == [("isolated", "t")]
    assert changes(old, lone(rate(10, 10, 20, 40, sizes=sizes))) == [("worse", "t")] * 3


def test_one_slow_value_of_eight_is_a_change_and_all_eight_are_one():
    old = lone(rate(*[100] * 8))
    assert changes(old, lone(rate(*[100] * 7, 50))) == [("worse", "t")]
    assert changes(old, lone(rate(*[50] * 8))) == [("worse", "t")]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ([rate(1), rate(1, metric="other")], [rate(1)]),
        ([rate(1, 2, sizes=[1, 2])], [rate(1, sizes=[1])]),
        ([rate(*[1] * 8)], [rate(*[1] * 7)]),
        ([rate(1)], [rate(float("nan"))]),
        ([rate(1)], [rate(1)._replace(unit="GB/s")]),
    ],
)
def test_what_is_no_longer_measured_is_a_change(before, now):
    assert changes(lone(*before), lone(*now)) == [("not measured now", "t")]


@pytest.mark.parametrize(
    ("before", "now", "kind"),
    [
        ("passed", "failed", "new failure"),
        ("passed", "error", "new failure"),
        ("error", "failed", "new failure"),
        ("passed", "skipped", "not run now"),
        ("passed", "cancelled", "not run now"),
        ("failed", "skipped", "not run now"),
        ("failed", "error", "not run now"),
        ("failed", "passed", "fixed"),
        ("failed", "failed", None),
    ],
)
def test_a_change_of_status(before, now, kind):
    found = changes(lone(status=Status(before)), lone(status=Status(now)))
    assert found == ([(kind, "t")] if kind else [])


def test_a_node_that_is_drained_or_left_out_is_lost_coverage():
    old = [swept("n1"), swept("n2"), swept("n3")]
    drained = swept("n2", status=Status.ERROR, cause=causes.NodeUnusable("n2", "drained"))
    assert set(changes(old, [old[0], drained])) == {
        ("not run now", "t@n2"),
        ("not run now", "t@n3"),
    }


def test_cases_that_ran_neither_time_are_not_compared():
    skipped = results(lone(status=Status.SKIPPED))
    assert compare(skipped, skipped).compared == 0


def pairs(steps, slow=()):
    names = [(f"n{n}", f"n{(n + step) % 12}") for step in steps for n in range(12)]
    return [swept(",".join(pair), rate(50 if set(pair) & set(slow) else 100)) for pair in names]


def test_sweeps_with_other_pairs_are_compared_by_node():
    assert changes(pairs([1, 2]), pairs([3, 4])) == []
    assert changes(pairs([1, 2]), pairs([3, 4], slow=["n5"])) == [("worse", "t@n5")]
    assert {kind for kind, _ in changes(pairs([1, 2]), pairs([3]))} == {"not run now"}


def test_a_pair_is_the_same_with_either_node_first():
    assert changes([swept("a,b", rate(100))], [swept("b,a", rate(50))]) == [("worse", "t@b,a")]


def test_a_new_finding_and_a_node_that_is_no_longer_judged_are_regressions():
    cases = [swept("n1"), swept("n2")]
    slow = Finding(Kind.NODE, "n1", ("n1",), "t", Symptom.SLOW, confirmed=True)
    sound = Diagnosis((Standing(NodeVerdict.GOOD, Why.PASSED, ("n1", "n2")),))
    bad = Standing(NodeVerdict.BAD, Why.FINDING, ("n1",), finding=0)
    worse = Diagnosis((bad, Standing(NodeVerdict.UNJUDGED, Why.NO_PEERS, ("n2",))), (slow,))

    def kinds(old, new):
        found = compare(results(cases, old), results(cases, new)).changes
        return [(change.kind, change.nodes) for change in found]

    assert kinds(sound, worse) == [("new finding", ("n1",)), ("not judged now", ("n2",))]
    assert kinds(worse, sound) == [("fixed", ("n1",))]
    assert kinds(worse, worse) == []
