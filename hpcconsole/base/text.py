"""Outside text made safe to show, and small pieces of wording."""

from collections.abc import Iterable

from hpcconsole.base.lazy_regex import lazy_regex

_ESCAPES = lazy_regex(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Controls, line and direction overrides, and the surrogates that stand for non-UTF-8 bytes.
_UNSAFE = lazy_regex(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def decode(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def strip_escapes(text: str) -> str:
    return _ESCAPES.sub("", text) if "\x1b" in text else text


def clean(text: str) -> str:
    """The text with its lines and tabs, but nothing that a terminal or XML would act on."""
    if text.isprintable():
        return text
    text = strip_escapes(text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNSAFE.sub("\ufffd", text)


def one_line(text: str, limit: int = 1000) -> str:
    if not text.isprintable():
        text = " ".join(clean(text).split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def either(choices: Iterable[str]) -> str:
    """As in "a, b or c"."""
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def exact(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(value).removesuffix(".0")


def rounded(value: float) -> str:
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e15 else f"{value:.4g}"
