"""Tests that use `on`, `extends`, `only_on` or `skip`. One test for each partition they name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path

from hpcconsole.base import tomlfile
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import either
from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog.fields import listed
from hpcconsole.catalog.layers import Layer, Merged, toml_key
from hpcconsole.catalog.site import Place, Site
from hpcconsole.catalog.tests import Axes, Params, Test

_PROGRAM_KEYS = {"command", "osu", "stages"}


@dataclass(eq=False)
class Recipe:
    """All that is written for a test, for every cluster, and the site to make it for."""

    name: str
    source: Path
    layers: Sequence[Layer]
    """A later one wins."""
    site: Site
    _tests: dict[str, LayeredTest] = field(default_factory=dict, repr=False)

    def at(self, site: Site) -> Recipe:
        return Recipe(self.name, self.source, self.layers, site)

    @cached_property
    def places(self) -> list[Place]:
        """All that its `on` and `only_on` name."""
        named = [layer.place for layer in self.layers if layer.place]
        named += [place for layer in self.layers for place in only_on(layer.table)]
        return list(dict.fromkeys(named))

    @cached_property
    def partitions(self) -> dict[str, str]:
        """Those of this cluster that it names, by their names in lower case."""
        here = (place for place in self.places if self.site.is_named(place.cluster))
        return {place.partition.casefold(): place.partition for place in here if place.partition}

    def test(self, partition: str) -> LayeredTest:
        """One and the same for all the partitions that it does not name."""
        partition = self.partitions.get(partition.casefold(), "")
        if partition not in self._tests:
            self._tests[partition] = LayeredTest(self, partition)
        return self._tests[partition]

    def usual(self) -> LayeredTest:
        """For its first case's partition, as far as that is known without asking the cluster."""
        try:
            return self.test_for({}, ask=False)
        except BadInput:  # said again if one of its cases is selected
            return self.test("")

    def merged(self, partition: str) -> Merged:
        holds = self.site.holds
        return Merged(
            each for each in self.layers if not each.place or holds(each.place, partition)
        )

    @cached_property
    def general(self) -> Test:
        """For the cluster as a whole. It decides which partition a case goes to."""
        return Test(self.name, self.source, self.merged("").table)

    def test_for(self, params: Params, *, ask: bool = True) -> LayeredTest:
        if not self.partitions:
            return self.test("")
        names = self.destinations(self.general, params, ask=ask)
        named = [name for name in names if name.casefold() in self.partitions]
        if named and len(names) > 1:
            raise self._refusal(
                named[0],
                f"its jobs may go to {either(names)}",
                "Run it in one partition, or in each with --set partition=A --set partition=B.",
            )
        test = self.test(names[0])
        if named and not test.skip and self.destinations(test, params, ask=ask) != names:
            mend = f"Choose the partition under on.{toml_key(self.site.cluster)}."
            raise self._refusal(named[0], "that sends its jobs to another", mend)
        return test

    def destinations(self, test: Test, params: Params, *, ask: bool = True) -> list[str]:
        """The partitions that a case's jobs may go to. An unknown one is empty."""
        lists = [self.site.partition_for(*each, ask=ask) for each in test.placements(params)]
        return list(dict.fromkeys(name.strip() for names in lists for name in names.split(",")))

    def _refusal(self, partition: str, why: str, mend: str) -> BadInput:
        key = toml_key(f"{self.site.cluster}:{partition}")
        error = BadInput(f"{self.source}: tests.{self.name}: it has on.{key}, and {why}. {mend}")
        error.path = self.source
        return error


class LayeredTest(Test):
    """A recipe as it comes out for one partition. Its table is a plain test's."""

    def __init__(self, recipe: Recipe, partition: str) -> None:
        self.recipe = recipe
        self.merged = recipe.merged(partition)
        self.skip = self._why_skipped(partition)
        table = {k: v for k, v in self.merged.table.items() if k not in ("only_on", "skip")}
        _drop_spare_tolerances(table, recipe.layers)
        if self.skip:
            table = _skipped(Test(recipe.name, recipe.source, table), self.skip)
        super().__init__(recipe.name, recipe.source, table, partition)

    def _why_skipped(self, partition: str) -> str:
        table, site = self.merged.table, self.recipe.site
        here = str(Place(site.cluster, partition)) or "this cluster"
        if why := table.get("skip"):
            return f"it does not apply to {here}" if why is True else str(why)
        places = only_on(table)
        if "only_on" in table and not any(site.holds(place, partition) for place in places):
            return f"it is only for {either(map(str, places))}"
        elsewhere = any(_PROGRAM_KEYS & layer.table.keys() for layer in self.recipe.layers)
        if elsewhere and not _PROGRAM_KEYS & table.keys():
            return f"it has no command for {here}"
        return ""

    def file_home(self, number: int) -> Path:
        return self.merged.file_homes[number]

    def locate(self, path: Sequence[str | int]) -> tuple[Path, str]:
        layer = self.merged.giver(path)
        if layer is None:
            return self.source, self.where + tomlfile.dotted(path)
        return layer.source, layer.where + tomlfile.dotted(path)

    def variant(self, params: Params) -> Test:
        return self.recipe.test_for(params)

    def variants(self, given: Axes) -> Iterator[tuple[Test, Axes]]:
        recipe = self.recipe
        if not recipe.partitions:
            yield from super().variants(given)
            return
        axes = {**recipe.general.axes, **given}
        deciding = [key for key in axes if recipe.general.places_by(key)]
        for values in product(*(axes[key] for key in deciding)):
            params = dict(zip(deciding, values, strict=True))
            test = self.variant(params)
            yield test, {**test.axes, **given, **{key: [params[key]] for key in deciding}}


def only_on(table: Table) -> list[Place]:
    return [Place.parse(str(name)) for name in listed(table.get("only_on", []))]


def _skipped(test: Test, why: str) -> Table:
    """Its cases keep their ids. The rest may make no sense here, such as a partition's name."""
    table = {k: v for k, v in test.table.items() if k in ("description", "tags", "params")}
    if test.axes:
        table["matrix"] = test.axes
    return table | {"skip": why, "command": "false"}


def _drop_spare_tolerances(table: Table, layers: Sequence[Layer]) -> None:
    """A tolerance may be written once, for references that only some clusters have."""
    with_reference = {
        name
        for layer in layers
        for name, metric in _metrics(layer.table)
        if metric.keys() & {"reference", "references"}
    }
    for name, metric in _metrics(table):
        if name in with_reference and not metric.keys() & {"reference", "references"}:
            metric.pop("tolerance", None)


def _metrics(table: Table) -> Iterator[tuple[str, Table]]:
    """A test's and its stages'. The table is not checked yet, so anything may be of any type."""
    stages = table.get("stages", [])
    for holder in (table, *(stages.values() if isinstance(stages, dict) else listed(stages))):
        metrics = holder.get("metrics") if isinstance(holder, dict) else None
        if isinstance(metrics, dict):
            yield from ((name, each) for name, each in metrics.items() if isinstance(each, dict))
