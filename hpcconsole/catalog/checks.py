"""What a case's output must show."""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hpcconsole.base.pattern import compiled
from hpcconsole.catalog.fields import (
    Bytes,
    Count,
    Flag,
    Line,
    Model,
    Number,
    OwnFile,
    Pattern,
    Patterns,
    Text,
    Whole,
    listed,
    lowered,
    schema,
)

DEFAULT_TOLERANCE = 0.05

Bounds = tuple[float | None, float | None]
ExitCode = Annotated[int, Field(ge=0, le=255)]


class Expect(Model):
    exit_code: Annotated[
        tuple[ExitCode, ...],
        BeforeValidator(listed),
        Field(min_length=1),
        schema("integer", "string", "array"),
    ] = (0,)
    stdout: Patterns = Field((), description="Each must match some line")
    stderr: Patterns = ()
    not_stdout: Patterns = Field((), description="None may match any line")
    not_stderr: Patterns = ()
    count: dict[Pattern, Whole] = Field({}, description="How often each must match in stdout")


def fraction(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%")) / 100
    if isinstance(value, int | float) and value >= 1:
        raise ValueError(f'{value} is ambiguous; write "{value}%", or a fraction such as 0.05')
    return value


Tolerance = Annotated[
    float, BeforeValidator(fraction), Field(ge=0, allow_inf_nan=False), schema("number", "string")
]


class Reference(Model):
    """A reference for some of a metric's values. A key that is left out does not narrow it."""

    value: Number
    tolerance: Tolerance | None = Field(None, description="Left out: the metric's")
    params: dict[str, Text] = Field({}, description="Only for cases with these parameters")
    nodes: Count | None = Field(None, description="Only for a sweep's groups of so many nodes")
    series: Line | None = Field(None, description="Only for this series, such as a GPU")
    size: Bytes | None = Field(None, description="Only for this size of a curve")


class ReaderChoice(Model):
    name: Annotated[Line, BeforeValidator(lowered), schema("string")]
    file: OwnFile = Field("", description="Read this file, which the command writes, not stdout")


def free_bound(better: object) -> str:
    """The key for the side that a reference with this direction leaves open, if there is one."""
    return {"higher": "max", "lower": "min"}.get(str(better).strip().lower(), "")


class Metric(Model):
    pattern: Pattern | None = Field(
        None,
        description="One group for the value, or the groups `size` and `value` for a curve. "
        "A group `series` tells apart several in one output",
    )
    stream: Annotated[Literal["stdout", "stderr"], BeforeValidator(lowered)] = "stdout"
    file: OwnFile = Field("", description="Search this file, which the command writes, instead")
    unit: Line = ""
    better: Annotated[Literal["", "higher", "lower"], BeforeValidator(lowered)] = ""
    size: Bytes | None = Field(None, description="On a curve, hold only this size to the bounds")
    optional: Flag = Field(default=False, description="It may be missing")
    min: Number | None = None
    max: Number | None = None
    reference: Number | None = None
    references: tuple[Reference, ...] = Field((), description="By parameter, series and size")
    tolerance: Tolerance | None = Field(None, description='Of references: "5%" if left out')
    threshold: (
        Annotated[
            float,
            BeforeValidator(fraction),
            Field(gt=0, allow_inf_nan=False),
            schema("number", "string"),
        ]
        | None
    ) = Field(None, description='In a sweep, the least effect worth a finding: "5%" or 0.05')

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pattern is not None:
            pattern = compiled(self.pattern)
            has_one_unnamed_group = pattern.groups == 1 and not pattern.groupindex
            if "value" not in pattern.groupindex and not has_one_unnamed_group:
                raise ValueError("pattern needs exactly one (group), or one named (?P<value>...)")
        if self.file and self.pattern is None:
            raise ValueError("file needs a pattern; for a reader's metric, give file to the reader")
        if self.file and "stream" in self.model_fields_set:
            raise ValueError("give file or stream, not both")
        has_reference = self.reference is not None or "references" in self.model_fields_set
        if self.tolerance is not None and not has_reference:
            raise ValueError("tolerance needs a reference")
        bounds = {key for key in ("min", "max") if getattr(self, key) is not None}
        if self.reference is not None and bounds - {free_bound(self.better)}:
            raise ValueError("give min and max, or reference and tolerance, not both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def lacks_a_reference(self) -> bool:
        """Whether it has `references`, and all of them are for other cases."""
        given = "references" in self.model_fields_set
        return given and not self.references and self.reference is None

    def bounds_all(self, series: Iterable[str]) -> bool:
        """Whether each of these series is held to something."""
        if (self.min, self.max, self.reference) != (None, None, None):
            return True
        named = {each.series for each in self.references}
        return None in named or (bool(named) and named.issuperset(series))

    def bounds_at(self, series: str, size: int | None, better: str = "") -> Bounds:
        """The least and the most that pass. With a direction, beating a reference is no fault.

        `better` is the reader's direction, which holds unless the test gives its own.
        """
        low = high = reference = None
        tolerance = DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance
        if self.size in (None, size):
            low, high, reference = self.min, self.max, self.reference
        if own := self._reference_at(series, size):
            reference = own.value
            tolerance = tolerance if own.tolerance is None else own.tolerance
        if reference is None:
            return low, high
        better, slack = self.better or better, abs(reference) * tolerance
        if better != "lower":
            least = _tidied(reference - slack)
            low = least if low is None else max(low, least)
        if better != "higher":
            most = _tidied(reference + slack)
            high = most if high is None else min(high, most)
        return low, high

    @cached_property
    def takes_any_value(self) -> bool:
        """Whether any finite value passes, at any size and in any series."""
        return (
            self.size is None and not self.references and self.bounds_at("", None) == (None, None)
        )

    @cached_property
    def references_by_point(self) -> dict[tuple[str | None, int | None], Reference]:
        """By series and size."""
        return {(each.series, each.size): each for each in self.references}

    def _reference_at(self, series: str, size: int | None) -> Reference | None:
        if self.references:
            for point in self.points_holding(series, size):
                if found := self.references_by_point.get(point):
                    return found
        return None

    @staticmethod
    def points_holding(series: str, size: int | None) -> list[tuple[str | None, int | None]]:
        """What a reference for this value may name, the most particular first."""
        return [(series, size), (series, None), (None, size), (None, None)]


def _tidied(value: float) -> float:
    """Without the last digits' noise, by which 0.1 + 0.2 would be above 0.3."""
    return float(f"{value:.12g}")
