"""Questions and texts that come up over a screen."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from hpcconsole.base.errors import Problem
from hpcconsole.base.text import one_line
from hpcconsole.tui import keys
from hpcconsole.tui.widgets.base import Line, Piece, hint_pieces, styled

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """Esc always leaves, with None."""

    BINDINGS = [Binding("escape", "leave")]
    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 60%; }
    Dialog > Vertical {
        width: 76; max-width: 100%; height: auto; max-height: 100%;
        border: round $primary; background: $background; padding: 0 1;
    }
    Dialog.whole > Vertical { width: 100%; height: 100%; padding: 0; }
    Dialog VerticalScroll { height: auto; max-height: 70vh; scrollbar-size-vertical: 1; }
    Dialog.whole VerticalScroll { height: 1fr; max-height: 100%; padding: 0 1; }
    Dialog Horizontal { height: 1; }
    Dialog Horizontal > Static { width: 16; }
    Dialog Input { width: 1fr; background: $panel; }
    Dialog OptionList { height: auto; max-height: 70vh; }
    Dialog OptionList > .option-list--option-highlighted { text-style: bold underline; }
    Dialog #hints { margin-top: 1; }
    Dialog.whole #hints { margin-top: 0; }
    """
    hints: Sequence[tuple[str, str]] = ()

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._heading = heading

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = styled(self, [("key", self._heading)])
            yield from self.body()
            line = Line(id="hints")
            line.say(hint_pieces(self.hints))
            yield line

    def body(self) -> Iterable[Widget]:
        return ()

    def action_leave(self) -> None:
        self.dismiss(None)


class Confirm(Dialog[bool]):
    BINDINGS = [Binding("y,Y", "agree"), Binding("n,N,q", "leave")]
    hints = (("y", "yes"), ("n", "no"))

    def __init__(self, heading: str, question: str) -> None:
        super().__init__(heading)
        self.question = question

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(Static(styled(self, [("", self.question)])))

    def action_agree(self) -> None:
        self.dismiss(result=True)


class Form(Dialog[list[str]]):
    """Labelled lines of text. `check` raises Problem, which keeps the form open.

    A warning from `doubt` keeps it open until Enter is pressed again. `take` gets the values
    before the next key is applied, which the callback of a dialog does not.
    """

    BINDINGS = [
        Binding("down", "app.focus_next"),
        Binding("up", "app.focus_previous"),
        Binding("ctrl+r", "recall"),
    ]

    def __init__(
        self,
        heading: str,
        fields: Mapping[str, tuple[str, str]],
        *,
        secret: bool = False,
        check: Callable[[list[str]], object] = lambda values: None,
        doubt: Callable[[list[str]], str] = lambda values: "",
        take: Callable[[list[str]], object] = lambda values: None,
        earlier: Sequence[str] = (),
        verb: str = "done",
    ) -> None:
        """Each field has a value, and an example to show while it is empty."""
        super().__init__(heading)
        self._fields, self._secret, self._check = fields, secret, check
        self._doubt, self._doubted, self._earlier = doubt, "", earlier
        self._take = take
        hints = [("Enter", verb)]
        if len(fields) > 1:
            hints.append(("Tab", "next"))
        if earlier:
            hints.append(("Ctrl+R", "as last time"))
        self.hints = [*hints, ("Esc", "leave")]

    def body(self) -> Iterable[Widget]:
        for label, (value, example) in self._fields.items():
            field = Input(value, example, password=self._secret, compact=True)
            field.cursor_blink = False
            yield Horizontal(Static(label), field) if label else Horizontal(field)
        complaint = Static(id="complaint")
        complaint.display = False
        yield complaint

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.submit()

    def submit(self) -> None:
        values = [field.value for field in self.query(Input)]
        try:
            self._check(values)
            doubt = self._doubt(values)
        except Problem as error:
            self._say("bad", str(error))
            return
        if doubt and doubt != self._doubted:
            self._doubted = doubt
            self._say("warning", f"{doubt} Enter again keeps it.")
        else:
            self._take(values)
            self.dismiss(values)

    def _say(self, tone: str, text: str) -> None:
        complaint = self.query_one("#complaint", Static)
        complaint.update(styled(self, [(tone, text)]))
        complaint.display = True

    def action_recall(self) -> None:
        for field, value in zip(self.query(Input), self._earlier, strict=False):
            field.value = value


class Pick(Dialog[str]):
    BINDINGS = keys.bindings("move(1)", "move(-1)")
    hints = (("Enter", "choose"), ("Esc", "leave"))

    def __init__(self, heading: str, choices: Iterable[str], current: str = "") -> None:
        super().__init__(heading)
        self.choices, self._current = list(choices), current

    def body(self) -> Iterable[Widget]:
        options = OptionList(
            *(Text(one_line(choice, 200)) for choice in self.choices), compact=True
        )
        options.highlighted = (
            self.choices.index(self._current) if self._current in self.choices else 0
        )
        yield options

    def action_move(self, steps: int) -> None:
        options = self.query_one(OptionList)
        options.highlighted = ((options.highlighted or 0) + steps) % len(self.choices)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self.choices[event.option_index])


class Reader(Dialog[None]):
    """A page of text."""

    BINDINGS = [*keys.bindings("move(1)", "move(-1)", "top", "bottom"), Binding("q", "leave")]
    DEFAULT_CLASSES = "whole"
    hints: Sequence[tuple[str, str]] = (("j/k", "scroll"), ("Esc", "back"))

    def __init__(self, heading: str, pieces: Iterable[Piece], separator: str = "\n") -> None:
        super().__init__(heading)
        self.pieces, self._separator = list(pieces), separator

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(Static(styled(self, self.pieces, self._separator)))

    def action_move(self, steps: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=steps, animate=False)

    def action_top(self) -> None:
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def action_bottom(self) -> None:
        self.query_one(VerticalScroll).scroll_end(animate=False)
