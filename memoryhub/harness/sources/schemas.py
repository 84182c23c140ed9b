"""A JSON schema as a tool's arguments."""

import json
from enum import StrEnum
from typing import Any, ClassVar

from pydantic import BaseModel, RootModel, field_validator

from memoryhub.tools.base import Tool

COMBINATORS = ("allOf", "oneOf", "anyOf")
# Anthropic and OpenAI refuse a whole request if a tool's schema has one of these at its root.
REFUSED_AT_ROOT = (*COMBINATORS, "not", "enum", "const", "$ref")
MAX_DEPTH = 10


class Fit(StrEnum):
    AS_IT_IS = "as it is"
    ADAPTED = "adapted"
    UNUSABLE = "unusable"


def fit_of(tool: Tool) -> Fit:
    """Tell whether models can be offered this tool. Only an MCP server's schema can be unfit."""
    return getattr(tool.arguments, "fit", Fit.AS_IT_IS)


def _resolved(reference: str, root: dict[str, Any]) -> object:
    found: Any = root
    for name in reference.removeprefix("#/").split("/"):
        found = found.get(name) if isinstance(found, dict) else None
    return found


def _merged(shape: object, root: dict[str, Any], depth: int = 0) -> tuple[dict[str, list[object]], list[str]]:
    """Return the forms that each property takes in any branch, and the properties that every branch requires."""
    if not isinstance(shape, dict) or depth > MAX_DEPTH:
        return {}, []
    forms = {name: [form] for name, form in shape.get("properties", {}).items()}
    required = list(shape.get("required", []))
    branches = {keyword: shape.get(keyword, []) for keyword in COMBINATORS}
    if "$ref" in shape:
        branches["allOf"] = [*branches["allOf"], _resolved(shape["$ref"], root)]
    for keyword, members in branches.items():
        merged = [_merged(member, root, depth + 1) for member in members]
        for member_forms, member_required in merged:
            for name, found in member_forms.items():
                known = forms.setdefault(name, [])
                known += [form for form in found if form not in known]
            for name in member_required:
                if keyword == "allOf" or all(name in others for _, others in merged):
                    required.append(name)
    return forms, list(dict.fromkeys(required))


def _flattened(schema: dict[str, Any]) -> dict[str, Any]:
    """Return one object with the properties of all branches. Calls are still checked against the original."""
    forms, required = _merged(schema, schema)
    kept = {key: value for key, value in schema.items() if key not in REFUSED_AT_ROOT}
    rules = json.dumps({key: schema[key] for key in REFUSED_AT_ROOT if key in schema}, ensure_ascii=False)
    return kept | {
        "type": "object",
        "description": f"{schema.get('description', '')} The arguments must also fit this schema: {rules}".strip(),
        "properties": {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()},
        "required": required,
    }


def _for_models(schema: dict[str, Any]) -> tuple[dict[str, Any], Fit]:
    from jsonschema.exceptions import SchemaError
    from jsonschema.validators import Draft202012Validator, validator_for

    try:
        # Formats are not checked, since a pattern may be in a dialect other than Python's.
        validator: Any = validator_for(schema, Draft202012Validator)
        validator.check_schema(schema, format_checker=None)
    except SchemaError:
        return schema, Fit.UNUSABLE
    if schema.get("type", "object") != "object":
        return schema, Fit.UNUSABLE
    if any(keyword in schema for keyword in REFUSED_AT_ROOT):
        return _flattened(schema), Fit.ADAPTED
    return {"type": "object", "properties": {}} | schema, Fit.AS_IT_IS


def arguments_for(schema: dict[str, Any]) -> type[BaseModel]:
    from jsonschema.exceptions import best_match
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    offered, schema_fit = _for_models(schema)
    # With an empty registry, a $ref to an address is an error and not a download.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())

    def with_defaults(value: object, shape: object) -> object:
        """Add the defaults, so that a rule sees one call however much of it the model spelt out."""
        if not isinstance(shape, dict):
            return value
        if (reference := shape.get("$ref", "")).startswith("#/$defs/"):
            shape = schema["$defs"].get(reference.removeprefix("#/$defs/"), {})
        if isinstance(value, list):
            return [with_defaults(item, shape.get("items")) for item in value]
        if not isinstance(value, dict):
            return value
        properties = shape.get("properties", {})
        defaults = {
            name: each["default"]
            for name, each in properties.items()
            if isinstance(each, dict)
            and "default" in each
            and validator.evolve(schema=each).is_valid(each["default"])
        }
        return defaults | {name: with_defaults(item, properties.get(name)) for name, item in value.items()}

    class Given(RootModel[dict[str, Any]]):
        fit: ClassVar[Fit] = schema_fit

        @field_validator("root")
        @classmethod
        def _fits(cls, given: dict[str, Any]) -> object:
            if fault := best_match(validator.iter_errors(given)):
                raise ValueError(f"{fault.json_path}: {fault.message[:500]}")
            return with_defaults(given, schema)

        @classmethod
        def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
            return offered

    return Given
