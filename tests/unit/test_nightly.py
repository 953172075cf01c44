"""`previous` and `compare --quiet`, as a nightly job uses them."""

import json

import pytest

from hpcconsole.readers.metrics import Series
from tests.support.nights import FAILED, SKIPPED, store_night


def compared(user, *words, status=0):
    document = json.loads(user("compare", "--json", *words, status=status).stdout)
    return document["old"], document["new"]


def test_previous_is_the_run_before_on_that_cluster_with_the_same_tests(user):
    first, second = store_night({"a": 100}), store_night({"a": 100})
    store_night({"a": 100}, cluster="other")
    store_night({"a": 100, "b": 100})
    last = store_night({"a": 100})
    assert compared(user, "previous") == (second, last)
    assert compared(user, "previous", second) == (first, second)
    assert compared(user, first, "previous") == (first, second)
    assert json.loads(user("show", "previous", "--json").stdout)["run"] == second
    assert user.rows("previous")[0]["run"] == second
    assert second in user("label", "previous", "--name", "kept").stdout
    user("plot", "--with", "previous")


def test_previous_keeps_to_the_partition_where_it_can(user):
    cpu, gpu = store_night({"a": 100}, partition="cpu"), store_night({"a": 900}, partition="gpu")
    assert compared(user, "previous") == (cpu, gpu)
    cpu_again = store_night({"a": 100}, partition="cpu")
    assert compared(user, "previous") == (cpu, cpu_again)
    slower = store_night({"a": 450}, partition="gpu")
    assert compared(user, "previous", status=1) == (gpu, slower)


@pytest.mark.parametrize("by_hand", [{"a:n=7": 10}, {"a:n=1": 100}, {"a:n=1@n1": 100}], ids=str)
def test_a_run_by_hand_does_not_take_last_nights_place(user, by_hand):
    last_night = store_night({"a:n=1": 100, "a:n=2": 100})
    store_night(by_hand)
    tonight = store_night({"a:n=1": 100, "a:n=2": 50})
    assert compared(user, "previous", status=1) == (last_night, tonight)


def test_a_loss_shows_on_a_node_that_the_previous_run_left_out(user):
    store_night({"a@n1": 100, "a@n2": 100})
    store_night({"a@n1": 100})
    store_night({"a@n1": 100, "a@n2": 50})
    said = user("compare", "previous", "--quiet", status=1).stdout
    assert "100 -> 50 MB/s (-50%) since it was last measured" in said


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ([100, 101, 99, 100, 100, 20], "100 -> 20 (-80%)"),
        ([100, 101, 99, 100, 100, 0], "100 -> 0 (-100%)"),
        ([100, 101, 99, 100, 100, 20, 20], ""),
        ([100, 101, 99, 100, 100, 95], ""),
        ([100, 60, 150, 80, 100, 20], ""),
        ([100, 20], ""),
    ],
)
def test_a_steady_metric_with_no_direction_is_news_when_it_jumps(user, values, said):
    for value in values:
        store_night({"a": [Series.of("score", [value])], "b": 100})
    quiet = user("compare", "previous", "--quiet").stdout
    assert said in quiet
    assert bool(quiet) == bool(said)
    if not said:
        assert "those without `better` are not judged" in user("compare", "previous").stdout


def test_a_run_with_no_previous_one_is_an_error_even_when_quiet(user):
    first = store_night({"a": 100})
    assert "has no previous run" in user("compare", "previous", "--quiet", status=2).stderr
    store_night({"a": 100, "b": 100})
    assert f"Run {first} has some of them" in user("show", "previous", status=2).stderr


def test_no_run_can_be_named_previous(user):
    store_night({"a": 100})
    assert "cannot name a run" in user("label", "--name", "previous", status=2).stderr


@pytest.mark.parametrize(
    ("before", "now", "status", "said"),
    [
        (100, 101, 0, ""),
        (FAILED, FAILED, 0, "No case passed in both"),
        (100, 50, 1, "worse"),
        (100, FAILED, 1, "new failure"),
        (FAILED, 100, 0, "fixed"),
        (100, SKIPPED, 1, "not run now"),
        (SKIPPED, SKIPPED, 1, "Nothing was compared"),
        (SKIPPED, 100, 1, "Nothing was compared"),
    ],
)
def test_quiet_is_silent_only_when_it_shows_that_nothing_changed(user, before, now, status, said):
    store_night({"a": before})
    store_night({"a": now})
    done = user("compare", "previous", "--quiet", status=status)
    assert said in done.stdout
    assert bool(done.stdout + done.stderr) == bool(said)
