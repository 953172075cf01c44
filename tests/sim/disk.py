"""A shared file system, on which what a node writes can reach the login node late and torn."""

from dataclasses import dataclass


@dataclass
class _File:
    data: bytes
    torn_from: float
    whole_from: float
    settled: int = 0
    """So many bytes show at any rate."""


class Disk:
    """The nodes see each other's writes at once, as an exclusive create does on NFS."""

    def __init__(self, timeline, chance):
        self._timeline = timeline
        self._chance = chance
        self._files = {}
        self.inbox = {}
        """The names of the files that are in it."""
        self.lateness = 0.0
        """At most so many seconds pass before a write shows whole."""
        self.watchers = {}
        """What to call when a file appears, by its name."""

    def __contains__(self, name):
        return name in self._files

    def write(self, name, data=b""):
        now = self._timeline.now
        delay = self._chance.uniform(0, self.lateness) if self.lateness else 0
        self._files[name] = _File(data, now + delay / 2, now + delay)
        if name.startswith("inbox/"):
            self.inbox[name] = None
        if watcher := self.watchers.pop(name, None):
            watcher()

    def append(self, name, data):
        before = self._files.get(name)
        self.write(name, (before.data if before else b"") + data)
        if before:
            was_whole = self._timeline.now >= before.whole_from
            self._files[name].settled = len(before.data) if was_whole else before.settled
            self._files[name].torn_from = before.torn_from

    def remove(self, name):
        self._files.pop(name, None)
        self.inbox.pop(name, None)

    def __len__(self):
        return len(self._files)

    def forget_rounds(self, but, stems):
        for name in list(self._files):
            folder, _, own = name.partition("/")
            stays = own.startswith(f"r{but}-") or own.partition(".")[0] in stems
            if folder == "inbox" or not stays:
                self.remove(name)

    def is_empty(self, name):
        return name in self._files and not self._files[name].data

    def seen_from_login_node(self, name):
        """None for a file that does not show."""
        file, now = self._files.get(name), self._timeline.now
        if file is None or now < file.torn_from:
            return None
        if now < file.whole_from:
            return file.data[: self._chance.randrange(file.settled, max(1, len(file.data) - 1))]
        return file.data
