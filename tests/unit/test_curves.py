import math
import random
import re
from decimal import Decimal

from hpcconsole.diagnosis.medians import middle_of
from hpcconsole.readers.metrics import Series
from hpcconsole.reports.curves import chart_of, trend_of
from hpcconsole.reports.scale import Scale


def measured(values, sizes):
    return [(f"case{n}", [Series("", "m", "", "", sizes, [v])]) for n, v in enumerate(values)]


def test_the_axis_fits_the_curves_that_are_drawn():
    chart = chart_of(measured([*range(1, 9), 10**6, 10**7], [64]), "m")
    assert (len(chart.curves), chart.left_out) == (8, 2)
    assert Scale(chart, most_ticks=5, log=False).high == 8


def test_single_numbers_are_all_drawn_side_by_side():
    chart = chart_of(measured(range(30), []), "m")
    assert (len(chart.curves[0].points), chart.left_out) == (30, 0)


def test_a_trend_follows_the_same_cases_through_every_run():
    for sizes in ([], [64]):
        cases = measured(range(12), sizes)
        chart = trend_of([(1, cases[::-1]), (2, cases[4:]), (3, cases)], "m", None)
        assert chart.left_out == 4
        assert [(curve.label, curve.points) for curve in chart.curves] == [
            (f"case{n}", dict.fromkeys((0, 2) if n < 4 else (0, 1, 2), n)) for n in range(8)
        ]


def test_cases_with_nothing_to_draw_crowd_out_no_other():
    cases = [*measured([math.nan] * 8, [64]), ("late", [Series("", "m", "", "", [64], [5])])]
    assert chart_of(cases, "m").curves[0] == ("late", {64: 5})
    assert trend_of([(1, cases)], "m", None).curves == [("late", {0: 5})]
    cases[:8] = measured(range(8), [32])
    assert trend_of([(1, cases)], "m", 64).curves == [("late", {0: 5})]


def test_an_overlay_of_many_cases_draws_pairs(user):
    user.define("""
        [tests.a]
        matrix.n = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
        command = "echo 1 $n"
        metrics.m.pattern = '(?P<size>.) (?P<value>.)'
    """)
    for name, words in {"old": (), "other": ("--set", "n=x"), "new": ()}.items():
        user("run", "a", "--name", name, *words, status=None)
    old = user.runs()[0].name
    legend = re.findall(r"(?m)^  \S (a:.*)", user("plot", "--with", "old").stdout)
    assert legend == [f"a:n={n}{where}" for n in range(4) for where in ("", f" in {old}")]
    assert "none of these cases" in user("plot", "--with", "other").stderr


def test_the_middle_of_two_printed_numbers_has_no_stray_digits():
    chance = random.Random(3)
    for _ in range(2000):
        pair = [Decimal(chance.randrange(10**9)) / 100 for _ in range(2)]
        assert middle_of(map(float, pair)) == float(sum(pair) / 2)
