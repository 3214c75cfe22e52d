"""`accept` records what is there as up to date."""

import pytest


@pytest.fixture
def chain(project):
    project.spec("""
        [stages]
        each = { foreach = ["x", "y"], run = "cp in ${{ outputs }}", inputs = ["in"], outputs = ["out/${{ item }}"] }
        called = { pipeline = "inner.toml" }
        generator = { call = "steps:generator", inputs = ["joined"], outputs = ["size"] }
    """)
    project.write(
        "inner.toml", 'stages.join = { run = "cat out/* > joined", inputs = ["out/*"], outputs = ["joined"] }'
    )
    project.write(
        "steps.py",
        """
        from pipectl import call
        def measure(source, target): return target.write_text(str(len(source.read_text())))
        def generator(inputs, outputs): yield call(measure, inputs[0], outputs[0])
        """,
    )
    project.write("in", "1")
    return project


def test_outputs_made_some_other_way_are_taken_and_never_destroyed(chain):
    for name in ("out/x", "out/y", "joined", "size"):
        chain.write(name, "by hand")
    chain.cli("accept")
    assert chain.ran() == set()
    chain.write("in", "2")
    chain.cli("run")
    assert chain.read("joined") == "22"
    assert len([path for path in chain.root.glob(".pipectl/kept/**/*") if path.is_file()]) == 4


def test_a_target_is_accepted_with_what_it_needs_and_keeps_its_value(chain):
    chain.cli("run")
    chain.edit("pipeline.toml", "cp in", "cp -- in")
    chain.edit("steps.py", "str(len(source.read_text()))", "f'{len(source.read_text())}'")
    chain.cli("accept", "-t", "called")
    plan = chain.json("plan")["tasks"]
    assert [task["name"] for task in plan if task["action"] != "cached"] == ["generator"]
    chain.cli("accept")
    done = chain.json("run", "--print=generator")
    assert ({task["status"] for task in done["tasks"]}, done["values"]) == ({"cached"}, {"generator": 1})


def test_a_missing_output_is_not_accepted(chain):
    chain.write("out/x", "by hand")
    assert "out/y is missing" in chain.cli("accept").stdout
    assert chain.ran() >= {"each[y]", "called/join", "generator"}
    assert chain.read("joined") == "by hand1"


def test_a_value_that_was_never_computed_is_not_made_up(project):
    project.spec("""
        stages.called.pipeline = "inner.toml"
        stages.own = { call = "steps:make", outputs = ["own"], cache = true }
        stages.twin = { foreach = [1], call = "steps:make", outputs = ["twin"], cache = true }
        stages.use = { run = "echo ${{ [stages.called.value, stages['twin'].value] }}", capture = "text" }
    """)
    project.write(
        "inner.toml",
        'pipeline.value = "${{ stages.a.value }}"\nstages.a = { call = "steps:make", outputs = ["a"], cache = true }',
    )
    project.write("steps.py", "def make(outputs): return outputs[0].write_text('12345')")
    for name in ("a", "own", "twin"):
        project.write(name, "12345")
    project.cli("accept")
    project.spec(
        project.read("pipeline.toml") + 'stages.new = { run = "echo ${{ stages.own.value }}", capture = "text" }'
    )
    assert project.json("run", "--print=use", "--print=new")["values"] == {"use": "5 5", "new": "5"}
