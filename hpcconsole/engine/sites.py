"""Ties the catalog's `on` sections to a real cluster and its partitions."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole import config
from hpcconsole.base import hostlist, paths
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.catalog.layered import LayeredTest, Recipe
from hpcconsole.catalog.layers import toml_key
from hpcconsole.catalog.site import Detected, Site
from hpcconsole.catalog.tests import Case, Test

if TYPE_CHECKING:
    from hpcconsole.backends.cluster import Cluster
    from hpcconsole.store.state import Run


def site_of(
    settings: config.Settings, connect: Callable[[], Cluster] | None, file: Path | None = None
) -> Site:
    """`connect` is called only if the default partition matters. `file` is the config."""

    def detect() -> Detected:
        assert connect
        cluster = connect()
        return Detected(cluster.backend.name, cluster.partition("", settings.reservation).name)

    return Site(
        cluster=settings.cluster_name(os.uname().nodename),
        known=tuple(config.read_clusters(file)[1]),
        partition=settings.partition,
        extra_args=settings.extra_args,
        scheduler=settings.scheduler,
        detect=detect if connect else None,
    )


def config_of(run: Run) -> Path:
    """The config file for a rerun: the run's own, unless --config names one with its cluster."""
    chosen = paths.chosen_config()
    if chosen and (not run.settings.name or run.settings.name in config.read_clusters()[1]):
        return chosen
    return Path(run.options.config or paths.user_config() / paths.CONFIG_NAME)


def settled(cases: Sequence[Case], cluster: Cluster, settings: config.Settings) -> Sequence[Case]:
    """The cases with their tests as they are on this cluster, whichever they were read for."""
    layered = [test for test in {case.test for case in cases} if isinstance(test, LayeredTest)]
    recipes = {test.recipe for test in layered if test.recipe.places}
    if not recipes:
        return cases
    site = site_of(settings, lambda: cluster)
    here = {recipe: recipe.at(site) for recipe in recipes}
    found = []
    for case in cases:
        test = case.test
        if isinstance(test, LayeredTest) and test.recipe in here:
            test = here[test.recipe].test_for(case.params)
            if test.axes != case.test.axes or _needs(test) != _needs(case.test):
                raise BadInput(
                    f"{test.name} has other cases here than those that were picked, which were "
                    "read before the cluster or its partition was known. Pick them again."
                )
        found.append(Case(test, case.params, case.nodes))
    return found


def _needs(test: Test) -> object:
    return test.table.get("needs")


def warnings(cases: Sequence[Case], cluster: Cluster, settings: config.Settings) -> Iterator[str]:
    """Of bounds and keys that seem meant for these cases, and do not apply to them."""
    yield from _unmatched_references(cases)
    yield from _unmatched_partitions(cases, cluster, settings)


def _unmatched_references(cases: Sequence[Case]) -> Iterator[str]:
    without: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        if case.test.has_references:
            for holder in (case.spec, *case.spec.stages):
                for name, metric in holder.metrics.items():
                    if metric.lacks_a_reference:
                        without[f"tests.{case.test.name}.metrics.{name}"].append(case)
    for key, (first, *rest) in without.items():
        more = f" and {len(rest):,} more" if rest else ""
        yield f"{key}: none of its references is for {first.id}{more}."


def _unmatched_partitions(
    cases: Sequence[Case], cluster: Cluster, settings: config.Settings
) -> Iterator[str]:
    swept: dict[LayeredTest, set[str]] = {}
    for case in cases:
        if isinstance(case.test, LayeredTest):
            swept.setdefault(case.test, set()).update(case.nodes)
    by_partition = [test for test in swept if test.recipe.partitions]
    if not by_partition:
        return
    try:
        everywhere = cluster.partition(settings.partition, settings.reservation)
    except BadInput:
        return  # each case will say so
    known = everywhere.others or (everywhere.name,)
    spellings = {name.casefold(): name for name in known}
    for test in by_partition:
        for folded, name in test.recipe.partitions.items():
            key = _heading(test.recipe, name)
            if folded not in spellings:
                mend = did_you_mean(name, known) or f" It has {', '.join(known)}."
                yield f"{key}: {test.recipe.site.cluster} has no partition '{name}'.{mend}"
            elif name != test.partition and swept[test] and not test.skip:
                others = (each for each in swept if each.recipe is test.recipe)
                nodes = swept[test].difference(*(swept[t] for t in others if t.partition == name))
                with suppress(BadInput):
                    if shared := nodes & cluster.partition(spellings[folded], "").by_name.keys():
                        yield (
                            f"{key} does not apply to {hostlist.fold(shared)}, which are tested "
                            f"through another partition. Pass --partition {name} for that."
                        )


def _heading(recipe: Recipe, partition: str) -> str:
    return f"tests.{recipe.name}.on.{toml_key(f'{recipe.site.cluster}:{partition}')}"
