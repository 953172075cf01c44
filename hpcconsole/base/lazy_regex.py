"""Our own regular expressions, for modules that have many and need few in any one command."""

import re
from typing import Any, cast


class _Uncompiled:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = (pattern, flags)

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._source), name)
        setattr(self, name, value)  # so that later calls cost no more than the pattern's own
        return value


def lazy_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but at first use. Call its methods: `re`'s functions do not take it."""
    return cast("re.Pattern[str]", _Uncompiled(pattern, flags))
