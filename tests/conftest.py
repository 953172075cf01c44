import json
import os
from pathlib import Path

import pytest

from tests.support.lab import Lab
from tests.support.tools import missing
from tests.support.user import User

pytest_plugins = ["tests.support.parallel", "tests.support.quick", "tests.support.skips"]


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """No test reads the developer's config, keys, runs or Slurm settings."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "site"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    for name in list(os.environ):
        if name in ("SSH_AUTH_SOCK", "NO_COLOR", "HPCCONSOLE_CONFIG") or name.startswith(
            ("SLURM_", "SBATCH_")
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def user(tmp_path):
    """On the local backend."""
    someone = User(tmp_path)
    yield someone
    someone.close()


@pytest.fixture(scope="session")
def lab():
    with Lab() as running:
        yield running


@pytest.fixture(scope="session")
def default_lab():
    """With Slurm's default scheduler settings, as a real site has them."""
    with Lab(eager=False) as running:
        yield running


@pytest.fixture
def slurm(user, lab):
    """On the lab's login node."""
    user.env |= lab.env
    user.configure(scheduler="slurm", output_wait="4s", poll_interval="2s")
    yield user
    user.close()
    lab.clear()


@pytest.fixture
def remote(slurm, lab):
    """On a laptop, reaching the lab over SSH."""
    slurm.configure(ssh="lab", ssh_config=lab.ssh_config)
    return slurm


@pytest.fixture
def pbs(user):
    """On a live PBS server. See docs/pbs.md."""
    if not (settings := os.environ.get("HPCCONSOLE_TEST_PBS")):
        pytest.skip("HPCCONSOLE_TEST_PBS names no live PBS server")
    user.configure(scheduler="pbs", output_wait="6s", poll_interval="2s", **json.loads(settings))
    return user


@pytest.fixture(scope="session")
def osu_dir():
    prefix = os.environ.get("HPCCONSOLE_TEST_MVAPICH", "")
    folder = Path(prefix, "libexec/osu-micro-benchmarks")
    if not prefix or not folder.is_dir():
        missing("HPCCONSOLE_TEST_MVAPICH names no mvapich installation with OSU")
    return folder


@pytest.fixture
def with_osu(slurm, osu_dir):
    slurm.configure(
        osu_dir=str(osu_dir),
        launcher="srun --mpi=pmi2",
        setup="export UCX_TLS=self,sm FI_PROVIDER=shm",
    )
    return slurm
