"""What a case's output must show."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hpcconsole.base.pattern import compiled
from hpcconsole.catalog.fields import (
    Bytes,
    Flag,
    Line,
    Model,
    Number,
    OwnFile,
    Pattern,
    Patterns,
    listed,
    lowered,
    schema,
)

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


def fraction(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%")) / 100
    if isinstance(value, int | float) and value >= 1:
        raise ValueError(f'{value} is ambiguous; write "{value}%", or a fraction such as 0.05')
    return value


class ReaderChoice(Model):
    name: Annotated[Line, BeforeValidator(lowered), schema("string")]
    file: OwnFile = Field("", description="Read this file, which the command writes, not stdout")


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
    tolerance: (
        Annotated[float, BeforeValidator(fraction), Field(ge=0), schema("number", "string")] | None
    ) = Field(None, description='"5%" or 0.05')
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
        if (self.reference is None) != (self.tolerance is None):
            raise ValueError('reference and tolerance go together, as in tolerance = "5%"')
        if self.reference is not None and (self.min, self.max) != (None, None):
            raise ValueError("give min and max, or reference and tolerance, not both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return self.bounds_if("")

    def bounds_if(self, better: str) -> tuple[float | None, float | None]:
        """The least and the most that pass. With a direction, beating the reference is no fault.

        `better` is the reader's direction, which holds unless the test gives its own.
        """
        better = self.better or better
        if self.reference is None or self.tolerance is None:
            return self.min, self.max
        slack = abs(self.reference) * self.tolerance
        low, high = _tidied(self.reference - slack), _tidied(self.reference + slack)
        if better == "lower":
            return None, high
        if better == "higher":
            return low, None
        return low, high


def _tidied(value: float) -> float:
    """Without the last digits' noise, by which 0.1 + 0.2 would be above 0.3."""
    return float(f"{value:.12g}")
