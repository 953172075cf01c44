"""A run's folder on the cluster: every script that the driver runs there. Names are relative."""

from collections.abc import Iterable, Mapping, Sequence
from shlex import quote
from typing import NamedTuple

from hpcconsole.engine.job.script import make_folders, script_path
from hpcconsole.shell import files
from hpcconsole.shell.files import Chunk
from hpcconsole.shell.protocol import Reply, Shell

FILES_A_LOOK = 4000
CANNOT_WRITE = 73
"""The exit code of a submit whose script could not be written."""
_NOT_OWED = 72

# Creating a step's log is the claim. The .cancel file says that it is ours, also after a crash.
_CLAIM = """\
[[ -e $key.cancel && ! -s $key.out && $(<"$key.cancel") ]] && continue
if [[ -e $key.out ]]; then echo "$key"; continue; fi
: >|"$key.cancel"
if : >"$key.out"; then
    echo ours >|"$key.cancel"
elif [[ -e $key.out ]]; then
    rm -f "$key.cancel"
    echo "$key"
fi"""
_CLEANUP_OUTCOME = """\
if [[ -e $1.failed ]]; then cat "$1.failed"; else [[ ! -e $1.owed && ! -e $1.undo ]]; fi"""

# An undo record stays, with its folder. The file `round` dates the call before.
_FORGET_ROUNDS = """\
shopt -s nullglob
for file in out/* work/*; do
    name=${file#*/}
    [[ $name != "r$1"-* && $2 != *" ${name%%.*} "* ]] || continue
    [[ $name != *.undo && $name != *.owed && ! -e $file.undo && ! -e $file.owed ]] || continue
    printf '%s\\0' "$file"
done | xargs -0r sh -c 'rm -rf -- "$@" || { chmod -R u+rwX -- "$@"; rm -rf -- "$@"; }' sh
find inbox -type f -delete
[[ ! -e round ]] || find jobs -mindepth 1 ! -newer round -delete
touch round"""


class Look(NamedTuple):
    lines: bytes
    """Each a file's name, a colon, and a line of that file."""
    more: bool
    """The inbox held more files than one look reads."""


class Launch(NamedTuple):
    """A job script, and how to submit it."""

    token: str
    name: str
    script: str
    prelude: str
    command: str
    after: str = ""
    """The id of the job that it waits for."""


class Workdir:
    """Methods raise Unreachable. Those that submit wait for the scheduler, and are errands."""

    def __init__(self, shell: Shell, path: str) -> None:
        self._shell = shell
        self._path = path

    def read_inbox(self, stored: Sequence[str], spent: Sequence[str], extra: int = 0) -> Look:
        """First deletes the `stored` files, and those of the `spent` files that are empty.

        It reads up to `extra` files more than usual.
        """
        most = FILES_A_LOOK + extra
        script = self._deleting(stored, spent)
        script += "set -- *; (($#)) || exit 0\n"
        script += f"echo $#; grep -aHs '' -- \"${{@:1:{most}}}\""
        count, _, lines = self._run(script).stdout.partition(b"\n")
        return Look(lines, more=count.isdigit() and int(count) > most)

    def delete(self, stored: Sequence[str], spent: Sequence[str]) -> None:
        self._run(self._deleting(stored, spent))

    def _deleting(self, stored: Sequence[str], spent: Sequence[str]) -> str:
        """A script that goes on in the inbox, unless that is empty."""
        path = quote(self._path)
        lines = ["shopt -s nullglob"]
        if spent:
            names = " ".join(spent)
            lines.append(f"cd {path} && find {names} -maxdepth 0 -empty -delete 2>/dev/null")
        if not stored:  # most looks find nothing, and cd looks up every folder on its way
            lines.append(f"set -- {path}/inbox/*; (($#)) || exit 0")
        lines.append(f"cd {path}/inbox || exit")
        if stored:
            lines.append(f"rm -f -- {' '.join(map(quote, stored))}")
        return "\n".join(lines) + "\n"

    def forget_rounds(self, but: int, stems: Sequence[str]) -> None:
        """Deletes the files of a burn-in's other rounds, but for those of the cases named."""
        arguments = f"set -- {but} {quote(' '.join(['', *stems, '']))}"
        self._run(f"cd {quote(self._path)} || exit\n{arguments}\n{_FORGET_ROUNDS}", 900)

    def read_heads(self, names: Sequence[str], most: int) -> dict[str, bytes]:
        """Missing files are left out."""
        return files.read_heads(self._shell, self._path, names, most)

    def read_chunks(self, wanted: Iterable[tuple[str, int, int]]) -> list[Chunk | None]:
        """For each name, offset and length. A negative offset counts from the end."""
        paths = [(f"{self._path}/{name}", offset, length) for name, offset, length in wanted]
        return files.read_chunks(self._shell, paths)

    def prepare(self, uploads: Mapping[str, bytes | str]) -> str:
        """Makes the run's folders, and writes files. Returns the complaint, if that failed."""
        scripts = [make_folders(self._path)]
        for name, data in uploads.items():
            scripts.append(files.write_script(f"{self._path}/{name}", data))
        replies = self._shell.run_all(scripts, 300, shown=[""] * len(scripts))
        return next((reply.complaint for reply in replies if reply.code), "")

    def claim(self, keys: Sequence[str]) -> set[str]:
        """Makes sure that no job starts these steps. Returns those that a job had claimed first."""
        return self._for_each_step(keys, _CLAIM)

    def claimed(self, keys: Sequence[str]) -> set[str]:
        """Those of the steps that no job can start any more."""
        return self._for_each_step(keys, '[[ ! -e $key.out ]] || echo "$key"')

    def mark_cancelled(self, keys: Sequence[str]) -> None:
        """A pack ends a running step that has this mark, and goes on with its others."""
        self._for_each_step(keys, ': >|"$key.cancel"')

    def _for_each_step(self, keys: Sequence[str], body: str) -> set[str]:
        if not keys:
            return set()
        script = f"cd {quote(self._path)}/out || exit; set -C\n"
        script += f"for key in {' '.join(keys)}; do\n{body}\ndone"
        return set(self._run(script, 300).text.split())

    def submit(self, launches: Sequence[Launch]) -> list[Reply]:
        shown = [
            launch.command if len(launch.command) < 2000 else f"# start {launch.name}"
            for launch in launches
        ]
        return self._shell.run_all(list(map(self._submitting, launches)), 120, shown=shown)

    def submit_allocation(self, launch: Launch, folder: str) -> Reply:
        requests = quote(f"{self._path}/{folder}/requests")
        script = f"{make_folders(self._path)} {requests} || exit {CANNOT_WRITE}\n"
        return self._shell.run(script + self._submitting(launch), 120, shown=launch.command)

    def post(self, scripts: Mapping[str, str], requests: Mapping[str, str]) -> str:
        """Writes steps' scripts, and then requests to allocations. Returns any complaint."""
        lines = [f"cd {quote(self._path)} || exit"]
        # One that is there may be running, and bash reads a script as it goes.
        lines += [
            f"[[ -s {name} ]] || printf %s {quote(text)} >{name} || {{ rm -f {name}; failed=1; }}"
            for name, text in scripts.items()
        ]
        lines += [
            f"{files.write_script(name, text)} || failed=1" for name, text in requests.items()
        ]
        reply = self._run("\n".join([*lines, "[[ -z ${failed-} ]]"]), 300)
        return reply.complaint if reply.code else ""

    def submit_cleanup(self, launch: Launch, folder: str) -> Reply | None:
        """None if the attempt with that folder owes no cleanup."""
        script = f"[[ -e {self._work(folder)}.owed ]] || exit {_NOT_OWED}\n"
        reply = self._shell.run(script + self._submitting(launch), 120, shown=f"# {launch.name}")
        return None if reply.code == _NOT_OWED else reply

    def _submitting(self, launch: Launch) -> str:
        write = files.write_script(script_path(self._path, launch.token), launch.script)
        return (
            f"{{ {write}; }} || exit {CANNOT_WRITE}\n"
            f"{launch.prelude}\n"
            f'cd {quote(self._path)}; umask "$hc_umask"; hc_after={quote(launch.after)}\n'
            f"timeout 100 {launch.command}"
        )

    def cleanup_outcome(self, folder: str) -> str | None:
        """None until the attempt's cleanup has ended. Then how it failed, or nothing."""
        reply = self._run(f"set -- {self._work(folder)}; {_CLEANUP_OUTCOME}")
        return None if reply.code else reply.text.strip()

    def _work(self, folder: str) -> str:
        return quote(f"{self._path}/work/{folder}")

    def _run(self, script: str, timeout: float = 60) -> Reply:
        return self._shell.run(script, timeout, shown="")
