"""`on`, `extends` and `--config`: what a test comes to on each cluster."""

import io
import json
import tarfile
import textwrap
import tomllib

import pytest

from hpcconsole.base.errors import BadInput
from hpcconsole.catalog import select
from hpcconsole.catalog.load import load
from hpcconsole.catalog.site import Detected, Site
from hpcconsole.store.definitions import archive

TRIAD = """
    [tests.triad]
    command = "echo rate $rate"
    params = { rate = 100 }
    modules = ["gcc"]
    metrics.rate = { pattern = 'rate (.+)', better = "higher", tolerance = "10%" }
    on."beta:gpu".modules = ["nvhpc"]
    on."beta:gpu".metrics.rate.reference = 900
    on.beta.modules = ["intel"]
    on.alpha.metrics.rate.reference = 400
"""


@pytest.fixture
def cases(tmp_path):
    """The cases that a text gives. `default` is the scheduler's default partition."""

    def selected(text, *selectors, cluster="beta", default="", sets=(), **more):
        (tmp_path / "suite").mkdir(exist_ok=True)
        (tmp_path / "suite/t.toml").write_text(textwrap.dedent(text))
        detected = Detected(more.get("scheduler", "slurm"), default)
        site = Site(cluster, ("alpha", "beta", "My-Cluster"), detect=lambda: detected, **more)
        catalog = load([tmp_path / "suite"], lambda: site)
        selected.notes = catalog.notes
        return select.select(catalog, selectors, (), select.parse_settings(sets))

    return selected


def low(case):
    return case.spec.metrics["rate"].bounds_at("", None)[0]


@pytest.mark.parametrize(
    ("where", "modules", "least"),
    [
        ({"cluster": "alpha", "partition": "gpu"}, "gcc", 360),
        ({}, "intel", None),
        ({"partition": "gpu"}, "nvhpc", 810),
        ({"default": "gpu"}, "nvhpc", 810),
        ({"default": "gpu", "partition": "cpu"}, "intel", None),
        ({"sets": ["partition=gpu"], "partition": "cpu"}, "nvhpc", 810),
        ({"sets": ["resources.partition=cpu"], "partition": "gpu"}, "intel", None),
        ({"sets": ["extra_args=-p gpu"], "partition": "cpu"}, "nvhpc", 810),
        ({"extra_args": ("--partition=gpu",)}, "nvhpc", 810),
        ({"extra_args": ("-q", "gpu"), "scheduler": "pbs"}, "nvhpc", 810),
        ({"extra_args": ("-q", "gpu"), "scheduler": "slurm"}, "intel", None),
        ({"partition": "gpu", "sets": ["metrics.rate.reference=10"]}, "nvhpc", 9),
    ],
)
def test_on_follows_the_partition_that_the_job_goes_to(cases, where, modules, least):
    (case,) = cases(TRIAD, **where)
    assert (case.spec.modules, low(case)) == ((modules,), least)


@pytest.mark.parametrize(
    ("better", "own", "later", "bounds"),
    [
        ("higher", "reference = 100", "max = 500", (95, 500)),
        ("Higher", "max = 500", "reference = 100", (95, 500)),
        ("lower", "reference = 100", "min = 1", (1, 105)),
        ("higher", "reference = 100", "min = 50", (50, None)),
        ("higher", "min = 99, max = 500", "reference = 100", (95, 500)),
        ("", "min = 1, max = 500", "reference = 100", (95, 105)),
    ],
)
def test_a_later_bound_leaves_the_one_on_the_other_side(cases, better, own, later, bounds):
    (case,) = cases(f"""
        [tests.a]
        command = "true"
        metrics.rate = {{ pattern = '(.+)', better = "{better}", {own} }}
        on.beta.metrics.rate.{later}
    """)
    assert case.spec.metrics["rate"].bounds_at("", None) == bounds


def test_each_case_of_a_sweep_across_partitions_gets_its_own_keys_and_matrix(cases):
    text = f"""{TRIAD}
    matrix.queue = ["cpu", "gpu"]
    resources.partition = "${{queue}}"
    on."beta:gpu".matrix.card = [0, 1]
    """
    assert {case.id: low(case) for case in cases(text)} == {
        "triad:queue=cpu": None,
        "triad:card=0,queue=gpu": 810,
        "triad:card=1,queue=gpu": 810,
    }


def test_a_job_that_may_go_to_either_partition_is_refused(cases):
    with pytest.raises(BadInput, match=r'it has on\."beta:gpu", and its jobs may go to cpu or gpu'):
        cases(TRIAD, partition="cpu,gpu")
    assert cases(TRIAD, partition="cpu,big")


def test_a_partitions_keys_cannot_send_the_job_elsewhere(cases):
    with pytest.raises(BadInput, match="that sends its jobs to another"):
        cases(TRIAD + 'on."beta:gpu".resources.partition = "cpu"', partition="gpu")


def test_a_clusters_name_keeps_its_dashes_and_takes_any_case(cases):
    text = "[tests.a]\ncommand = 'true'\n[tests.a.on.my-cluster]\nResources.Time = '1m'"
    (case,) = cases(text, cluster="My-Cluster")
    assert (case.spec.resources.time, cases.notes) == (60, [])


def test_an_unknown_cluster_gets_the_nearest_name(cases):
    cases(TRIAD + "on.alhpa.modules = []\nonly_on = ['beta', 'btea:gpu']")
    assert sorted(note.partition("tests.")[2] for note in cases.notes) == [
        "triad.on.alhpa: there is no cluster 'alhpa', so it never applies. Did you mean 'alpha'?",
        "triad.only_on: there is no cluster 'btea', so it never applies. Did you mean 'beta'?",
    ]


def test_an_heir_wins_over_all_that_it_inherits_and_keeps_the_rest(cases):
    text = f"""{TRIAD}
    on.alpha.params.rate = 200
    [tests.last]
    extends = "big"
    on.alpha.metrics.rate.min = 5
    [tests.big]
    extends = "triad"
    params.rate = 8000
    """
    found = {case.id: case for case in cases(text, cluster="alpha")}
    rates = {name: (case.spec.params["rate"], low(case)) for name, case in found.items()}
    assert rates == {"triad": ("200", 360), "big": ("8000", 360), "last": ("8000", 5)}


def test_a_key_replaces_its_rivals_and_false_takes_a_metric_away(cases):
    text = """
    [tests.base]
    abstract = true
    matrix.n = [1, 2]
    resources = { memory = "1G", time = "1m" }
    metrics.rate.pattern = '(.+)'
    [tests.mpi]
    abstract = true
    modules = "mpi"
    [tests.a]
    extends = ["base", "mpi"]
    command = "true"
    params.n = 7
    resources.memory_per_cpu = "1M"
    metrics.rate = false
    """
    (case,) = cases(text)
    spec = case.spec
    assert (case.id, spec.metrics, spec.modules) == ("a", {}, ("mpi",))
    assert (spec.resources.memory, spec.resources.time) == (None, 60)


def test_one_stage_can_be_changed_by_its_name(cases):
    text = """
    [tests.a]
    stages = [{ name = "make", command = "true" }, { name = "Big-run", command = "true" }]
    on.beta.stages.Big-run.resources.nodes = 4
    """
    assert [p.resources.nodes for p in cases(text)[0].spec.programs] == [None, 4]
    assert [p.resources.nodes for p in cases(text, cluster="alpha")[0].spec.programs] == [None] * 2


def test_files_start_from_the_file_that_named_them(cases, tmp_path):
    base = tmp_path / "suite/base"
    base.mkdir(parents=True)
    (base / "b.toml").write_text("[tests.base]\ncommand = 'true'\nfiles = ['a.c', 'input']")
    for path in (base / "a.c", base / "input", base.parent / "input"):
        path.write_text(path.parent.name)
    (case,) = cases("[tests.heir]\nextends = 'base'\nfiles = 'input'", "heir")
    with tarfile.open(fileobj=io.BytesIO(archive(case.test, [{}]))) as tar:
        assert {m.name: tar.extractfile(m).read() for m in tar} == {
            "a.c": b"base",
            "input": b"suite",
        }


def test_a_built_in_can_be_extended_replaced_by_its_heir_or_only_added_to(cases):
    text = """
    [tests."smoke.io"]
    extends = "smoke.io"
    resources.time = "7m"
    [tests.mine]
    extends = "smoke.io"
    [tests.osu.latency]
    on.beta.metrics.latency.max = 3
    """
    io_test, mine, latency = cases(text, "smoke.io", "mine", "osu.latency")
    assert io_test.spec.resources.time == mine.spec.resources.time == 420
    assert archive(mine.test, [{}]) == archive(load().tests["smoke.io"], [{}])
    assert (latency.spec.osu.benchmark, latency.spec.metrics["latency"].max) == ("osu_latency", 3)


@pytest.mark.parametrize(
    ("keys", "where", "why"),
    [
        ("on.beta.skip = 'no GPUs'", {}, "no GPUs"),
        ("on.beta.skip = true", {}, "it does not apply to beta"),
        ("skip = true\non.beta.skip = false", {}, ""),
        ("only_on = ['alpha', 'beta:gpu']", {}, "it is only for alpha or beta:gpu"),
        ("only_on = ['alpha', 'beta:gpu']", {"default": "gpu"}, ""),
        ("on.'beta:gpu'.skip = 'busy'", {"sets": ["partition=gpu"]}, "busy"),
    ],
)
def test_a_test_can_be_kept_from_a_cluster_or_partition(cases, keys, where, why):
    found = cases(f"[tests.a]\ncommand = 'true'\nmatrix.n = [1, 2]\n{keys}", **where)
    assert [case.spec.skip for case in found] == [why, why]


def test_all_faults_are_named_at_once_and_once_where_they_are_written(cases, tmp_path):
    text = """
    [tests.a]
    command = "true"
    modulez = []
    env.X = "${nope}"
    on.alpha.resources.time = 5
    [tests.heir]
    extends = "a"
    [tests.b]
    extends = "c"
    [tests.c]
    extends = "b"
    [tests.d]
    extends = "smoke.jbo"
    [tests.e]
    command = "true"
    needs = "nobody"
    reader = "hlp"
    metrics.x = { references = [{ value = 1 }, { value = "high", params.n = 2 }] }
    """
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/u.toml").write_text("[tests")
    with pytest.raises(BadInput) as refusal:
        cases(text)
    places = [line.split(": ")[1] for line in str(refusal.value).splitlines()]
    assert sorted(places) == [
        "not valid TOML",
        "tests.a.env.X",
        "tests.a.modulez",
        "tests.a.on.alpha.resources.time",
        "tests.b.extends",
        "tests.d.extends",
        "tests.e.metrics.x.references[2].value",
        "tests.e.needs",
        "tests.e.reader",
    ]
    assert "a circle: b extends c extends b." in str(refusal.value)


@pytest.mark.parametrize(
    "keys",
    [
        *("on = 'alpha'", "on.alpha = 1", "on.'' = {}", "on.'a,b'.tags = []", "extends = 1"),
        *("extends = 'a'", "only_on = []", "only_on = 3", "skip = 1", "abstract = 'x'"),
        *(
            "on.beta.extends = 'smoke.io'",
            "on.beta.stages.x.command = 'true'",
            "on.beta.files = [[]]",
        ),
        *("on.beta.resources = 1", "on.'beta:gpu'.stages = [1]", "on.beta.matrix = 3"),
        *("on.beta.metrics.x.references = 1", "on.beta.metrics.x.references = [{ params = 1 }]"),
    ],
)
def test_bad_layering_is_refused_with_its_place(cases, keys):
    with pytest.raises(BadInput, match=r"t\.toml: tests\.a"):
        cases(f"[tests.a]\ncommand = 'true'\n{keys}")


def test_a_test_may_still_be_called_on_or_build(cases):
    found = cases("[tests.power.on]\ncommand = 'true'\n[tests.app.build]\ncommand = 'true'")
    assert [case.id for case in found] == ["power.on", "app.build"]


@pytest.fixture
def suite(user):
    """A suite in a folder of its own, for two clusters on the local backend."""
    local = f"scheduler = 'local'\nworkdir = '{user.workdir}'\n"
    user.write("repo/suite.toml", f"[clusters.alpha]\n{local}[clusters.beta]\n{local}")
    user.write("repo/tests/triad.toml", TRIAD.replace("modules", "tags"))
    return user


def test_config_brings_its_tests_and_a_rerun_finds_them_again(suite):
    flags = ["--config", "repo/suite.toml"]
    suite("run", "triad", *flags, "--cluster", "beta")
    assert "below the minimum of 360" in suite.verdict("triad", *flags, "--cluster", "alpha")[1]
    suite.write("repo/tests/pins.toml", "[tests.triad]\non.alpha.metrics.rate.reference = 105")
    suite("rerun")
    assert "No test matches" in suite("list", "triad", status=2).stderr
    suite.env["HPCCONSOLE_CONFIG"] = "repo/suite.toml"
    assert "No cluster is chosen" in suite("list", "triad").stderr
    assert "nope.toml: no such file" in suite("runs", "--config", "nope.toml", status=2).stderr


def test_list_says_what_a_key_came_to_and_from_where(suite):
    words = ["list", "triad", "--config", "repo/suite.toml", "--cluster", "alpha"]
    text = " ".join(suite(*words, "--explain", "--set", "time=1m").stdout.split())
    assert "metrics.rate.reference = 400 tests.triad.on.alpha (triad.toml)" in text
    assert 'resources.time = "1m" --set' in text
    (case,) = json.loads(suite(*words, "--json").stdout)
    assert case["keys"]["tags"] == {
        "value": ["gcc"],
        "from": "tests.triad",
        "file": str(suite.home / "repo/tests/triad.toml"),
    }


def test_all_faults_of_a_config_are_named_at_once(user):
    text = "colour = 1\n[clusters.a]\nmax_jobs = 0\nacount = 'x'\n[clusters.b]\nssh = 1"
    done = user("run", "--config", user.write("c.toml", text), status=2)
    assert len(done.stderr.splitlines()) == 4


def test_init_makes_the_chosen_config(user):
    user("init", "--config", "new/suite.toml", "--scheduler", "local", "--workdir", user.workdir)
    assert "example:level=1" in user("list", "--config", "new/suite.toml").stdout


def test_the_schema_takes_layered_tests_and_refuses_typos_under_on(user):
    import jsonschema

    validator = jsonschema.Draft202012Validator(json.loads(user("schema").stdout))
    text = TRIAD + "[tests.b]\nextends = 'triad'\nmetrics.rate = false\nfacts.bios.equals = '1'\n"
    validator.validate(tomllib.loads(text + "only_on = 'alpha'\non.beta.skip = true"))
    assert not validator.is_valid(tomllib.loads(text + "on.beta.modulez = []"))


@pytest.mark.parametrize(
    ("ranks", "verdict"),
    [(3, ("passed", "")), (2, ("failed", "stdout matches '^Rank-\\d' 3 times, not 2"))],
)
def test_a_count_of_matches_must_be_exact(user, ranks, verdict):
    user.define("""
        [tests.a]
        command = "printf 'Rank-%s\\\\n' 0 1 2"
        params.ranks = 1
        expect.count = { '^Rank-\\d' = "${ranks}" }
    """)
    assert user.verdict("a", "--set", f"ranks={ranks}") == verdict
