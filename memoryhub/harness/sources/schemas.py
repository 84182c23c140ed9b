"""A JSON schema as a tool's arguments."""

from typing import Any

from jsonschema.exceptions import best_match
from jsonschema.validators import Draft202012Validator, validator_for
from pydantic import BaseModel, RootModel, field_validator
from referencing import Registry


def arguments_for(schema: dict[str, Any]) -> type[BaseModel]:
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
        @field_validator("root")
        @classmethod
        def _fits(cls, given: dict[str, Any]) -> object:
            if fault := best_match(validator.iter_errors(given)):
                raise ValueError(f"{fault.json_path}: {fault.message[:500]}")
            return with_defaults(given, schema)

        @classmethod
        def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
            return schema

    return Given
