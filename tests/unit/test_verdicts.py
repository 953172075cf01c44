"""The diagnosis of tests that run on each node, through its retests."""

import pytest
from msgspec.structs import replace

from hpcconsole.diagnosis.evidence import Expected, Outcome, Sweep, Trial
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.hardware import Hardware, like_hardware
from hpcconsole.diagnosis.judge import judge
from hpcconsole.diagnosis.results import Basis, Measure, Remark, Symptom, Why
from hpcconsole.readers.metrics import Series
from hpcconsole.reports.findings.overview import headline
from tests.sim.fleet import GIB, USUAL, Fleet, named, verdicts
from tests.sim.fleet_noise import Noise


def slow(fleet, speed, *numbers):
    fleet.faults.slow |= {f"n{number}": speed for number in numbers}
    return {f"n{number}" for number in numbers}


def remarks(diagnosis):
    return {note.remark for note in diagnosis.notes}


def printing(values, *, unit="MB/s", better="higher", step=0.0):
    """A fleet whose nodes print the same each time: a number, a list of them, or whole series."""
    fleet = Fleet(len(values))

    def measure(nodes):
        own = values[int(nodes[0][1:]) - 1]
        own = own if isinstance(own, list) else [own]
        if not own or isinstance(own[0], Series):
            return own
        return [Series("", "rate", unit, better, [], own, step)]

    fleet.measure = measure
    return fleet


@pytest.mark.parametrize("size", [2, 3, 4, 5, 16, 300])
def test_one_node_at_half_speed_is_bad_among_any_number(size):
    fleet = Fleet(size)
    slow(fleet, 0.5, 2)
    found = fleet.sweep()
    assert verdicts(found) == {"bad": {"n2"}}
    (finding,) = found.findings
    assert (finding.basis, finding.shown) == (Basis.PEERS, finding.runs)
    assert finding.runs >= 3
    assert finding.controls >= 2
    assert finding.measure.value < finding.measure.limit < finding.measure.expected
    assert finding.measure.expected == pytest.approx(1000, rel=0.02)


@pytest.mark.parametrize("size", [4, 8, 100])
def test_a_lost_dimm_of_6_percent_is_found_where_the_others_spread_half_a_percent(size):
    fleet = Fleet(size)
    slow(fleet, 0.94, 3)
    assert verdicts(fleet.sweep()) == {"bad": {"n3"}}


def test_a_given_threshold_lets_smaller_effects_pass_or_finds_them():
    fleet = Fleet(30, Noise(0.001, 0.001))
    slow(fleet, 0.94, 3), slow(fleet, 0.88, 4), slow(fleet, 0.975, 5)
    assert verdicts(fleet.sweep()) == {"bad": {"n3", "n4"}}
    assert verdicts(fleet.sweep(threshold=0.1)) == {"bad": {"n4"}}
    own = {("t", "bandwidth"): 0.015}
    assert verdicts(fleet.sweep(threshold=0.1, thresholds=own)) == {"bad": {"n3", "n4", "n5"}}


@pytest.mark.parametrize(
    ("count", "size", "speed"),
    [(10, 16, 0.7), (8, 16, 0.93), (15, 16, 0.5), (14, 16, 0.88), (490, 500, 0.7)],
)
def test_two_modes_are_a_finding_about_the_slower_one_however_many_it_has(count, size, speed):
    fleet = Fleet(size)
    nodes = slow(fleet, speed, *range(1, count + 1))
    found = fleet.sweep()
    assert verdicts(found) == {"suspect": nodes}
    assert named(found) == {("group", f"n[1-{count}]")}


def test_many_nodes_that_are_slow_by_different_amounts_are_all_found():
    fleet = Fleet(60)
    fleet.faults.slow = {f"n{number}": 0.93 - number / 40 for number in range(1, 19)}
    assert verdicts(fleet.sweep()) == {"bad": set(fleet.faults.slow)}


def test_a_few_nodes_that_are_somewhat_faster_do_not_make_the_rest_slow():
    fleet = Fleet(23, Noise(0.015, 0.01))
    slow(fleet, 1.11, 4, 9)
    assert verdicts(fleet.sweep()) == {}


def with_features(fleet, feature_of):
    for place, node in enumerate(fleet.nodes):
        fleet.hardware[node] = replace(USUAL, features=("ib", feature_of(place)))


@pytest.mark.parametrize(("size", "label"), [(6, "rack"), (6, "r"), (12, "Row_"), (12, "bay")])
def test_a_rack_at_half_speed_is_not_excused_by_the_feature_that_names_it(size, label):
    fleet = Fleet(size)
    with_features(fleet, lambda place: f"{label}{place // 3}")
    nodes = slow(fleet, 0.5, 4, 5, 6)
    found = fleet.sweep()
    assert (verdicts(found), named(found)) == ({"suspect": nodes}, {("group", "n[4-6]")})
    assert found.findings[0].oddities[0].value == f"{label}1"


def test_a_feature_of_its_own_does_not_let_a_node_off():
    fleet = Fleet(8)
    with_features(fleet, lambda place: "test" if place == 1 else "usual")
    slow(fleet, 0.5, 2)
    assert verdicts(fleet.sweep()) == {"bad": {"n2"}}


def test_a_feature_that_the_figures_bear_out_splits_the_fleet():
    fleet = Fleet(14)
    with_features(fleet, lambda place: "rome" if place < 6 else "milan")
    slow(fleet, 0.7, *range(1, 7)), slow(fleet, 0.6, 2), slow(fleet, 0.9, 9)
    found = fleet.sweep()
    assert (verdicts(found), remarks(found)) == ({"bad": {"n2", "n9"}}, {Remark.SPLIT})


def test_unlike_hardware_is_not_compared():
    assert verdicts(Fleet(12, mixed=True).sweep()) == {}


@pytest.mark.parametrize(
    "lack", [{"memory": 496 * GIB}, {"memory": 384 * GIB}, {"memory": 256 * GIB}, {"cores": 32}]
)
def test_a_node_that_has_less_than_its_like_is_a_suspect_and_is_still_compared(lack):
    fleet = Fleet(8)
    fleet.hardware["n3"] = replace(USUAL, **lack)
    found = fleet.sweep()
    assert (verdicts(found), found.findings[0].symptom) == ({"suspect": {"n3"}}, Symptom.DIFFERS)
    slow(fleet, 0.9, 3)
    found = fleet.sweep()
    (finding,) = found.findings
    assert verdicts(found) == {"bad": {"n3"}}
    assert [(odd.name, odd.peers) for odd in finding.oddities] == [(*lack, 7)]


def test_a_batch_with_a_little_less_memory_is_compared_with_the_rest_and_is_no_finding():
    fleet = Fleet(12)
    fleet.hardware |= {node: replace(USUAL, memory=500 * GIB) for node in fleet.nodes[:5]}
    assert verdicts(fleet.sweep()) == {}
    nodes = slow(fleet, 0.8, 1, 2, 3, 4, 5)
    assert set().union(*verdicts(fleet.sweep()).values()) == nodes


def test_like_hardware_overlooks_what_firmware_keeps_back_but_not_another_build():
    nodes = {f"a{n}": Hardware(cores=64, memory=(257_000 + 13 * n) * 2**20) for n in range(9)}
    nodes |= {f"b{n}": Hardware(cores=64, memory=1024 * GIB) for n in range(3)}
    nodes |= {"login": Hardware(cores=16, memory=64 * GIB)}
    kinds = like_hardware(nodes)
    assert len({kinds[f"a{n}"] for n in range(9)}) == 1
    assert len(set(kinds.values())) == 3


def test_a_node_with_no_peers_is_unjudged_unless_the_metric_has_bounds():
    fleet = Fleet(1)
    found = fleet.sweep()
    assert (verdicts(found), found.standings[0].why) == ({"unjudged": {"n1"}}, Why.NO_PEERS)
    assert verdicts(fleet.sweep(bounded={("t", "bandwidth")})) == {}


@pytest.mark.parametrize("size", [4, 40])
def test_a_fleet_too_noisy_to_judge_is_unjudged_with_its_spread(size):
    found = Fleet(size, Noise(0.05, 0.2)).sweep()
    (standing,) = found.standings
    assert (standing.why, len(standing.nodes), found.findings) == (Why.TOO_NOISY, size, ())
    assert 0.08 < standing.measure.spread < 0.4


def test_noise_does_not_hide_a_node_that_is_far_beyond_it():
    fleet = Fleet(40, Noise(0.05, 0.12))
    slow(fleet, 0.1, 7)
    assert verdicts(fleet.sweep())["bad"] == {"n7"}


def test_one_gpu_of_eight_is_that_device():
    fleet = Fleet(5)
    fleet.devices, fleet.faults.slow_device = 8, {("n2", 3): 0.5}
    slow(fleet, 0.5, 4)
    found = fleet.sweep()
    assert named(found) == {("device", "n2/gpu3"), ("node", "n4")}
    assert verdicts(found) == {"bad": {"n2", "n4"}}


def test_repeated_values_are_devices_by_their_position():
    fleet = printing([[600.0] * 8] * 4 + [[600.0] * 3 + [300.0] + [600.0] * 4])
    assert named(fleet.sweep()) == {("device", "n5/3")}


def test_a_slow_device_is_found_when_they_report_in_any_order():
    fleet = Fleet(6)

    def measure(nodes):
        values = [600.0] * 7 + [300.0 if nodes[0] == "n2" else 600.0]
        fleet.chance.shuffle(values)
        return [Series("", "rate", "", "higher", [], values)]

    fleet.measure = measure
    assert verdicts(fleet.sweep()) == {"bad": {"n2"}}


def test_devices_named_by_serial_number_are_compared():
    def gpus(node):
        rate = {(2, 1): 300.0}
        return [
            Series(f"GPU-{node}f{n}", "r", "", "higher", [], [rate.get((node, n), 600.0)])
            for n in range(4)
        ]

    assert named(printing([gpus(node) for node in range(5)]).sweep()) == {("device", "n3/GPU-2f1")}


def test_the_gpus_of_a_lone_node_are_each_others_peers():
    fleet = Fleet(1)
    fleet.devices = 8
    assert verdicts(fleet.sweep()) == {}
    fleet.faults.slow_device = {("n1", 5): 0.5}
    assert named(fleet.sweep()) == {("device", "n1/gpu5")}


@pytest.mark.parametrize("sizes", [[1, 256], [2**power for power in range(12)]])
def test_a_node_that_is_slow_only_at_the_largest_size_is_bad(sizes):
    fleet = Fleet(5)
    fleet.sizes, fleet.faults.from_size = sizes, sizes[-1]
    slow(fleet, 0.85, 2)
    found = fleet.sweep()
    assert (verdicts(found), found.findings[0].measure.size) == ({"bad": {"n2"}}, sizes[-1])


def test_a_small_dip_at_one_size_is_noise_and_a_deep_one_that_stays_is_not():
    def curve(dip):
        return [
            Series("", "bw", "MB/s", "higher", [1, 2, 4, 8, 16], [100, 200, 400 * dip, 800, 900])
        ]

    assert verdicts(printing([curve(1)] * 6 + [curve(0.9), curve(0.4)]).sweep()) == {"bad": {"n8"}}


@pytest.mark.parametrize("step", [0, 0.01])
def test_the_last_printed_digit_is_no_finding_but_a_doubling_is(step):
    times = {"unit": "us", "better": "lower", "step": step}
    assert verdicts(printing([0.05] * 8 + [0.06], **times).sweep()) == {}
    assert verdicts(printing([1.0] * 5 + [2.0], **times).sweep()) == {"bad": {"n6"}}


def test_a_figure_of_one_digit_is_too_coarse_to_vouch_for_a_node():
    found = printing([2.0] * 6, unit="s", better="lower", step=1).sweep()
    assert [standing.why for standing in found.standings] == [Why.TOO_COARSE]


def test_counts_are_judged_too():
    errors = printing([0.0, 0.0, 500.0, 0.0, 1.0, 0.0, 0.0], unit="", better="lower")
    assert verdicts(errors.sweep()) == {"bad": {"n3", "n5"}}
    assert verdicts(printing([0.0] * 5 + [1.0], unit="s", better="lower").sweep()) == {}
    assert verdicts(printing([8.0] * 5 + [7.0], unit="").sweep()) == {"bad": {"n6"}}
    assert verdicts(printing([900.5] * 5 + [0.0]).sweep()) == {"bad": {"n6"}}


def test_a_node_that_lacks_a_series_a_size_or_a_number_is_untested():
    def output(gpus=4, sizes=3, value=10.0):
        return [
            Series(f"gpu{n}", "bw", "", "higher", [1, 2, 4][:sizes], [value] * sizes)
            for n in range(gpus)
        ]

    outputs = [output()] * 5 + [output(gpus=3), output(sizes=2), output(value=float("nan")), []]
    found = printing(outputs).sweep()
    assert verdicts(found) == {"untested": {"n6", "n7", "n8", "n9"}}
    assert found.by_node()["n6"].measure.series == "gpu3"
    assert found.by_node()["n7"].measure.size == 4


def passes(test, *nodes, outcome=Outcome.PASSED):
    return [Trial(f"{test}@{node}", test, (node,), outcome) for node in nodes]


@pytest.mark.parametrize("outcome", [Outcome.SKIPPED, Outcome.NOT_RUN, Outcome.PENDING, None])
def test_a_node_that_did_not_run_a_test_that_its_like_ran_is_untested(outcome):
    trials = passes("a", "n1", "n2", "n3") + passes("b", "n1", "n2")
    trials += passes("b", "n3", outcome=outcome) if outcome else []
    found, _ = judge(Sweep(trials, dict.fromkeys(["n1", "n2", "n3"], USUAL)))
    assert verdicts(found) == {"untested": {"n3"}}
    assert found.settled is (outcome is not Outcome.PENDING)


def test_a_test_that_a_whole_kind_skips_is_not_meant_for_it():
    hardware = {
        "c1": USUAL,
        "c2": USUAL,
        "g1": replace(USUAL, gpus=4),
        "g2": replace(USUAL, gpus=4),
    }
    trials = passes("gpu", "g1", "g2") + passes("gpu", "c1", "c2", outcome=Outcome.SKIPPED)
    assert verdicts(judge(Sweep(trials, hardware))[0]) == {"untested": {"c1", "c2"}}
    found, _ = judge(Sweep(trials + passes("any", *hardware), hardware))
    assert (verdicts(found), remarks(found)) == ({}, {Remark.NOT_MEANT})


@pytest.mark.parametrize("since", [1, 2, 3])
def test_a_file_system_that_slows_down_for_everyone_accuses_nobody(since):
    fleet = Fleet(10)
    fleet.stall = dict.fromkeys(range(since, 99), 0.5)
    found = fleet.sweep()
    assert (verdicts(found), found.findings) == ({}, ())
    assert Remark.SHIFTED in remarks(found)


@pytest.mark.parametrize("later", [0.5, 2])
def test_a_slow_node_is_bad_however_the_machine_moves_for_its_retests(later):
    fleet = Fleet(10)
    fleet.stall = dict.fromkeys(range(4, 99), later)
    slow(fleet, 0.5, 3)
    assert verdicts(fleet.sweep()) == {"bad": {"n3"}}


def test_each_batch_of_retests_has_controls_between_the_suspects():
    fleet = Fleet(20)
    slow(fleet, 0.5, 3, 4, 5)
    fleet.run_cases()
    found, experiments = judge(fleet.evidence())
    first = [each.ticket.purpose for each in experiments if each.ticket.batch == 1]
    assert first == [Purpose.SUSPECT, Purpose.CONTROL] * 3
    assert (verdicts(found), found.settled) == ({"suspect": {"n3", "n4", "n5"}}, False)


def on_runs(fleet, node, speeds):
    """The node's runs have these speeds in turn, and the last one from then on."""
    speeds = list(speeds)

    def speed(nodes, device, size):
        if node not in nodes:
            return 1
        return speeds.pop(0) if len(speeds) > 1 else speeds[0]

    fleet.speed = speed


def test_one_dip_is_a_hiccup_and_is_noted():
    fleet = Fleet(12)
    on_runs(fleet, "n3", [0.7, 1])
    found = fleet.sweep()
    assert verdicts(found) == {}
    assert [(n.remark, n.nodes, n.shown, n.runs) for n in found.notes] == [
        (Remark.HICCUP, ("n3",), 1, 3)
    ]


@pytest.mark.parametrize("speeds", [[0.1, 0.1, 1, 0.1], [0.5, 1, 0.5, 1, 0.5, 0.5, 1]])
def test_slowness_that_comes_and_goes_is_named_as_that(speeds):
    fleet = Fleet(6)
    on_runs(fleet, "n3", speeds)
    found = fleet.sweep()
    assert (verdicts(found), found.findings[0].symptom) == (
        {"suspect": {"n3"}},
        Symptom.SOMETIMES_SLOW,
    )
    assert 1 < found.findings[0].shown < found.findings[0].runs


def test_where_sound_nodes_often_hiccup_it_takes_more_runs_to_be_bad():
    def runs(hiccups):
        fleet = Fleet(400, Noise(0.003, 0.004, hiccups=hiccups))
        slow(fleet, 0.7, 5)
        (finding,) = fleet.sweep().findings
        return finding.runs

    assert runs(0) == 3
    assert runs(0.08) >= 5


def test_without_retests_an_outlier_is_a_suspect():
    fleet = Fleet(12)
    slow(fleet, 0.5, 3)
    assert verdicts(fleet.sweep(may_retest=False)) == {"suspect": {"n3"}}
    assert len(fleet.trials) == 12


def failing_until(fleet, moment, nodes, outcome=Outcome.FAILED):
    def decide(own):
        return outcome if fleet.moment < moment and set(own) & nodes else Outcome.PASSED

    fleet.outcome = decide


@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.HUNG])
def test_a_lone_failure_is_the_nodes_fault_although_its_retests_pass(outcome):
    fleet = Fleet(12)
    failing_until(fleet, 4, {"n2"}, outcome)
    found = fleet.sweep()
    assert verdicts(found) == {"bad": {"n2"}}
    assert (found.findings[0].symptom.value, found.findings[0].shown) == (outcome.value, 1)


def test_failures_that_many_met_at_one_moment_are_nobodys_fault():
    fleet = Fleet(16)
    failing_until(fleet, 4, {"n1", "n2", "n3"})
    found = fleet.sweep()
    assert (verdicts(found), remarks(found)) == ({}, {Remark.MOMENT})
    assert verdicts(fleet.sweep(may_retest=False)) == {"suspect": {"n1", "n2", "n3"}}


@pytest.mark.parametrize(("passed_at", "verdict"), [(100, "bad"), (50, "suspect")])
def test_without_retests_a_crowd_is_bad_only_if_another_passed_meanwhile(passed_at, verdict):
    failed = ["n1", "n2", "n3"]
    trials = [Trial(f"t@{n}", "t", (n,), Outcome.FAILED, started=100, ended=101) for n in failed]
    trials.append(Trial("t@n4", "t", ("n4",), Outcome.PASSED, started=passed_at, ended=passed_at))
    hardware = dict.fromkeys([*failed, "n4"], USUAL)
    found, _ = judge(Sweep(trials, hardware, may_retest=False, retests_declined=True))
    assert verdicts(found) == {verdict: set(failed)}


def test_failures_at_different_moments_or_that_repeat_are_each_nodes_own():
    fleet = Fleet(16)
    failing_until(fleet, 4, {"n1", "n6", "n11"})
    assert verdicts(fleet.sweep()) == {"bad": {"n1", "n6", "n11"}}
    failing_until(fleet, 99, {"n1", "n2", "n3"})
    assert verdicts(fleet.sweep()) == {"bad": {"n1", "n2", "n3"}}


def test_an_outage_that_lasts_through_the_retests_accuses_nobody():
    fleet = Fleet(16)
    fleet.outcome = lambda nodes: Outcome.FAILED if fleet.moment >= 3 else Outcome.PASSED
    found = verdicts(fleet.sweep())
    assert found == {"suspect": {trial.nodes[0] for trial in fleet.trials if trial.broke}}
    assert found["suspect"] > {"n13", "n14", "n15", "n16"}


@pytest.mark.parametrize("size", [8, 64])
def test_controls_that_fail_beside_a_mended_node_are_not_good(size):
    fleet = Fleet(size)
    fleet.faults.fails = {"n3"}
    found = fleet.sweep()
    fleet.faults.fails = set(fleet.nodes) - {"n3"}
    found = fleet.rerun(found)
    (finding,) = found.findings
    failed = {trial.nodes[0] for trial in fleet.trials if trial.broke} - {"n3"}
    assert (finding.kind, finding.symptom) == ("group", Symptom.FAILED)
    assert verdicts(found) == {"suspect": failed}
    fleet.faults.fails = set()
    fleet._next_moment()
    for node in failed:
        fleet._run(f"t@{fleet.nodes.index(node)}", (node,), attempt=2)
    assert verdicts(fleet.settle()) == {}


def test_a_lone_control_that_fails_is_a_suspect_and_no_group():
    fleet = Fleet(2)
    fleet.faults.fails = {"n1"}
    fleet.run_cases()
    fleet.faults.fails = {"n1", "n2"}
    found = fleet.settle()
    assert {(each.kind, each.name) for each in found.findings} == {("node", "n1"), ("node", "n2")}
    assert verdicts(found) == {"bad": {"n1"}, "suspect": {"n2"}}


def test_controls_that_fail_for_a_moment_are_tried_again_and_noted():
    fleet = Fleet(40)
    slow(fleet, 0.5, 3)
    fleet.run_cases()
    fleet.faults.slow = {}
    outage = fleet.moment + 2
    fleet.outcome = lambda nodes: (
        Outcome.FAILED if fleet.moment == outage and nodes != ("n3",) else Outcome.PASSED
    )
    found = fleet.settle()
    assert (verdicts(found), remarks(found)) == ({}, {Remark.MOMENT, Remark.HICCUP})


@pytest.mark.parametrize("size", [8, 64])
def test_controls_that_are_slow_beside_a_mended_node_are_not_good(size):
    fleet = Fleet(size)
    slow(fleet, 0.6, 3)
    found = fleet.sweep()
    fleet.faults.slow = dict.fromkeys(set(fleet.nodes) - {"n3"}, 0.6)
    (finding,) = fleet.rerun(found).findings
    assert (finding.kind, len(finding.nodes), "n3" in finding.nodes) == ("group", 3, False)
    assert finding.measure.value / finding.measure.expected == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize("speed", [0.5, 0.85])
@pytest.mark.parametrize("seed", range(8))
def test_a_fabric_that_slows_before_a_rerun_makes_no_partner_bad(seed, speed):
    fleet = Fleet(8, seed=seed, leaf=4)
    slow(fleet, speed, 3)
    found = fleet.sweep("pair")
    fleet.faults.slow = dict.fromkeys(fleet.nodes, speed)
    assert verdicts(fleet.rerun(found))["bad"] == {"n3"}


def test_a_test_that_fails_everywhere_accuses_no_node_and_vouches_for_none():
    fleet = Fleet(8)
    fleet.faults.fails = set(fleet.nodes)
    found = fleet.sweep()
    assert [(s.why, len(s.nodes)) for s in found.standings] == [(Why.FAILED_EVERYWHERE, 8)]


def test_a_failed_bound_has_the_limit_for_its_basis():
    breach = Measure("rate", value=5, expected=10, limit=10)
    trials = [*passes("t", "n1"), Trial("t@n2", "t", ("n2",), Outcome.FAILED, breach=breach)]
    found, _ = judge(Sweep(trials, {"n1": USUAL, "n2": USUAL}, may_retest=False))
    assert verdicts(found) == {"bad": {"n2"}}
    assert (found.findings[0].basis, found.findings[0].measure) == (Basis.LIMIT, breach)


def test_retests_that_cannot_run_are_given_up():
    fleet = Fleet(12)
    slow(fleet, 0.5, 3)
    fleet.outcome = lambda nodes: Outcome.NOT_RUN if fleet.moment > 3 else Outcome.PASSED
    assert verdicts(fleet.sweep()) == {"suspect": {"n3"}}
    assert fleet.rounds <= 2


def test_nothing_is_asked_or_concluded_while_retests_are_under_way():
    fleet = Fleet(12)
    slow(fleet, 0.5, 3)
    fleet.sweep()
    fleet.trials[-1].outcome = Outcome.PENDING
    for trial in fleet.trials:
        if trial.ticket and trial.ticket.batch == 2:
            trial.outcome = Outcome.PENDING
    found, experiments = judge(fleet.evidence())
    assert (verdicts(found), found.settled, experiments) == ({"suspect": {"n3"}}, False, [])


@pytest.mark.parametrize("size", [4, 12])
def test_a_rerun_keeps_the_evidence(size):
    fleet = Fleet(size)
    slow(fleet, 0.5, 3)
    found = fleet.rerun(fleet.sweep())
    assert verdicts(found) == {"bad": {"n3"}}
    on_runs(fleet, "n3", [1, 0.5])
    found = fleet.rerun(found)
    assert verdicts(found) == {"bad": {"n3"}}
    on_runs(fleet, "n3", [1])
    fleet._run("t@2", ("n3",), attempt=4)
    found = fleet.settle()
    assert (verdicts(found), [finding.name for finding in found.cleared]) == ({}, ["n3"])
    assert [node for node, standing in found.by_node().items() if standing.was_bad] == ["n3"]


def test_a_rerun_that_cannot_run_on_a_drained_node_leaves_it_bad():
    fleet = Fleet(12)
    slow(fleet, 0.5, 3)
    found = fleet.sweep()
    fleet.outcome = lambda nodes: Outcome.NOT_RUN
    assert verdicts(fleet.rerun(found)) == {"bad": {"n3"}}


def baseline_of(fleet, each="node"):
    fleet.sweep(each)
    return fleet.trials


@pytest.mark.parametrize(
    ("size", "each"), [(2, "node"), (30, "node"), (12, "pair"), (12, 4), (12, "all")]
)
def test_a_whole_machine_that_got_slower_is_one_finding_against_history(size, each):
    fleet = Fleet(size)
    baseline = baseline_of(fleet, each)
    assert verdicts(fleet.sweep(each, baseline=baseline)) == {}
    fleet.level = 0.8
    found = fleet.sweep(each, baseline=baseline)
    assert (named(found), verdicts(found)) == ({("machine", "sim")}, {"suspect": set(fleet.nodes)})
    assert (found.findings[0].basis, found.findings[0].confirmed) == (Basis.HISTORY, True)


def test_one_of_two_kinds_that_got_slower_is_a_group():
    fleet = Fleet(12, mixed=True)
    baseline = baseline_of(fleet)
    slow(fleet, 0.6, 9, 10, 11, 12)
    assert named(fleet.sweep(baseline=baseline)) == {("group", "n[9-12]")}


def test_a_stall_during_the_sweep_is_no_loss_against_history():
    fleet = Fleet(12)
    baseline = baseline_of(fleet)
    fleet.stall = dict.fromkeys(range(4), 0.5)
    assert verdicts(fleet.sweep(baseline=baseline)) == {}


def test_history_judges_a_node_with_no_peers_or_with_peers_too_unlike():
    for fleet in (Fleet(1), Fleet(30, Noise(0.1, 0.003))):
        baseline = baseline_of(fleet)
        assert verdicts(fleet.sweep(baseline=baseline)) == {}
        slow(fleet, 0.85, 1)
        found = fleet.sweep(baseline=baseline)
        assert (verdicts(found), found.findings[0].basis) == ({"bad": {"n1"}}, Basis.HISTORY)


def promising(fleet, value):
    evidence = fleet.evidence

    def with_expectations(**options):
        for trial in fleet.trials:
            trial.expected = [Expected("bandwidth", value, 0.2)]
        return evidence(**options)

    fleet.evidence = with_expectations
    return fleet


@pytest.mark.parametrize("each", ["node", "pair"])
def test_a_machine_that_was_never_right_is_found_against_its_hardware(each):
    assert verdicts(promising(Fleet(8), 1100).sweep(each)) == {}
    found = promising(Fleet(8), 25_000).sweep(each)
    assert (named(found), found.findings[0].basis) == ({("machine", "sim")}, Basis.HARDWARE)


def test_hardware_judges_a_node_with_no_peers():
    assert verdicts(promising(Fleet(1), 1100).sweep()) == {}
    assert verdicts(promising(Fleet(1), 2000).sweep()) == {"bad": {"n1"}}


def test_a_whole_leaf_that_is_slow_in_a_test_of_single_nodes_is_the_switch():
    fleet = Fleet(16, leaf=4)
    nodes = slow(fleet, 0.5, 5, 6, 7, 8)
    found = fleet.sweep()
    assert (named(found), verdicts(found)) == ({("switch", "leaf1")}, {"suspect": nodes})


def falling_to(fleet, speed, moment):
    """From that moment nothing is faster than this, as behind a saturated file system."""
    own = fleet.speed
    fleet.speed = lambda *args: min(own(*args), speed if fleet.moment >= moment else 1)


@pytest.mark.parametrize(("size", "each"), [(4, "node"), (6, "node"), (40, "node"), (12, "pair")])
def test_controls_that_fall_to_a_suspects_level_do_not_clear_it(size, each):
    fleet = Fleet(size)
    slow(fleet, 0.5, 3)
    falling_to(fleet, 0.5, 4)
    assert "n3" in verdicts(fleet.sweep(each))["suspect"]
    assert "bad" not in verdicts(fleet.sweep(each))


def test_controls_that_fall_to_a_bad_nodes_level_do_not_clear_it_in_a_rerun():
    fleet = Fleet(12)
    nodes = slow(fleet, 0.5, 3, 5, 7)
    found = fleet.sweep()
    falling_to(fleet, 0.5, 0)
    found = fleet.rerun(found)
    assert (verdicts(found), found.cleared) == ({"bad": nodes}, ())


def test_a_rerun_whose_retests_are_cancelled_leaves_a_node_bad():
    fleet = Fleet(6)
    slow(fleet, 0.5, 3)
    fleet.sweep()
    fleet._run("t@2", ("n3",), attempt=2)
    found = fleet.settle(may_retest=False)
    assert (verdicts(found), found.cleared) == ({"bad": {"n3"}}, ())


@pytest.mark.parametrize("in_baseline", [True, False])
def test_a_lone_node_is_held_against_its_sound_like_in_the_baseline(in_baseline):
    before = Fleet(9, mixed=True)
    slow(before, 0.5, 1)
    baseline = [t for t in baseline_of(before) if in_baseline or t.nodes != ("n1",)]
    history = {"baseline": baseline, "baseline_hardware": before.hardware}
    fleet = Fleet(1)
    assert verdicts(fleet.sweep(**history)) == {}
    slow(fleet, 0.5, 1)
    assert verdicts(fleet.sweep(**history)) == {"bad": {"n1"}}


def test_gpu_nodes_far_behind_their_kin_do_not_vouch_for_each_other():
    fleet = Fleet(12)
    fleet.hardware |= dict.fromkeys(["n11", "n12"], replace(USUAL, gpus=2))
    assert verdicts(fleet.sweep()) == {}
    nodes = slow(fleet, 0.3, 11, 12)
    found = fleet.sweep()
    assert (verdicts(found), found.standings[0].why) == ({"unjudged": nodes}, Why.BEHIND_KIN)
    assert "3.3 times apart" in headline(found)


def test_a_wide_range_that_cannot_be_judged_is_in_the_headline():
    found = printing([500.5 + 45.5 * step for step in range(12)]).sweep(may_retest=False)
    assert list(verdicts(found)) == ["unjudged"]
    assert "2.0 times apart" in headline(found)


@pytest.mark.parametrize("size", [12, 200])
def test_like_nodes_that_lie_steadily_far_apart_are_a_finding(size):
    fleet = Fleet(size)
    fleet.faults.slow = {node: 1 - place / size / 2 for place, node in enumerate(fleet.nodes)}
    (finding,) = fleet.sweep().findings
    assert finding.kind == "group"
    assert set(fleet.nodes[-3:]) <= set(finding.nodes) <= set(fleet.nodes[size // 2 :])


def test_one_fast_node_does_not_make_the_rest_slow_and_most_nodes_are_no_switch():
    fleet = Fleet(10, leaf=4)
    slow(fleet, 1.3, 4)
    assert verdicts(fleet.sweep()) == {}
    slow(fleet, 2, 3, 4)
    assert named(fleet.sweep()) == {("group", "n[1-2,5-10]")}


def test_a_node_that_throttles_in_its_later_iterations_is_one_finding():
    fleet = printing([[1000.5] * 40] * 5 + [[1000.5] * 24 + [400.5] * 16])
    assert named(fleet.sweep()) == {("node", "n6")}


@pytest.mark.parametrize("own_metrics", [False, True])
def test_a_slow_stage_of_a_pipeline_is_the_nodes_fault_and_no_device(own_metrics):
    fleet = Fleet(8)

    def measure(nodes):
        rates = [1000, 500 if nodes == ("n3",) else 1000]
        if not own_metrics:
            return [Series("", "rate", "MB/s", "higher", [], rates)]
        stages = zip(("one", "two"), rates, strict=True)
        return [Series(stage, "rate", "MB/s", "higher", [], [rate]) for stage, rate in stages]

    fleet.measure = measure
    assert {kind for kind, _ in named(fleet.sweep())} == {"device"}
    assert named(fleet.sweep(stages={"t": ("one", "two")})) == {("node", "n3")}


def test_a_few_figures_that_agree_are_too_few_for_a_small_threshold_and_not_too_noisy():
    found = Fleet(2, Noise(0.0005, 0.0005)).sweep(threshold=0.01)
    assert [standing.why for standing in found.standings] == [Why.TOO_FEW]
    found = Fleet(16, Noise(0.02, 0.02)).sweep(threshold=0.01)
    assert [standing.why for standing in found.standings] == [Why.TOO_NOISY]
