"""Which layers make up each test: those of what it extends, and then its own."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from hpcconsole.base.errors import BadInput, did_you_mean, in_file
from hpcconsole.catalog.layers import Layer
from hpcconsole.catalog.tests import Test
from hpcconsole.catalog.written import Written

MAX_DEPTH = 100


class Lineage:
    def __init__(self, built_in: Mapping[str, Test], written: Iterable[Written]) -> None:
        """Of several with one name, the last counts."""
        self._built_in = built_in
        self.latest: dict[str, Written] = {}
        self.amendments: dict[str, list[Written]] = defaultdict(list)
        self._replaced: dict[Written, Written] = {}
        self._layers: dict[Written, list[Layer]] = {}
        for each in written:
            if each.amends:
                self.amendments[each.name].append(each)
                continue
            if each.name in self.latest:
                self._replaced[each] = self.latest[each.name]
            self.latest[each.name] = each
        for name, amendments in self.amendments.items():
            if name not in self.latest:
                self.latest[name] = self._from_built_in(name) or amendments.pop(0)

    @property
    def names(self) -> set[str]:
        return {*self._built_in, *self.latest}

    def is_plain(self, test: Written) -> bool:
        return test.is_plain and not self.amendments.get(test.name)

    def layers(self, test: Written, heirs: tuple[Written, ...] = ()) -> list[Layer]:
        if test in heirs:
            raise _circle(heirs[heirs.index(test) :])
        if len(heirs) >= MAX_DEPTH:
            raise BadInput(f"{heirs[0].where}.extends: more than the limit of {MAX_DEPTH} links.")
        if test not in self._layers:
            inherited = {
                id(layer): layer  # what two parents share comes once, under both
                for name in test.extends
                for layer in self.layers(self._parent(test, name), (*heirs, test))
            }
            own = Layer(test.name, test.source, test.table)
            self._layers[test] = [*inherited.values(), own, *self._sections(test)]
        return self._layers[test]

    def _sections(self, test: Written) -> list[Layer]:
        """A partition's come after its cluster's, in whichever order they were written."""
        sections = list(test.sections)
        if self.latest.get(test.name) is test:
            for amendment in self.amendments.get(test.name, ()):
                sections += amendment.sections
        return sorted(sections, key=lambda layer: bool(layer.place and layer.place.partition))

    def _parent(self, test: Written, name: str) -> Written:
        """A test that extends its own name starts from the one that it replaces."""
        known = self._replaced.get(test) if name == test.name else self.latest.get(name)
        if parent := known or self._from_built_in(name):
            return parent
        if name == test.name:
            raise _circle((test,))
        mend = did_you_mean(name, self.names - {test.name})
        with in_file(test.source):
            raise BadInput(f"{test.where}.extends: there is no test '{name}'.{mend}")

    def _from_built_in(self, name: str) -> Written | None:
        test = self._built_in.get(name)
        return Written(name, test.source, test.table) if test else None


def _circle(members: tuple[Written, ...]) -> BadInput:
    """The same words whichever member it was found from, so that it is said once."""
    start = members.index(min(members, key=lambda test: test.name))
    members = (*members[start:], *members[: start + 1])
    links = " extends ".join(test.name for test in members)
    error = BadInput(f"{members[0].where}.extends: a circle: {links}. Remove one link.")
    error.path = members[0].source
    return error
