import json
from pathlib import Path

import tomli
from jsonschema import Draft202012Validator

SPECS = Path(__file__).parents[2] / "specs"


def test_init_never_overwrites(project):
    project.spec("mine")
    assert "already exists" in project.cli("init", status=2).stderr
    assert project.read("pipeline.toml") == "mine"


def test_the_schemas_accept_the_examples_and_refuse_slips(project):
    specs, configs = (json.loads(project.cli("schema", *flags).stdout) for flags in ([], ["--for-config"]))
    for file in SPECS.glob("*/*.toml"):
        schema = configs if file.name.startswith("pipectl.") else specs
        Draft202012Validator.check_schema(schema)
        Draft202012Validator(schema).validate(tomli.loads(file.read_text()))
    for slip in ['stages.a.rnu = "true"', 'stages.a.retries = "two"', 'stages.a.capture = "yaml"', "[[edges]]"]:
        assert not Draft202012Validator(specs).is_valid(tomli.loads(slip))
    assert not Draft202012Validator(configs).is_valid({"settings": {"jobs": 0}})
