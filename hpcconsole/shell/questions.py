"""Puts ssh's questions to the user, and keeps their answers from locking the account."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from hpcconsole.base.errors import LoginNeeded
from hpcconsole.base.text import one_line
from hpcconsole.shell.askpass import Question
from hpcconsole.shell.pipes import MOST_TRIES, Prompter, cancelled, nobody_to_ask

_HOST_KEY = re.compile(r"(?!\()(.+)\nAre you sure you want to continue connecting .*", re.DOTALL)
_PASSPHRASE = re.compile(r"Enter passphrase for key '(.*)': ")
_PIN = re.compile(r"Enter PIN for .*")
_PASSWORD = re.compile(r"(\S+@\S+)'s password: ")


@dataclass
class _Exchange:
    """What one ssh has asked on its server's behalf."""

    first: str = ""
    last: str = ""
    tries: int = 0
    answers: set[str] = field(default_factory=set, repr=False)
    """Those given to the last question, which has come back each time."""


class Questions:
    """For one login."""

    def __init__(self, alias: str, prompter: Prompter | None) -> None:
        self.needed_a_person = False
        self.trusted_a_key = False
        self._alias = alias
        self._prompter = prompter
        self._exchanges: dict[int, _Exchange] = defaultdict(_Exchange)
        self._showing = False

    def answer(self, question: Question, context: str) -> str:
        """`context` is what ssh has printed since its last question. Raises LoginNeeded."""
        self.notify("")
        text = question.text
        if host_key := _HOST_KEY.fullmatch(text):
            return self._trust(host_key[1])
        if question.hint == "confirm":
            return "yes" if self._prompter and self._prompter.confirm(text) else "no"
        self.needed_a_person = True
        if question.hint == "none":
            self.notify(text)
            return ""
        if passphrase := _PASSPHRASE.fullmatch(text):
            return self._ask(f"Passphrase for {passphrase[1]}:")
        if _PIN.fullmatch(text):
            return self._ask(text)
        return self._for_the_server(question, context)

    def notify(self, text: str) -> None:
        """Shows what needs no typing, such as a link to visit. An empty text takes it away."""
        if self._prompter and (text or self._showing):
            self._prompter.notify(text)
        self._showing = bool(text)

    def _trust(self, unknown: str) -> str:
        if not (self._prompter and self._prompter.confirm(f"{unknown}\nTrust this key?")):
            raise LoginNeeded(
                f"{one_line(unknown)} It was not accepted; connect from a terminal to be asked."
            )
        self.trusted_a_key = True
        return "yes"

    def _for_the_server(self, question: Question, context: str) -> str:
        exchange, text = self._exchanges[question.asker], question.text
        password = _PASSWORD.fullmatch(text)
        exchange.first = exchange.first or text
        # ssh itself allows three tries of keyboard-interactive, and then three passwords.
        if password or text == exchange.first:
            exchange.tries += 1
        if exchange.tries > MOST_TRIES:
            raise LoginNeeded(f"{self._alias} refused the login {MOST_TRIES} times.")
        if text != exchange.last:
            exchange.last, exchange.answers = text, set()
        if password:
            text = f"Password for {password[1]}:"
        answer = self._ask(f"{context}\n{text}".strip())
        if password:
            while answer in exchange.answers:
                answer = self._ask(f"That one was refused, and is not sent again.\n{text}")
        elif answer in exchange.answers:  # two PAM modules may each want the same password
            answer = self._ask(f"That was your last answer too. To send it, type it again.\n{text}")
        exchange.answers.add(answer)
        return answer

    def _ask(self, text: str) -> str:
        if self._prompter is None:
            raise nobody_to_ask(self._alias, f'an answer to "{one_line(text, 200)}"')
        is_secret = True  # ssh does not say which answers may be shown
        answer = self._prompter.ask(text, is_secret)
        if answer is None:
            raise cancelled(self._alias)
        return answer
