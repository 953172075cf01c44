"""Facts in test files, on the local backend."""

import pytest

TEST = """
    [tests.t]
    command = '''printf '%s\\n' 'a[1] x' 'b,c x' '@d x' 'version 7' '''
    facts.part = { pattern = '^(?P<device>\\S+) (?P<value>x)' }
    facts.Version = { pattern = '^version (.+)', equals = 7 }
"""


def test_outside_a_sweep_a_fact_is_listed_and_held_to_its_one_right_value(user):
    user.define(TEST)
    assert user.verdict("t") == ("passed", "")
    assert "part[a[1],b,c,@d]" in user("facts").stdout
    assert "no fact that matches bios" in user("facts", "--fact", "bios", status=2).stderr
    wrong = user.verdict("t", "--set", "facts.Version.equals=8")
    assert wrong == ("failed", "fact Version is '7', not '8'")
    assert "7 (should be 8)" in user("facts").stdout
    status, reason = user.verdict("t", "--set", "facts.part.stream=stderr")
    assert status == "failed" and reason.startswith("fact part is missing")
    assert "holds no facts" in user("facts", status=2).stderr


@pytest.mark.parametrize(
    ("fact", "complaint"),
    [
        ("pattern = 'x'", "exactly one (group)"),
        ("pattern = '(x)', equal = 1", "equals"),
        ("pattern = '(x)', file = '/etc/x'", "inside the case's directory"),
    ],
)
def test_a_bad_fact_is_explained(user, fact, complaint):
    path = user.write("t.toml", f"[tests.t]\ncommand = 'true'\nfacts.a = {{ {fact} }}")
    assert complaint in user("list", "--tests", path, status=2).stderr
