"""Stages, wrappers and containers."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.tools import missing, need, until

MPI_PROGRAM = """
    #include <mpi.h>
    #include <stdio.h>
    int main(int argc, char **argv) {
        int one = 1, all;
        MPI_Init(&argc, &argv);
        MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        printf("ranks %d\\n", all);
        return MPI_Finalize();
    }
"""
CHAIN = """
    [tests.chain]
    files = ["sum.c"]
    expect.stdout = ["^ranks 2$", "^done$"]
    [[tests.chain.stages]]
    name = "build"
    command = "until [[ -e HERE/go ]]; do sleep 0.1; done; mpicc sum.c -o sum"
    [[tests.chain.stages]]
    name = "solve"
    command = "launch ./sum"
    resources = { nodes = 2, extra_args = "--mem-bind=none --hint=multithread" }
    [[tests.chain.stages]]
    name = "report"
    command = "echo done | tee HERE/done"
"""


@pytest.fixture
def chain(slurm):
    need("mpicc", "cc")
    slurm.write("config/hpcconsole/tests/sum.c", MPI_PROGRAM)
    slurm.define(CHAIN)
    return slurm


@pytest.mark.parametrize("launcher", ["srun --mpi=pmix", "mpirun"])
def test_a_chain_goes_in_at_once_and_ends_with_no_client(chain, lab, launcher):
    if launcher == "mpirun":
        need("mpirun")
    else:
        lab.need_pmix()
    client = chain.start("run", "chain", "--launcher", launcher)
    until(lambda: len(lab.jobs()) == 3)
    client.kill()
    (chain.home / "go").touch()
    until((chain.home / "done").exists)
    chain("wait")
    assert chain("logs", "chain", "--stage", "solve").stdout == "ranks 2\nranks 2\n"


def test_cancel_ends_the_whole_chain(chain, lab):
    chain("run", "chain", "--detach")
    chain.wait_for("chain", "running")
    chain("cancel")
    assert lab.jobs(states="PD") == []
    assert chain.statuses() == {"chain": "cancelled"}


def test_a_rejected_stage_takes_the_earlier_ones_out_of_the_queue(slurm, lab):
    slurm.define("""
        [tests.chain]
        stages = [
            { name = "one", command = "sleep 300" },
            { name = "two", command = "true", resources.partition = "nope" },
        ]
    """)
    status, reason = slurm.verdict("chain")
    assert (status, "stage two was rejected" in reason) == ("error", True)
    until(lambda: not lab.jobs(), 20)


def test_a_dry_run_prints_a_script_that_submits_the_same_chain(chain, lab):
    script = chain.write("dry.sh", "")
    script.write_text(chain("run", "chain", "--dry-run").stdout)
    assert (lab.jobs(), chain.runs()) == ([], [])
    lab("bash", script)
    assert sum("afterok" in line for line in lab.jobs("%E")) == 2
    (chain.home / "go").touch()
    until((chain.home / "done").exists)


def test_an_edit_to_a_stage_that_ran_starts_the_rerun_afresh(user):
    stages = (
        "[tests.a]\nstages = [{ name = 'x', command = 'echo %s' }, { name = 'y', command = '%s' }]"
    )
    user.define(stages % ("old", "false"))
    user("run", "a", status=1)
    user.define(stages % ("new", "true"))
    user("rerun")
    assert user("logs", "a", "--stage", "x").stdout == "new\n"


def artifacts(user, case):
    return [
        Path(line.strip())
        for line in user("show", case).stdout.splitlines()
        if "/artifacts/" in line
    ]


def test_each_rank_and_stage_keeps_its_own_profile(slurm):
    need("valgrind")
    slurm.define("""
        [tests.a]
        wrapper = "valgrind -q --tool=callgrind"
        [[tests.a.stages]]
        name = "serial"
        command = "/bin/true"
        [[tests.a.stages]]
        name = "parallel"
        resources.nodes = 2
        wrapper = 'valgrind -q --tool=callgrind --callgrind-out-file="$HPCCONSOLE_ARTIFACT.out"'
        command = "launch /bin/true"
    """)
    slurm("run", "a")
    found = artifacts(slurm, "a")
    assert [path.name.split(".")[::3][:2] for path in found] == [
        ["serial", "callgrind"],
        ["parallel", "rank0"],
        ["parallel", "rank1"],
    ]
    assert all(path.stat().st_size for path in found)


def test_a_core_is_kept_and_listed_with_its_case(slurm):
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("this kernel writes cores elsewhere")
    slurm.define("""[tests.a]\ncore_dumps = true\ncommand = '''launch sh -c 'kill -SEGV $$' '''""")
    slurm("run", "a", status=1)
    (core,) = artifacts(slurm, "a")
    assert core.read_bytes().startswith(b"\x7fELF")


@pytest.fixture(scope="module")
def apptainer(tmp_path_factory):
    """Its bin folder, and a small image as an archive that has to be pulled."""
    folder = Path(os.environ.get("HPCCONSOLE_TEST_APPTAINER", "/none"), "bin")
    if not (folder / "apptainer").exists():
        missing("HPCCONSOLE_TEST_APPTAINER names no Apptainer installation")
    need("busybox")
    root = tmp_path_factory.mktemp("image")
    (root / "bin").mkdir()
    shutil.copy(shutil.which("busybox"), root / "bin")
    for name in ("sh", "cat", "find", "head", "dirname"):
        (root / "bin" / name).symlink_to("busybox")
    (root / "inside").write_text("in the image\n")
    (root / "osu/pt2pt").mkdir(parents=True)
    table = (Path(__file__).parents[1] / "data/osu/bw.txt").read_text()
    (root / "osu/pt2pt/osu_bw").write_text(f"#!/bin/sh\n[ $SLURM_PROCID = 1 ] || echo '{table}'\n")
    (root / "osu/pt2pt/osu_bw").chmod(0o755)
    return folder, docker_archive(root, tmp_path_factory.mktemp("archive"))


def docker_archive(root, folder):
    subprocess.run(["tar", "-C", root, "-cf", folder / "layer.tar", "."], check=True)
    digest = hashlib.sha256((folder / "layer.tar").read_bytes()).hexdigest()
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    layers = {"type": "layers", "diff_ids": [f"sha256:{digest}"]}
    config = {"architecture": architecture, "os": "linux", "rootfs": layers}
    config["config"] = {"Env": ["LD_LIBRARY_PATH=/image", "PATH=/bin"]}
    manifest = [{"Config": "config.json", "RepoTags": ["small:1"], "Layers": ["layer.tar"]}]
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "manifest.json").write_text(json.dumps(manifest))
    names = ["layer.tar", "config.json", "manifest.json"]
    subprocess.run(["tar", "-C", folder, "-cf", folder / "image.tar", *names], check=True)
    return f"docker-archive:{folder / 'image.tar'}"


def test_ranks_run_in_an_image_that_is_pulled_once(slurm, apptainer):
    folder, image = apptainer
    slurm.write("data/mounted", "from the host\n")
    slurm.stand_in("apptainer", f'echo $1 >>HERE/calls; PATH={folder}:$PATH exec apptainer "$@"')
    # As root, Apptainer would ask for every capability, which CI's root may not have.
    slurm.env |= {"APPTAINER_CACHEDIR": str(slurm.home / "cache"), "APPTAINER_NO_PRIVS": "1"}
    slurm.define(f"""
        [tests.a]
        matrix.n = [1, 2]
        resources = {{ nodes = 2, extra_args = "--exclude=n[3-4]" }}
        container = {{ image = "{image}", mounts = ["HERE/data:/data:ro"] }}
        env.LD_LIBRARY_PATH = "/own $(x)"
        build = "launch cat /inside | grep -c image | grep -x 1"
        command = "launch sh -c 'cat /inside /data/mounted; echo $LD_LIBRARY_PATH'"
        expect.stdout = ["in the image", "from the host", '^/own ..x.$']
    """)
    cloudai = slurm.write(
        "cloudai.toml",
        f"""
        name = "fabric"
        description = ""
        test_template_name = "OSUBench"
        [cmd_args]
        docker_image_url = "{image}"
        benchmarks_dir = "/osu"
        benchmark = "osu_bw"
        message_size = "4096"
        """,
    )
    slurm("run", "a", "fabric", "--tests", cloudai)
    assert set(slurm.statuses().values()) == {"passed"}
    assert (slurm.home / "calls").read_text().split() == ["pull", *["exec"] * 7]


@pytest.mark.parametrize(
    ("image", "source"),
    [
        ("registry.example#hpc/osu:7", "registry.example#hpc/osu:7"),
        ("registry.example/hpc/osu:7", "registry.example#hpc/osu:7"),
        ("docker://hpc/osu:7", "hpc/osu:7"),
        ("dockerd://registry.example/osu:7", "dockerd://registry.example/osu:7"),
        ("podman://osu:7", "podman://osu:7"),
    ],
)
def test_pyxis_gets_its_own_spelling_and_then_the_cached_file(slurm, image, source):
    """No Pyxis is installed here: a stand-in srun notes its flags."""
    slurm.stand_in(
        "srun",
        """
        [[ $1 != --help ]] || exec echo --container-image
        echo "$@" >>HERE/calls
        for word; do [[ $word != --container-save=* ]] || touch "${word#*=}"; done
        """,
    )
    slurm.define(f"""
        [tests.a]
        container = {{ image = "{image}", mounts = "/a:/b" }}
        env.UCX_TLS = "rc"
        params.size = 1
        command = "launch x; launch y"
    """)
    slurm("run", "a")
    pull, first, _ = (slurm.home / "calls").read_text().splitlines()
    assert f"--container-image={source} " in pull
    assert f"--container-image={next(slurm.workdir.glob('images/*.sqsh'))} " in first
    assert ",/a:/b --container-workdir=" in first
    assert first.endswith(" --container-env=UCX_TLS,size x")


def test_with_no_container_runtime_the_case_is_skipped(slurm):
    slurm.define("[tests.a]\ncontainer = 'x'\ncommand = 'true'")
    assert slurm.verdict("a")[0] == "skipped"
