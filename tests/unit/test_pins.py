"""`pin`: its lines work when pasted, and hold later runs to the figures."""

import tomllib

import pytest

from hpcconsole.diagnosis.pinning import Point, Sample, points
from hpcconsole.readers.metrics import Series

TESTS = """
[tests.cards]
matrix.threads = [1, 2, 3]
command = '''
((threads < 3)) || { echo "gpu0 1 5"; exit 1; }
for size in 1 1024; do
    echo "gpu0 $size $((size * threads * 100))"
    [[ -e HERE/lost ]] || echo "gpu1 $size $((size * threads * $(cat HERE/gpu1)))"
done
'''
metrics.rate = { pattern = '^(?P<series>\\S+) (?P<size>\\d+) (?P<value>\\d+)', better = "higher" }

[tests.chain]
[[tests.chain.stages]]
name = "Main-run"
command = "echo took $(cat HERE/took)"
metrics.time = { pattern = 'took (.+)', better = "lower", min = 1 }

[tests."my.plain"]
command = "echo took $(cat HERE/took)"
metrics.time = { pattern = 'took (.+)', better = "lower", unit = "s" }
"""


@pytest.fixture
def pinned(user):
    user.define(TESTS)
    user.write("gpu1", "50")
    user.write("took", "20")
    user("run", "cards", "chain", "my.plain", status=1)
    return user


def failures(user):
    user("run", "cards:threads=1", "cards:threads=2", "chain", "my.plain", status=None)
    return {case: row["reason"] for case, row in user.results().items() if row["reason"]}


def test_a_file_of_pins_holds_each_parameter_series_size_and_stage(pinned):
    done = pinned("pin", "-o", "config/hpcconsole/tests/pins.toml")
    assert "Left out: 1 case that did not pass." in done.stderr
    assert failures(pinned) == {}
    warning = "none of its references is for cards:threads=3."
    assert warning in pinned("run", "cards", "--dry-run").stderr
    pinned.write("gpu1", "45")
    pinned.write("took", "22")
    assert failures(pinned) == {
        "cards:threads=1": "rate (gpu1) is 45 at size 1, below the minimum of 47.5",
        "cards:threads=2": "rate (gpu1) is 90 at size 1, below the minimum of 95",
        "chain": "stage Main-run: time is 22, above the maximum of 21",
        "my.plain": "time is 22 s, above the maximum of 21",
    }
    pinned.write("lost", "")
    pinned.write("took", "0.5")
    found = failures(pinned)
    assert "metric rate (gpu1) is missing at size 1" in found["cards:threads=1"]
    assert "below the minimum of 1" in found["chain"]  # its own limit still holds


def test_the_lines_can_be_pasted_under_the_test_and_never_overwrite_it(pinned):
    text = pinned("pin", "--tolerance", "10%").stdout
    lines = text.partition('[tests."my.plain"]\n')[2]
    assert (
        lines
        == 'on.test.metrics.time.reference = 20  # s\non.test.metrics.time.tolerance = "10%"\n'
    )
    own = pinned.define(TESTS + lines)
    assert "holds more than references" in pinned("pin", "-o", own, status=2).stderr
    pinned.write("took", "23")
    assert pinned.verdict("my.plain") == ("failed", "time is 23 s, above the maximum of 22")
    assert "No sound case" in pinned("pin", status=2).stderr


def test_a_built_in_can_be_pinned_with_no_config(user):
    (user.home / "config/hpcconsole/config.toml").unlink()
    flags = ["--scheduler", "local", "--workdir", user.workdir]
    user("run", "smoke.io", *flags)
    text = user("pin").stdout
    assert list(tomllib.loads(text)["tests"]) == ["smoke.io"]
    done = user("list", "--explain", "--tests", user.write("pins.toml", text), *flags)
    assert (".reference" in done.stdout, done.stderr) == (True, "")


def sample(node, hardware="", **values):
    series = [Series.of("rate", [v], better="higher", series=name) for name, v in values.items()]
    return Sample(series, (node,), hardware)


def test_the_slowest_hardware_gives_the_reference_and_its_spread_the_tolerance():
    samples = [sample(f"n{value}", "old", x=value) for value in (90, 100, 104)]
    samples += [sample(f"m{number}", "new", x=300, y=200) for number in range(9)]
    assert points(samples) == [Point("x", None, 100, 0.15), Point(None, None, 200, 0)]


def test_a_series_that_is_named_after_a_node_is_not_demanded_of_the_next():
    assert points([sample("n1", n1=5)]) == [Point(None, None, 5, 0)]
