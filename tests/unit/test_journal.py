import json
import math
import os
import random
import struct
import subprocess
import sys

import pytest

from hpcconsole.base.errors import Problem
from hpcconsole.config import Settings
from hpcconsole.diagnosis.verdict import PASSED
from hpcconsole.engine.drive.records import parse
from hpcconsole.readers.metrics import Series
from hpcconsole.store import header
from hpcconsole.store.events import Concluded, FactsSeen, Resent
from hpcconsole.store.journal import LeaseLost, Reader, Writer, lease_is_held
from hpcconsole.store.model import Options


def kinds(reader):
    return [event.__struct_config__.tag for event in reader.events()]


def test_a_torn_last_line_is_left_until_it_is_whole(tmp_path):
    Writer(tmp_path, 1).abandon()
    reader = Reader(tmp_path)
    with open(tmp_path / "journal-1.jsonl", "ab", buffering=0) as file:
        file.write(b'{"e":"resent","token":"a"}\n{"e":')
        assert kinds(reader) == ["driver", "resent"]
        file.write(b'"link","since":1,"why":""}\n{"e":"never')
        assert kinds(reader) == ["link"]
    Writer(tmp_path, 2).close()
    assert kinds(reader) == ["driver", "released"]


def test_odd_numbers_and_odd_bytes_read_back_as_they_were_written(tmp_path):
    chance = random.Random(7)
    numbers = [struct.unpack("d", chance.randbytes(8))[0] for _ in range(2000)]
    values = [*numbers, math.nan, math.inf, -math.inf, -0.0]
    finite = [number for number in numbers if math.isfinite(number)]
    texts = [os.fsdecode(chance.randbytes(12)) for _ in range(200)]
    events = [
        *(
            Concluded(0, 1, 0.5, PASSED, metrics=[Series("", "m", "", "", [1 << 70], each)])
            for each in (values, finite)
        ),
        *(FactsSeen({text: text}, (text,)) for text in texts),
    ]
    writer = Writer(tmp_path, 1)
    for event in events:
        writer.add(event)
    writer.close()
    assert repr(list(Reader(tmp_path).events())[1:-1]) == repr(events)


@pytest.mark.parametrize(
    "line",
    [b"oops", b"[]", b"\xff", b'{"e":"other"}', b'{"e":"resent"}', b'{"e":"resent","token":1}'],
)
def test_damage_in_the_middle_is_reported_and_not_skipped(tmp_path, line):
    whole = b'{"e":"released"}\n'
    (tmp_path / "journal-1.jsonl").write_bytes(whole + line + b"\n" + whole)
    with pytest.raises(Problem, match="damaged at byte 17"):
        kinds(Reader(tmp_path))


def test_a_live_holder_keeps_the_lease_until_it_lets_go(tmp_path):
    header.write(tmp_path, header.Header(header.FORMAT, 0, Settings(), Options()))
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
    slow.add(Resent("late"))
    with pytest.raises(LeaseLost):
        slow.close()
    assert "resent" not in kinds(Reader(tmp_path))


def test_a_record_that_is_torn_anywhere_is_not_read():
    line = b"0.1.0.exit:exit\tkey=0.1.0\tcode=10\twhy=end\tend"
    (record,), finished = parse(line)
    assert (record.kind, finished) == ("exit", ["0.1.0.exit"])
    assert record.fields() == {"key": "0.1.0", "code": "10", "why": "end"}
    for length in range(len(line)):
        with_a_hole = line[:length] + b"\0" + line[length + 1 :]
        assert parse(line[:length]) == parse(with_a_hole) == ([], [])


def test_a_shared_file_is_finished_only_once_all_its_records_show():
    def parsed(data):
        return parse(b"\n".join(b"a.records:" + line for line in data.split(b"\n")))

    data = b"exit\tkey=0.1.0\tend\nstart\tkey=1.1.0\tend\nclosed\tcount=2\tend"
    whole, finished = parsed(data)
    assert ([record.kind for record in whole], finished) == (["start", "exit"], ["a.records"])
    for length in range(len(data)):
        for torn in (data[:length], data[:length] + b"\0" + data[length + 1 :]):
            found = parsed(torn)
            assert set(found.records) <= set(whole) and not found.finished_files
