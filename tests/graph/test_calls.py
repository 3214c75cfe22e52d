"""Stages that call another pipeline."""

import pytest


@pytest.fixture(autouse=True)
def child(project):
    project.write(
        "child/sort.toml",
        """
        params = { shop = { type = "string" }, name = "${{ params.shop }}.txt" }
        stages.sort = { run = "true", inputs = ["books.csv"], outputs = ["out/${{ params.name }}"] }
        """,
    )


@pytest.mark.parametrize(
    "call", ['params = { shop = "north" }', 'foreach = ["north", "south"], params = { shop = "${{ item }}" }']
)
def test_a_caller_reads_and_writes_what_the_stages_inside_do(wire, call):
    wired = wire(f"""
        params.folder = "child"
        stages.show = {{ run = "true", inputs = ["child/out/north.txt"] }}
        stages.sort = {{ pipeline = "${{{{ params.folder }}}}/sort.toml", {call} }}
        stages.fetch = {{ run = "true", outputs = ["child/books.csv"] }}
    """)
    assert wired.sources == {"sort": {"fetch"}, "show": {"sort"}}


def test_a_parameter_that_passes_down_is_required_of_the_caller(wire):
    wired = wire("""
        params.shop = { type = "string" }
        stages.sort.pipeline = "child/sort.toml"
        stages.other.run = "true"
    """)
    assert (wired.required(), wired.required("other")) == (["shop"], [])


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ('pipeline = "child/sort.toml"', "needs the parameter `shop`"),
        ('pipeline = "child/sort.toml", params = { shop = "a", nme = "b" }', "has no parameter `nme`"),
        ('pipeline = "child/sort.toml", params = { shop = "a" }, foreach = [1, 2]', "is the same for all"),
        ('pipeline = "absent.toml"', "absent.toml"),
    ],
)
def test_a_bad_call_is_reported_at_the_stage(refuse, stage, message):
    error = refuse(f"\nstages.a = {{ {stage} }}")
    assert message in error.message
    assert (error.file.endswith("pipeline.toml"), error.line) == (True, 2)


def test_problems_inside_are_reported_once(project, refuse):
    project.write("bad.toml", 'stages.a = { run = "true", needs = ["nothing"] }')
    assert refuse('stages.a.pipeline = "bad.toml"\nstages.b.pipeline = "bad.toml"').file.endswith("bad.toml")


def test_a_pipeline_that_calls_itself_is_refused_with_the_chain(project, refuse, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("child/back.toml", 'stages.a.pipeline = "../pipeline.toml"')
    error = refuse('stages.a.pipeline = "child/back.toml"')
    assert error.message.endswith("pipeline.toml -> child/back.toml -> pipeline.toml")


def test_a_spec_may_be_made_by_a_stage(wire):
    wired = wire('stages.a.pipeline = "made.toml"\nstages.make = { run = "true", outputs = ["made.toml"] }')
    assert wired.sources == {"a": {"make"}}
