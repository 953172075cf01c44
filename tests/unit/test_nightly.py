"""`previous` and `compare --quiet`, as a nightly job uses them."""

import json

import pytest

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
