"""JSON Schemas for editors, made from the same keys as the checks."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from pipectl.spec import config_files, keys
from pipectl.spec.shapes import ENTRIES, Key, Table

_DIALECT = GenerateJsonSchema.schema_dialect
_EXPRESSION = {"type": "string", "pattern": r"\$\{\{"}


def json_schema() -> dict[str, Any]:
    return _document("pipectl spec", keys.SPEC)


def config_schema() -> dict[str, Any]:
    return _document("pipectl config file", config_files.CONFIG)


def _document(title: str, table: Table) -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    schema = {"$schema": _DIALECT, "title": title, **_table(table, definitions)}
    return schema | {"$defs": definitions} if definitions else schema


def _table(table: Table, definitions: dict[str, Any]) -> dict[str, Any]:
    properties = {}
    for name, key in table.items():
        schema = _value(key, definitions)
        if (table is keys.STAGE or table is keys.DEFAULTS) and name not in keys.STAGE_NAMING:
            schema = _or_computed(schema)
        properties[name] = {"description": key.help, **schema}
    required = {"required": ["from", "to"]} if table is keys.EDGE else {}
    return {"type": "object", "properties": properties, "additionalProperties": False, **required}


def _value(key: Key, definitions: dict[str, Any]) -> dict[str, Any]:
    if key.table is None:
        schema = GenerateJsonSchema().generate(key.shape.schema)
        definitions.update(schema.pop("$defs", {}))
        return schema
    schema = _table(key.table, definitions)
    if key.table is keys.PARAM:
        schema = {"anyOf": [schema, {"not": {"type": "object"}}]}
    if key.shape is ENTRIES:
        return {"type": "array", "items": schema}
    return {"type": "object", "additionalProperties": schema} if key.many else schema


def _or_computed(schema: dict[str, Any]) -> dict[str, Any]:
    if isinstance(entries := schema.get("additionalProperties"), dict):
        schema = schema | {"additionalProperties": _or_computed(entries)}
    elif entries or (schema.get("type") == "string" and "enum" not in schema):
        return schema  # it takes any text already, or is a table whose entries do
    return {"anyOf": [*schema.get("anyOf", [schema]), _EXPRESSION]}
