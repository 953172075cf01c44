"""Other people's OSU outputs, where they lie beside the checkout."""

import json
import math

import pytest

from hpcconsole.catalog.osu_sizes import in_arguments
from hpcconsole.readers.osu.expected import Expected
from hpcconsole.readers.osu.faults import find_fault
from tests.support.osu import read
from tests.support.tools import shared

SAMPLES = shared("samples/osu")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def plain(row):
    return [c if isinstance(c, str) or math.isfinite(c) else str(c) for c in row]


@pytest.mark.parametrize("name", EXPECTED)
def test_other_peoples_outputs_read_as_labelled(name):
    expected, output = EXPECTED[name], read((SAMPLES / name).read_bytes())
    assert [
        {
            "title": table.title,
            "version": table.version,
            "datatype": table.datatype or None,
            "columns": table.columns,
            "row_count": len(table.rows),
            "first_row": plain(table.rows[0]) if table.rows else None,
            "last_row": plain(table.rows[-1]) if table.rows else None,
        }
        | ({"section": table.section} if table.section else {})
        for table in output.tables
    ] == expected["tables"]
    assert output.messages.summary.items() <= expected.get("summary", {}).items()
    command = expected["command"] or ""
    asked = Expected("osu_hello" if "osu_hello" in command else "", in_arguments(command.split()))
    fault = find_fault(output, asked, expected["exit_code"])
    assert (fault.kind if fault else "ok") == expected["status"]
    if name not in (
        "v7.4-bibw-sigterm.txt",
        "v5.3-hello-empty.txt",
    ):  # the text alone is not enough
        assert (find_fault(output, Expected()) is None) == expected["valid"]
