"""Files on the cluster, through the shell: SFTP is 50 times slower over a long link."""

from __future__ import annotations

import base64
import os
import random
from collections.abc import Sequence
from shlex import quote
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hpcconsole.shell.protocol import Reply, Shell

_READ_RANGE = "dd bs=256K iflag=skip_bytes,count_bytes status=none"


class Chunk(NamedTuple):
    size: int
    """The whole file's size."""
    offset: int
    data: bytes

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


def write_script(path: str, data: bytes | str) -> str:
    """A script that writes a file whole or not at all."""
    if isinstance(data, bytes):
        source = f"printf %s {base64.b64encode(data).decode()} | base64 -d"
    else:
        source = f"printf %s {quote(data)}"
    draft = quote(path) + '."$BASHPID"'
    return f'draft={draft}; {source} >"$draft" && mv -f -- "$draft" {quote(path)}'


def read_script(path: str, offset: int, length: int) -> str:
    """A script that prints a part of a file, for `parse_chunk`.

    A negative offset counts from the end. The file is opened first, which refreshes NFS.
    """
    start = f"$((size > {-offset} ? size - {-offset} : 0))" if offset < 0 else str(offset)
    return (
        f"[[ -f {quote(path)} ]] && exec <{quote(path)} || exit; size=$(stat -Lc %s -) || exit\n"
        f'start={start}; echo "$size $start"\n'
        f"((size <= start)) || {_READ_RANGE} skip=$start "
        f"count=$((size - start < {length} ? size - start : {length}))"
    )


def _grep(path: str, text: bytes, span: range) -> str:
    """Prints the offset of each match within a range of a file, in any letter case."""
    return (
        f"{_READ_RANGE} skip={span.start} count={len(span)} <{quote(path)} | "
        f"LC_ALL=C grep -aboiF -e {quote(os.fsdecode(text))}"
    )


def find_text(shell: Shell, path: str, text: bytes, span: range, *, last: bool) -> int | None:
    pick = "| tail -n 1" if last else "-m 1 | head -n 1"
    offset = shell.run(f"{_grep(path, text, span)} {pick}", shown="").stdout.partition(b":")[0]
    return span.start + int(offset) if offset.isdigit() else None


def count_text(shell: Shell, path: str, text: bytes, span: range, most: int) -> int:
    script = f"{_grep(path, text, span)} | head -n {most} | wc -l"
    number = shell.run(script, shown="").stdout.strip()
    return int(number) if number.isdigit() else 0


def parse_chunk(reply: Reply) -> Chunk | None:
    if reply.code:
        return None
    numbers, _, data = reply.stdout.partition(b"\n")
    size, offset = map(int, numbers.split())
    return Chunk(size, offset, data)


def read_chunks(shell: Shell, wanted: Sequence[tuple[str, int, int]]) -> list[Chunk | None]:
    """Each path, offset and length, in one round trip. None stands for a missing file."""
    replies = shell.run_all([read_script(*each) for each in wanted], shown=[""] * len(wanted))
    return [parse_chunk(reply) for reply in replies]


def read_heads(shell: Shell, folder: str, names: Sequence[str], most: int) -> dict[str, bytes]:
    """The start of many files with one process. Missing files are left out."""
    if not names:
        return {}
    # head names each file as it was given. A random run of ./ and .// in the path makes a
    # heading that no file's content can imitate.
    prefix = "".join(random.SystemRandom().choices(("./", ".//"), k=48))
    script = (
        f"cd {quote(folder)} || exit; prefix={prefix}; set -- {' '.join(map(quote, names))}\n"
        f'head -v -c {most} -- "${{@/#/$prefix}}"'
    )
    output = b"\n" + shell.run(script, shown="").stdout
    heads = {}
    for piece in output.split(f"\n==> {prefix}".encode())[1:]:
        name, _, data = piece.partition(b" <==\n")
        heads[name.decode()] = data
    return heads
