"""The docs' examples run, and their references are complete."""

import re
import shlex
from pathlib import Path

import pytest

from hpcconsole import config
from hpcconsole.catalog.load import BUILTIN, load
from hpcconsole.catalog.spec import known_keys
from hpcconsole.cli.parser import COMMANDS
from hpcconsole.tui import keys

ROOT = Path(__file__).parents[2]
PAGES = {
    path.name: path
    for path in sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")])
}
TEXTS = {name: path.read_text() for name, path in PAGES.items()}
OWN_TESTS = {"suite.md", "reframe.md", "sign-off.md"}  # in test_suite_docs.py and test_sign_off.py
BUILT_IN = load([BUILTIN]).given


@pytest.fixture
def lab(default_lab):
    return default_lab


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", TEXTS[page])


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console") and p not in OWN_TESTS])
def test_a_pages_commands_run(with_osu, page):
    for command in re.findall(r"(?m)^\$ hpcconsole (.*)", "".join(blocks(page, "console"))):
        words = shlex.split(command, comments=True)
        # The lab's nodes share two CPUs, so a sweep may well find one slow, and retest at length.
        judges_nodes = "--each" in words or words[0] == "suspects"
        if words[0] == "run" and judges_nodes:
            words.append("--no-retest")
        assert with_osu(*words, status=None).returncode in ((0, 1) if judges_nodes else (0,))


def test_the_example_tests_pass(with_osu):
    examples = [b for page in ("README.md", "tests.md", "osu.md") for b in blocks(page, "toml")]
    with_osu("run", "--tests", with_osu.write("examples.toml", "".join(examples)))
    assert set(with_osu.statuses().values()) == {"passed"}


def test_the_example_config_loads(user):
    user.write("config/hpcconsole/config.toml", blocks("clusters.md", "toml")[0])
    assert config.load().launcher == "srun --mpi=pmix"


@pytest.mark.parametrize(
    ("pages", "words"),
    [
        ("first-run.md", COMMANDS),
        ("clusters.md", config.KEYS),
        ("tests.md osu.md facts.md references.md", known_keys()),
        ("builtins.md", [name for name in BUILT_IN if not name.startswith("pbs.")]),
        (
            "keys.md",
            [f"`{keys.spelled(action)[-1]}` | {keys.KEYS[action][2]}" for action in keys.KEYS],
        ),
    ],
    ids=["commands", "settings", "test keys", "built-ins", "keys"],
)
def test_a_reference_leaves_nothing_out(pages, words):
    text = "".join(TEXTS[page] for page in pages.split())
    assert [word for word in words if word not in text] == []


def anchors(path):
    prose = re.sub(r"(?ms)^```.*?^```", "", path.read_text())
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((?:docs/)?([\w-]+\.md)", TEXTS["README.md"])
    assert {"README.md", *linked} == PAGES.keys()
