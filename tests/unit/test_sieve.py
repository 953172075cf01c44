"""In a long output, most lines are never tried. That must change no match."""

import os
import random
import sys

import pytest

from hpcconsole.base.pattern import compiled
from hpcconsole.readers import clues, search, sieve
from hpcconsole.readers.search import Searchable, TooSlow
from hpcconsole.readers.sieve import Sieve

ROUNDS = int(os.environ.get("HPCCONSOLE_TEST_PATTERNS", 1200))
CHARACTERS = [
    *"aaabbKsi0017  -.#?é]}",
    *(r"\d", r"\d", r"\s", r"\w", r"\S", r"\D", r"\W", r"\.", r"\t", r"\n", r"\x41", r"\?", r"\{"),
    *("[ab]", "[Aa]", "[^a]", "[0-9]", "[1-9]", r"[\d.]", r"[-+]", "[a-c]", "[]a]", r"[\s\S]"),
    *("[[:digit:]]", "[[:space:]a]", r"[a\]]", "[aé]", r"[\x41-\xff]", r"[\b]", r"\pL", "[a[]"),
]
EDGES = ["^", "^", "$", "$", r"\b", r"\B", r"\A", r"\Z", r"\1", "(?#c)", "(?i)", "{"]
GROUPS = ["(", "(", "(?:", "(?P<n>", "(?>", "(?=", "(?!", "(?<=", "(?<!", "(?i:", "(?-i:", "(?|"]
REPEATS = ["*", "+", "+", "?", "*?", "++", "{2}", "{0}", "{,2}", "{2,}", "{1,3}", "{9}", "{,}"]
FLAGS = ["", "", "", "", "(?i)", "(?i)", "(?a)", "(?ms)", "(?x)", "(?r)", "(?fi)"]
TEXTS = [
    "aAb01 ",
    "ab",
    "a7 ",
    "aaAbBkKsSiI01789  \t-.#?+]é\x1c\v",
    "ab0 é\u212a\u017f\u0663\xa0\u0130",
]


def some_pattern(chance, depth=0):
    def node():
        kind = chance.random()
        if kind < 0.12:
            return chance.choice(EDGES)
        if kind < 0.3 and depth < 2:
            text = f"{chance.choice(GROUPS)}{some_pattern(chance, depth + 1)})"
        else:
            text = chance.choice(CHARACTERS[: chance.choice([12, None])])
        return text + chance.choice(REPEATS) if chance.random() < 0.3 else text

    branches = range(chance.choice([1, 1, 1, 2, 3]))
    return "|".join("".join(node() for _ in range(chance.randint(depth < 1, 4))) for _ in branches)


@pytest.mark.parametrize("by", ["clues", "shapes"])
def test_sifting_finds_what_trying_each_line_does(by, monkeypatch):
    monkeypatch.setattr(search, "WORTH_SIFTING", 0)
    if by == "clues":
        monkeypatch.setattr(sieve, "_SPARSE", 0)
    else:
        monkeypatch.setattr(Sieve, "lines_for", lambda *_: None)
    chance, sifted = random.Random(by), 0
    for _ in range(ROUNDS):
        pattern, letters = chance.choice(FLAGS) + some_pattern(chance), chance.choice(TEXTS)
        lines = ["".join(chance.choices(letters, k=chance.randint(0, 11))) for _ in range(40)]
        lines *= 3 if by == "shapes" else 1
        try:
            plainly = [
                (m.string, m.regs) for line in lines for m in compiled(pattern).finditer(line)
            ]
        except ValueError:
            continue
        text = "".join(f"{line}\n" for line in lines)
        assert [(m.string, m.regs) for m in Searchable(text).matches(pattern)] == plainly, pattern
        kept = Sieve(text).lines_for(pattern) or Sieve(text).shapes_for(pattern) or lines
        sifted += bool(plainly) and len(kept) < len(lines)
    assert sifted > ROUNDS / 20


@pytest.mark.parametrize(
    ("pattern", "best"),
    [
        (r"(?i)error|fail", {"error", "fail"}),
        (r"(?i)^\d+ (error|fault)", {"0 error", "0 fault"}),
        (r"([\d.]+) GB/s", {"0 gb/s", ". gb/s"}),
        (r"\b[Nn]a[Nn]\b", {"nan"}),
        (r"^\s*(\d+)", {"\n0", "\n 0", "  0"}),
        (r"\d{5,}$", {"00000\n"}),
    ],
)
def test_a_pattern_that_begins_with_no_plain_text_has_clues(pattern, best):
    assert clues.clues_of(pattern).each[0] == best


def test_no_other_character_passes_for_an_ascii_one():
    others = "".join(map(chr, range(128, sys.maxunicode + 1)))
    like_ascii = set(compiled(clues.LIKE_ASCII).findall(others))
    assert set(compiled(r"(?i)[\x00-\x7f\d\s]").findall(others)) <= like_ascii


@pytest.mark.parametrize("filler", ["other words\n", "aa 1\n"])
def test_a_pattern_that_takes_too_long_is_still_stopped(filler, monkeypatch):
    monkeypatch.setattr(search, "SECONDS", 0.1)
    text = filler * 4000 + "a" * 60 + "!\n"
    with pytest.raises(TooSlow, match="at a line of 61 characters"):
        Searchable(text).first(r"^(a|aa)+$")
