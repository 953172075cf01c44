import random
from itertools import pairwise

import pytest

from hpcconsole.readers import lines, search
from hpcconsole.readers.reading import Reading


@pytest.fixture
def judge(loaded):
    def faults(checks, *chunks):
        reading = Reading(loaded(f"[tests.a]\ncommand = 'x'\n{checks}").tests["a"].first)
        for chunk in chunks:
            reading.feed(0, "stdout", chunk)
        reading.feed(0, "stdout", b"", last=True)
        return (
            [reading.obstacle] if reading.obstacle else [fault.reason for fault in reading.faults()]
        )

    return faults


@pytest.mark.parametrize(
    ("bounds", "output", "fault"),
    [
        ("min = 5", "v 5\nv 9", None),
        ("min = 5", "v 9\nv 4.5\nv 9", "m is 4.5, below the minimum of 5"),
        ("max = 5", "v 5.1", "m is 5.1, above the maximum of 5"),
        ("reference = 100, tolerance = '10%'", "v 90\nv 110", None),
        ("reference = 100, tolerance = 0.1", "v 111", "m is 111, above the maximum of 110"),
        ("reference = 100, tolerance = 0.1, better = 'higher'", "v 200", None),
        ("min = 5", "v nan", "m is nan, not finite"),
        ("unit = 's'", "v inf", "m is inf s, not finite"),
        ("min = 5", "v 1,5", 'm is not a number in "v 1,5"'),
        ("min = 5", "nothing", r"metric m is missing: no stdout line matches '^v (\S+)'"),
    ],
)
def test_every_match_of_a_metric_must_meet_its_bounds(judge, bounds, output, fault):
    checks = rf"metrics.m = {{ pattern = '^v (\S+)', {bounds} }}"
    assert judge(checks, output.encode()) == [fault] * bool(fault)


def test_a_bound_can_hold_one_size_of_a_curve(judge):
    checks = r"metrics.m = { pattern = '(?P<size>\S+) (?P<value>\S+)', size = '1K', max = 2 }"
    assert judge(checks, b"1024 1\n2K 9\n") == []
    assert judge(checks, b"1K 3\n") == ["m is 3 at size 1K, above the maximum of 2"]
    assert judge(checks, b"2K 1\n") == ["metric m is missing at size 1K"]


def test_patterns_match_within_a_line_however_the_output_is_chunked(judge):
    checks = r"expect = { stdout = ['^né$', '^done$'], not_stdout = ['one\stwo', '^bad$'] }"
    output = b"one\ntwo\r\n\xff\x00\nn\xc3\xa9\r\n\x1b[32mdone\x1b[0m"
    chance = random.Random(1)
    for _ in range(40):
        cuts = [0, *sorted(chance.sample(range(len(output)), 6)), len(output)]
        assert judge(checks, *(output[a:b] for a, b in pairwise(cuts))) == []
    assert "matches '^bad$'" in judge(checks, output, b"\nbad\n")[0]


def test_a_long_line_is_judged_in_one_piece(judge):
    line = [b"START", *[b"a" * (1 << 20)] * 15, b"END"]
    assert "matches 'START.*END'" in judge("expect.not_stdout = 'START.*END'", *line)[0]
    assert judge(r"expect = { stdout = '^STARTa+END$', not_stdout = '\w+ failed' }", *line) == []


@pytest.mark.parametrize("end", [b"", b"a" * 100 + b"\n"])
def test_a_line_past_the_limit_is_never_a_pass(judge, end):
    line = [b"OK\n", b"a" * (lines.LONGEST - 50), end or b"a" * 100]
    assert "longer than the limit" in judge("expect.not_stdout = 'x'", *line)[0]
    assert judge("expect.stdout = 'OK'", *line) == []  # that one was settled before it


@pytest.mark.parametrize(
    ("checks", "output"),
    [
        (r"expect.not_stdout = '\w+\s(x|y)'", b"a" * 300_000 + b"! x"),
        (r"expect.stdout = '^(a|aa)+\d$'", b"a" * 80),
        (
            r"metrics.m.pattern = '^(?:a|aa)+(1)$'",
            b"".join(b"a" * 22 + b"-%xa1\n" % n for n in range(20_000)),
        ),
    ],
    ids=["quadratic", "exponential", "many slow lines"],
)
def test_a_pattern_that_takes_too_long_is_given_up_by_name(judge, monkeypatch, checks, output):
    monkeypatch.setattr(search, "SECONDS", 0.1)
    (obstacle,) = judge(checks, output)
    assert f"could not be judged: the pattern {checks.partition('= ')[2]} took over" in obstacle


@pytest.mark.parametrize(
    ("printed", "step"),
    [("1.00", 0.01), ("466", 1), ("8.8490e+03", 0.1), ("2 2.25 2.5", 0.01), ("1e-3", 0.001)],
)
def test_a_metric_knows_its_last_printed_digit(loaded, printed, step):
    spec = loaded("[tests.a]\ncommand = 'x'\nmetrics.m.pattern = '(\\S+)'").tests["a"].first
    reading = Reading(spec)
    reading.feed(0, "stdout", printed.encode(), last=True)
    assert [series.step for series in reading.series()] == [step]
