"""Themes, and plain ASCII for terminals that have nothing more."""

import contextlib
import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from hpcconsole.base import paths, tomlfile
from hpcconsole.base.errors import BadInput, did_you_mean

_PACKAGE = Path(__file__).parents[1]
# Inside the package in a wheel, and beside it in a checkout.
_SHIPPED = (_PACKAGE / "themes", _PACKAGE.parent / "themes")
DEFAULT = "dark"

# What each status, or kind of line, is drawn as.
_ROLES = {
    "good": ("passed",),
    "bad": ("failed", "error", "reason"),
    "warning": ("skipped", "cancelled", "advice", "pending"),
    "primary": ("running",),
    "muted": ("queued", "waiting", "fact"),
    "foreground": ("", "log"),
}


@dataclass(frozen=True)
class Look:
    name: str
    dark: bool
    background: str
    panel: str
    foreground: str
    muted: str
    primary: str
    good: str
    warning: str
    bad: str
    plot: list[str]

    @cached_property
    def styles(self) -> dict[str, Style]:
        styles = {
            name: Style(color=getattr(self, colour))
            for colour, names in _ROLES.items()
            for name in (colour, *names)
        }
        styles["heading"] = Style(color=self.muted, bold=True)
        styles["key"] = Style(color=self.primary, bold=True)
        # Reversed, so that these show without colour too.
        styles["cursor"] = Style(color=self.primary, bgcolor=self.background, reverse=True)
        styles["match"] = Style(color=self.warning, bgcolor=self.background, reverse=True)
        styles["chosen"] = styles["key"] + Style(underline=True)
        for tone in ("good", "bad", "warning", "primary", "muted"):
            styles[f"strong {tone}"] = styles[tone] + Style(bold=True)
            styles[f"{tone} tile"] = self._tile(tone)
        return styles

    def _tile(self, tone: str) -> Style:
        """A cell of a map. Trouble is filled in, and the rest only tinted."""
        colour = getattr(self, tone)
        if tone in ("bad", "warning"):
            return Style(color=self.background, bgcolor=colour, bold=True)
        if self.panel == self.background:  # 16 colours have no tints
            return Style(color=colour)
        tint = Color.parse(self.background).blend(Color.parse(colour), 0.16)
        return Style(color=colour, bgcolor=tint.hex)

    def basic(self) -> "Look":
        """For 16 colours, where the nearest one to a soft shade is often grey."""
        back, fore = ("#000000", "#ffffff") if self.dark else ("#ffffff", "#000000")
        on = "ff" if self.dark else "aa"
        red, green, blue = f"#{on}0000", f"#00{on}00", f"#0000{on}"
        yellow, magenta, cyan = f"#{on}{on}00", f"#{on}00{on}", f"#00{on}{on}"
        cool = cyan if self.dark else blue
        good, primary = (cool, fore) if self.name == "colour-blind" else (green, cool)
        warning = yellow if self.dark else magenta
        return replace(
            self,
            background=back,
            panel=back,
            foreground=fore,
            muted=fore,
            primary=primary,
            good=good,
            warning=warning,
            bad=red,
            plot=[cool, warning, green, red, fore],
        )

    def theme(self) -> Theme:
        return Theme(
            name=f"hpcconsole-{self.name}",
            dark=self.dark,
            primary=self.primary,
            accent=self.primary,
            foreground=self.foreground,
            background=self.background,
            surface=self.background,
            panel=self.panel,
            success=self.good,
            warning=self.warning,
            error=self.bad,
            variables={"block-cursor-foreground": self.background, "text-muted": self.muted},
        )


def available() -> dict[str, Path]:
    folders = [next(filter(Path.is_dir, _SHIPPED)), *(f / "themes" for f in paths.config_folders())]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def load(name: str) -> Look:
    """A user's theme may leave keys out, which then come from the shipped dark or light one."""
    path = available().get(name)
    if not path:
        raise BadInput(f"There is no theme '{name}'.")
    own = {key.lower(): value for key, value in tomlfile.read(path).items()}
    shipped = next(filter(Path.is_dir, _SHIPPED))
    values = tomlfile.read(shipped / ("dark.toml" if own.get("dark", True) else "light.toml"))
    for key, value in own.items():
        if key not in values:
            raise BadInput(f"{path}: {key}: unknown key.{did_you_mean(key, values)}")
        colours = value if isinstance(value, list) else [value]
        well_formed = colours and all(re.fullmatch(r"#[0-9a-fA-F]{6}", str(c)) for c in colours)
        if type(value) is not type(values[key]) or not (key == "dark" or well_formed):
            raise BadInput(f"{path}: {key}: should be written like {values[key]!r}.")
    return Look(name, **values | own)


def remembered() -> str:
    with contextlib.suppress(OSError, ValueError):
        return (paths.user_data() / "theme").read_text().strip()
    return DEFAULT


def remember(name: str) -> None:
    paths.user_data().mkdir(mode=0o700, parents=True, exist_ok=True)
    paths.write_whole(paths.user_data() / "theme", name.encode())


def has_unicode() -> bool:
    # Python itself sets LC_CTYPE to C.UTF-8 when it finds the C locale.
    ctype = os.environ.get("LC_CTYPE", "").removeprefix("C.UTF-8")
    return "utf" in (os.environ.get("LC_ALL") or ctype or os.environ.get("LANG", "")).lower()


class Ascii(LineFilter):
    _NEAREST = str.maketrans(
        "▲┬←→─━│┃▌▐▊▎╭╮╰╯┌┐└┘…●·█░▔▁▂▃▄▅▆▇", "^+<>--||||||++++++++~*.#.--" + " " * 6
    )

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [s if s.text.isascii() else s._replace(text=self._plain(s.text)) for s in segments]

    def _plain(self, text: str) -> str:
        return "".join(
            c if c.isascii() else "?" * cell_len(c) for c in text.translate(self._NEAREST)
        )
