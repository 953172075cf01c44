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
