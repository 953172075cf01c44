"""The time that jobs need for builds, which run inside them."""

from collections.abc import Iterable

from hpcconsole.catalog.spec import Spec

_TRIES = 2  # a case may wait for a builder that hangs, and then have to build


def allowance(specs: Iterable[Spec]) -> int:
    """Seconds to add to a job that runs these tests."""
    times = {spec.build: spec.build_time for spec in specs if spec.build}
    return sum(times.values()) + (_TRIES - 1) * max(times.values(), default=0)


def with_allowance(time: int, extra: int, max_time: int | None) -> int:
    """A job that its partition would take without a build must not be turned away for one."""
    return max(time, min(time + extra, max_time or time + extra))
