"""A real sshd. Under root it has an account of its own, which exists only in its mount namespace.

Under anyone else it lets in that user, by key alone, and with another home.
"""

import functools
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.tools import free_ports, missing, need, until

CODES = ("755224", "287082", "359152")  # RFC 4226's first one-time codes for its sample secret
PASSWORD_ONLY = "PubkeyAuthentication no\nPasswordAuthentication yes"
KEY_AND_CODE = (
    "KbdInteractiveAuthentication yes\nAuthenticationMethods publickey,keyboard-interactive"
)
_SECRET = b"12345678901234567890".hex()
_UID = 61234
_PAM_FOLDERS = ("lib*/security", "lib/*/security", "usr/lib*/security", "usr/lib/*/security")


def keygen(*words):
    subprocess.run(["ssh-keygen", "-q", *map(str, words)], check=True, stdin=subprocess.DEVNULL)


@functools.cache
def _can_make_an_account():
    if os.getuid() or not (shutil.which("unshare") and Path("/etc/pam.d/sshd").exists()):
        return False
    return subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0


def _need_account():
    if not _can_make_an_account():
        missing("an account for sshd needs root, PAM and a mount namespace")


def pam_module(name):
    if not any(any(Path("/").glob(f"{folder}/{name}.so")) for folder in _PAM_FOLDERS):
        missing(f"{name} is not installed")
    return f"{name}.so"


class Sshd:
    def __init__(self):
        need("sshd", "ssh", "ssh-keygen")
        self.folder = Path(tempfile.mkdtemp(prefix="sshd-", dir="/tmp"))  # where guest can look
        self.home = self.folder / "home"
        self.home.mkdir()
        self.user = pwd.getpwuid(os.getuid()).pw_name
        if _can_make_an_account():
            self.user = "guest"
            self.folder.chmod(0o755)
            os.chown(self.home, _UID, _UID)
        self.port = free_ports(1)
        self.password = secrets.token_hex(8)
        self.key, self.known_hosts = self.folder / "id", self.folder / "known_hosts"
        self.config, self.log = self.folder / "config", self.folder / "log"
        for name in ("host", "id"):
            keygen("-t", "ed25519", "-N", "", "-f", self.folder / name)
        self.entry = f"[127.0.0.1]:{self.port} {(self.folder / 'host.pub').read_text()}"
        self.known_hosts.write_text(self.entry)
        self._process = None

    def start(self, server="", client="", shell="", pam=()):
        """`pam` lists the modules that a login must pass. `shell` is the account's login shell."""
        folder = self.folder
        if shell or pam or "Authentication yes" in server:
            _need_account()
        self.configure(client)
        own = "UsePAM yes" if _can_make_an_account() else f"SetEnv HOME={self.home}"
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\n{server}\n{own}\n"
            f"AuthorizedKeysFile {folder}/id.pub\nAllowUsers {self.user}\nStrictModes no\n"
            "PidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        )
        if not os.getuid():
            os.makedirs("/run/sshd", exist_ok=True)
        argv = [shutil.which("sshd"), "-D", "-E", self.log, "-f", folder / "sshd_config"]
        if _can_make_an_account():
            self._write_account(shell or "/bin/bash", pam or ["pam_unix.so"])
            script = (
                "mount --bind passwd /etc/passwd && mount --bind shadow /etc/shadow && "
                'mount --bind pam /etc/pam.d/sshd && exec "$@"'
            )
            argv = ["unshare", "--mount", "sh", "-c", script, "sh", *argv]
        self._process = subprocess.Popen(argv, cwd=folder)
        until(lambda: self.log.exists() and "listening" in self.log.read_text(), 30)

    def configure(self, client=""):
        self.config.write_text(
            f"{client}\nHost *\nHostName 127.0.0.1\nPort {self.port}\nUser {self.user}\n"
            f"IdentityFile {self.key}\nUserKnownHostsFile {self.known_hosts}\n"
            "GlobalKnownHostsFile none\n"
        )

    def _write_account(self, shell, pam):
        need("openssl")
        hashed = subprocess.check_output(["openssl", "passwd", "-6", self.password], text=True)
        account = f"guest:x:{_UID}:{_UID}::{self.home}:{shell}\n"
        contents = {
            "passwd": Path("/etc/passwd").read_text() + account,
            "shadow": f"guest:{hashed.strip()}:19000::::::\n",
            "pam": "".join(f"auth required {module}\n" for module in pam)
            + "".join(f"{part} required pam_permit.so\n" for part in ("account", "session")),
            "codes": f"HOTP guest - {_SECRET}\n",
        }
        for name, text in contents.items():
            (self.folder / name).write_text(text)

    def count(self, text):
        return self.log.read_text().count(text)

    @property
    def one_time_codes(self):
        return f"{pam_module('pam_oath')} usersfile={self.folder}/codes"

    def close(self):
        if self._process:
            self._process.terminate()
            self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
