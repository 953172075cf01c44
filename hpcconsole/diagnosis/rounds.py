"""Some of the rounds of a burn-in, in bounded space."""

from collections.abc import Sequence

from msgspec import Struct

_SPANS_AT_EACH_END = 20


class Rounds(Struct, frozen=True, omit_defaults=True):
    count: int = 0
    spans: tuple[tuple[int, int], ...] = ()
    """The first and last round of each stretch. Of very many, only the first and last few."""

    @property
    def first(self) -> int:
        return self.spans[0][0] if self.spans else 0

    @property
    def last(self) -> int:
        return self.spans[-1][1] if self.spans else 0

    @property
    def unlisted(self) -> int:
        return self.count - sum(last - first + 1 for first, last in self.spans)

    def plus(self, number: int) -> "Rounds":
        """`number` is no earlier than the last."""
        if number == self.last:
            return self
        spans = list(self.spans)
        if spans and number == self.last + 1:
            spans[-1] = (spans[-1][0], number)
        else:
            spans.append((number, number))
        if len(spans) > 2 * _SPANS_AT_EACH_END:
            del spans[_SPANS_AT_EACH_END]
        return Rounds(self.count + 1, tuple(spans))

    def joined(self, others: Sequence["Rounds"]) -> "Rounds":
        """Rounds that are not listed are taken to be different ones."""
        parts = [self, *others]
        numbers = {
            n for part in parts for first, last in part.spans for n in range(first, last + 1)
        }
        joined = Rounds()
        for number in sorted(numbers):
            joined = joined.plus(number)
        return Rounds(joined.count + sum(part.unlisted for part in parts), joined.spans)
