"""If `ssh HOST` works, the default pipe does, and it never risks the account. On a real sshd."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from hpcconsole.base.errors import LoginLapsed, LoginNeeded, Unreachable
from hpcconsole.shell.pipes import Prompter
from hpcconsole.shell.protocol import Shell
from hpcconsole.shell.ssh import Ssh
from tests.support.relay import Relay
from tests.support.sshd import CODES, KEY_AND_CODE, PASSWORD_ONLY, Sshd, keygen, pam_module
from tests.support.tools import free_ports, missing, need, until

YES, NO = True, False
JUMP = "Host site\nProxyJump gate"
INTERACTIVE = "PubkeyAuthentication no\nKbdInteractiveAuthentication yes"


@pytest.fixture
def site():
    with closing(Sshd()) as sshd:
        yield sshd


@pytest.fixture
def shell(site):
    with closing(Shell(Ssh("site", str(site.config)), "site")) as opened:
        yield opened


class Person:
    """Gives these answers in turn, and then cancels."""

    def __init__(self, *answers):
        self._answers = iter(answers)
        self.questions, self.notices = [], []
        self.prompter = Prompter(self._answer, self._answer, self.notices.append)

    def _answer(self, question, *_):
        self.questions.append(question)
        return next(self._answers, None)


def works(shell):
    reply = shell.run("echo out; echo err >&2; cat; exit 7")
    return (reply.code, reply.stdout, reply.stderr) == (7, b"out\n", b"err\n")


def drop(shell):
    with pytest.raises(Unreachable, match="ended"):
        shell.run("kill -KILL $$")


def need_algorithm(kind, prefix):
    names = subprocess.check_output(["ssh", "-Q", kind], text=True).split()
    return next((name for name in names if name.startswith(prefix)), None) or missing(
        f"this ssh has no {prefix}"
    )


@contextmanager
def agent(site, monkeypatch):
    need("ssh-agent", "ssh-add")
    path = site.folder / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as process:
        try:
            until(path.exists)
            monkeypatch.setenv("SSH_AUTH_SOCK", str(path))
            yield
        finally:
            process.terminate()


def test_a_certificate_whose_key_is_only_in_the_agent_is_offered(site, shell, monkeypatch):
    keygen("-t", "ed25519", "-N", "", "-f", site.folder / "ca")
    site.start(
        f"AuthorizedKeysFile none\nTrustedUserCAKeys {site.folder}/ca.pub",
        client=f"CertificateFile {site.key}-cert.pub",
    )
    with agent(site, monkeypatch):
        subprocess.run(["ssh-add", "-q", site.key], check=True)
        keygen("-s", site.folder / "ca", "-I", "test", "-n", site.user, f"{site.key}.pub")
        site.key.unlink()
        assert works(shell)
    assert site.count("ED25519-CERT")


def test_a_pkcs8_key_is_read(site, shell):
    site.key.unlink()
    keygen("-t", "ecdsa", "-m", "PKCS8", "-N", "", "-f", site.key)
    site.start()
    assert works(shell)


def test_every_token_in_a_path_is_expanded(site, shell):
    site.key.rename(site.folder / f"{os.getuid()}-{socket.gethostname().split('.')[0]}-site")
    site.start(client=f"IdentityFile {site.folder}/%i-%L-%k")
    if subprocess.run(["ssh", "-F", site.config, "-oBatchMode=yes", "site", "true"]).returncode:
        missing("this ssh is too old for these tokens")
    assert works(shell)


def test_a_proxy_command_gets_a_shell(site, shell):
    site.start(client=f'Host site\nProxyCommand ssh -F "$(echo {site.config})" -W %h:%p gate 2>&-')
    assert works(shell)
    assert site.count("Accepted") == 2


def test_a_proxy_may_pass_its_socket(site, shell):
    (site.folder / "pass.py").write_text(
        "import socket, sys\n"
        "link = socket.create_connection((sys.argv[1], int(sys.argv[2])))\n"
        "socket.send_fds(socket.socket(fileno=1), [b'0'], [link.fileno()])\n"
    )
    site.start(
        client=f"ProxyUseFdpass yes\nProxyCommand '{sys.executable}' {site.folder}/pass.py %h %p"
    )
    assert works(shell)


@pytest.mark.parametrize(
    ("option", "kind", "prefix"),
    [("Ciphers", "cipher", "chacha20"), ("KexAlgorithms", "kex", "sntrup761")],
)
def test_a_server_with_one_modern_algorithm_is_reached(site, shell, option, kind, prefix):
    site.start(f"{option} {need_algorithm(kind, prefix)}")
    assert works(shell)


@pytest.mark.parametrize(
    "setting",
    [
        "RequestTTY force",
        "IgnoreUnknown *\nRemoteCommand tmux attach\nRequestTTY yes",
        "LocalForward 127.0.0.1:{port} 127.0.0.1:{port}\nExitOnForwardFailure yes",
        "PermitLocalCommand yes\nLocalCommand cat",
        "IgnoreUnknown *\nSessionType none\nStdinNull yes\nForkAfterAuthentication yes",
        "LogLevel DEBUG3",
        "BatchMode yes",
        "ForwardX11 yes",
        "ControlMaster yes\nControlPath {folder}/master",
    ],
)
def test_settings_meant_for_a_person_do_not_reach_the_pipe(site, shell, setting):
    site.start(client=setting.format(port=site.port, folder=site.folder))
    assert works(shell)
    assert not (site.folder / "master").exists()


def test_a_chain_of_jump_hosts_keeps_each_ones_user_and_port(site, shell, monkeypatch):
    odd = site.folder / "50% it's"
    odd.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    site.start(
        client=f"Host site\nProxyJump one,%r@two:{site.port},ssh://{site.user}@three:{site.port}\n"
        f"Host two three\nUser nobody\nPort {free_ports(1)}"
    )
    assert works(shell)
    assert site.count("Accepted") == 4
    assert not list(odd.iterdir())


def test_a_long_tmpdir_does_no_harm(site, shell, monkeypatch, tmp_path):
    (tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ("x" * 120)))
    site.start()
    assert works(shell)


def test_a_known_hosts_entry_without_the_port_counts(site, shell):
    site.known_hosts.write_text(site.entry.replace(f"[127.0.0.1]:{site.port}", "127.0.0.1"))
    site.start(client="StrictHostKeyChecking yes")
    assert works(shell)


def test_a_trusted_key_is_stored_hashed_and_needs_nobody_next_time(site, shell):
    site.known_hosts.write_text("")
    site.start(client="HashKnownHosts yes")
    shell.login(Person(YES).prompter)
    assert site.known_hosts.read_text().startswith("|1|")
    assert shell.dialer.unaided
    drop(shell)
    assert works(shell)


def test_a_trusted_key_that_is_kept_nowhere_needs_a_person_each_time(site, shell):
    site.start(client="UserKnownHostsFile /dev/null")
    shell.login(Person(YES).prompter)
    assert not shell.dialer.unaided


@pytest.mark.parametrize("policy", ["ask", "yes"])
def test_a_host_key_that_is_not_trusted_ends_the_login(site, shell, policy):
    site.known_hosts.write_text("")
    site.start(client=f"StrictHostKeyChecking {policy}")
    person = Person(NO)
    with pytest.raises(LoginNeeded, match="key"):
        shell.login(person.prompter)
    assert len(person.questions) == {"ask": 1, "yes": 0}[policy]
    assert (site.count("Accepted"), site.known_hosts.read_text()) == (0, "")


def test_without_strict_checking_a_new_key_is_taken(site, shell):
    site.known_hosts.write_text("")
    site.start(client="StrictHostKeyChecking no")
    assert works(shell)


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
@pytest.mark.parametrize("host", ["gate", "site"])
def test_a_changed_key_is_refused_at_any_hop_however_lax_the_config(site, shell, host, kind):
    keygen("-t", kind, "-N", "", "-f", site.folder / "old")
    site.known_hosts.write_text(f"{site.entry}moved {(site.folder / 'old.pub').read_text()}")
    site.start(
        client=f"StrictHostKeyChecking no\nLogLevel QUIET\n{JUMP}\nHost {host}\nHostKeyAlias moved"
    )
    with pytest.raises(LoginNeeded, match=r"moved has changed: it is now SHA256:.*ssh-keygen -R"):
        shell.login(Person().prompter)
    assert site.count("Accepted") == {"gate": 0, "site": 1}[host]


@pytest.mark.parametrize("require", ["never", "force"])
def test_questions_come_to_us_whatever_the_desktop_has_set(site, shell, monkeypatch, require):
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", require)
    monkeypatch.setenv("SSH_ASKPASS", shutil.which("false"))
    monkeypatch.setenv("DISPLAY", "")
    site.start(PASSWORD_ONLY)
    shell.login(Person(site.password).prompter)
    assert works(shell)


def test_a_jump_host_asks_its_own_questions(site, shell):
    site.start(INTERACTIVE, client=JUMP)
    person = Person(site.password, site.password)
    shell.login(person.prompter)
    assert works(shell)
    assert [question.endswith("Password:") for question in person.questions] == [True, True]


def test_an_answer_is_in_no_command_line_environment_or_file(site, shell, monkeypatch):
    (site.folder / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(site.folder / "tmp"))
    site.start(PASSWORD_ONLY, client=f"LogLevel DEBUG3\n{JUMP}")
    seen = []

    def ask(question, secret):
        files = [path for path in (site.folder / "tmp").rglob("*") if path.is_file()]
        for process in descendants(os.getpid()):
            files += [process / "cmdline", process / "environ"]
        seen.append(b"".join(map(contents, files)))
        return site.password

    shell.login(Prompter(ask, bool))
    assert b"Authenticated to" in seen[1] and b"SSH_ASKPASS=" in seen[1]
    assert site.password.encode() not in seen[1]


def contents(path):
    try:
        return path.read_bytes()
    except OSError:  # a process that has ended
        return b""


def descendants(pid):
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, contents(path).split()):
            yield Path(f"/proc/{child}")
            yield from descendants(child)


def test_a_refused_password_is_not_sent_again_even_if_it_is_typed_again(site, shell):
    site.start(PASSWORD_ONLY, pam=["pam_unix.so nodelay"])
    person = Person("wrong", "wrong", "wrong", site.password)
    shell.login(person.prompter)
    assert "not sent again" in person.questions[-1]
    assert site.count("Failed password") == 1


def test_a_repeated_answer_to_the_servers_own_question_must_be_typed_once_more(site, shell):
    site.start(INTERACTIVE, pam=["pam_unix.so nodelay"])
    person = Person("wrong", "wrong", "wrong", site.password)
    shell.login(person.prompter)
    assert "type it again" in person.questions[2]
    assert site.count("PAM: Authentication failure") == 2


def test_three_wrong_answers_end_a_login_that_offers_two_methods(site, shell):
    site.start(f"{INTERACTIVE}\nPasswordAuthentication yes", pam=["pam_unix.so nodelay"])
    person = Person(*"abcdef")
    for _ in range(2):
        with pytest.raises(LoginNeeded, match="3 times"):
            shell.connect(person.prompter)
    assert len(person.questions) == 3
    assert site.count("Failed password") == 0


@pytest.mark.parametrize("server", [PASSWORD_ONLY, INTERACTIVE], ids=["password", "interactive"])
@pytest.mark.parametrize("client", ["", JUMP], ids=["direct", "jump"])
def test_with_nobody_there_no_hop_starts_on_a_password(site, shell, server, client):
    site.start(f"{server}\nLogLevel DEBUG1", client=client)
    for _ in range(2):
        with pytest.raises(LoginNeeded, match="nobody is here"):
            shell.run("true")
    until(lambda: site.count("Connection closed"))
    assert site.count("method none") == 1
    assert site.count("method password") == site.count("method keyboard-interactive") == 0


@pytest.mark.parametrize("person", [None, Person()], ids=["nobody", "cancelled"])
def test_an_ssh_inside_a_proxy_command_sends_no_empty_password(site, shell, person):
    site.start(PASSWORD_ONLY, client=f"Host site\nProxyCommand ssh -F {site.config} -W %h:%p gate")
    with pytest.raises(LoginNeeded, match="cancelled" if person else "nobody is here"):
        shell.login(person and person.prompter)
    until(lambda: site.count("[preauth]"))
    assert site.count("Failed") == 0


def test_being_killed_at_the_question_sends_no_empty_password(site):
    site.start(PASSWORD_ONLY)
    script = (
        "import os, sys\n"
        "from hpcconsole.shell import pipes, ssh\n"
        "dying = pipes.Prompter(lambda *_: os.kill(os.getpid(), 9), bool)\n"
        "ssh.Ssh('site', sys.argv[1]).open(dying)"
    )
    environment = os.environ | {"TMPDIR": str(site.folder)}
    died = subprocess.run([sys.executable, "-c", script, site.config], env=environment)
    assert died.returncode == -signal.SIGKILL
    until(lambda: site.count("[preauth]"))
    assert site.count("Failed") == 0


def test_batch_mode_is_obeyed_and_named(site, shell):
    site.start(PASSWORD_ONLY, client="BatchMode yes\nLogLevel QUIET")
    with pytest.raises(LoginNeeded, match="BatchMode"):
        shell.login(Person(site.password).prompter)


def test_a_login_that_took_a_code_is_not_made_again_unasked(site, shell):
    site.start(KEY_AND_CODE, pam=[site.one_time_codes])
    person = Person(*CODES)
    shell.login(person.prompter)
    assert not shell.dialer.unaided
    drop(shell)
    with pytest.raises(LoginLapsed):
        shell.run("true")
    assert len(person.questions) == 1
    shell.login(person.prompter)
    assert works(shell)


def test_a_key_that_no_longer_works_is_tried_once(site, shell):
    site.start("LogLevel DEBUG1")
    assert works(shell)
    (site.folder / "id.pub").write_text("")
    drop(shell)
    for _ in range(2):
        with pytest.raises(LoginLapsed, match="Permission denied"):
            shell.run("true")
    assert site.count("method none") == 2
    assert not shell.dialer.unaided


def test_a_host_that_is_down_is_tried_again(site, shell):
    site.start()
    with Relay(site.port) as relay:
        site.configure(f"Port {relay.port}\nHostKeyAlias [127.0.0.1]:{site.port}")
        relay.up = False
        with pytest.raises(Unreachable, match="Cannot reach site") as caught:
            shell.run("true")
        assert not isinstance(caught.value, LoginNeeded)
        relay.up = True
        assert works(shell)


def test_a_master_behind_a_jump_host_outlives_us(site, shell):
    master = f"ControlMaster auto\nControlPath {site.folder}/%C\nControlPersist 120"
    site.start(PASSWORD_ONLY, client=f"{JUMP}\n{master}")
    try:
        shell.login(Person(site.password, site.password).prompter)
        assert shell.dialer.unaided
        shell.close()
        assert works(shell)
        subprocess.run(["ssh", "-F", site.config, "-oBatchMode=yes", "site", "true"], check=True)
    finally:
        subprocess.run(["ssh", "-F", site.config, "-qO", "exit", "site"], check=False)
    assert site.count("Accepted") == 2


def test_what_the_server_says_comes_with_its_question(site, shell):
    (site.folder / "banner").write_text("Use your \x1b[31mtoken\n")
    site.start(
        f"{KEY_AND_CODE}\nBanner {site.folder}/banner",
        pam=[f"{pam_module('pam_echo')} Press its button", site.one_time_codes],
    )
    person = Person(CODES[0])
    shell.login(person.prompter)
    (question,) = person.questions
    assert all(words in question for words in ("token", "Press its button", "One-time password"))
    assert "\x1b" not in question and "Authenticated" not in question


def test_a_login_that_waits_for_approval_says_so_and_needs_a_person(site, shell):
    (site.folder / "banner").write_text("Approve this on your phone\n")
    wait = site.folder / "wait"
    wait.write_text(f"until [ -e {site.folder}/approved ]; do sleep 0.05; done")
    site.start(
        f"{KEY_AND_CODE}\nBanner {site.folder}/banner",
        pam=[f"{pam_module('pam_exec')} /bin/sh {wait}", "pam_permit.so"],
    )
    notices = []

    def notify(text):
        notices.append(text)
        (site.folder / "approved").touch()

    shell.login(Prompter(lambda *_: None, bool, notify))
    assert notices == ["Approve this on your phone", ""]
    assert not shell.dialer.unaided


def test_a_security_keys_notice_is_shown_and_needs_a_person(site, shell):
    # CI has no such key. This is the call that ssh makes for one.
    proxy = site.folder / "proxy"
    proxy.write_text(
        'SSH_ASKPASS_PROMPT=none "$SSH_ASKPASS" "Confirm user presence for key" >/dev/null\n'
        f'exec ssh -F {site.config} -W "$1" gate'
    )
    site.start(client=f"Host site\nProxyCommand sh {proxy} %h:%p")
    person = Person()
    shell.login(person.prompter)
    assert (person.notices, person.questions) == (["Confirm user presence for key", ""], [])
    assert not shell.dialer.unaided


@pytest.mark.parametrize("pipe", ["auto", "paramiko"])
@pytest.mark.parametrize(
    "rc",
    [
        "printf 'no newline'; echo 'Permission denied (publickey).' >&2; head -c 1M /dev/urandom",
        "read -r answer; read -rt 0.2 -N 4096 more",
        "exec /bin/sh",
        "set -euxv -o noclobber; export SHELLOPTS",
        "read() { :; }; printf() { :; }; echo() { :; }; export -f read printf echo",
        "echo 'cat; echo noise; exit 1' >~/env; export BASH_ENV=~/env",
    ],
)
def test_no_rc_file_breaks_the_frames(site, pipe, rc):
    (site.home / ".bashrc").write_text(rc)
    site.start(shell=shutil.which("bash"))
    with closing(Shell(Ssh("site", str(site.config), pipe))) as shell:
        assert works(shell) and works(shell)


def test_a_locale_that_the_far_side_lacks_adds_nothing_to_a_reply(site, shell, monkeypatch):
    monkeypatch.setenv("LC_ALL", "xx_XX.UTF-8")
    site.start("AcceptEnv LC_*", client="SendEnv LC_*")
    assert works(shell) and works(shell)
    assert shell.run("bash -c true").stderr == b""
