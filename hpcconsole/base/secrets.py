"""What a secret looks like: by the name that it goes by, by where it stands, or by its shape."""

import re
import string
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from hpcconsole.base.lazy_regex import lazy_regex


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


class Hint(Enum):
    """What a name says about its value."""

    NONE = "none"
    WEAK = "weak"
    """Such as `key` or `pass`, which have everyday meanings too."""
    STRONG = "strong"


_WORDS = lazy_regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_STRONG_NAME = lazy_regex(
    r"(password|passwd|passphrase|passcode|secrets?|token|credentials?)\b"
    r"|\b(jwt|cookie|authorization|webhook|creds)\b"
    r"|(api|access|auth|private|licen[cs]e|signing|encryption|master|munge) ?key\b"
    r"|\w (pass|pwd|pw|pat)$"
    r"|(ssh|db|pg|sql|bmc|ipmi|ldap|smtp|proxy|admin|root|user|key|store)(pass|pwd|pw)$"
)
_WEAK_NAME = lazy_regex(
    r"\b(keys?|pass|pwd|pw|pat|auth|cred|sig|signature|licen[cs]e|tok|tokens|otp|pin|bearer)$"
)
# Every name above holds one of these, and looking for them first is ten times as fast.
_CUE = re.compile(
    rb"p(?:ass|w|at|in)|secret|tok|key|cred|auth|jwt|cookie|sig|licen|bearer|hook|otp"
)
_NAME_BYTES = (string.ascii_lowercase + string.digits + "_.-").encode()
# Names that only speak of a secret, or that count something.
_ABOUT_ONE = lazy_regex(
    r"\b(file|path|dir|sock|type|name|len|length|size|count|ttl|timeout|expiry|method|helper"
    r"|stdin|rate|limit|latency|time|ms|sec)$|\b(per|max|min|num|total)\b"
    r"|\b(sort|primary|cache|index|group|partition|lookup|public) key$"
)
_IDENTIFIES = lazy_regex(r"commit|rev|sha\d*\b|hash|digest|sum\b|uuid|guid|devices|version", re.I)

_HARMLESS = lazy_regex(
    r"(?i)(|true|false|yes|no|on|off|none|null|unset|set|auto|ok|missing|required|expired|invalid"
    r"|\*+([@#].*)?|<.*>|0x[0-9a-f]{1,8}|[-+]?\d{1,3}|[-+]?\d*\.\d+(e[-+]?\d+)?[a-z/%]{0,4})"
)
_PLAIN = lazy_regex(r"[A-Za-z_ ]{1,15}[.!?]*|[\d.,:]+|.{1,5}")
_PATH = lazy_regex(r"(~|\.\.?|\$\{?\w+\}?|/[\w.+-]+)/[\w.+/-]*")
_EXPANSION = lazy_regex(r"\$\(|`|\$\{?[A-Za-z_]\w*\}?( |$)")

_NAMED = lazy_regex(
    r"""(?P<name>[\w.-]{1,80}+)(?P<closed>\\?["']\]?)?"""
    r"(?P<sign>:?=|:-|[ \t]{1,40}+=>?[ \t]{1,40}|[ \t]{0,40}+:[ \t]{0,40}|[ \t]{1,40}(?:is:? )?)"
    r"(?:(?:Bearer|Basic|Token) +)?"
)
# Atomic groups, since Python 3.11.2 gets a possessive quantifier on a group wrong.
_QUOTED = lazy_regex(r"""(?>(?:\$?'[^']*'|"(?>(?:\\.|[^"\\])*)"|\\'|\\"[^"\n]*")+)|["'].*""")
_BARE = lazy_regex(r"""(?:\\.|(?![,&;][\w.-]{1,80}=)[^\s'"`])*""")
_UP_TO_QUOTE = {
    "'": lazy_regex(r"(?:'\\''|(?![,&; ][\w.-]{1,80}=)[^'\n])*"),
    '"': lazy_regex(r'(?:\\.|(?![,&; ][\w.-]{1,80}=)[^"\n])*'),
}
_PROSE = lazy_regex(r"[A-Za-z]+[,.]? +\S")
_NO_VALUE = lazy_regex(r"[-(\[]|\w{1,80}=[^=\s]")
_INTRODUCES = lazy_regex(r"(?i)(password|passphrase|secret|token|key|bearer|jwt)$")

_WORD = r"""('[^'\n]*'|"[^"\n]*"|[^\s'"`;|]+)"""
_BMC_TOOLS = r"ipmi-[\w-]+|ipmipower|bmc-\w+|racadm|ilorest|redfishtool"
# Each with a text that it cannot match without, which is much quicker to look for. Most texts have
# none of those, so a pattern is compiled only when it is needed.
_PLACES = (
    ("://", r"""://[^\s/:'"]{0,200}+:([^\s/'"]{1,2000})@(?!sha\d+:)"""),
    ("://", r"""://[^\s/:'"]{1,200}+:(?!\d+\.)([^\s/'"@]{1,2000})\.\.\.(?!\S)"""),
    ("://", r"://([\w.~%-]{16,2000}+)@(?!sha\d+:)"),
    ("hooks", r"(?:hooks\.slack\.com/services|/api/webhooks)/([\w/-]+)"),
    ("-u", r"""(?:\s-u ?|--user[ =])['"]?[^\s:'"]{1,200}+:(?!\d+\s|//)([^\s'"`]+)"""),
    (
        "-p",
        rf"(?:sshpass|mysql|(?:docker|podman|registry) login)\b[^\n;|]{{0,200}}? -p ?{_WORD}",
    ),
    (
        "-p",
        rf"(?:{_BMC_TOOLS})\b[^\n;|]{{0,300}}? -p {_WORD}",
    ),
    ("ipmi", rf"ipmi(?:tool|util)\b[^\n;|]{{0,300}}? -P ?{_WORD}"),
    ("ipmi", rf"ipmitool\b[^\n;|]{{0,300}}? -[ky] {_WORD}"),
    ("ipmi", rf"ipmitool\b[^\n;|]{{0,300}}? user set password \d+ {_WORD}"),
    ("ldap", rf"ldap[a-z]+\b[^\n;|]{{0,300}}? -w ?{_WORD}"),
    ("redis", rf"redis-cli\b[^\n;|]{{0,300}}? -a {_WORD}"),
    ("smb", r"""smbclient\b[^\n;|]{0,300}? -U ?['"]?[^\s%]{1,200}%([^\s'"]+)"""),
    ("pass:", rf"-pass(?:in|out)? pass:{_WORD}"),
    ("-stdin", rf"echo (?:-n )?{_WORD} *\|[^\n|]{{0,200}}--password-stdin"),
    ("Basic ", r"\bBasic ((?=[A-Za-z]{0,200}[\d+/=])[A-Za-z0-9+/]{8,}=*)"),
    ("PRIVATE KEY", r"PRIVATE KEY-----(?:\s|\\n)+((?:[A-Za-z0-9+/=]{16,}(?:\s|\\n)*)+)"),
    ("PRIVATE KEY", r"(?m)^([A-Za-z0-9+/=]+)\s+-----END [A-Z ]*PRIVATE KEY"),
)
_ISSUED = lazy_regex(
    r"(?<![A-Za-z0-9])(?:(?:gh[pousr]_|github_pat_|glpat-|nvapi-|dckr_pat_|xox[abprs]-|hvs\."
    r"|ya29\.|[sr]k_live_)[\w-]{6,}|(?:hf|npm)_[A-Za-z0-9]{20,}|(?:sk-|pypi-|AIza)[\w-]{20,}"
    r"|A[KS]IA[A-Z0-9]{12,}|eyJ[\w-]{8,}(?:\.[\w-]+){0,4})"
)
_LONG_WORD = lazy_regex(r"[\w+/-]{16,}={0,2}", re.ASCII)
_READABLE = lazy_regex(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}|\d{4,}")
_HEX = lazy_regex(r"(?i)(?!\d+$)([0-9a-f]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})")


@lru_cache(maxsize=4096)
def hint_of(name: str) -> Hint:
    words = " ".join(_WORDS.findall(name)).lower()
    if _ABOUT_ONE.search(words):
        return Hint.NONE
    in_the_environment = name.isupper() and words.endswith((" key", " auth", " cred"))
    if in_the_environment or _STRONG_NAME.search(words):
        return Hint.STRONG
    return Hint.WEAK if _WEAK_NAME.search(words) else Hint.NONE


def is_secret(value: str, hint: Hint) -> bool:
    """Whether a value is one to hide, given what its name says."""
    if hint is Hint.NONE or _HARMLESS.fullmatch(value):
        return False
    if _looks_random(value):
        return True
    if _PATH.fullmatch(value):
        return False
    return hint is Hint.STRONG or not _PLAIN.fullmatch(value)


def named(text: str) -> Iterator[tuple[Span, Hint]]:
    """The values that follow a telling name, secret or not, with any quotes around them."""
    lowered = text.encode("ascii", "replace").lower()  # a byte a character, so positions agree
    position = 0
    while cue := _CUE.search(lowered, position):
        earliest = max(0, cue.start() - 80)
        before_the_name = lowered[earliest : cue.start()].rstrip(_NAME_BYTES)
        name_start = earliest + len(before_the_name)
        if not (found := _NAMED.match(text, name_start)):
            position = cue.end()
            continue
        name, sign, start = found["name"], found["sign"].strip(), found.end()
        position = max(cue.end(), found.end("name"))
        if hint_of(name) is Hint.NONE or (hint := _hint_in_place(found)) is Hint.NONE:
            continue
        opened = _character_before(found) if sign and not found["closed"] else ""
        end = _end_of_value(text, start, opened)
        yield Span(start, end), hint
        position = max(position, end)


def _character_before(found: re.Match[str]) -> str:
    return found.string[found.start() - 1] if found.start() else ""


def _hint_in_place(found: re.Match[str]) -> Hint:
    """A name says less before a colon or in a sentence than it does before an equals sign."""
    text, name, sign = found.string, found["name"], found["sign"].strip()
    hint = hint_of(name)
    if "=" in sign or sign == ":-" or (sign == ":" and found["closed"]):
        return hint
    if _character_before(found) == "/":  # "/etc/passwd: Permission denied"
        return Hint.NONE
    if sign == ":":
        if hint is Hint.WEAK:  # "PASS: a test's name"
            return Hint.NONE
        return Hint.WEAK if _PROSE.match(text, found.end()) else hint
    if found["closed"] or _NO_VALUE.match(text, found.end()):
        return Hint.NONE
    if name.startswith("--"):
        return hint
    return Hint.WEAK if _INTRODUCES.search(name) else Hint.NONE


def _end_of_value(text: str, start: int, opened: str) -> int:
    """`opened` is the character before the name: a quote there encloses the value too."""
    for pattern in (_UP_TO_QUOTE.get(opened), _QUOTED):
        if pattern and (found := pattern.match(text, start)) and found[0]:
            return found.end()
    bare = _BARE.match(text, start)
    return start + len(bare[0].rstrip(",;:)}]")) if bare else start


def inside_quotes(text: str, span: Span) -> Span:
    start, end = span
    if end - start >= 2 and text[start] == text[end - 1] and text[start] in "'\"":
        return Span(start + 1, end - 1)
    return span


def is_expansion(value: str) -> bool:
    """Whether shell text only says where the value comes from."""
    return bool(_EXPANSION.match(value))


def labelled(text: str) -> Iterator[Span]:
    """The secrets that a name or their place gives away, with any quotes around them."""
    candidates = list(named(text))
    for cue, pattern in _PLACES:
        if cue in text:
            candidates += [
                (Span(*found.span(1)), Hint.STRONG) for found in re.finditer(pattern, text)
            ]
    for span, hint in candidates:
        value = inside_quotes(text, span).of(text)
        literal = text.startswith("'", span.start) or not is_expansion(value)
        if literal and is_secret(value, hint):
            yield span


def shaped(text: str, *, wary: bool = False) -> Iterator[Span]:
    """The words that look like issued keys. `wary` adds those that could as well be checksums."""
    yield from (Span(*found.span()) for found in _ISSUED.finditer(text))
    for found in _LONG_WORD.finditer(text):
        word = found[0]
        before = text[max(0, found.start() - 24) : found.start()]
        is_doubtful = (wary or before.endswith("=")) and _is_opaque(word)
        if is_doubtful and _IDENTIFIES.search(before.rpartition("\n")[2]):
            is_doubtful = False  # it is said to be a commit, a checksum or the like
        if is_doubtful or _looks_random(word):
            yield Span(*found.span())


def _looks_random(word: str) -> bool:
    """Letters of both cases that spell nothing. A C++ symbol does not count."""
    separators = sum(map(word.count, "_+/-. "))
    if len(word) < 20 or separators * 6 > len(word) or word.startswith("_Z"):
        return False
    long_parts = re.findall(r"[A-Za-z0-9]{10,}", word)
    has_both_cases = any(part not in (part.lower(), part.upper()) for part in long_parts)
    return has_both_cases and _is_unreadable(word)


def _is_opaque(word: str) -> bool:
    if _HEX.fullmatch(word):
        return True
    if word.startswith(("0x", "_Z")) or "/" in word or not re.search(r"[A-Za-z0-9]{16}", word):
        return False
    return any(map(str.isdigit, word)) and _is_unreadable(word)


def _is_unreadable(word: str) -> bool:
    in_readable_parts = sum(len(part) for part in _READABLE.findall(word))
    return in_readable_parts <= 0.6 * sum(map(str.isalnum, word))
