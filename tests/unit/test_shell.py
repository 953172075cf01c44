import random
from shlex import quote

import pytest

from hpcconsole.base.errors import Unreachable
from hpcconsole.shell import files
from hpcconsole.shell.pipes import ThisMachine
from hpcconsole.shell.protocol import Shell
from hpcconsole.shell.ssh import Ssh
from tests.support.text import nasty_texts


@pytest.fixture(params=["subprocess", "paramiko", "openssh"])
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
    assert [reply.code for reply in replies] == [3, 2, 0, 0]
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
