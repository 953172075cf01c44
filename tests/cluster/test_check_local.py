"""`check` where there is no scheduler, and what it says before it starts."""

import pytest

from hpcconsole.api import Client, User
from hpcconsole.api.user import Declined
from tests.support.sysroot import measured


def test_one_machine_is_checked_and_the_headline_claims_no_network(user):
    done = user("check", "io.shared", "node.facts", "mpi", "gpu")
    assert done.stderr.startswith("A quick check of 1 node on test (local): about 1 minute")
    assert "0 of 1 node is good. 1 is unjudged. Not tested: gpu.bandwidth," in done.stdout
    assert "mpi.all and mpi.pair were not tested: it needs 2 nodes" in done.stdout.replace(
        "mpi.pair and mpi.all", "mpi.all and mpi.pair"
    )
    assert ("write", "") in measured(user)


def test_the_headline_names_a_test_that_runs_once_and_could_not(user):
    user.define("""
        [tests.licence]
        tags = ["check"]
        where = "login"
        command = "skip there is no lmstat"
    """)
    done = user("check", "licence", "node.clock", "--set", "max_skew=600")
    assert "1 of 1 node is good. Not tested: licence." in done.stdout
    assert "licence was not tested: there is no lmstat" in done.stdout


def test_a_parameter_goes_only_to_the_tests_that_take_it(user):
    user("check", "io.shared", "node.clock", "--set", "max_skew=600")
    assert {case.partition("@")[0] for case in user.results()} == {
        "io.shared",
        "node.clock:max_skew=600",
    }


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--level", "burn"], "needs a --duration"),
        (["--level", "slow"], "invalid choice"),
        (["smoke.job"], "No selected test is tagged check"),
        (["mpi"], "None of these tests can run here"),
        (["node.clock@n1"], "takes its nodes from --nodes"),
        (["--nodes", "n[1-"], "--nodes"),
    ],
)
def test_bad_input_gets_a_clear_error(user, words, complaint):
    assert complaint in user("check", *words, status=2).stderr


@pytest.mark.parametrize(
    ("hours", "present", "asks"), [(50, True, False), (200, True, True), (200, False, False)]
)
def test_only_someone_at_a_terminal_is_asked_and_only_above_100_node_hours(
    user, hours, present, asks
):
    user.define(f"""
        [tests.long]
        tags = ["check"]
        params = {{ seconds = {hours * 3600} }}
        resources = {{ time = "{hours + 1}h" }}
        command = "true"
    """)
    someone = User(present=present)
    with Client(user=someone) as client:
        plan = client.plan_check({}, selectors=["long"])
        if asks:
            with pytest.raises(Declined):
                plan.confirm_with(someone)
        else:
            plan.confirm_with(someone)
    assert hours <= plan.estimate.node_hours < 1.5 * hours
    assert not user.runs()
