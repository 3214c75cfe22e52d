"""What a run asks for."""

import pytest

from pipectl.core.problem import ProblemError

FLOW = """
    pipeline.finally = ["tidy"]
    params = { token = { type = "string" }, url = "https://${{ params.token }}", ship = false }
    defaults.capture = "text"
    stages.start.run = "true"
    stages.load-rows = { run = "true", outputs = ["build/rows.csv"] }
    stages.count = { run = "true", inputs = ["build/rows.csv"] }
    stages.other.run = "true"
    stages.alert.run = "true"
    stages.deploy = { run = "echo ${{ params.url }}", manual = "${{ not params.ship }}" }
    stages.undo.run = "true"
    stages.tidy = { run = "echo ${{ stages.other.status }}", needs = ["start"] }
    edges = [
        { from = ["load-rows", "other"], to = "alert", on = "failure" },
        { from = "deploy", to = "undo", on = "failure" },
    ]
"""


def test_without_targets_manual_stages_and_their_handlers_stay_out(wire):
    assert wire(FLOW).selected() == ["start", "load-rows", "count", "other", "alert", "tidy"]
    assert len(wire(FLOW, ship=True).selected()) == 8


def test_a_target_brings_its_needs_handlers_and_finally(wire):
    assert wire(FLOW).selected("count") == ["start", "load-rows", "count", "alert", "tidy"]
    assert wire(FLOW).selected("undo") == ["start", "deploy", "undo", "tidy"]


@pytest.mark.parametrize(
    ("target", "cwd"), [("load_rows", ""), ("rows.csv", "build"), ("build/rows.csv", "elsewhere"), ("build/", "")]
)
def test_ways_to_name_a_stage(wire, target, cwd):
    selection = wire(FLOW).select(target, cwd=cwd)
    assert (list(selection.steps), selection.only) == (["start", "load-rows", "alert", "tidy"], {})


@pytest.mark.parametrize(
    ("target", "hint"), [("cuont", "`count`"), ("build/row.csv", "`build/rows.csv`"), ("count[1]", "not a loop")]
)
def test_an_unknown_target(wire, target, hint):
    with pytest.raises(ProblemError) as raised:
        wire(FLOW).select(target)
    assert hint in raised.value.problems[0].hint


def test_a_parameter_is_required_only_if_a_selected_stage_uses_it(wire):
    wired = wire(FLOW)
    assert (wired.required(), wired.required("deploy")) == ([], ["token"])
    assert wired.required("deploy", replaced=["deploy"]) == []


def test_what_only_a_replaced_stage_needs_is_left_out(wire):
    wired = wire("""
        stages.slower.run = "true"
        stages.slow = { run = "true", needs = ["slower"] }
        stages.shared.run = "true"
        stages.n = { run = "true", needs = ["slow", "shared"] }
        stages.twice = { run = "true", needs = ["n", "shared"] }
    """)
    assert wired.selected(replaced=["n"]) == wired.selected("twice", replaced=["n"]) == ["shared", "n", "twice"]
    assert wired.select(replaced=["n"]).steps["n"].edges == ()


def test_the_value_of_the_pipeline_asks_for_a_manual_stage(wire):
    wired = wire("""
        pipeline.value = "${{ stages.a.value }}"
        stages.a = { run = "true", manual = true, capture = "text" }
        stages.b.run = "true"
    """)
    assert (wired.selected(), wired.selected("b")) == (["a", "b"], ["b"])


def test_parts_of_stages(project, wire):
    project.write("sort.toml", 'stages.read.run = "true"')
    wired = wire("""
        stages.align = { run = "true", foreach = ["a", "b"], outputs = ["out/${{ item }}.bam"] }
        stages.count = { run = "true", follows = "align" }
        stages.all = { run = "true", needs = ["align"] }
        stages.sort.pipeline = "sort.toml"
    """)
    assert wired.select("count[a]").only == {"count": ["count[a]"], "align": ["align[a]"]}
    assert wired.select("count[a]", "all").only == {"count": ["count[a]"]}
    assert wired.select("count[a]", "count").only == {}
    assert wired.select("out/a.bam").only == {"align": [f"path:{wired.root}/out/a.bam"]}
    assert wired.select("sort/read").only == {"sort": ["sort/read"]}
    for target in ("sort/raed", "out/c.bam"):
        with pytest.raises(ProblemError):
            wired.select(target)


def test_a_target_inside_a_loop_needs_its_item(project):
    project.write("inner.toml", 'stages.f.run = "true"')
    project.spec('stages.r = { pipeline = "inner.toml", foreach = ["eu"] }')
    assert "as in `r[KEY]/f`" in project.cli("run", "-t", "r/f", status=2).stderr
