"""The built-ins that write: they measure the disk, keep within their caps, and leave nothing."""

import pytest

from tests.support.sysroot import measured
from tests.support.tools import need, until


@pytest.fixture
def scratch(slurm):
    folder = slurm.home / "scratch: a b"
    folder.mkdir()
    (folder / "theirs").touch()
    yield folder
    assert [path.name for path in folder.iterdir()] == ["theirs"]


def with_file_system(user, *, kind="ext2/ext3", space="99999999 4096", inodes="0 0"):
    answers = f"%T) echo {kind} ;; '%a %S') echo {space} ;; '%c %d') echo {inodes} ;;"
    user.stand_in("stat", f'case $3 in {answers} *) exec $real "$@" ;; esac')


def verdict(user, case, scratch):
    return user.verdict(case, "--set", f"directory={scratch}")


def test_a_local_disk_is_measured(slurm, scratch):
    assert verdict(slurm, "io.local:megabytes=20", scratch) == ("passed", "")
    assert measured(slurm) == {("write", ""), ("read", "")}


def test_nodes_whose_work_directory_is_in_memory_share_a_line(slurm):
    with_file_system(slurm, kind="tmpfs")
    said = slurm("run", "io.shared", "--each", "node", status=None).stdout
    assert "n[1-4]" in said
    assert said.count("io.shared was not tested: the work directory is in memory") == 1


def test_fio_runs_its_four_jobs(slurm, scratch):
    need("fio")
    assert verdict(slurm, "io.fio:megabytes=8,seconds=1", scratch) == ("passed", "")
    assert {series for metric, series in measured(slurm) if metric.endswith("_iops")} == {
        f"{order}-{way}" for order in ("sequential", "random") for way in ("read", "write")
    }


@pytest.mark.parametrize(
    ("dd", "status", "reason"),
    [
        (
            '$real "$@"; [[ $2 != */copy-2.0 ]] || echo x 1<>"${2#of=}"',
            "failed",
            "read back differently",
        ),
        ('[[ $2 != */copy-2.0 ]] && exec $real "$@"', "failed", "could not write"),
        ("echo 'dd: Invalid argument' >&2; false", "skipped", "has no direct I/O"),
        ("echo 'dd: Input/output error' >&2; false", "failed", "Input/output error"),
    ],
)
def test_a_disk_that_misbehaves(slurm, scratch, dd, status, reason):
    slurm.stand_in("dd", dd)
    found, why = verdict(slurm, "io.local:megabytes=20", scratch)
    assert (found, reason in why) == (status, True), why


@pytest.mark.parametrize(
    ("file_system", "reason"),
    [
        ({"kind": "tmpfs"}, "is in memory"),
        ({"kind": "lustre"}, "which is shared"),
        ({"space": "25600 4096"}, "a tenth of the free space"),
    ],
)
def test_a_place_that_is_no_local_disk_with_room_is_skipped(slurm, scratch, file_system, reason):
    with_file_system(slurm, **file_system)
    status, why = verdict(slurm, "io.local:megabytes=20", scratch)
    assert (status, reason in why) == ("skipped", True), why


def test_a_missing_directory_fails(slurm, scratch):
    status, why = verdict(slurm, "io.local", scratch / "unmounted")
    assert (status, "there is no directory" in why) == ("failed", True), why


def test_a_cancel_leaves_nothing_behind(slurm, scratch):
    need("fio")
    # At this rate it loads no disk.
    slurm.stand_in("fio", '[[ $* == *time_based* ]] && exec $real --rate_iops=5 "$@"; $real "$@"')
    slurm("run", "io.fio:megabytes=8,seconds=200", "--set", f"directory={scratch}", "--detach")
    until(lambda: list(scratch.glob("*/data")))
    slurm("cancel")
    until(lambda: not list(scratch.glob("hpcconsole-*")))


ASKED = '[[ $1 == -h ]] && echo "$HELP" && exit; [[ $SLURM_PROCID != 0 ]] || echo "$*" >HERE/asked'


@pytest.mark.parametrize(
    ("case", "program", "options"),
    [
        ("io.ior", "ior", "-a POSIX --posix.odirect -F -w -e -W -r -C -t 1m -b 64m -o "),
        ("io.ior:megabytes=80", "ior", "-a POSIX --posix.odirect -F -w -e -W -r -C -t 1m -b 10m "),
        ("io.mdtest", "mdtest", "-F -u -C -r -i 3 -T -N 4 -n 250 -d "),
        ("io.mdtest:nodes=1,count=40", "mdtest", "-F -u -C -r -i 3 -n 10 -d "),
    ],
)
def test_the_ranks_share_a_tenth_of_what_is_free(slurm, scratch, case, program, options):
    with_file_system(slurm, space="1310720 4096", inodes="99999 20000")
    slurm.stand_in(program, ASKED)
    status, why = verdict(slurm, case, scratch)
    assert (status, "no output of" in why) == ("failed", True), why
    assert (slurm.home / "asked").read_text().startswith(options)


def test_an_old_ior_gets_its_own_option_for_direct_io(slurm, scratch):
    slurm.stand_in("ior", f"HELP=' -B    useO_DIRECT -- uses O_DIRECT for POSIX'; {ASKED}")
    verdict(slurm, "io.ior:megabytes=8", scratch)
    assert (slurm.home / "asked").read_text().startswith("-a POSIX -B -F")
