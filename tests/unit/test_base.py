import random

import pytest

from hpcconsole.base import hostlist
from hpcconsole.base.text import clean, one_line
from hpcconsole.base.units import (
    format_clock,
    format_size,
    parse_duration,
    parse_size,
)
from hpcconsole.catalog.ids import case_id, split_id
from tests.support.text import nasty_texts


@pytest.mark.parametrize(
    "text", ["90m", "1h30m", "1.5h", "1H 30M", "90 min", "01:30:00", "90:00", "0-1:30", " 5400s "]
)
def test_the_usual_spellings_of_a_time_agree(text):
    assert parse_duration(text) == 5400


@pytest.mark.parametrize("text", ["2G", "2g", "2gb", "2 GiB", "2048M", "2048mb", "2.0 GB"])
def test_the_usual_spellings_of_a_size_agree(text):
    assert parse_size(text) == 2 << 30


@pytest.mark.parametrize(("parse", "example"), [(parse_duration, '"30m"'), (parse_size, '"30G"')])
def test_a_bare_number_is_refused_with_an_example(parse, example):
    with pytest.raises(ValueError, match=example):
        parse("30")


def test_times_and_sizes_read_back_as_they_were_written():
    chance = random.Random(1)
    for _ in range(2000):
        seconds, size = chance.randrange(10**7), chance.randrange(4096) << 10 * chance.randrange(4)
        assert parse_duration(format_clock(seconds)) == seconds
        assert parse_size(format_size(size), bare_is_bytes=True) == size


@pytest.mark.parametrize("parse", [parse_duration, parse_size, hostlist.expand])
def test_parsers_refuse_noise_with_a_value_error_and_nothing_else(parse):
    chance, refused = random.Random(2), 0
    for _ in range(3000):
        try:
            parse("".join(chance.choices("0123456789:-.,[] hmsdGKn²", k=chance.randrange(9))))
        except ValueError:
            refused += 1
    assert 1000 < refused < 3000


@pytest.mark.parametrize(
    "text", ["n[01-03]", "n01,n02,n03", "n01 n02\r\nn03\n", "n[01, 02-03],n01"]
)
def test_the_usual_spellings_of_a_hostlist_agree(text):
    assert hostlist.expand(text) == ("n01", "n02", "n03")


def test_hostlists_fold_and_expand_to_the_same_nodes():
    chance = random.Random(3)
    for _ in range(100):
        names = {f"r{chance.randrange(3)}n{chance.randrange(40):03}" for _ in range(30)}
        assert set(hostlist.expand(hostlist.fold(names))) == names


def test_an_enormous_hostlist_is_refused_before_it_is_expanded():
    with pytest.raises(ValueError, match="at most 200,000"):
        hostlist.expand("r[1-99999]n[1-99999999999]")


def test_cleaned_text_holds_nothing_that_a_terminal_acts_on():
    assert clean("a\x1b[31mb\x1b]0;title\x07c\x9b\r\nd") == "abc\ufffd\nd"
    for text in nasty_texts(4):
        assert all(c >= " " or c in "\n\t" for c in clean(text))
        assert "\n" not in one_line(text)
        clean(text).encode()


def test_a_case_id_is_one_word_and_reads_back():
    for value in nasty_texts(5):
        name = case_id("t", {"b": value, "a": "1"}, ("n1", "n2"))
        assert name.split() == [name]
        assert split_id(name) == ("t", {"a": "1", "b": value}, "n1,n2")
