import random
import re
import warnings

import pytest

from hpcconsole.results.patterns import Stretch, opening

PARTS = [*"aab1 #-^$.|*+?", "{0}", "{,2}", "{1}", "(?#x)", "(?i)", "(?!b)", "(a|b)", r"\b", "[ab]"]


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"^Triad:\s+([\d.]+)", "Triad:"),
        ("ERROR", "ERROR"),
        ("colou?r", "colo"),
        ("ERROR|FATAL", ""),
        ("(?i)error", ""),
        ("ab(?#note)*", "a"),
    ],
)
def test_the_opening_is_what_a_match_cannot_do_without(pattern, text):
    assert opening(pattern) == text


def test_passing_over_a_stretch_never_loses_a_match():
    chance, spared = random.Random(5), 0
    for _ in range(30_000):
        pattern = "".join(chance.choices(PARTS, k=chance.randint(1, 6)))
        lines = ["".join(chance.choices("aAb1 #-", k=chance.randint(0, 4))) for _ in range(2)]
        try:
            with warnings.catch_warnings(action="ignore"):
                wanted = [line for line in lines if re.search(pattern, line)]
        except re.error:
            continue
        assert list(Stretch(lines).matching(pattern)) == wanted, pattern
        spared += opening(pattern) not in "\n".join(lines)
    assert spared > 1000
