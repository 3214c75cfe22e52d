"""Stored values: large ones, those that cannot be saved, and those that can no longer be loaded."""

import pytest

STEPS = """
    from pipectl import call
    def large(): return list(range(20_000))
    def total(source, offset): return sum(source) + offset
    def nothing(): pass
    def returns_it():
        yield call(nothing)
        return large()
    def calls_for_it(): yield call(large)
    def passes_it(offset): yield call(add, large())
    def add(numbers): return sum(numbers)
"""
TOTAL = sum(range(20_000))


def damage_values(project, how):
    files = list((project.root / ".pipectl/values").iterdir())
    assert files
    for file in files:
        file.unlink() if how == "deleted" else file.write_bytes(b"garbage")


@pytest.mark.parametrize(
    ("source", "how"),
    [
        ('call = "steps:large", cache = true', "deleted"),
        ('call = "steps:large", cache = true', "garbled"),
        ('call = "steps:returns_it", cache = true', "garbled"),
        ('call = "steps:calls_for_it", cache = true', "garbled"),
        ('call = "steps:calls_for_it", cache = true, outputs = ["out/"]', "garbled"),
        ('pipeline = "inner.toml"', "garbled"),
    ],
)
def test_a_value_that_cannot_be_loaded_is_made_again(project, source, how):
    project.spec(f"""
        params.offset = 0
        stages.source = {{ {source} }}
        stages.total = {{ call = "steps:total", cache = true }}
    """)
    project.write("steps.py", STEPS)
    project.write(
        "inner.toml", 'pipeline.value = "${{ stages.a.value }}"\nstages.a = { call = "steps:large", cache = true }'
    )
    project.cli("run")
    damage_values(project, how)
    assert project.value("total", "--offset=1") == TOTAL + 1


def test_an_items_value_that_an_expression_cannot_load_is_made_again(project):
    project.spec("""
        stages.each = { foreach = [1, 2], call = "steps:large", cache = true }
        stages.count = { run = "echo ${{ [len(numbers) for numbers in stages.each.value] }}", capture = "text" }
    """)
    project.write("steps.py", STEPS)
    project.cli("run")
    damage_values(project, "garbled")
    assert project.value("count") == "20000 20000"


def test_a_calls_arguments_that_cannot_be_loaded_are_made_again(project):
    project.spec('params.offset = 0\nstages.a = { call = "steps:passes_it", cache = true }')
    project.write("steps.py", STEPS)
    project.cli("run")
    damage_values(project, "garbled")
    assert project.value("a", "--force=a/add") == TOTAL


def test_a_value_that_does_not_pickle_fails_its_task_and_points_to_store(project):
    project.spec('stages.a = { call = "steps:a", outputs = ["out"] }')
    project.write("steps.py", "def a(outputs):\n    outputs[0].write_text('')\n    return lambda: 1\n")
    (task,) = project.json("run", status=1)["tasks"]
    assert "store = false" in task["error"]
    assert not project.exists("out")


def test_the_class_of_a_received_object_is_part_of_the_code(project):
    project.spec("""
        [defaults]
        cache = true
        [stages]
        model = { call = "shapes:make" }
        models = { foreach = [1], call = "shapes:make" }
        direct = { call = "steps:direct" }
        item = { foreach = "${{ stages.models.value }}", call = "steps:item" }
        gathered = { call = "steps:gathered" }
        future = { call = "steps:future" }
    """)
    project.write("shapes.py", "class Model:\n    def size(self): return 1\ndef make(): return Model()\n")
    project.write(
        "steps.py",
        """
        from pipectl import call
        def direct(model): return model.size()
        def item(item): return item.size()
        def gathered(models): return models[0].size()
        def future(model): yield call(direct, model)
        """,
    )
    printed = [f"--print={name}" for name in ("direct", "item", "gathered", "future")]
    project.cli("run")
    project.edit("shapes.py", "return 1", "return 2")
    assert project.json("run", *printed)["values"] == {"direct": 2, "item": [2], "gathered": 2, "future": 2}


def test_a_data_frame_passes_between_tasks_and_an_equal_one_reruns_nothing(project):
    pytest.importorskip("pandas")
    project.spec('stages.frame.call = "steps:frame"\nstages.total = { call = "steps:total", cache = true }')
    project.write(
        "steps.py",
        """
        def frame():
            import pandas
            return pandas.DataFrame({"n": range(100_000), "word": "text"})
        def total(frame): return int(frame["n"].sum())
        """,
    )
    assert project.value("total", "-j1") == sum(range(100_000))
    assert project.ran() == {"frame"}
