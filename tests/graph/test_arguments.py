"""Arguments filled by name."""

import pytest

from pipectl.code.functions import Finder
from pipectl.core.problem import TaskError
from pipectl.graph.arguments import fill_arguments


def test_the_first_source_of_a_name_wins(project, wire):
    project.write("steps.py", "def f(table, result, item, inputs, other, own, given, size=1, absent=2, free=3): pass")
    wired = wire("""
        params = { table = 1, other = 1, own = 1, size = 1, absent = { type = "int" } }
        stages.table.run = "true"
        stages.other.run = "true"
        [stages.own]
        call = "steps:f"
        foreach = [1]
        args = { given = 1 }
        inputs = { table = "a.csv" }
        outputs = { result = "b.csv" }
    """)
    assert [fill.kind for fill in wired.steps["own"].fills] == (
        ["input", "output", "item", "inputs", "stage", "param", "param"]
    )
    assert wired.sources == {"own": {"other"}}
    assert wired.required() == []


@pytest.mark.parametrize(
    ("signature", "extra", "message", "hint"),
    [
        ("contry", "", "nothing fills the argument `contry`", "`country`"),
        ("item", "", "nothing fills the argument `item`", "`foreach`"),
        ("limit=1", ", args = { limt = 2 }", "has no argument `limt`", "`limit`"),
    ],
)
def test_a_mismatch_is_an_error(project, refuse, signature, extra, message, hint):
    project.write("steps.py", f"def f({signature}): pass")
    error = refuse(f'params.country = "x"\nstages.a = {{ call = "steps:f"{extra} }}')
    assert (message in error.message, hint in error.hint, error.line) == (True, True, 2)


def test_a_function_that_depends_on_the_item_is_matched_later(project, wire):
    project.write("steps.py", "def f(item): pass\ndef g(nothing): pass")
    wired = wire('stages.a = { call = "steps:${{ item }}", foreach = ["f", "g"] }')
    step, finder = wired.steps["a"], Finder()
    assert step.function is None
    assert fill_arguments(step.stage, finder.function(wired.root, "steps:f"), wired.spec) == (("item",) * 3,)
    with pytest.raises(TaskError, match="nothing fills"):
        fill_arguments(step.stage, finder.function(wired.root, "steps:g"), wired.spec)


def test_a_module_may_be_made_by_a_stage_but_not_taken_from_a_person(project, wire, refuse):
    spec = 'stages.use.call = "made:f"\nstages.make = { run = "true", outputs = ["made.py"] }'
    assert wire(spec).sources == {"use": {"make"}}
    project.write("made.py", "def f(): pass")
    again = wire(spec, made=lambda file: True)
    assert (again.sources, again.steps["use"].function) == ({"use": {"make"}}, None)
    assert "is project code" in refuse(spec).message


def test_only_arguments_take_an_unstored_value(project, wire, refuse):
    project.write("steps.py", "def db(): pass\ndef use(db, again): pass")
    start = 'stages.db = { call = "steps:db", store = false }\n'
    wire(start + 'stages.a = { call = "steps:use", args = { again = "${{ stages.db.value }}" } }')
    for use in (
        'stages.a = { call = "steps:use", args = { again = ["${{ stages.db.value }}"] } }',
        'stages.a.run = "echo ${{ stages.db.value }}"',
        'pipeline.value = "${{ stages.db.value }}"',
    ):
        assert "`store = false`" in refuse(start + use).message


def test_a_syntax_error_is_told_once_and_where_it_is(project, refuse):
    project.write("steps.py", "def a(): ...\ndef b(:\n")
    for spec in ('stages.a.call = "steps:a"\nstages.b.call = "steps:b"', 'pipeline.modules = ["steps"]'):
        error = refuse(spec)
        assert (error.file, error.line, error.source) == (str(project.root / "steps.py"), 2, "def b(:")
