import sys
from pathlib import Path

import pytest

from hpcconsole import config
from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput


@pytest.fixture
def save(tmp_path):
    def write(text, folder="config"):
        path = tmp_path / folder / "hpcconsole/config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


def test_no_config_is_a_working_config():
    assert config.load() == config.Settings()


def test_flags_beat_the_user_who_beats_the_site(save):
    save(
        'default_cluster = "a"\n[clusters.a]\naccount = "site"\nqos = "site"\nsetup = "site"',
        "site",
    )
    save('[clusters.a]\naccount = "user"\nqos = "user"\n[clusters.b]')
    settings = config.load(flags={"qos": "flag"})
    assert (settings.setup, settings.account, settings.qos) == ("site", "user", "flag")


def test_another_host_does_not_inherit_the_default_clusters_settings(save):
    save('[clusters.a]\nssh = "a"\npartition = "only-on-a"')
    assert config.load(flags={"ssh": "b"}).partition == ""
    assert config.load(flags={"ssh": "a"}).partition == "only-on-a"


def test_a_config_as_windows_saves_it_reads_the_same(save):
    save('\ufeff\r\n[Clusters.a]\r\nScheduler = "Slurm"\r\nmax-jobs = "5"\r\naccount = 123\r\n')
    assert config.load() == config.Settings("a", scheduler="slurm", max_jobs=5, account="123")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[clusters.a]\npartiton = "x"', r"config.toml: clusters.a.partiton: .*'partition'"),
        ('partition = "x"', r"partition: unknown key. It belongs under \[clusters.NAME\]"),
        ('[clusters.a]\nscheduler = "lsf"', "scheduler: should be .*'slurm'"),
        ("[clusters.a]\nworkdir = true", "workdir: should be a text in quotes, not True"),
        ("[clusters.a]\nsetup = 5", "setup: should be a text in quotes, not 5"),
        ("[clusters.a]\nssh_pipe = ['auto']", "ssh_pipe: should be a text in quotes"),
        ("[clusters.a]\nextra_args = ['-N', 2]", "extra_args: should be a list of texts"),
        ("[clusters.a]\nqos = 'a'\nQOS = 'b'", "clusters.a: 'qos' is given twice"),
        ("[clusters.a]\npoll_interval = 30", 'poll_interval: 30 has no unit; write "30s"'),
        ("[clusters.a]\nmax_jobs = 0", "max_jobs: should be a whole number"),
        ('[clusters.a]\npartition = "a\\n#SBATCH -x"', "partition: should be one line"),
        ('[clusters.a]\nssh = "-oProxyCommand=x"', "ssh: should be an alias"),
        ("[clusters.a]\npartition = debug", "not valid TOML.*line 2.*quotes"),
        ('default_cluster = "alpah"\n[clusters.alpha]', "Did you mean 'alpha'"),
        ("[clusters.a]\n[clusters.b]", "several clusters"),
        ("[clusters.a]".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_config_names_the_key_and_the_mend(save, text, message):
    save(text)
    with pytest.raises(BadInput, match=message):
        config.load()


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has other defaults")
def test_an_xdg_variable_counts_only_if_it_is_absolute(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("XDG_DATA_HOME", "data")
    monkeypatch.setenv("XDG_CONFIG_HOME", "")
    monkeypatch.setenv("XDG_CONFIG_DIRS", "here:/site:/other")
    assert paths.user_data() == Path("/home/ada/.local/share/hpcconsole")
    assert paths.config_folders() == [
        Path("/site/hpcconsole"),
        Path("/home/ada/.config/hpcconsole"),
    ]
    monkeypatch.delenv("XDG_CONFIG_DIRS")
    assert paths.config_folders()[0] == Path("/etc/xdg/hpcconsole")
