"""A job's log may hold several programs' outputs, one after the other."""

from pathlib import Path

import pytest

from hpcconsole.cli.main import main
from hpcconsole.store import folders

DATA = Path(__file__).parents[1] / "data"
OSU = "# OSU MPI Latency Test v7.2\n# Size       Latency (us)\n" + "".join(
    f"{1 << power:<10}{power + 1:>10.2f}\n" for power in range(23)
)
NCCL = (DATA / "readers/nccl/made-up.txt").read_text()
OTHERS = [
    file.read_text()
    for file in sorted(DATA.glob("readers/*/*"))
    if file.parent.name in ("nccl", "perftest", "imb")
]


def imported(tmp_path, text):
    (tmp_path / "log").write_text(text)
    main(["import", str(tmp_path / "log")])
    attempt = folders.Stored(folders.root() / folders.ids()[0]).run.cases[0].last
    return attempt.status, attempt.metrics


@pytest.mark.parametrize("number", range(len(OTHERS)))
def test_another_programs_rows_are_not_taken_for_osus(tmp_path, number):
    other = OTHERS[number]
    status, metrics = imported(tmp_path, other)
    assert imported(tmp_path, OSU + other) == (status, imported(tmp_path, OSU)[1])
    assert imported(tmp_path, other + OSU) == (status, metrics)


def test_either_programs_fault_fails_it(tmp_path):
    assert imported(tmp_path, OSU + NCCL + OSU)[0] == "passed"
    cut = OSU[: OSU.index("1024")]
    for text in (cut + NCCL, NCCL + OSU[:-6], OSU + NCCL.replace("0 OK", "3 FAILED")):
        assert imported(tmp_path, text)[0] == "failed"
