import json
import tomllib

import jsonschema
import pytest

from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.load import BUILTIN, load
from hpcconsole.catalog.select import parse_settings, select, with_needs
from hpcconsole.cli.main import main

STREAM = """
[tests.stream]
tags = ["node"]
matrix = { threads = [1, 8], size = ["a b"] }
env = { OMP_NUM_THREADS = "${threads}", KEPT = "$${threads}" }
resources = { cpus_per_task = "${threads}", memory = "2G", time = "5m" }
command = "echo ${threads}"
"""


def ids(catalog, *selectors, **options):
    return [case.id for case in select(catalog, selectors, **options)]


def test_a_matrix_gives_a_case_for_each_combination(loaded):
    first, second = select(loaded(STREAM), [])
    assert (first.id, second.id) == ("stream:size=a%20b,threads=1", "stream:size=a%20b,threads=8")
    assert second.spec.env == {"OMP_NUM_THREADS": "8", "KEPT": "${threads}"}
    assert second.spec.resources.cpus_per_task == 8
    assert second.spec.command == "echo ${threads}"


def test_selectors_are_ids_globs_or_families(loaded):
    catalog = loaded(STREAM)
    assert ids(catalog, "stream:threads=8") == ["stream:size=a%20b,threads=8"]
    assert ids(catalog, "osu.b*") == ["osu.bw", "osu.bibw", "osu.bcast", "osu.barrier"]
    assert ids(catalog, "smoke") == ids(load(), to_run=True) == ids(catalog, "*", tags=["Smoke"])


def test_set_changes_parameters_and_keys(loaded):
    axes = parse_settings(["threads=2", "threads=4", "time=90s", "resources.memory=1G"])
    cases = select(loaded(STREAM), [], settings=axes)
    wants = [case.spec.resources for case in cases]
    assert [(w.cpus_per_task, w.time, w.memory) for w in wants] == [(2, 90, 2**30), (4, 90, 2**30)]


def test_a_file_as_people_save_it_gives_the_same_test(loaded):
    clean = loaded(STREAM).tests["stream"].first
    typed = STREAM.replace("resources", "Resources").replace("cpus_per_task", "CPUs-per-task")
    typed = (
        typed.replace('"2G"', '"2 gb"').replace('"5m"', "00:05:00").replace('["node"]', '"node"')
    )
    assert loaded("\ufeff" + typed.replace("\n", "\r\n\r\n")).tests["stream"].first == clean


def test_a_command_saved_with_crlf_has_no_carriage_returns(loaded):
    catalog = loaded("[tests.a]\r\ncommand = '''\r\none\r\ntwo\r\n'''\r\n")
    assert catalog.tests["a"].first.command == "one\ntwo\n"


def test_a_dotted_name_needs_no_quotes(loaded):
    assert loaded('[tests.site.disk]\ncommand = "true"').given == ["site.disk"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('comand = "true"', r"own.toml: tests.a.comand: unknown key. Did you mean 'command'"),
        ('description = "x"', "exactly one of command, osu and stages"),
        ('command = "x"\nnodes = 2', "nodes: unknown key. It belongs in another table"),
        ('command = "x"\nresources = { time = 5 }', 'resources.time: 5 has no unit; write "5s"'),
        ('command = "x"\nresources = { memory = 2 }', "resources.memory: 2 has no unit"),
        ('command = "x"\nresources = { nodes = 0 }', "nodes: should be greater"),
        ('command = "x"\nresources = { nodes = 4, tasks = 2 }', "2 tasks cannot fill 4 nodes"),
        ('command = "x"\nresources = 3', "resources: should be a table"),
        ('command = "x"\nexpect = { stdout = ["("] }', r"stdout\[1\]: not a regular expression"),
        ("command = 'x'\nmetrics.m = { pattern = 'x' }", "exactly one .group."),
        ("command = 'x'\nmetrics.m = { min = 1 }", "metrics.m needs a pattern"),
        ("command = 'x'\nmetrics.m = { pattern = '(x)', reference = 1, tolerance = 5 }", '"5%"'),
        (
            'command = "x"\nenv = { A = "${thread}" }\nmatrix.threads = [1]',
            "Did you mean 'threads'",
        ),
        ('command = "x"\nmatrix = { "a-b" = [1] }', "cannot name a variable"),
        ('command = "x"\nmatrix = { a = [] }', "matrix.a: should list"),
        ('command = "x"\nneeds = ["smoke.jbo"]', "Did you mean 'smoke.job'"),
        ('command = "x"\nneeds = ["b"]\n[tests.b]\ncommand = "x"\nneeds = ["a"]', "a cycle: "),
        ('command = "a; b"\nwrapper = "valgrind"', "add `launch`"),
        ('osu = { benchmark = "osu_latancy" }', "Did you mean 'osu_latency'"),
        ('osu = { benchmark = "osu_bw", message_size = "8:4" }', "runs backwards"),
        ('osu = "osu_mbw_mr"\nresources = { tasks = 3 }', "an even number of tasks"),
        ('command = "\\d"', "single quotes"),
        ("stages = 3", "stages"),
    ],
)
def test_a_bad_test_names_the_file_the_key_and_the_mend(loaded, body, message):
    with pytest.raises(BadInput, match=message):
        loaded(f"[tests.a]\n{body}")


def test_a_matrix_past_the_limit_is_refused_unexpanded(loaded):
    axes = "\n".join(f"matrix.a{n} = {list(range(100))}" for n in range(10))
    with pytest.raises(BadInput, match="the limit is 200,000"):
        loaded(f'[tests.a]\ncommand = "x"\n{axes}')


def test_admin_tests_run_only_when_they_are_asked_for(loaded):
    catalog = loaded('[tests.a]\ncommand = "x"\n[tests.ab]\ncommand = "x"\nadmin = true')
    assert ids(catalog, to_run=True) == ids(catalog, "a*", to_run=True) == ["a"]
    assert ids(catalog, "ab", to_run=True) == ["ab"]


def test_what_a_test_needs_is_taken_along(loaded):
    catalog = loaded('[tests.a]\ncommand = "x"\nneeds = "smoke.job"')
    assert [case.id for case in with_needs(catalog, select(catalog, []))] == ["smoke.job", "a"]


def test_stages_inherit_what_they_do_not_set(loaded):
    spec = (
        loaded("""
        [tests.a]
        resources = { nodes = 2, tasks = 8, time = "1m" }
        env = { A = "1" }
        stages = [
            { name = "one", command = "x" },
            { name = "two", command = "x", resources = { nodes = 1 }, env = { B = "2" } },
        ]
    """)
        .tests["a"]
        .first
    )
    one, two = spec.programs
    assert (one.resources.ranks, two.resources.ranks, two.resources.time) == (8, 1, 60)
    assert two.env == {"A": "1", "B": "2"}


def test_every_built_in_case_is_valid_and_described():
    cases = select(load(), ["*"])
    assert len(cases) > 30
    assert all(case.spec.description and case.spec.programs for case in cases)


def test_the_json_schema_offers_no_default_that_toml_cannot_write(capsys):
    main(["schema"])
    tables = json.loads(capsys.readouterr().out)["$defs"].values()
    keys = [key for table in tables for key in table["properties"].values()]
    lists = [key["default"] for key in keys if isinstance(key.get("default"), list)]
    assert lists and not any(None in each for each in lists)


def test_the_json_schema_takes_the_built_ins_and_refuses_a_typo(capsys):
    main(["schema"])
    schema = json.loads(capsys.readouterr().out)
    for path in BUILTIN.rglob("*.toml"):
        jsonschema.validate(tomllib.loads(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"tests": {"a": {"comand": "x"}}}, schema)


@pytest.mark.parametrize(
    "text",
    [
        "not toml",
        "[test.a]",
        "[tests.a]\ncomand = 'x'",
        "[tests.'a b']\ncommand = 'x'",
        "[tests.a]\ncommand = 'x'\nneeds = 'b'",
        "[tests.a]\ncommand = 'x'\nneeds = 'a'",
        "[tests.a]\ncommand = 'x'\nreader = 'ozu'",
        "[tests.a]\ncommand = 'x'\nrequires.scheduler = 'slrum'",
        "[tests.a]\nreader = 'osu'\nstages = [{ name = 'b', command = 'x' }]",
        "test_template_name = 'OSUBench'",
    ],
)
def test_a_refused_file_is_named_by_its_error(loaded, tmp_path, text):
    with pytest.raises(BadInput) as refusal:
        loaded(text)
    assert refusal.value.path == tmp_path / "own.toml"


def test_a_test_may_be_named_reader(loaded):
    assert loaded("[tests.io.reader]\ncommand = 'x'").given == ["io.reader"]
