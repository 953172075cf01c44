"""Takes off what launchers and loggers put before a program's lines: ranks, hosts and times."""

import re

from hpcconsole.base.lazy_regex import lazy_regex

_LONGEST = 300
_SEARCHED = 2_000
_MOST_SHAPES = 8

_RANK_LABEL = r"\[\d+\](?: |$)"
_TAGS = ("<std", "</std", "mpirun>", "prterun>", "&#010;")
# Open MPI and Hydra label each write, so their labels also land inside lines.
_LABEL = lazy_regex(
    r"(?:\[?[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ [\d:]{8} \d{4}\]?)?(?:\[[^][\n]{1,80}\]){0,2}"
    r"<std(?:out|err|diag)>: ?"
    rf"|{_RANK_LABEL}"
    r"|</?(?:std(?:out|err)(?: rank=\"\d+\")?|mpirun|prterun)>|&#010;",
    re.MULTILINE,
)
_RANK = lazy_regex(r"\s*(?:[\w.-]+ )?\d+:(?: |$)")  # srun, jsrun and PALS
_PLAIN = lazy_regex(r"(?:^|\s)[\w.-]+:\s*$")
_TOKEN = lazy_regex(r"(?P<number>\d[\w.-]*)|(?P<name>\w[\w.-]*)|(?P<space>\s+)|.")
_SHAPES = {"number": r"\s*+\d[\w.-]*+", "name": r"[^\W\d][\w.-]*+", "space": r"\s++"}
_ADDRESS = lazy_regex(r"\d+(?:\.\d+){3}")
_CALENDAR = lazy_regex(
    r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M)\b"
)


def without_labels(text: str) -> str:
    """Of many lines at once, each after a line break. The slow pattern comes last."""
    if "<" in text:
        text = re.sub(r"\n\[[^][\n]{1,80}\]<stdout>: ?", "\n", text)
    if ("<" in text or "&" in text) and any(tag in text for tag in _TAGS):
        return _LABEL.sub("", text)
    return re.sub(_RANK_LABEL, "", text, flags=re.MULTILINE) if "[" in text else text


class Prefixes:
    """Learns the shape of a prefix from lines whose own start is known, so none need be listed."""

    def __init__(self, known_start: re.Pattern[str], *, whole_lines: bool = False) -> None:
        self._whole_lines = whole_lines
        self._known_start = known_start
        self._shapes = [_RANK]
        """Until a known line has come, only the commonest prefix is taken off."""

    @property
    def may_be_comments(self) -> bool:
        """Whether a prefix has a #, so that what looks like a comment may be any line."""
        return any("#" in shape.pattern for shape in self._shapes)

    def followed_by(self, start: str) -> re.Pattern[str]:
        """Finds the line break before a line that `strip`, as it is now, would leave that start."""
        shapes = "|".join([*(shape.pattern for shape in self._shapes), ""])
        prefix = rf"(?>{shapes})(?:{shapes})\s*+" if self._shapes else r"\s*+"  # Hydra repeats it
        in_one_line = prefix.replace(r"\s", r"[^\S\n]")
        return re.compile(rf"\n{in_one_line}(?:{start})", re.MULTILINE)

    def strip(self, line: str) -> tuple[str, str]:
        """The names in the line's prefix, and the line without it."""
        if "[" in line or "<" in line:
            line = _LABEL.sub("", line)
        known = self._known_start.search(line, 0, _SEARCHED)
        prefix = self._prefix(line, known) if known or self._shapes else ""
        if not prefix or prefix.isspace():
            return "", line
        text = line[len(prefix) :]
        if self._whole_lines and _PLAIN.search(prefix):  # the program's own text may look like it
            return _source(prefix), text
        # Hydra repeats a -prepend-pattern inside lines, also behind another tool's prefix.
        for label in (prefix, prefix.split()[-1]):
            if re.search(r"[^\w\s.]", label) and re.search(r"\w", label):
                text = text.replace(label, " ")
        return _source(prefix), text

    def _prefix(self, line: str, known: re.Match[str] | None) -> str:
        if known and known.start() <= _LONGEST:
            prefix = line[: known.start()]
            self._learn(prefix)
            return prefix
        for shape in self._shapes:
            if found := shape.match(line):
                return found[0]
        return ""

    def _learn(self, prefix: str) -> None:
        if not prefix.strip():
            self._shapes = []
            return
        tokens = _TOKEN.finditer(prefix.strip())
        pattern = r"\s*+" + "".join(
            _SHAPES.get(token.lastgroup or "", re.escape(token[0])) for token in tokens
        )
        if prefix[-1].isspace():
            pattern += r"(?:\s|$)"
        shape = re.compile(pattern)
        others = [other for other in self._shapes if other not in (shape, _RANK)]
        self._shapes = [shape, *others][:_MOST_SHAPES]


def _source(prefix: str) -> str:
    names = [
        token[0]
        for token in _TOKEN.finditer(prefix)
        if (token["name"] and not _CALENDAR.match(token[0])) or _ADDRESS.fullmatch(token[0])
    ]
    return " ".join(names)
