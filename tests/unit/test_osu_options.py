import pytest

from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.load import load
from hpcconsole.catalog.select import select

EVERYTHING = 'message_size = "1K:4K", iterations = 5, warmup = 0, mem_limit = "8K", validate = true'


@pytest.mark.parametrize(
    ("benchmark", "arguments", "ranks"),
    [
        ("osu_latency", "-m 1024:4096 -i 5 -x 0 -c", 2),
        ("osu_mbw_mr", "-m 1024:4096 -i 5 -x 0 -c", 4),
        ("osu_bw_fan_in", "-m 1024:4096 -i 5 -x 0", 4),
        ("osu_iallreduce", "-m 1024:4096 -i 5 -x 0 -f -c", 4),
        ("osu_allgather", "-m 1024:2048 -i 5 -x 0 -f -c", 4),
        ("osu_barrier", "-i 5 -x 0 -f", 4),
        ("osu_put_bw", "-m 1024:4096 -i 5 -x 0", 2),
        ("osu_cas_latency", "-i 5 -x 0 -c", 2),
        ("osu_init", "", 4),
    ],
)
def test_a_benchmark_gets_only_what_it_accepts(loaded, benchmark, arguments, ranks):
    text = f'[tests.a]\nosu = {{ benchmark = "{benchmark}", {EVERYTHING} }}\nresources.nodes = 4'
    (program,) = loaded(text).tests["a"].first.programs
    assert (" ".join(program.osu.arguments(ranks)), program.resources.ranks) == (arguments, ranks)


def test_lists_make_cases_and_a_bare_size_gets_its_colon(loaded):
    text = '[tests.a]\nosu = { benchmark = ["osu_bw", "bibw"], message_size = [128, "2:"] }'
    cases = select(loaded(text), [])
    assert cases[0].id == "a:benchmark=osu_bw,message_size=128"
    assert [case.spec.programs[0].command.split(maxsplit=2)[2] for case in cases] == [
        "osu_bw -m :128",
        "osu_bw -m 2:",
        "osu_bibw -m :128",
        "osu_bibw -m 2:",
    ]


def test_gpu_buffers_come_last_and_ask_for_a_gpu(loaded):
    text = '[tests.a]\nosu = { benchmark = "osu_bw", gpu = "CUDA", extra_args = "-W 8" }'
    (program,) = loaded(text).tests["a"].first.programs
    assert program.osu.arguments(2) == ["-W", "8", "-d", "cuda", "D", "D"]
    assert program.resources.gpus == 1


TEST = """
name = "fabric"
description = "Collectives"
test_template_name = "OSUBench"
extra_container_mounts = ["/data:/data"]
[extra_env_vars]
UCX_TLS = ["rc", "tcp"]
[cmd_args]
docker_image_url = "registry.example#hpc/osu:7"
benchmarks_dir = "/opt/osu"
benchmark = "osu_allreduce"
message_size = "1024"
iterations = 10
tail_lat = true
"""
SCENARIO = """
name = "accept"
pre_test = "warm"
[[Tests]]
id = "Tests.1"
test_name = "fabric"
num_nodes = "4"
time_limit = "00:20:00"
exclude_nodes = ["n[5-7]"]
extra_srun_args = "--cpu-bind=none"
weight = 5
[[Tests]]
id = "Tests.2"
test_name = "fabric"
nodes = ["n[1-2]"]
iterations = 2
cmd_args = { benchmark = "osu_bw" }
extra_env_vars = { UCX_TLS = "rc" }
dependencies = [
    { type = "start_post_comp", id = "Tests.1" },
    { type = "end_post_comp", id = "Tests.1" },
]
"""


def test_a_cloudai_test_loads_unchanged(loaded):
    first, second = select(loaded(TEST), [])
    assert (first.id, second.spec.env) == ("fabric:UCX_TLS=rc", {"UCX_TLS": "tcp"})
    (program,) = first.spec.programs
    assert program.command == "hc_osu /opt/osu osu_allreduce -m :1024 -i 10 -f --tail-lat"
    assert program.container.image == "registry.example#hpc/osu:7"
    assert program.container.mounts == ("/data:/data",)


def test_a_cloudai_scenario_loads_and_names_what_it_cannot_honour(tmp_path):
    (tmp_path / "test.toml").write_text(TEST)
    (tmp_path / "scenario.toml").write_text(SCENARIO)
    catalog = load([tmp_path])
    one, two = (catalog.tests[name].first for name in catalog.given)
    assert (one.resources.nodes, one.resources.time) == (4, 1200)
    assert (one.resources.extra_args, one.launch_args) == (
        ("--exclude=n[5-7]",),
        ("--cpu-bind=none",),
    )
    assert (two.needs, two.resources.extra_args) == (("accept.Tests.1",), ("--nodelist=n1,n2",))
    assert len(select(catalog, ["accept.Tests.2"])) == 2
    named = [note.split(": ")[1].removesuffix(" is not honoured") for note in catalog.notes]
    assert named == ["pre_test", "weight", "the dependency end_post_comp of Tests.2"]


def test_a_scenario_without_its_test_says_which_file_is_wanted(loaded):
    with pytest.raises(BadInput, match="no CloudAI test is named 'fabric'"):
        loaded(SCENARIO)


def scenario(tmp_path, entry="", test=TEST):
    (tmp_path / "test.toml").write_text(test)
    head = 'name = "s"\n[[Tests]]\nid = "a"\ntest_name = "fabric"\n'
    (tmp_path / "scenario.toml").write_text(head + entry)
    return load([tmp_path])


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        ("01:30", 5400),
        ("100:5", 360_300),
        ("00:90:00", 5400),
        ("0:0:300", 300),
        ("1-02:03:04", 93_784),
        ("45s", 45),
        ("10M", 600),
        ("2h", 7200),
        ("1d", 86_400),
        ("1w", 604_800),
    ],
)
def test_a_time_limit_means_what_it_does_to_cloudai(tmp_path, limit, seconds):
    assert (
        scenario(tmp_path, f'time_limit = "{limit}"').tests["s.a"].first.resources.time == seconds
    )


def test_cloudai_values_arrive_as_they_would_through_its_shell(tmp_path):
    test = TEST.replace("tail_lat = true", 'accelerator = "cuda D D"')
    test += '[extra_cmd_args]\n"--tail-lat" = "99"\n"-W" = "8"\n"--in-place" = ""'
    entry = """extra_env_vars = { UCX_TLS = '"rc, sm"', PLAIN = '"a" "b"' }"""
    spec = scenario(tmp_path, entry, test).tests["s.a"].first
    assert spec.env == {"UCX_TLS": "rc, sm", "PLAIN": '"a" "b"'}
    assert spec.osu.extra_args == (
        *("--accelerator", "cuda", "D", "D"),
        *("--tail-lat=99", "-W", "8", "--in-place"),
    )


def test_cloudai_groups_keep_their_partition_and_count(tmp_path):
    catalog = scenario(tmp_path, 'num_nodes = [1, 2]\nnodes = ["gpu:rack1:2", "gpu:rack2:3"]')
    resources = catalog.tests["s.a"].first.resources
    assert (resources.partition, resources.nodes) == ("gpu", 5)
    assert "the group in nodes is not honoured" in catalog.notes[0]


def test_excluding_every_named_node_does_not_run_on_any_others(tmp_path):
    with pytest.raises(BadInput, match="leaves none of the nodes"):
        scenario(tmp_path, 'nodes = ["n[1-2]"]\nexclude_nodes = ["n1", "n2"]')
