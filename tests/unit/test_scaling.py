"""Scaling plots, pictures and `export --params`."""

import csv
import io
import json
import re
import time
from xml.etree import ElementTree

import pytest

from hpcconsole.catalog.ids import case_id
from hpcconsole.cli.main import main
from hpcconsole.config import Settings
from hpcconsole.diagnosis.verdict import PASSED
from hpcconsole.readers.metrics import Series
from hpcconsole.reports import parameters, scaling
from hpcconsole.store import folders
from hpcconsole.store.events import CasesAdded, Concluded, Defined, NewCase
from hpcconsole.store.model import Definition, Options


def rate(value, metric="rate", unit="GFLOP/s", better="higher", **more):
    values = value if isinstance(value, list) else [value]
    return Series.of(metric, values, unit=unit, better=better, **more)


def store(results, **table):
    """Each result has a case's parameters, its series, and any nodes that it is about."""
    now, run_id = time.time(), folders.new_id()
    with folders.creating(run_id, Settings("test"), Options("t")) as (_, journal):
        journal.add(Defined.of(Definition("t", "t", "", {"command": "true", **table})))
        for index, (params, series, *nodes) in enumerate(results):
            params = {name: str(value) for name, value in params.items()}
            journal.add(
                CasesAdded(now, [NewCase(case_id("t", params, nodes), params, "t", tuple(nodes))])
            )
            journal.add(Concluded(index, 1, now, PASSED, metrics=[series]))
    return folders.Stored(folders.root() / run_id).run


def chart(results, parameter, table=None, **options):
    run = store(results, **table or {})
    return scaling.scaling_of({"": run.cases}, results[0][1].metric, parameter, **options)


@pytest.fixture
def hpc(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        assert main(list(words)) == status
        out, err = capsys.readouterr()
        return err if status else out

    return call


@pytest.mark.parametrize(
    "ordered",
    [
        "-1 0.5 2 10 1e3",
        "512 1k 64KiB 1.5M 16mb 2G",
        "999 1,000 20_000",
        "500ms 30s 5m 1h",
        "1k 2G auto gcc9 gcc12",
    ],
)
def test_values_sort_as_numbers(ordered):
    assert parameters.in_order(sorted(ordered.split(), reverse=True)) == ordered.split()


def test_each_other_parameter_makes_a_curve_with_its_ideal():
    results = [
        ({"nodes": n, "cc": cc}, rate(n * k - 1))
        for n in (8, 1, 2)
        for cc, k in (("a", 3), ("b", 5))
    ]
    drawn = chart(results, "nodes")
    assert drawn.names == ("1", "2", "8")
    assert drawn.curves == [("t:cc=a", {0: 2, 1: 5, 2: 23}), ("t:cc=b", {0: 4, 1: 9, 2: 39})]
    assert drawn.ideals == ({0: 2, 1: 4, 2: 16}, {0: 4, 1: 8, 2: 32})


@pytest.mark.parametrize(
    ("parameter", "series", "ideal"),
    [
        ("nodes", rate(8), 32),
        ("env.OMP_NUM_THREADS", rate(8, "triad", "MB/s", ""), 32),
        ("tasks_per_node", rate(8, "wall", "s", ""), 2),
        ("n", rate(8, "elapsed", "", "lower"), 2),
        ("gpus", rate(8, "avg_busbw", "GB/s"), 8),
        ("nodes", rate(8, "latency", "us", "lower"), None),
        ("nodes", rate(8, "bandwidth", "MB/s", sizes=[64]), None),
        ("nodes", rate(8, "errors", "", "lower"), None),
        ("megabytes", rate(8), None),
    ],
)
def test_there_is_an_ideal_line_only_where_it_makes_sense(parameter, series, ideal):
    results = [({parameter: n}, series) for n in (1, 4)]
    drawn = chart(results, parameter, {"resources": {"tasks": "${n}"}})
    assert drawn.ideals == (({0: 8, 1: ideal},) if ideal else ())


def test_a_slower_time_is_under_its_ideal():
    results = [({"nodes": n}, rate(t, "time", "s", "lower")) for n, t in ((1, 80), (4, 40))]
    assert chart(results, "nodes").reading(0, 1) == "40 (50% of ideal)"
    assert chart(results, "nodes", ideal=scaling.Ideal.FLAT).ideals == ({0: 80, 1: 80},)


def test_a_parameter_that_grows_along_does_not_split_the_curve():
    weak = [({"nodes": n, "cells": n * 100}, rate(n)) for n in (1, 2, 4)]
    assert chart(weak, "nodes").curves == [("t", {0: 1, 1: 2, 2: 4})]
    sparse = [({"nodes": n, "cc": cc}, rate(n)) for n, cc in ((1, "a"), (2, "a"), (4, "b"))]
    assert len(chart(sparse, "nodes").curves) == 2


def test_a_sweep_gives_its_median_and_a_curve_its_value_at_one_size():
    results = [
        ({"block": block}, rate([1, value], sizes=[1, 64]), node)
        for block in ("1k", "2G")
        for node, value in (("n1", 10), ("n2", 20), ("n3", 90))
    ]
    drawn = chart(results, "block")
    assert (drawn.title, drawn.curves) == ("rate at size 64, by block", [("t", {0: 20, 1: 20})])
    assert chart(results, "block", size=1).curves == [("t", {0: 1, 1: 1})]


@pytest.mark.parametrize(
    "values",
    ["0 1 2", "-5 5", "1k 1024", "a b", "7", "1e299 -1e299 1e-299", "1 nan inf", "$x$ <b>"],
)
def test_odd_values_are_drawn_everywhere(hpc, values):
    store([({"nodes": value}, rate(n * 1e150)) for n, value in enumerate(values.split())])
    assert "rate, by nodes" in hpc("plot", "--x", "NODES", "--ideal", "linear")
    hpc("plot", "--x", "nodes", "-o", "a.svg")
    hpc("export", "--format", "html")


def test_plot_prints_the_figures_and_overlays_another_run(hpc):
    old = store([({"nodes": n}, rate(n * 10)) for n in (1, 16)])
    store([({"nodes": n}, rate(value)) for n, value in ((1, 10), (2, 15))])
    out = hpc("plot", "--x", "nodes", "--with", old.id)
    assert re.search(r"2 +15 \(75% of ideal\) +-\n +16 +- +160 ", out) and " ideal\n" in out
    assert "Did you mean 'nodes'" in hpc("plot", "--x", "node", status=2)
    assert "not both" in hpc("plot", "--x", "nodes", "--trend", status=2)


def test_a_picture_is_what_its_ending_says_and_holds_no_secret(hpc, tmp_path):
    store([({"nodes": n, "token": t}, rate(n)) for n in (1, 2) for t in ("zq-1", "zq-2")])
    hpc("plot", "-o", "a.PNG")
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    for words in ((), ("--x", "token"), ("--trend",), ("--x", "nodes")):
        hpc("plot", *words, "-o", "a.svg")
        assert "zq" not in (tmp_path / "a.svg").read_text()
    texts = set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert {"rate, by nodes", "GFLOP/s", "ideal", "t:token=***"} <= texts
    assert ".svg or .png" in hpc("plot", "-o", "a.jpg", status=2)
    assert "Cannot write" in hpc("plot", "-o", "absent/a.svg", status=2)


@pytest.mark.parametrize("table", ["results", "metrics"])
def test_params_adds_a_column_a_parameter(hpc, table):
    results = [({"nodes": 2, "cc": "=x", "token": "zq"}, rate(1)), ({"mode": "b"}, rate(2))]
    store(results, params={"mode": "a"})
    words = ("export", "--table", table)
    plain = hpc(*words).splitlines()[0]
    out = hpc(*words, "--params")
    assert out.splitlines()[0] == f"{plain},cc,mode,param.nodes,token"
    rows = [row[-4:] for row in csv.reader(io.StringIO(out))]
    assert rows[1:] == [["'=x", "a", "2", "***"], ["", "b", "", ""]]
    objects = json.loads(hpc(*words, "--params", "--format", "json"))
    assert [(each["cc"], each["param.nodes"]) for each in objects] == [("=x", "2"), (None, None)]
    assert "--params adds" in hpc("export", "--table", "nodes", "--params", status=2)
