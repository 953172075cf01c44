import textwrap

import pytest

from hpcconsole.catalog.load import load


@pytest.fixture
def loaded(tmp_path):
    """The catalog with one more test file in it."""

    def read(text, name="own.toml"):
        (tmp_path / name).write_text(textwrap.dedent(text), newline="")
        return load([tmp_path / name])

    return read
