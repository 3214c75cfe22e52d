"""`args`, `params` and `env` written as one expression."""

import pytest

ACTIONS = {
    "args": 'call = "steps:join"',
    "params": 'pipeline = "inner.toml"',
    "env": 'run = "echo $left$right"\ncapture = "text"',
}


@pytest.fixture(params=ACTIONS)
def grid(project, request):
    project.write("steps.py", "def join(left, right): return left + right")
    project.write(
        "inner.toml",
        """
        pipeline.value = "${{ stages.join.value }}"
        params = { left.type = "string", right.type = "string" }
        stages.join = { call = "steps:join", cache = true }
        """,
    )
    cache = "" if request.param == "params" else "cache = true"
    head = 'foreach = "${{ read(\'grid.json\') }}"\nkey = "${{ json(item)[10:11] }}"'
    project.spec(f'[stages.each]\n{head}\n{ACTIONS[request.param]}\n{request.param} = "${{{{ item }}}}"\n{cache}')
    return project


def test_each_row_gives_the_table_and_a_changed_row_reruns(grid):
    grid.write("grid.json", '[{"left": "a", "right": "1"}, {"left": "b", "right": "2"}]')
    assert grid.value("each") == ["a1", "b2"]
    grid.edit("grid.json", "2", "3")
    assert {name.partition("/")[0] for name in grid.ran()} == {"each[b]"}
    assert grid.value("each") == ["a1", "b3"]


def test_anything_but_a_table_fails_the_task(grid):
    grid.write("grid.json", "[7]")
    assert "must give a table of names" in grid.cli("run", status=1).stderr
