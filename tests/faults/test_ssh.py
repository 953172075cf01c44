"""SSH as sites have it, against a real sshd."""

import os
import shutil
import subprocess

import pytest

from tests.support.relay import Relay
from tests.support.sshd import CODES, KEY_AND_CODE, PASSWORD_ONLY, Sshd, keygen
from tests.support.terminal import Terminal
from tests.support.tools import need, until

only_openssh = pytest.mark.parametrize("site", ["auto"], indirect=True)


@pytest.fixture(params=["auto", "paramiko"])
def site(user, request):
    sshd = Sshd()
    user.configure(ssh="site", ssh_config=str(sshd.config), ssh_pipe=request.param, workdir="")
    yield sshd
    user.close()
    sshd.close()


def test_a_jump_host_from_an_included_file_is_gone_through(user, site):
    included = user.write("more", "Host site\n  ProxyJump gate\n")
    site.start(client=f"Include {included}")
    user("run", "smoke.job")
    assert site.count("Accepted publickey") == 2


def test_a_proxy_command_carries_the_connection(user, site):
    site.start(client=f"Host site\nProxyCommand ssh -F {site.config} -W %h:%p gate")
    user("run", "smoke.job")
    assert site.count("Accepted publickey") == 2


def test_a_user_certificate_is_offered(user, site):
    keygen("-t", "ed25519", "-N", "", "-f", site.folder / "ca")
    keygen("-s", site.folder / "ca", "-I", "test", "-n", site.user, f"{site.key}.pub")
    site.start(f"AuthorizedKeysFile none\nTrustedUserCAKeys {site.folder}/ca.pub")
    user("run", "smoke.job")
    assert "ED25519-CERT" in site.log.read_text()


def test_a_key_in_the_agent_needs_no_passphrase(user, site):
    need("ssh-agent", "ssh-add")
    socket = site.folder / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            until(socket.exists)
            user.env["SSH_AUTH_SOCK"] = str(socket)
            subprocess.run(["ssh-add", "-q", site.key], env=os.environ | user.env, check=True)
            keygen("-p", "-P", "", "-N", "a passphrase", "-f", site.key)
            site.start()
            assert user.verdict("smoke.job") == ("passed", "")
        finally:
            agent.terminate()


def test_an_encrypted_key_is_asked_about_until_the_passphrase_is_right(user, site):
    keygen("-p", "-P", "", "-N", "correct", "-f", site.key)
    site.start()
    assert "passphrase" in user("run", "smoke.job", status=3).stderr
    with Terminal(user, "run", "smoke.job") as terminal:
        terminal.expect("Passphrase for")
        terminal.press("wrong", "Enter")
        until(lambda: terminal.text().count("Passphrase for") == 2)
        terminal.press("correct", "Enter")
        terminal.expect("exit status 0")


def test_a_password_is_asked_for_and_kept_nowhere(user, site):
    site.start(PASSWORD_ONLY)
    with Terminal(user, "run", "smoke.job", "--debug") as terminal:
        terminal.expect("Password for guest@")
        terminal.press(site.password, "Enter")
        terminal.expect("exit status 0")
        assert site.password not in terminal.text()
    kept = [
        path for folder in (user.home, site.home) for path in folder.rglob("*") if path.is_file()
    ]
    assert "logging in to" in (user.runs()[0] / "hpcconsole.log").read_text()
    assert len(kept) > 5
    assert not any(site.password.encode() in path.read_bytes() for path in kept)


def test_with_nobody_to_ask_no_password_is_tried(user, site):
    site.start(PASSWORD_ONLY)
    assert "nobody is here to answer" in user("run", "smoke.job", status=3).stderr
    assert "Failed password" not in site.log.read_text()


def test_the_console_asks_for_a_one_time_code_once_for_all_its_work(user, site):
    site.start(f"{KEY_AND_CODE}\nMaxSessions 1", pam=[site.one_time_codes])
    with Terminal(user) as terminal:
        terminal.expect("One-time password")
        terminal.press(CODES[0], "Enter")
        terminal.expect("(local)  connected")
        terminal.press("Enter")
        terminal.expect("1 passed")
        terminal.press("3")
        terminal.expect("as of")
    assert site.count("Accepted keyboard-interactive") == 1


def test_a_refused_login_is_not_retried_until_the_user_asks(user, site):
    site.start(KEY_AND_CODE, pam=[site.one_time_codes])
    with Terminal(user) as terminal:
        terminal.expect("One-time password")
        terminal.press("Escape")
        terminal.expect("not connected")
        terminal.press("Enter", "3")
        terminal.expect("L tries again; c switches")
        assert site.count("port") <= 3
        terminal.press("L")
        terminal.expect("One-time password")
        terminal.press(CODES[0], "Enter")
        terminal.expect("(local)  connected")


def test_the_terminal_asks_again_when_a_link_that_took_a_code_drops(user, site):
    site.start(KEY_AND_CODE, pam=[site.one_time_codes])
    user.define("[tests.t]\ncommand = 'touch ~/began; until [[ -e ~/go ]]; do sleep 0.1; done'")
    with Relay(site.port) as relay:
        site.configure(f"Port {relay.port}\nHostKeyAlias [127.0.0.1]:{site.port}")
        with Terminal(user, "run", "t") as terminal:
            terminal.expect("One-time password")
            terminal.press(CODES[0], "Enter")
            until((site.home / "began").exists)
            relay.cut()
            relay.up = True
            (site.home / "go").touch()
            until(lambda: terminal.text().count("One-time password") == 2)
            terminal.press(CODES[1], "Enter")
            terminal.expect("exit status 0")


def test_detach_is_refused_when_later_jobs_would_need_a_login(user, site):
    site.start(KEY_AND_CODE, pam=[site.one_time_codes])
    with Terminal(user, "run", "smoke.job", "--detach", "--retries", "1") as terminal:
        terminal.expect("One-time password")
        terminal.press(CODES[0], "Enter")
        terminal.expect("exit status 2")
        assert "ControlMaster" in terminal.text()
    assert user.runs() == []


@only_openssh
def test_a_persistent_master_lets_a_run_with_a_code_be_detached(user, site):
    master = f"ControlMaster auto\nControlPath {site.folder}/master\nControlPersist 120"
    site.start(KEY_AND_CODE, client=master, pam=[site.one_time_codes])
    user.define("[tests.flaky]\ncommand = '((HPCCONSOLE_ATTEMPT > 1))'")
    try:
        with Terminal(user, "run", "flaky", "--detach", "--retries", "1") as terminal:
            terminal.expect("One-time password")
            terminal.press(CODES[0], "Enter")
            terminal.expect("exit status 0")
        user.wait_for("flaky", "passed")
        user("wait")
    finally:
        subprocess.run(["ssh", "-F", site.config, "-qO", "exit", "site"], check=False)
    assert site.count("Accepted") == 1


@only_openssh
def test_leaving_at_the_question_sends_no_password(user, site):
    site.start(PASSWORD_ONLY)
    with Terminal(user, "nodes") as terminal:
        terminal.expect("Password for guest@")
        terminal.press("C-c")
        terminal.expect("exit status 130")
    with Terminal(user) as terminal:
        terminal.expect("Password for guest@")
    until(lambda: site.count("[preauth]") == 2)
    assert site.count("Failed") == 0


@only_openssh
def test_a_live_control_master_is_used_and_no_new_login_is_made(user, site):
    site.start("MaxSessions 1", client=f"ControlPath {site.folder}/master")
    with subprocess.Popen(["ssh", "-F", site.config, "-MN", "site"]) as master:
        try:
            until((site.folder / "master").exists)
            site.key.unlink()
            assert user.verdict("smoke.job") == ("passed", "")
        finally:
            master.terminate()
    assert site.count("Accepted") == 1


@only_openssh
def test_a_host_vouched_for_by_a_ca_is_reached(user, site):
    keygen("-t", "ed25519", "-N", "", "-f", site.folder / "ca")
    keygen(
        "-s", site.folder / "ca", "-h", "-I", "host", "-n", "127.0.0.1", site.folder / "host.pub"
    )
    site.known_hosts.write_text(f"@cert-authority * {(site.folder / 'ca.pub').read_text()}")
    site.start(f"HostCertificate {site.folder}/host-cert.pub")
    assert user.verdict("smoke.job") == ("passed", "")


def test_an_unknown_host_key_is_shown_and_asked_about(user, site):
    site.known_hosts.write_text("")
    site.start()
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", site.folder / "host"], text=True)
    assert fingerprint.split()[1] in user("run", "smoke.job", status=3).stderr
    with Terminal(user, "run", "smoke.job") as terminal:
        terminal.expect("Trust this key?")
        terminal.press("y", "Enter")
        terminal.expect("exit status 0")
    assert site.known_hosts.read_text().split() == site.entry.split()[:3]


@pytest.mark.parametrize("fault", ["changed", "revoked"])
def test_a_changed_or_revoked_host_key_is_refused(user, site, fault):
    other = f"[127.0.0.1]:{site.port} {(site.folder / 'id.pub').read_text()}"
    site.known_hosts.write_text(
        other if fault == "changed" else f"{site.entry}@revoked {site.entry}"
    )
    site.start(client="StrictHostKeyChecking no")
    assert fault in user("run", "smoke.job", status=3).stderr
    assert "Accepted" not in site.log.read_text()


def test_a_noisy_tcsh_login_with_one_session_works(user, site):
    need("tcsh")
    (site.home / ".cshrc").write_text("echo Welcome 123\nprintf 'no newline'\nls /gone\n")
    site.start("MaxSessions 1", shell=shutil.which("tcsh"))
    user("run", "smoke")
    assert set(user.statuses().values()) == {"passed"}


@only_openssh
def test_modules_load_although_only_login_shells_define_module(user, site):
    need("modulecmd")
    (site.home / "tool").write_text("#%Module\nsetenv TOOL_HOME /opt/tool\n")
    user.define("""
        [tests.has]
        modules = ["tool"]
        command = "[[ $TOOL_HOME == /opt/tool ]]"
        [tests.lacks]
        command = "[[ -z $TOOL_HOME ]]"
        [tests.wrong]
        modules = ["no-such-tool"]
        command = "true"
    """)
    site.start()
    user("run", "has", "lacks", "wrong", "--setup", f"module use {site.home}", status=1)
    assert user.statuses() == {"has": "passed", "lacks": "passed", "wrong": "error"}
    assert user.results()["wrong"]["reason"] == "module load no-such-tool failed"
