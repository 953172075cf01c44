"""What a test says about the state of its node."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hpcconsole.base.pattern import compiled
from hpcconsole.catalog.checks import fraction
from hpcconsole.catalog.fields import Flag, Line, Model, OwnFile, Pattern, lowered, schema

FactName = Annotated[str, Field(pattern=r"^\w[\w. -]*$")]


class Fact(Model):
    pattern: Pattern = Field(
        description="One group for the value. Beside one named `value`, "
        "a group `device` or `series` tells apart several in one output"
    )
    stream: Annotated[Literal["stdout", "stderr"], BeforeValidator(lowered)] = "stdout"
    file: OwnFile = Field("", description="Search this file, which the command writes, instead")
    equals: Line | None = Field(None, description="The one right value")
    compare: Annotated[Literal["same", "never", "kind"], BeforeValidator(lowered)] = Field(
        "same",
        description="same: like nodes must agree. never: it is only shown. "
        "kind: nodes that share another value are other hardware",
    )
    tolerance: Annotated[
        float,
        BeforeValidator(fraction),
        Field(ge=0, allow_inf_nan=False),
        schema("number", "string"),
    ] = Field(0, description='By how much its first number may differ: "5%" or 0.05')
    best: Line = Field("", description='The value that is never the odd one out, or "highest"')
    optional: Flag = Field(default=False, description="The case passes without it")
    action: Line = Field("", description="What its finding advises")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        pattern = compiled(self.pattern)
        has_one_unnamed_group = pattern.groups == 1 and not pattern.groupindex
        if "value" not in pattern.groupindex and not has_one_unnamed_group:
            raise ValueError("pattern needs exactly one (group), or one named (?P<value>...)")
        if self.file and "stream" in self.model_fields_set:
            raise ValueError("give file or stream, not both")
        if self.equals is not None and (self.tolerance or self.best):
            raise ValueError("equals takes no tolerance or best; for bounds, use a metric")
        return self
