"""Reading a run's data ahead gives what reading each piece by itself does."""

import random

import pytest

from hpcconsole.store.excerpts import Blobs
from hpcconsole.store.model import Blob


def test_blobs_come_back_alike_in_any_order(tmp_path):
    chance = random.Random(1)
    files = {tenure: chance.randbytes(200_000) for tenure in (1, 2)}
    for tenure, data in files.items():
        (tmp_path / f"data-{tenure}.bin").write_bytes(data)
    blobs = Blobs(tmp_path)
    for _ in range(2000):
        tenure, length = chance.choice((1, 1, 1, 2)), chance.choice((0, 1, 500, 40_000))
        offset = chance.randrange(200_001 - length)
        assert blobs.read(Blob(tenure, offset, length)) == files[tenure][offset : offset + length]


def test_data_that_came_later_is_found_and_data_that_is_missing_is_an_error(tmp_path):
    path, blobs = tmp_path / "data-1.bin", Blobs(tmp_path)
    path.write_bytes(b"first")
    assert blobs.read(Blob(1, 0, 5)) == b"first"
    with pytest.raises(OSError, match="cut short"):
        blobs.read(Blob(1, 5, 6))
    path.write_bytes(b"firstsecond")
    assert blobs.read(Blob(1, 5, 6)) == b"second"
