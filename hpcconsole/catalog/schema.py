"""The JSON Schema of test files, for editors."""

from typing import Any

from hpcconsole.catalog.spec import Layering, Spec

_REMOVED = {"const": False, "description": "Takes away the one that it would inherit"}


def of_test_files() -> dict[str, Any]:
    keys = Spec.model_json_schema()
    definitions = keys.pop("$defs")
    # Whatever a table leaves out, another may give: what it extends, or one of its `on`.
    for name, definition in definitions.items():
        if name != "Reference":
            definition.pop("required", None)
    for program in (keys, definitions["Stage"]):
        _allow_changes(program["properties"])
    stages = keys["properties"]["stages"]
    by_name = {"type": "object", "additionalProperties": stages["items"]}
    keys["properties"]["stages"] = {"anyOf": [stages, by_name]}
    layering = Layering.model_json_schema()["properties"]
    keys["properties"]["only_on"] = layering["only_on"]
    layering["on"]["additionalProperties"] = {"$ref": "#/$defs/Section"}
    definitions["Section"] = keys | {"title": "Section"}
    test = keys | {"title": "Test", "properties": keys["properties"] | layering}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hpcconsole test file",
        "$defs": definitions,
        "type": "object",
        "properties": {"tests": {"type": "object", "additionalProperties": test}},
        "additionalProperties": False,
    }


def _allow_changes(properties: dict[str, Any]) -> None:
    for tables in (properties["metrics"], properties["facts"]["patternProperties"]):
        for key, table in tables.items():
            if isinstance(table, dict) and "$ref" in table:
                tables[key] = {"anyOf": [table, _REMOVED]}
    properties["container"]["anyOf"] += [{"type": "string"}, _REMOVED]
    properties["osu"]["anyOf"].append({"type": "string"})
    properties["reader"]["type"] = ["string", "object", "boolean"]
