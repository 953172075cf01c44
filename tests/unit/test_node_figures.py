"""The numbers behind the Nodes screen and the report's pictures."""

import math
import re

import pytest

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import PASSED, Verdict
from hpcconsole.reports.leaves import Leaves
from hpcconsole.reports.nodetable import table_of
from hpcconsole.reports.reproduce import Commands
from hpcconsole.reports.spreads import signed, spreads_of
from hpcconsole.reports.switchgrid import grids_of
from hpcconsole.store.events import CasesAdded, Concluded, Defined, NewCase
from hpcconsole.store.model import Definition
from tests.support import checked, diagnosed, stored


@pytest.fixture
def run():
    return checked.machine()


def test_a_spread_pools_devices_and_takes_a_curve_at_one_size(run):
    memory, gpu, net = spreads_of(run)
    assert (memory.label, gpu.label) == ("triad", "copy (gpu*)")
    assert net.size in checked.SIZES and net.label.startswith("bandwidth at ")
    assert len(gpu.readings) == 128 and gpu.by_node["n6"].series == "gpu2"
    assert (memory.least, memory.median) == pytest.approx((800, 1000), rel=0.01)
    histogram = memory.histogram(10)
    assert sum(histogram.counts) == 32 and histogram.counts[0] == 1
    assert histogram.bin_of(memory.most) == 9


def test_a_slow_run_that_retests_cleared_does_not_show_as_the_nodes_figure(run):
    assert abs(spreads_of(run)[0].by_node["n5"].off) < 0.02


def test_each_kind_of_hardware_has_a_spread_of_its_own():
    spreads = spreads_of(stored.sweep(40))
    assert {spread.hardware for spread in spreads} == {"32 CPUs, 256G", "64 CPUs, 256G"}


@pytest.mark.parametrize("value", [0.0, 5.0, -5.0, math.nan, math.inf, 1e308])
def test_equal_or_wild_values_still_make_a_histogram(value):
    run = diagnosed.store(diagnosed.diagnosis_with(4))
    for case in run.cases:
        case.last.metrics[0].values[0] = value
    spreads = spreads_of(run)
    assert [sum(each.histogram(7).counts) for each in spreads] == ([4] if abs(value) < 9 else [])
    assert len(table_of(run, spreads).lines) == 4


def test_the_table_has_the_worst_nodes_first_with_their_findings_figures(run):
    table = table_of(run, spreads_of(run))
    assert table.tests == ["memory", "gpu", "net"]
    worst = [(line.node, line.cells[line.worst]) for line in table.lines]
    assert [(node, cell.tone, cell.text) for node, cell in worst[:2]] == [
        ("n6", "bad", "-50%"),
        ("n3", "bad", "-20%"),
    ]
    assert {node for node, cell in worst if cell.tone == "warning"} == set(diagnosed.names(9, 16))
    assert worst[0][1].spread.label == "copy (gpu*)"


def cells_of(run, test):
    table = table_of(run, spreads_of(run))
    return {line.node: line.cells[table.tests.index(test)].text for line in table.lines}


def test_a_cell_does_not_show_a_partners_fault():
    run = diagnosed.store(diagnosed.diagnosis_with(8))
    run.apply(Defined.of(Definition("group", "group", "", {"command": "true"})))
    for nodes, verdict, retest in [
        (("n1", "n2", "n3"), Verdict(Status.FAILED, causes.ExitCode(1)), False),
        (("n1", "n2"), PASSED, True),
        (("n4", "n5"), Verdict(Status.ERROR, causes.NodeUnusable("n5", "drained")), False),
    ]:
        run.apply(CasesAdded(0, [NewCase(f"group@{nodes}", {}, "group", nodes, retest=retest)]))
        run.apply(Concluded(len(run.cases) - 1, 1, 0, verdict))
    cells = cells_of(run, "group")
    assert [cells[node] for node in diagnosed.names(1, 5)] == ["ok", "ok", "failed", "", "error"]


def test_a_node_whose_every_pair_shows_anothers_finding_has_no_figure(run):
    for case in run.cases:
        if case.test == "net" and "n1" in case.nodes:
            case.last.finding = run.by_id["memory@n3"].last.finding
    assert cells_of(run, "net")["n1"] == "ok"


def test_a_switch_is_not_reproduced_with_a_bad_node(run):
    (switch,) = (each for each in run.diagnosis.findings if each.name == "leaf2")
    partner = next(node for node in switch.reproduce_on if node not in switch.nodes)
    bad = diagnosed.finding(Kind.NODE, partner, (partner,))
    run.diagnosis = diagnosed.diagnosis_with(32, [bad, switch])
    nodes = set(re.findall(r"\bn\d+", Commands(run).for_finding(switch)))
    assert partner not in nodes and len(nodes - set(switch.nodes)) == 1


@pytest.mark.parametrize("count", [24, 32, 64])
def test_a_slow_uplink_is_one_row_of_the_grid(count):
    run = checked.machine(count)
    (grid,) = grids_of(run, spreads_of(run))
    slow = {ends for ends, crossing in grid.crossings.items() if crossing.worse > 0.1}
    assert slow == {ends for ends in grid.crossings if len(ends) == 2 and "leaf2" in ends}
    assert grid.outward["leaf2"].off == pytest.approx(-0.5, abs=0.02)
    assert abs(grid.outward["leaf1"].off) < 0.02
    assert abs(grid.between("leaf2", "leaf2").off) < 0.02 and list(grid.findings) == ["leaf2"]


def test_a_fault_that_spoils_most_pairs_is_not_taken_for_the_usual():
    net = spreads_of(checked.machine(24))[-1]
    assert max(reading.off for reading in net.readings) < 0.02


def test_nodes_are_grouped_by_leaf_with_strays_last(run):
    groups = Leaves(run.topology).grouped(["x", "n9", "n1", "n2"])
    assert list(groups.items()) == [("leaf1", ["n1", "n2"]), ("leaf2", ["n9"]), ("", ["x"])]


def test_a_share_is_short_enough_for_a_cell():
    shares = [-0.061, 0.12, -0.0001, 2.4, 1e9, -0.0999]
    assert list(map(signed, shares)) == ["-6.1%", "+12%", "0.0%", "3.4x", ">99x", "-10%"]
