"""Finds what is wrong with loaded tests, on this cluster and on the others that they name."""

from collections.abc import Iterable, Iterator, Mapping, Set
from graphlib import CycleError, TopologicalSorter
from math import prod

from hpcconsole.base.errors import did_you_mean
from hpcconsole.base.faults import Faults
from hpcconsole.base.plugins import BACKENDS, READERS, Registry
from hpcconsole.catalog.fields import settable
from hpcconsole.catalog.layered import LayeredTest, Recipe, only_on
from hpcconsole.catalog.layers import Layer
from hpcconsole.catalog.site import Place, Site
from hpcconsole.catalog.spec import Spec
from hpcconsole.catalog.tests import Test

MAX_CASES = 200_000


def check(test: Test, faults: Faults) -> set[str]:
    """Returns the names of the tests that it needs."""
    needs = _check_table(test, faults)
    if isinstance(test, LayeredTest):
        for recipe, partition in _other_places(test.recipe):
            with faults.noting(test.source):
                if (other := recipe.test(partition)) is not test:
                    _check_table(other, faults)
    return needs


def _other_places(recipe: Recipe) -> Iterator[tuple[Recipe, str]]:
    """So that a fault under on.beta shows as the file is written, and not in beta's next night."""
    divided = {place.cluster for place in recipe.places if place.partition}
    for cluster, partition in recipe.places:
        if not partition and cluster in divided:
            continue  # its keys are checked with each partition's, which may complete them
        here = recipe.site.is_named(cluster)
        yield recipe if here else recipe.at(Site(cluster)), partition


def _check_table(test: Test, faults: Faults) -> set[str]:
    needs: set[str] = set()
    with faults.noting(test.source):
        size = prod(map(len, test.axes.values()))
        if size > MAX_CASES:
            raise test.fault(["matrix"], f"{size:,} cases; the limit is {MAX_CASES:,}.")
        variables = set(test.defaults)
        with faults.noting(test.source):
            test.check_references()
        with faults.noting(test.source):
            for spec in _samples(test):
                needs.update(spec.needs)
                variables.update(name for program in spec.programs for name in program.env)
                for scheduler in spec.requires.scheduler:
                    _check_name(test, BACKENDS, scheduler, "requires.scheduler", faults)
                for program in spec.programs:
                    if program.reader:
                        _check_name(test, READERS, program.reader.name, "reader", faults)
        for name in sorted(variables):
            try:
                settable(name)
            except ValueError as error:
                faults.add(f"{test.where}: {error}.", test.source)
    return needs


def _check_name(test: Test, registry: Registry, name: str, key: str, faults: Faults) -> None:
    """Not in the schema: a stored run must open after a package has been uninstalled."""
    with faults.noting():
        try:
            registry.check(name)
        except ValueError as error:
            raise test.fault(key.split("."), f"{error}.") from None


def _samples(test: Test) -> Iterator[Spec]:
    """Each value of each axis once. Their combinations are checked when they are run."""
    for turn in range(max(map(len, test.axes.values()), default=1)):
        yield test.spec({key: values[turn % len(values)] for key, values in test.axes.items()})


def check_needs(graph: Mapping[str, Set[str]], tests: Mapping[str, Test]) -> None:
    """Refuses a need that names no test, or that leads back to its own test."""
    faults = Faults()
    for name, needs in graph.items():
        for need in sorted(need for need in needs if need not in tests):
            with faults.noting():
                message = f"there is no test '{need}'.{did_you_mean(need, tests)}"
                raise tests[name].fault(["needs"], message)
    with faults.noting():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            message = f"a cycle: {' needs '.join(cycle)}. Remove one link."
            raise tests[cycle[0]].fault(["needs"], message) from None
    faults.refuse()


def unknown_clusters(layers: Iterable[Layer], site: Site) -> Iterator[str]:
    """A warning for each name that no configured cluster has."""
    known = {name.casefold() for name in (*site.known, site.cluster)}
    first_use: dict[str, str] = {}
    for layer in layers:
        uses: list[tuple[Place, str]] = [(layer.place, layer.where)] if layer.place else []
        uses += [(place, f"{layer.where}.only_on") for place in only_on(layer.table)]
        for place, where in uses:
            if place.cluster.casefold() not in known:
                first_use.setdefault(place.cluster, where)
    for name, where in first_use.items():
        mend = did_you_mean(name, site.known)
        if not mend and site.known:
            mend = f" The clusters are {', '.join(site.known)}."
        mend = mend or f" Add [clusters.{name}] to the config, or pass --config."
        yield f"{where}: there is no cluster '{name}', so it never applies.{mend}"
