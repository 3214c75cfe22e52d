"""The JSON Schema and the manual keep up with the keys."""

import re
from pathlib import Path

import pytest
import tomli

from pipectl.spec.config_files import CONFIG
from pipectl.spec.keys import SPEC
from pipectl.spec.schema import config_schema, json_schema

DOCS = Path(__file__).parents[2] / "docs"
PAGES = (DOCS / "spec.md").read_text() + (DOCS / "parameters.md").read_text()


def names(table):
    return {name for outer, key in table.items() for name in [outer, *names(key.table or {})]}


def described(schema):
    if isinstance(schema, dict):
        yield from (name for name, entry in schema.get("properties", {}).items() if entry["description"])
    if isinstance(schema, dict | list):
        for entry in schema.values() if isinstance(schema, dict) else schema:
            yield from described(entry)


@pytest.mark.parametrize("table, schema", [(SPEC, json_schema), (CONFIG, config_schema)])
def test_every_key_is_described(table, schema):
    assert set(described(schema())) == names(table)
    assert [name for name in names(table) if not re.search(rf"`\[*{name}\b", PAGES)] == []


def test_the_schema_takes_an_expression_for_a_number_but_not_for_a_stage_name():
    stage = json_schema()["properties"]["stages"]["additionalProperties"]["properties"]
    assert [option["type"] for option in stage["retries"]["anyOf"]] == ["integer", "string"]
    assert "pattern" not in str(stage["needs"])


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGES, re.DOTALL), ids=lambda text: text[:20])
def test_the_examples_have_no_problems(folder, example):
    if "settings" in tomli.loads(example):
        folder.write("pipectl.toml", example)
        assert folder.bind("region = ''") == {"region": "eu"}
    else:
        assert folder.sound(example).stages
