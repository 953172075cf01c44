"""Comparison with the runs before: fitted thresholds and drift. The values are synthetic."""

import json
import random

import pytest

from hpcconsole.diagnosis.comparing.changes import Night
from hpcconsole.diagnosis.comparing.compare import compare
from hpcconsole.diagnosis.status import Status
from hpcconsole.store import folders
from tests.sim import nights
from tests.support.nights import FAILED, store_night
from tests.unit.test_compare import lone, rate, results, sweep

UNSEEN = 5_000_000
"""The rules were tuned on seeds under 10,000."""


def found(runs, threshold=None):
    """Between the last two, with all before the last as its history."""
    *earlier, new = map(results, runs)
    history = [Night("\n".join(c.id for c in run.cases), run.values) for run in earlier[::-1]]
    return compare(earlier[-1], new, threshold, history).changes


def kinds(levels, noise=0.002, threshold=None, **series):
    chance = random.Random(1)
    runs = [lone(rate(level * chance.gauss(1, noise), **series)) for level in levels]
    return [change.kind for change in found(runs, threshold)]


def sliding(nights, a_night=0.005):
    return [100 * (1 - a_night) ** night for night in range(nights)]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([100] * 10 + [97], ["worse"]),
        ([100] * 10 + [103], ["better"]),
        ([100] * 10 + [98.7], []),
        ([100] * 4 + [97], []),
        ([100] * 4 + [85], ["worse"]),
        ([100] * 5 + [50] + [100] * 4 + [97], ["worse"]),
        ([100] * 10 + [70] * 3 + [100] * 10 + [97], ["worse"]),
        ([80] * 10 + [100] * 10 + [97], ["worse"]),
        ([100] * 10 + [90, 90], []),
        ([100] * 10 + [90] * 12, []),
        ([100] * 10 + [50, 100], ["better"]),
        (sliding(15), ["drift"]),
        ([100] * 40 + sliding(15), ["drift"]),
        (sliding(60, 0.001), ["drift"]),
        ([*sliding(20)[:12], 50, *sliding(20)[13:]], ["drift"]),
        (sliding(15, 0.04), ["drift"]),
        (sliding(15)[::-1], []),
        (sliding(15, 0.001), []),
        (sliding(15) + sliding(15)[-1:] * 20, []),
        ([*sliding(15), 100], ["better"]),
    ],
)
def test_a_steady_metric(levels, expected):
    assert kinds(levels) == expected


def test_a_time_drifts_upwards():
    assert kinds(sliding(15)[::-1], better="lower") == ["drift"]
    assert kinds(sliding(15), better="lower") == []


def test_a_noisy_metric_is_quiet_but_not_blind():
    assert [kinds([100] * nights, noise=0.07) for nights in range(10, 40)] == [[]] * 30
    assert kinds([100] * 20 + [50], noise=0.07) == ["worse"]


def test_a_given_threshold_replaces_the_fitted_one_and_the_least_drift():
    assert kinds([100] * 10 + [97], threshold=0.05) == []
    assert kinds(sliding(15), threshold=0.1) == []
    assert kinds(sliding(30), threshold=0.1) == ["drift"]


def test_one_step_of_the_last_digit_is_no_change_however_steady():
    assert kinds([0.2] * 20 + [0.19], noise=0, step=0.01) == []


@pytest.mark.parametrize("odd", [0, -1, 1e300, 1e-300, float("inf"), float("nan")])
def test_an_odd_figure_in_the_history_hides_nothing(odd):
    assert kinds([100] * 6 + [odd] + [100] * 6 + [97]) == ["worse"]


def test_a_curve_is_fitted_size_by_size_though_its_sizes_have_changed():
    wide = [lone(rate(5, 10, 20, 40, 80, sizes=[0, 1, 2, 4, 8]))] * 6
    old = [*wide, lone(rate(10, 20, 40, 80, sizes=[1, 2, 4, 8]))]
    assert found([*old, lone(rate(10, 19, 40, 80, sizes=[1, 2, 4, 8]))]) == []
    changes = found([*old, lone(rate(10, 19, 38, 76, sizes=[1, 2, 4, 8]))])
    assert [(c.kind, c.size, c.old) for c in changes] == [("worse", n, 10 * n) for n in (2, 4, 8)]


def test_a_loss_does_not_hide_behind_a_night_on_which_the_case_did_not_run():
    runs = [lone(rate(100))] * 8 + [lone(status=Status.SKIPPED), lone(rate(90))]
    (change,) = found(runs)
    assert (change.kind, round(change.old), change.from_earlier_run) == ("worse", 100, True)


@pytest.mark.parametrize(("levels", "kind"), [([100] * 15 + [96], "worse"), (sliding(20), "drift")])
def test_a_whole_machine_is_one_change_and_one_node_is_its_own(levels, kind):
    chance = random.Random(1)
    machine = found([sweep([level] * 50, chance, 0.003) for level in levels])
    assert [(change.kind, len(change.nodes)) for change in machine] == [(kind, 50)]
    one = found([sweep([level] + [100] * 49, chance, 0.003) for level in levels])
    assert [(change.kind, change.nodes) for change in one] == [(kind, ("n0",))]


def test_the_sieves_for_many_figures_lose_no_fault():
    chance, sizes = random.Random(1), list(range(25))

    def night(first, second):
        levels = [first, second] + [100] * 398
        curves = [rate(*(chance.gauss(at, 0.2) for _ in sizes), sizes=sizes) for at in levels]
        return lone(*(curve._replace(series=str(n)) for n, curve in enumerate(curves)))

    runs = list(map(night, [100] * 15 + [97], sliding(16)))
    assert {(c.kind, c.metric) for c in found(runs)} == {
        ("worse", "rate (0)"),
        ("drift", "rate (1)"),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "earlier", "most_alarms", "least_found"),
    [
        ("normal", 10, 0.07, 0.8),
        ("normal", 30, 0.05, 0.97),
        ("heavy tails", 30, 0.17, 0.97),
        ("wandering", 30, 0.12, 0.97),
    ],
)
def test_its_rates_with_hundreds_of_metrics_a_night(noise, earlier, most_alarms, least_found):
    seeds = range(UNSEEN, UNSEEN + 150)
    assert nights.false_alarms(seeds, earlier, noise).share <= most_alarms
    assert nights.losses_found(seeds[:20], earlier, noise).share >= least_found
    assert nights.losses_found(seeds[:20], earlier, noise, bad_night=True).share >= least_found
    assert nights.drifts_found(seeds[:20], earlier, noise).share >= least_found


def test_the_command_fits_to_the_stored_runs_of_that_cluster(user):
    for level in sliding(12):
        store_night({"steady": 100, "slides": level, "broken": FAILED})
        store_night({"steady": level * 3 % 7 + 50}, cluster="other")
    store_night({"steady": 97, "slides": 94, "broken": FAILED})
    text = user("compare", "previous", "--quiet", status=1).stdout
    assert "100 -> 97 MB/s (-3.0%)" in text and "-> 94 MB/s (-5.5%) over 13 runs" in text
    assert "For 2 of 2 metrics, the threshold is fitted" in text
    damaged, lost = user.runs()[0:4:2]
    (damaged / "values.index").write_bytes(b"\0" * 100)
    (lost / "journal-1.jsonl").write_text("damaged\n")
    document = json.loads(user("compare", "previous", "--json", status=1).stdout)
    changes = [(each["kind"], each["case"], each["runs"]) for each in document["changes"]]
    assert changes == [("worse", "steady", None), ("drift", "slides", 12)]


def test_a_rerun_after_a_comparison_shows_in_the_next(user):
    user.define("[tests.a]\ncommand = '[ ! -e HERE/broken ]'")
    user("run", "a")
    broken = user.write("broken", "")
    user("run", "a", status=1)
    assert "new failure" in user("compare", "previous", status=1).stdout
    assert (folders.root() / user.runs()[-1].name / "values.index").exists()
    broken.unlink()
    user("rerun")
    assert user("compare", "previous", "--quiet").stdout == ""
