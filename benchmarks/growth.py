"""Tables of work at its usual size and at ten times that."""

import os
import shutil
from contextlib import contextmanager
from statistics import median
from unittest import mock

from hpcconsole.store import folders


def at_two_sizes(bench, usual, noun, prepare, measure):
    """`prepare(bench, size)` makes the input. `measure(bench, it)` yields names and seconds.

    The usual size has the median of several turns, and the larger one has one turn.
    """
    columns = []
    for size, turns in ((usual, bench.repeats), (10 * usual, 1)):
        prepared = prepare(bench, size)
        figures = [dict(measure(bench, prepared)) for _ in range(turns)]
        columns.append({what: median(turn[what] for turn in figures) for what in figures[0]})
    small, large = columns
    print(f"{noun:<56}{usual:>10,}  {10 * usual:>10,}")
    for what, seconds in small.items():
        growth = large[what] / seconds
        print(f"  {what:<54}{seconds:>10.2f} s{large[what]:>10.2f} s  {growth:.1f}x", flush=True)


def commands(bench, *texts, status=0):
    for text in texts:
        yield text, bench.ours(*text.split(), status=status).wall


@contextmanager
def storing_afresh(bench):
    """The runs that are stored in the block are the only ones of the benchmark's user."""
    with mock.patch.dict(os.environ, bench.user.env):
        shutil.rmtree(folders.root(), ignore_errors=True)
        yield
