"""What `p` and `w` have set for the next run."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hpcconsole import config
from hpcconsole.api.options import as_flags
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.catalog import select
from hpcconsole.catalog.load import BUILTIN
from hpcconsole.catalog.tests import Case, Test

_ANOTHER_CLUSTER = ("ssh", "ssh_config", "ssh_pipe", "scheduler")


@dataclass(frozen=True)
class Typed:
    """The form as it was filled in."""

    parameters: str = ""
    options: dict[str, str] = field(default_factory=dict)
    tests: tuple[Test, ...] = ()
    """Those that were picked at the time."""
    cluster_keys: str = ""

    def as_flags(self) -> str:
        words = [f"--set {word}" for word in shlex.split(self.parameters)]
        words += [f"--{key.replace('_', '-')} {value}" for key, value in self.flags().items()]
        return " ".join([*words, *as_flags(self.options)])

    def with_option(self, key: str, text: str) -> "Typed":
        return replace(self, options=self.options | {key: text})

    def flags(self) -> dict[str, str]:
        """The cluster's keys, as the command line's flags would give them."""
        flags = {}
        for word in _words(self.cluster_keys, "Cluster keys"):
            name, equals, value = word.partition("=")
            key = name.lstrip("-").lower().replace("-", "_")
            if key not in config.KEYS:
                raise BadInput(f"Cluster keys: {name} is none.{did_you_mean(key, config.KEYS)}")
            if key in _ANOTHER_CLUSTER:
                raise BadInput(f"Cluster keys: {key} makes it another cluster. c switches to one.")
            if not equals:
                raise BadInput(f"Cluster keys: write {key}=VALUE.")
            flags[key] = value
        return flags

    def _axes(self) -> dict[str, list[str]]:
        return select.parse_settings(_words(self.parameters, "Parameters"))

    def doubts(self) -> str:
        """What to say of the parameters that none of the picked tests mentions."""
        unused = (name for name in self._axes() if not any(t.takes(name) for t in self.tests))
        return "\n".join(
            f"{name} is a key of the cluster, which goes under Cluster keys."
            if name in config.KEYS
            else select.unused_warning(name, self.tests)
            for name in unused
        )

    def applied_to(self, cases: Sequence[Case]) -> list[Case]:
        if not (axes := self._axes()):
            return list(cases)
        axes_of = {test: self._axes_of(test, axes) for test in {case.test for case in cases}}
        found = {}
        for case in cases:
            own = {key: [value] for key, value in case.params.items()}
            for each in select.cases_of(case.test, own | axes_of[case.test]):
                found[each.id] = each
        return list(found.values())

    def _axes_of(self, test: Test, axes: dict[str, list[str]]) -> dict[str, list[str]]:
        """Like --set, but one test's parameter stays out of the ids of unrelated tests.

        A script may read a variable that its test never mentions. So the user's own tests get all
        that was typed for them, and every test gets what none of the picked ones mentions.
        """
        picked = any(each.name == test.name for each in self.tests)
        if picked and not test.source.is_relative_to(BUILTIN):
            return axes
        return {
            key: values
            for key, values in axes.items()
            if test.takes(key) or not any(each.takes(key) for each in self.tests)
        }


def _words(text: str, label: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{label}: {error}.") from None
