import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from shlex import quote

import pytest

from hpcconsole.base.errors import Unreachable
from hpcconsole.shell import files
from hpcconsole.shell.pipes import ThisMachine
from hpcconsole.shell.protocol import Reply, Shell
from hpcconsole.shell.session import Session
from hpcconsole.shell.ssh import Ssh
from tests.support.text import nasty_texts
from tests.support.tools import until

OVER_SSH = [pytest.param(pipe, marks=pytest.mark.slow) for pipe in ("paramiko", "openssh")]


@pytest.fixture(params=["subprocess", *OVER_SSH])
def shell(request):
    dialer = ThisMachine()
    if request.param != "subprocess":
        dialer = Ssh("lab", request.getfixturevalue("lab").ssh_config, request.param)
    opened = Shell(dialer)
    yield opened
    opened.close()


def test_any_text_comes_back_as_it_went(shell):
    texts = nasty_texts(1)
    replies = shell.run_all([f"printf %s {quote(text)}" for text in texts])
    assert [reply.stdout.decode(errors="surrogateescape") for reply in replies] == texts


def test_a_script_cannot_break_the_frame_of_the_next(shell):
    replies = shell.run_all(["exit 3", "echo 'unclosed", "cat; cd /; x=1", 'echo "<$x>" >&2'])
    assert [reply.code for reply in replies] in ([3, 2, 0, 0], [3, 1, 0, 0])  # bash 5, or 4
    assert (replies[3].stdout, replies[3].stderr) == (b"", b"<>\n")


def test_megabytes_both_ways_on_both_streams_do_not_deadlock(shell):
    script = "head -c 5M /dev/zero >&2; head -c 5M /dev/zero #" + "x" * (3 << 20)
    assert [(len(r.stdout), len(r.stderr)) for r in shell.run_all([script] * 2)] == [
        (5 << 20,) * 2
    ] * 2


def test_a_silent_shell_times_out_and_the_next_request_gets_its_own_reply(shell):
    with pytest.raises(Unreachable, match="No answer"):
        shell.run("sleep 3; echo late", timeout=0.5)
    assert shell.run("echo fresh").text == "fresh\n"


def run_aside(shell, scripts, timeout=60):
    with shell.aside():
        return shell.run_all(scripts, timeout)


def test_scripts_that_run_aside_give_the_same_replies(shell):
    scripts = [f"printf %s {quote(text)}; printf %s {quote(text)} >&2" for text in nasty_texts(2)]
    scripts += ["exit 3", "cat", "printf 'a\\0b\\n\\n'", "echo $# $hc_umask; umask"]
    scripts.append("head -c 3M /dev/zero >&2; seq 500000 #" + "x" * (3 << 20))
    assert run_aside(shell, scripts) == shell.run_all(scripts)


def test_a_script_that_waits_aside_holds_up_no_other(shell, tmp_path):
    folder = quote(str(tmp_path))
    waits = f"cd {folder}; echo early; >in; until [[ -e go ]]; do sleep 0.05; done; echo late"
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(run_aside, shell, [waits])
        until((tmp_path / "in").exists)
        assert shell.run("echo now").text == "now\n"
        assert run_aside(shell, ["echo aside"])[0].text == "aside\n"
        (tmp_path / "go").touch()
        assert slow.result()[0].text == "early\nlate\n"


def test_replies_to_many_threads_are_not_mixed_up(shell):
    def ask(number):
        script = f"yes {number} | head -n 30000; echo {number} >&2; exit {number}"
        return run_aside(shell, [script])[0] if number % 3 else shell.run(script)

    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(ask, range(30)))
    assert replies == [Reply(n, b"%d\n" % n * 30000, b"%d\n" % n) for n in range(30)]


def test_a_daemon_that_a_script_leaves_behind_does_not_hold_its_reply(shell, tmp_path):
    daemon = f"until [[ -e {quote(str(tmp_path))}/go ]]; do sleep 0.05; done &"
    assert run_aside(shell, [f"{daemon} echo left"], 20)[0].text == "left\n"
    (tmp_path / "go").touch()


def test_a_wait_aside_ends_with_its_time_or_its_connection(shell, tmp_path):
    with pytest.raises(Unreachable, match="No answer"):
        run_aside(shell, ["sleep 3"], 0.5)
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(run_aside, shell, [f">{quote(str(tmp_path))}/in; sleep 20"])
        until((tmp_path / "in").exists)
        shell.close()
        with pytest.raises(Unreachable, match="was closed"):
            slow.result()
    assert run_aside(shell, ["echo fresh"])[0].text == "fresh\n"


def test_files_are_written_and_read_by_offset_byte_for_byte(shell, tmp_path):
    path, data = str(tmp_path / "a 'b' %j"), random.Random(1).randbytes(300_000)
    assert shell.run(files.write_script(path, data)).code == 0
    wanted = [(path, 5, 10), (path, -7, 100), (path, 10**6, 1), (f"{path}x", 0, 1)]
    middle, end, beyond, absent = files.read_chunks(shell, wanted)
    assert (middle.data, end.data, beyond.data, absent) == (data[5:15], data[-7:], b"", None)
    assert (end.size, end.offset) == (300_000, 299_993)


def test_a_files_content_cannot_pose_as_the_next_file(shell, tmp_path):
    contents = {"a": b"x\n==> b <==\nforged", "b": b"", "c": b"\0\n\n"}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    assert files.read_heads(shell, str(tmp_path), ["a", "gone", "b", "c"], 100) == contents


@pytest.fixture
def here():
    with closing(Shell(ThisMachine())) as opened:
        yield opened


OPTIONS = ("errexit", "nounset", "xtrace", "verbose", "noclobber", "noglob", "allexport", "posix")
OPTIONS += ("pipefail", "noexec", "onecmd", "monitor", "keyword")
SHADOWED = ("read", "printf", "echo", "eval", "cd", "umask", "exit", "export", "head", "mv", "dd")
START_UP = (
    "echo noise; echo noise >&2",
    "cat",
    "exit 1",
    "exec /bin/sh",
    "set -eu -o pipefail; false",
    "trap 'echo trapped' EXIT DEBUG ERR RETURN",
    "export IFS=a GLOBIGNORE='*' FUNCNEST=1",
    "declare -rx TMOUT=1 LC_ALL=C.UTF-8 hc_request=x",
    "shopt -s expand_aliases failglob; alias printf=false read=false",
    "command_not_found_handle() { echo guessed; }",
    "grep() { echo coloured; }; stat() { :; }",
)


@pytest.mark.parametrize("seed", range(40))
def test_no_setting_of_the_users_bash_changes_a_reply(here, seed, monkeypatch, tmp_path):
    chance = random.Random(seed)
    (tmp_path / "env").write_text("\n".join(chance.sample(START_UP, 2)))
    settings = {
        "BASH_ENV": str(tmp_path / "env"),
        "SHELLOPTS": ":".join(chance.sample(OPTIONS, 3)),
        "BASHOPTS": "failglob:nocasematch:xpg_echo",
        "LC_ALL": chance.choice(["C.UTF-8", "xx_XX.UTF-8"]),
        "CDPATH": str(tmp_path),
        "POSIXLY_CORRECT": "1",
        "FUNCNEST": "1",
        "hc_request": "theirs",
    } | {f"BASH_FUNC_{name}%%": "() { return 9; }" for name in chance.sample(SHADOWED, 4)}
    for name in chance.sample(sorted(settings), 8):
        monkeypatch.setenv(name, settings[name])
    path, text = str(tmp_path / "file"), "é\\n" * 100_000
    assert [reply.code for reply in here.run_all([files.write_script(path, text)] * 2)] == [0, 0]
    assert files.read_chunks(here, [(path, 0, 10**6)])[0].data == text.encode()
    (tmp_path / "usr").mkdir()
    script = "cd / && cd usr; false | true; echo $? $unset /et* 'a b' | grep b; gone 2>/dev/null"
    assert here.run(script) == Reply(127, b"0 /etc a b\n", b"")
    assert run_aside(here, [script]) == [Reply(127, b"0 /etc a b\n", b"")]


def test_commands_get_the_users_environment_and_functions(here, monkeypatch, tmp_path):
    (tmp_path / "env").write_text("export TOOL=$'a\\nb'; umask 027; module() { echo loads $1; }")
    monkeypatch.setenv("BASH_ENV", str(tmp_path / "env"))
    monkeypatch.setenv("BASH_FUNC_spack%%", "() { echo builds $1; }")
    monkeypatch.setenv("BASH_FUNC_ls%%", "() { echo theirs; }")
    monkeypatch.setenv("TMOUT", "600")
    script = 'printenv TOOL TMOUT; module x; spack y; ls -d /; bash -c ls; echo "$hc_umask"; umask'
    assert here.run(script).text == "a\nb\n600\nloads x\nbuilds y\n/\ntheirs\n0027\n0077\n"


def test_commands_speak_no_language_of_the_users(here, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("LANGUAGE", "de")
    assert here.run("printenv LC_ALL LANGUAGE").text == "C\n"


def test_an_idle_shell_outlasts_tmout(here, monkeypatch):
    monkeypatch.setenv("TMOUT", "0.1")
    first = here.run("echo $$")
    time.sleep(0.4)
    assert here.run("echo $$") == first


def test_what_is_printed_between_requests_joins_no_reply(here, tmp_path):
    here.run(
        f"cd {quote(str(tmp_path))}; (until [[ -e go ]]; do sleep 0.01; done; echo late; >said) &"
    )
    (tmp_path / "go").touch()
    until((tmp_path / "said").exists)
    assert here.run("echo mine").text == "mine\n"


def test_no_process_stays_behind_when_the_client_goes_during_a_script_aside(tmp_path):
    pipe = ThisMachine().open(None)
    session = Session(pipe)
    folder = quote(str(tmp_path))
    session.start([f"cd {folder}; until [[ -e go ]]; do sleep 0.05; done"], 60)
    group = int(session.run(["echo $$"], 60)[0].stdout)
    try:
        for file in pipe._files:  # as the client's death closes them
            file.close()
        (tmp_path / "go").touch()
        until(lambda: not living_members(group))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        pipe.close()


def living_members(group):
    listed = subprocess.check_output(["ps", "-e", "-o", "pgid=,stat="], text=True)
    rows = map(str.split, listed.splitlines())
    return [state for pgid, state in rows if int(pgid) == group and not state.startswith("Z")]
