"""A metric in one line."""

from types import SimpleNamespace

from hpcconsole.readers.metrics import MOST_VALUES, Series
from hpcconsole.readers.programs.measured import Measured
from hpcconsole.reports.summary import figure, measured


def test_a_curve_gives_its_best_point_and_its_ends():
    curve = Series.of("bw", [2, 900, 40], unit="MB/s", better="higher", sizes=[1, 1024, 1 << 20])
    assert figure(curve) == "bw 900 MB/s at size 1K, 2 at 1, 40 at 1M"


def test_the_best_repeat_or_device_does_not_speak_for_the_worst():
    assert figure(Series.of("t", [3, 1, 2], unit="s", better="lower")) == "t 1 s to 3 in 3 values"
    gpus = [Series.of("bw", [v], better="higher", series=f"gpu{n}") for n, v in enumerate([9, 4])]
    assert measured(SimpleNamespace(metrics=gpus)) == "bw 4 (gpu1, the worst of 2)"


def test_a_reader_counts_the_values_that_it_does_not_keep():
    found = Measured()
    for _ in range(MOST_VALUES + 2):
        found.add("rate", 1.0, "")
    assert [(len(each.values), each.dropped) for each in found.series()] == [(MOST_VALUES, 2)]


def test_run_show_and_export_say_that_a_metric_was_cut(user):
    user.define("[tests.a]\ncommand = 'seq 100005'\nmetrics.n = { pattern = '^(\\d+)$' }")
    said = "a: n was cut to its first 100,000 values, and 5 more are not kept."
    for words in (["run", "a"], ["show"], ["export"]):
        result = user(*words)
        assert said in result.stdout + result.stderr
