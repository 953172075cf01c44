import random
import re
import warnings
from types import SimpleNamespace

import pytest

from hpcconsole.base.pattern import compiled, required_text
from hpcconsole.readers import search
from hpcconsole.readers.metrics import finest_step
from hpcconsole.readers.pattern_tree import longest_harmless
from hpcconsole.readers.search import Searchable

PARTS = [
    *"aab1e #-^$.|*+?{},",
    *("{0}", "{,2}", "{1}", "{1,}", "{,}", "{e}", "{e<=1}", "{1e}", "{}", r"\{", r"\\"),
    *("(?#x)", "(?!b)", "(?<=a)", "(a|b)", "(?:a b)", r"\b", r"\w", r"\s", "[ab]", "[{e}]", "[^a]"),
]


def found(pattern, lines):
    text = "".join(f"{line}\n" for line in lines)
    return [(match.string, match.span()) for match in Searchable(text).matches(pattern)]


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"^Triad:\s+([\d.]+)", "Triad:"),
        ("ERROR", "ERROR"),
        ("colou?r", "colo"),
        ("ERROR|FATAL", ""),
        ("(?i)error", ""),
        ("error(?i)", ""),
        ("ab(?#note)*", "a"),
    ],
)
def test_the_opening_is_what_a_match_cannot_do_without(pattern, text):
    assert required_text(pattern) == text


@pytest.mark.parametrize("start", ["", "^"])
def test_a_pattern_finds_what_it_finds_in_pythons_re(start):
    chance, spared = random.Random(5), 0
    for _ in range(8000):
        flags = chance.choice(["", "", "", "(?i)", "(?x)"])
        pattern = flags + start + "".join(chance.choices(PARTS, k=chance.randint(1, 6)))
        lines = ["".join(chance.choices("aaAb1e #-{}", k=chance.randint(0, 5))) for _ in range(3)]
        try:
            with warnings.catch_warnings(action="ignore"):
                wanted = [(m.string, m.span()) for ln in lines for m in re.finditer(pattern, ln)]
        except re.error:
            continue
        assert found(pattern, lines) == wanted, pattern
        spared += required_text(pattern) not in "\n".join(lines)
    assert spared > 100


@pytest.mark.parametrize(
    ("pattern", "least", "most"),
    [
        (r"(?P<size>\d+) (?P<value>\S+)", 100, 200),
        (r"^(?P<size>\d+) (?P<value>\S+)", 1000, 2000),
        (r"^a|(\d+) (\S+)", 100, 200),
        (".*.*.*.*.*.*.*x", 1, 10),
        ("(a|a)" * 30, -1, 0),
        ("(a+)+$", 0, 0),
        (r"(a*)\1b", 0, 0),
    ],
)
def test_only_a_line_that_cannot_take_long_is_searched_without_a_timeout(pattern, least, most):
    assert least <= longest_harmless(pattern) <= most


def test_an_empty_match_at_the_start_does_not_hide_the_next():
    assert found(r"^\d*?", ["12"]) == [("12", (0, 0)), ("12", (0, 1))]


@pytest.mark.parametrize(
    ("numbers", "step"),
    [
        (["1.5", "2.25", "3"], 0.01),
        (["1.5E-3", "1.5e2"], 0.0001),
        (["1.5e12", "2.5e13"], 1e11),
        (["nan", " 120"], 1),
        (["nan", "inf"], 0),
    ],
)
def test_a_series_has_the_finest_step_that_was_printed(numbers, step):
    assert finest_step(numbers) == step


def test_long_output_is_sifted_though_its_pattern_is_harmless(monkeypatch):
    pattern, text = "(?i)error|fail", "all is well\n" * 5000 + "an Error\n"
    assert len(text) < longest_harmless(pattern)
    monkeypatch.delattr(Searchable, "lines")  # which trying every line would need
    assert Searchable(text).first(pattern) == "an Error"


def test_a_class_as_grep_spells_it_means_what_it_does_there():
    assert Searchable("no digits\nrank 12\n").first("[[:digit:]]+$") == "rank 12"


def test_a_client_that_was_suspended_goes_on_where_it_was(monkeypatch):
    tries = []

    def suspended_once(line, timeout):
        tries.append(line)
        for number, match in enumerate(compiled(r"\d").finditer(line)):
            if number == 2 and len(tries) == 1:
                raise TimeoutError
            yield match

    engine = SimpleNamespace(finditer=suspended_once, pattern=r"(\d)+")
    monkeypatch.setattr(search, "compiled", lambda _: engine)
    assert [match[0] for match in Searchable("1234\n5\n").matches(r"\d")] == list("12345")
