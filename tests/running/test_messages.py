"""A failure or a reason names what the user can act on."""

import pytest


@pytest.mark.parametrize(
    ("run", "ending"),
    [
        ('"yes | head -1"', "begin with `set +o pipefail` to allow that)"),
        (r'''"printf 'a.c:1: error: no x\\n  1 | x\\n    | ^\\n'; exit 1"''', "status 1: a.c:1: error: no x"),
        (r'''"printf 'one\\nno such table\\n---\\n'; exit 1"''', "status 1: no such table"),
        ('["echo a b"]', "give each word as an element of its own"),
        ('["no-such-program"]', "`no-such-program`: No such file or directory"),
    ],
)
def test_a_failed_command_gives_its_cause(project, run, ending):
    project.spec(f"stages.a.run = {run}")
    assert project.json("run", status=1)["tasks"][0]["error"].endswith(ending)


def test_a_mistyped_item_is_blamed_on_the_stage_that_was_named(project):
    project.spec("""
        stages.deps = { foreach = ["main"], run = "true" }
        stages.compile = { follows = "deps", run = "true" }
    """)
    assert "`compile` has no item `mian`" in project.cli("run", "-t", "compile[mian]", status=2).stderr
    assert "`deps` has no item `mian`" in project.cli("run", "-t", "deps[mian]", status=2).stderr


def test_a_new_call_has_the_reason_of_its_generator(project):
    project.write("steps.py", "from pipectl import call\ndef each(size):\n    yield call(abs, size)")
    project.spec('params.size = 1\nstages.each = { call = "steps:each", cache = true }')
    project.cli("run")
    reasons = {task["name"]: task["reasons"] for task in project.json("run", "--size", "2")["tasks"]}
    assert reasons["each/abs"] == reasons["each"] != ["no earlier result"]


def test_a_cached_stage_that_failed_says_so_when_resumed(project):
    project.spec('stages.a = { run = "test -e ready", cache = true }')
    project.cli("run", status=1)
    project.write("ready", "")
    assert project.json("resume")["tasks"][0]["reasons"] == ["failed before"]


def test_a_task_is_shown_as_finished_before_its_dependent_prints(project):
    project.spec('stages.a.run = "true"\nstages.b = { run = "echo hello", needs = ["a"] }')
    shown = project.cli("run").stderr
    assert shown.index("ran  a") < shown.index("b | hello")


@pytest.mark.parametrize(
    ("frame", "rows"),
    [
        ("frame.groupby('a').sum()", [{"a": "x", "b": 3}]),
        ("frame[frame.b > 1]", [{"a": "x", "b": 2}]),
        ("frame.set_index('b', drop=False).head(1)", [{"a": "x", "b": 1}]),
        ("frame[['b']].agg(['max'])", [{"index": "max", "b": 2}]),
    ],
)
def test_a_printed_table_keeps_its_row_labels(project, frame, rows):
    made = "frame = pandas.DataFrame({'a': ['x', 'x'], 'b': [1, 2]})"
    project.write("steps.py", f"import pandas\ndef table():\n    {made}\n    return {frame}")
    project.spec('stages.table.call = "steps:table"')
    assert project.value("table") == rows
