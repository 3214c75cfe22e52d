"""Outputs that are not a stage's to have, and things that a stage cannot ask for."""

import pytest


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (".", "is the project folder"),
        ("..", "holds the project folder"),
        ("/", "holds the project folder"),
        ("pipeline.toml", "is the spec"),
        ("pipectl.toml", "is a config file"),
        ("lib", "holds project code"),
        (".pipectl", "is the state folder"),
        (".pipectl/x", "lies in the state folder"),
        ("./b/", "is also an output of `b`"),
        ("b/x", "lies in `b`, an output of `b`"),
        ("in.txt", "is its own input"),
        ("data", "holds its own input `data/*.csv`"),
    ],
)
def test_a_forbidden_output(project, refuse, output, cause):
    project.write("pipectl.toml", "")
    project.write("lib/steps.py", "def f(): pass")
    other = "" if output in (".", "..", "/") else ', outputs = ["b"]'
    error = refuse(f"""
        stages.b = {{ run = "true"{other} }}
        stages.a = {{ call = "lib.steps:f", inputs = ["in.txt", "data/*.csv"], outputs = ["{output}"] }}
    """)
    assert cause in error.message
    assert error.line == 3


def test_what_is_allowed(wire):
    wired = wire("""
        params.fast = true
        stages.update = { run = "true", inputs = ["db"], outputs = ["db"], in_place = true }
        stages.beside = { run = "true", inputs = ["src", "*.md"], outputs = ["src/made.c", "all.md"] }
        stages.quick = { run = "true", outputs = ["x"], when = "${{ params.fast }}" }
        stages.slow = { run = "true", outputs = ["x"], when = "${{ not params.fast }}" }
        stages.good = { run = "true", outputs = ["y"], needs = ["update"] }
        stages.bad = { run = "true", outputs = ["y"] }
        stages.one = { run = "true", outputs = ["z"], foreach = [1, 2], when = "${{ item == 1 }}" }
        edges = [{ from = "update", to = "bad", on = "failure" }]
    """)
    assert wired.sources == {"good": {"update"}, "bad": {"update"}}


@pytest.mark.parametrize("items", ["[1, 2]", "{ x = [1], y = [1, 2] }", '"${{ range(5000) }}"'])
def test_items_cannot_share_an_output(refuse, items):
    assert "is the same for all" in refuse(f'stages.a = {{ run = "true", foreach = {items}, outputs = ["x"] }}').message


@pytest.mark.parametrize(
    ("demand", "message"),
    [
        ("resources = { gpus = 1 }", "no resource is named `gpus`"),
        ("resources = { gpu = 3 }", "whose capacity is 2"),
        ('executor = "locl"', "no executor is named `locl`"),
    ],
)
def test_a_demand_that_cannot_be_met(project, refuse, demand, message):
    project.write("pipectl.toml", "resources.gpu = 2")
    assert message in refuse(f'resources.gpu = 4\nstages.a = {{ run = "true", {demand} }}').message


def test_known_items_are_judged_one_by_one(wire, refuse):
    loop = 'stages.a = { run = "true", foreach = [1, 2, 3], inputs = ["s${{ %s }}"], outputs = ["s${{ %s }}"] }'
    wire(loop % ("item - 1", "item"))
    assert "is its own input" in refuse(loop % ("item", "item")).message
    assert "is the same for items 1 and 3" in refuse(loop % ("item + 5", "item % 2")).message


def test_a_secret_in_a_path_is_not_shown(refuse):
    spec = """
        params.key = { type = "string", secret = true }
        stages.a = { run = "true", outputs = [".pipectl/${{ params.key }}"] }
    """
    assert "`.pipectl/***`" in refuse(spec, key="hunter2").message
