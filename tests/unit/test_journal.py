import json
import math
import os
import random
import struct
import subprocess
import sys

import pytest

from hpcconsole.base.errors import Problem
from hpcconsole.engine.drive.inbox import parse
from hpcconsole.store.journal import LeaseLost, Reader, Writer, lease_is_held


def kinds(reader):
    return [event["e"] for event in reader.events()]


def test_a_torn_last_line_is_left_until_it_is_whole(tmp_path):
    Writer(tmp_path, 1).abandon()
    reader = Reader(tmp_path)
    with open(tmp_path / "journal-1.jsonl", "ab", buffering=0) as file:
        file.write(b'{"e":"a"}\n{"e":')
        assert kinds(reader) == ["driver", "a"]
        file.write(b'"b"}\n{"e":"never')
        assert kinds(reader) == ["b"]
    Writer(tmp_path, 2).close()
    assert kinds(reader) == ["driver", "released"]


def test_odd_numbers_and_odd_bytes_read_back_as_they_were_written(tmp_path):
    chance = random.Random(7)
    numbers = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(2000)]
    events = [
        {"e": "numbers", "values": [*numbers, math.nan, math.inf, -math.inf, -0.0, 1 << 70]},
        *({"e": "text", "id": os.fsdecode(chance.randbytes(12))} for _ in range(200)),
    ]
    writer = Writer(tmp_path, 1)
    for event in events:
        writer.add(event)
    writer.close()
    assert repr(list(Reader(tmp_path).events())[1:-1]) == repr(events)


def test_damage_in_the_middle_is_reported_and_not_skipped(tmp_path):
    (tmp_path / "journal-1.jsonl").write_text('{"e":"a"}\noops\n{"e":"b"}\n')
    with pytest.raises(Problem, match="damaged at byte 10"):
        kinds(Reader(tmp_path))


def test_a_live_holder_keeps_the_lease_until_it_lets_go(tmp_path):
    holder = Writer(tmp_path, 1)
    assert Writer.take_over(tmp_path, 1) is None
    holder.close()
    successor = Writer.take_over(tmp_path, 1)
    assert Writer.take_over(tmp_path, 1) is None
    successor.close()


def test_the_lease_of_a_dead_process_on_this_host_ends_at_once(tmp_path):
    code = "import pathlib, hpcconsole.store.journal as j; j.Writer(pathlib.Path(), 1)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert not lease_is_held(tmp_path, 1)


def test_a_lease_from_another_host_holds_until_it_expires(tmp_path):
    path = tmp_path / "journal-1.jsonl"
    path.write_text(json.dumps({"e": "driver", "host": "login2", "pid": 1, "stamp": "x"}) + "\n")
    assert lease_is_held(tmp_path, 1)
    os.utime(path, (0, path.stat().st_mtime - 61))
    assert not lease_is_held(tmp_path, 1)


def test_a_driver_that_lost_its_lease_writes_nothing_more(tmp_path):
    slow = Writer(tmp_path, 1)
    Writer(tmp_path, 2).close()
    slow.add({"e": "late"})
    with pytest.raises(LeaseLost):
        slow.close()
    assert "late" not in kinds(Reader(tmp_path))


def test_a_record_that_is_torn_anywhere_is_not_read():
    line = b"0.1.0.exit:exit\tkey=0.1.0\tcode=10\twhy=end\tend"
    assert parse(line) == {"0.1.0.exit": ("exit", {"key": "0.1.0", "code": "10", "why": "end"})}
    for length in range(len(line)):
        assert parse(line[:length]) == parse(line[:length] + b"\0" + line[length + 1 :]) == {}
