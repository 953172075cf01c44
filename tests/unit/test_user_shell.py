"""Nothing of the user's shell touches the runner, nor the reverse."""

import json
import random
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import hpcconsole
from hpcconsole.catalog.fields import settable
from tests.support.text import nasty_texts
from tests.support.tools import missing, need, until

SOURCES = "".join(path.read_text() for path in Path(hpcconsole.__file__).parent.rglob("*.sh"))
BASH_VARIABLES = subprocess.check_output(["bash", "-c", "f() { :|:; compgen -v; }; f"], env={})
BUILTINS = subprocess.check_output(["bash", "-c", "compgen -b"], text=True).split()
PROGRAMS = ["rm", "mv", "cat", "mkdir", "stat", "sleep", "tail", "ln", "find", "grep", "tar"]
SETTINGS = [
    *(f"set -{flag}" for flag in "aeufCxvETmkh"),
    "set -o posix",
    "set -o pipefail",
    *(f"shopt -s {name}" for name in ("nullglob", "failglob", "extglob", "nocasematch")),
    "shopt -s expand_aliases; command alias echo=false rm=false printf=false declare=false",
    *(f"trap 'echo trapped' {signal}" for signal in ("EXIT", "ERR", "DEBUG", "RETURN", "CHLD")),
    "trap '' TERM USR1 INT",
    "IFS=01,",
    "PATH=/nowhere",
    "cd /",
    "umask 777",
    "ulimit -n 200",
    "exec 3>/dev/null 9>/dev/null 10>/dev/null",
    "exec >/dev/null 2>&1",
    "readonly TMOUT=1 word=fixed",
    "declare -i word",
    "declare -A word",
    "export TAR_OPTIONS=--nonsense TMPDIR=/nowhere CDPATH=/usr",
    *(
        f"function {name} {{ builtin return 1; }}"
        for name in [*BUILTINS, *PROGRAMS, "fail", "launch"]
        if name.isalpha() and name not in ("builtin", "command")
    ),
]


def can_be_set(name):
    try:
        settable(name)
    except ValueError:
        return False
    return not name.startswith(("hc_", "HC_"))


def names_in_our_scripts():
    words = re.findall(r"\$\{?[#!]?([A-Za-z_]\w*)|\b([A-Za-z_]\w*)=", SOURCES)
    names = {name for pair in words for name in pair if name}
    # These choose the locale and the programs of the test's own command.
    in_use = {"PATH", "LANG", "LC_ALL", "HOME", "BASH_ENV"}
    return sorted(filter(can_be_set, (names | set(BASH_VARIABLES.decode().split())) - in_use))


def verdicts(user):
    return {case: (row["status"], row["reason"]) for case, row in user.results().items()}


def environment_in(path):
    entries = path.read_bytes().decode(errors="surrogateescape").split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)


@pytest.mark.parametrize("source", ["params", "env", "setup", "inherited"])
def test_every_name_arrives_with_its_value(user, source):
    names = names_in_our_scripts()
    assert {"name", "token", "queue", "file"} <= set(names)
    if source in ("setup", "inherited"):  # bash keeps its own, as it would in a batch script
        names = [name for name in names if name.islower()]
    texts = [text for text in nasty_texts(3, 3 * len(names)) if text.isprintable()]
    texts = [text for text in texts if "${" not in text]  # a test file would fill that in
    wanted = {name: f"{name} {text}" for name, text in zip(names, texts * 9, strict=False)}
    table = ", ".join(f"{n} = {json.dumps(v, ensure_ascii=False)}" for n, v in wanted.items())
    if source == "setup":
        user.configure(setup="\n".join(f"export {n}={shlex.quote(v)}" for n, v in wanted.items()))
    elif source == "inherited":
        user.env |= wanted
    user.define(f"""
        [tests.t]
        {f"{source} = {{ {table} }}" if source in ("params", "env") else ""}
        wrapper = "env"
        command = "env -0 >HERE/command; log_mark m /dev/null; launch env -0 >HERE/rank"
        cleanup = "env -0 >HERE/cleanup"
    """)
    assert user.verdict("t") == ("passed", "")
    for place in ("command", "cleanup", "rank"):
        found = environment_in(user.home / place)
        # A rank's own `sh` sets these.
        own = {"PS4", "LINENO", "OPTERR"} if place == "rank" else set()
        assert [n for n in wanted.keys() - own if found.get(n) != wanted[n]] == [], place


@pytest.mark.parametrize("name", ["UID", "IFS", "SHELLOPTS", "HPCCONSOLE_NODES", "BASH_VERSINFO"])
def test_a_name_that_cannot_arrive_is_refused(user, name):
    assert name in user("run", "smoke.job", "--set", f"{name}=1", status=2).stderr
    user.define(f"[tests.t]\nenv.{name} = 1\ncommand = 'true'")
    assert name in user("run", "t", status=2).stderr


ENDINGS = """
    [tests.t.good]
    params.word = "7 up"
    files = ["own.toml"]
    wrapper = "/usr/bin/env"
    command = '[[ -f own.toml && $READY ]]; launch /bin/echo "$word"'
    cleanup = '/bin/echo "$word" >>HERE/cleaned'
    expect.stdout = "^7 up$"
    [tests.t.stops]
    command = "/bin/false | /bin/true; /bin/true"
    [tests.t.fails]
    command = "(fail the fan is off) || /bin/true"
    [tests.t.skips]
    requires.commands = ["no-such-program"]
    command = "/bin/true"
"""
EXPECTED = {
    "t.good": ("passed", ""),
    "t.stops": ("failed", "exit code 1"),
    "t.fails": ("failed", "the fan is off"),
    "t.skips": ("skipped", "it needs no-such-program, which is not on the job's PATH"),
}


@pytest.mark.parametrize("place", ["setup", "profile"])
@pytest.mark.parametrize("share", range(8))
def test_no_shell_setting_changes_a_verdict(user, share, place):
    settings = random.Random(place).sample(SETTINGS, len(SETTINGS))[share::8]
    # Functions come first, since bash's POSIX mode refuses some of their names.
    settings.sort(key=lambda line: (not line.startswith("function"), "alias" in line))
    lines = [line if line.startswith("function") else f"command {line} || :" for line in settings]
    lines = [re.sub(r"^command (?=IFS|PATH)", "", line) for line in lines]
    script = user.write(".bash_profile" if place == "profile" else "site.sh", "\n".join(lines))
    user.env["HOME"] = str(user.home)
    user.configure(setup="READY=1" if place == "profile" else f"READY=1; . {script}")
    user.define(ENDINGS)
    user("run", "t.*", status=1)
    assert verdicts(user) == EXPECTED, settings
    (user.home / "cleaned").chmod(0o600)  # made under the user's umask
    assert (user.home / "cleaned").read_text() == "7 up\n"


@pytest.mark.parametrize(
    "inherited",
    [
        {"SHELLOPTS": "errexit:nounset:noclobber:noglob:xtrace", "BASHOPTS": "failglob"},
        {"POSIXLY_CORRECT": "1", "TMOUT": "1", "FUNCNEST": "1", "TAR_OPTIONS": "--nonsense"},
        {"LC_ALL": "xx_XX.bogus", "LANGUAGE": "de", "TMPDIR": "/nowhere"},
        {f"BASH_FUNC_{name}%%": "() { return 1; }" for name in ["cd", "kill", "fail", *PROGRAMS]},
    ],
    ids=["options", "variables", "locale", "functions"],
)
def test_nothing_inherited_changes_a_verdict(user, inherited):
    user.env |= inherited | {"READY": "1"}
    user.define(ENDINGS)
    user("run", "t.*", status=1)
    assert verdicts(user) == EXPECTED


def test_a_decimal_comma_changes_no_verdict_unless_the_test_asks_for_it(user):
    need("localedef")
    if subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", user.home / "de"]).returncode:
        missing("the locales package is not installed")
    user.env |= {"LOCPATH": str(user.home), "LC_ALL": "de", "HOME": str(user.home)}
    user.write(".profile", "export LC_NUMERIC=de")
    user.define("""
        [tests.t.plain]
        command = "printf '%.1f' 3"
        expect.stdout = '^3\\.0$'
        [tests.t.german]
        env.LC_ALL = "de"
        command = "/usr/bin/printf '%.1f' 3"
        expect.stdout = '^3,0$'
    """)
    user("run", "t.*")
    user("run", "t.*", "--setup", "true")


def test_an_odd_home_changes_no_verdict(user):
    home = user.home / "o'b &r [i]* $(x) é: %j"
    user.write(f"{home}/.profile", "export READY=1")
    user.write(f"{home}/osu/osu_bw", "#!/bin/sh\necho found").chmod(0o755)
    user.env["HOME"] = str(home)
    user.configure(workdir="~/work", setup="true", osu_dir="~/osu", launcher="env N={tasks}")
    user.define(ENDINGS)
    user("run", "t.*", status=1)
    assert verdicts(user) == EXPECTED
    user.define("[tests.bw]\nosu = 'osu_bw'\nresources.nodes = 1")
    user("run", "bw", status=1)
    assert user("logs", "bw").stdout == "found\n"


def test_a_setups_variable_names_none_of_our_files(user):
    notes = user.write("notes", "a year of notes")
    names = [name for name in names_in_our_scripts() if name.islower()]
    user("run", "smoke.job", "--setup", " ".join(f"{name}={notes}" for name in names))
    assert notes.read_text() == "a year of notes"


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["user", "slurm"])
def test_a_case_gets_what_the_setup_made_and_gets_it_once(request, backend):
    user = request.getfixturevalue(backend)
    user.env |= {"HOME": str(user.home), "FLAGS": "own", "GONE": "1"}
    user.write(".bash_profile", 'export FLAGS="$FLAGS profile"; declare from_profile=yes')
    user.write("envs.sh", "declare -A envs=([a]='b c'); enter() { export ACTIVE=${envs[$1]}; }")
    setup = """
        source ~/envs.sh; export FLAGS="$FLAGS setup"; unset GONE; ulimit -s 4096; umask 027
        scratch=$(mktemp -d -p ~); trap 'rmdir "$scratch"' EXIT
    """
    user.define("""
        [tests.t]
        matrix.n = [1, 2]
        pack = true
        command = '''
        enter a; test -d "$scratch"
        echo "$ACTIVE, $FLAGS, $from_profile, ${GONE-gone}, $(ulimit -s), $(umask)"'''
        expect.stdout = "^b c, own profile setup, yes, gone, 4096, 0027$"
    """)
    user("run", "t", "--setup", setup)
    until(lambda: not list(user.home.glob("tmp.*")))


@pytest.mark.parametrize(
    ("setup", "fault"),
    [
        ("source ~/harmless.sh", ""),
        ("f() { false; true; }; f", ""),
        ("true\n[ -f ~/none ] && source ~/none\n", ""),
        ("true\nsource ~/none\ntrue", "failed on its line 2"),
        ("source ~/harmless.sh\nfalse\ntrue", "failed on its line 2"),
        ("true\ncd /none && true", "failed on its line 2: setup: line 2: cd: /none"),
        ("exit 0", "ended its shell"),
        ("exec /bin/true", "ended its shell"),
        ("if true; then", "syntax error"),
    ],
)
def test_only_a_line_of_the_setup_itself_can_fail_it(user, setup, fault):
    user.env["HOME"] = str(user.home)
    user.write("harmless.sh", "unalias cc 2>/dev/null\ntrap - ERR\nexport READY=1")
    status, reason = user.verdict("smoke.job", "--setup", setup)
    assert (status, fault in reason) == ("error" if fault else "passed", True), reason


@pytest.mark.parametrize("line", ["exec /bin/sh", "exit", "set -e; false", "kill -9 $BASHPID"])
def test_a_profile_that_ends_the_shell_is_done_without(user, line):
    user.env["HOME"] = str(user.home)
    user.write(".bash_profile", line)
    assert user.verdict("smoke.job", "--setup", "true") == ("passed", "")


def test_a_function_from_bash_env_or_the_environment_reaches_the_command(user):
    user.env["BASH_ENV"] = str(user.write("init", "one() { echo 1; }; echo noise"))
    user.env["BASH_FUNC_two%%"] = "() { echo 2; }"
    user.define("[tests.t]\ncommand = 'one; two'")
    user("run", "t")
    assert user("logs", "t").stdout == "1\n2\n"


def test_a_module_command_that_ends_the_shell_is_no_pass(user):
    user.define("[tests.t]\nmodules = 'x'\ncommand = 'false'")
    verdict = user.verdict("t", "--setup", "module() { exit 0; }")
    assert verdict == ("error", "its shell ended before the command began")


def test_modules_load_by_their_result_and_not_by_their_words(user):
    init = Path("/usr/share/modules/init/bash")
    if not init.exists():
        missing("environment-modules is not installed")
    user.write("modules/ucx/1", '#%Module\nputs stderr "try UCX_LOG_LEVEL=ERROR"\nsetenv UCX yes')
    user.configure(setup=f"source {init}; module use {user.home}/modules")
    user.define("""
        [tests.t]
        matrix.name = ["ucx", "none"]
        modules = "${name}"
        command = "[[ $UCX == yes ]]"
    """)
    expected = {"t:name=ucx": "passed", "t:name=none": "error"}
    user("run", "t", status=1)
    assert user.statuses() == expected
    always_zero = '; eval "real_$(declare -f module)"; module() { real_module "$@" || :; }'
    user("run", "t", "--setup", user.settings["setup"] + always_zero, status=1)
    assert user.statuses() == expected


def test_a_profile_does_not_undo_what_the_users_shell_has_set(user):
    user.write(".bash_profile", "export THREADS=1 NEW=yes SLURM_LABELIO=1 MANPATH=/a:$MANPATH")
    user.env |= {"HOME": str(user.home), "THREADS": "8", "MANPATH": "/b"}
    user.define("[tests.t]\ncommand = 'echo $THREADS $NEW $SLURM_LABELIO ${MANPATH%%:*}'")
    user("run", "t", "--setup", "true")
    assert user("logs", "t").stdout == "8 yes /a\n"


def test_a_variable_that_is_set_on_the_command_line_beats_a_parameter(user):
    user.define("[tests.t]\nparams.THREADS = 1\ncommand = 'echo $THREADS'\nexpect.stdout = '^8$'")
    user("run", "t", "--set", "env.THREADS=8")


def test_a_job_reports_its_nodes_cpu_model(user):
    model = re.search(
        r"^(?:model name|CPU part|cpu)\t+: (.*)", Path("/proc/cpuinfo").read_text(), re.M
    )
    user.define("[tests.t]\ncommand = 'true'")
    user("run", "t")
    (header,) = user.home.rglob("run.json")
    stored = "".join(path.read_text() for path in header.parent.glob("journal-*"))
    assert " ".join(model[1].split()) in stored
