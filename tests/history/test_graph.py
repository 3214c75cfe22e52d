import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipectl.views.diagram.lanes import terminal_lines
from pipectl.views.diagram.model import Diagram, Node

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
EXAMPLES = sorted(path.parent.name for path in Path(__file__).parents[2].glob("specs/*/pipeline.toml"))


def actions(project, *args):
    return {node["name"]: node["action"] for node in project.json("graph", *args)["nodes"]}


def test_the_terminal_shows_edges_loops_and_handlers(mixed):
    assert mixed.cli("graph", "--no-plan").stdout.splitlines() == [
        "•    fetch",
        "│",
        "│ •  each   [loop]",
        "│ │",
        "• │  check",
        "├─┤",
        "│ •  total",
        "│",
        "•    alert  on failure of check",
    ]


@given(st.lists(st.sets(st.integers(0, 11), max_size=4), min_size=1, max_size=12))
def test_the_lanes_can_be_read_back_as_exactly_the_edges(choices):
    sources = {f"s{n}": {f"s{m}" for m in chosen if m < n} for n, chosen in enumerate(choices)}
    nodes = {name: Node(name, None, "run", "", False, None, None, False, False, None, {}, ()) for name in sources}
    edges = {name: [(source, "success") for source in sorted(sources[name])] for name in sources}
    read, owners, joint = {}, {}, ""
    for line in terminal_lines(Diagram("p", nodes, edges), lambda _, text: text, None):
        if "•" not in line:
            joint = line
            continue
        name, own = line.split()[-1], line.index("•")
        joined = {at for at, piece in enumerate(joint) if piece in "╯┤╰├┴┼" or (piece == "│" and at == own)}
        read[name], owners[own], joint = {owners[at] for at in joined}, name, ""
    assert read == sources


def test_a_graph_too_wide_for_lanes_names_its_sources(project):
    names = [f"s{n}" for n in range(30)]
    project.spec(
        "".join(f'stages.{name}.run = "true"\n' for name in names) + f'stages.z = {{ run = "true", needs = {names} }}'
    )
    lines = project.cli("graph", "--no-plan").stdout.splitlines()
    assert len(lines) == 31 and lines[-1].endswith("s7 and 22 more")


def test_it_marks_what_is_out_of_date_and_changes_nothing(project):
    project.spec("""
        stages.a = { run = "cp in mid", inputs = ["in"], outputs = ["mid"] }
        stages.b = { run = "cp mid out", inputs = ["mid"], outputs = ["out"] }
        stages.c = { run = "true", manual = true }
    """)
    project.write("in", "one")
    assert actions(project)["a"] == "run" and not project.exists(".pipectl")
    project.cli("run")
    assert actions(project) == {"a": "cached", "b": "cached", "c": None}
    project.write("in", "two")
    assert actions(project) == {"a": "run", "b": "maybe", "c": None}
    assert re.search(r"a +to run +\(.*in changed\)", project.cli("graph").stdout)
    assert actions(project, "-t", "a") == {"a": "run"}


def test_a_called_pipeline_is_opened(project):
    project.write("inner.toml", 'stages.x.run = "true"\nstages.y = { run = "true", needs = ["x"] }')
    project.spec('stages.a.run = "true"\nstages.b = { pipeline = "inner.toml", needs = ["a"] }')
    document = project.json("graph")
    assert {node["name"]: node["parent"] for node in document["nodes"]} == {
        "a": None,
        "b": None,
        "b/x": "b",
        "b/y": "b",
    }
    assert [(edge["from"], edge["to"]) for edge in document["edges"]] == [("a", "b"), ("b/x", "b/y")]
    assert '"a" -> "b/x";' in project.cli("graph", "--format", "dot").stdout
    assert 'subgraph in_n1 ["inner.toml"]' in project.cli("graph", "--format", "mermaid").stdout


def test_it_needs_no_parameter_and_imports_no_module(project):
    project.spec('params.day.type = "date"\nstages.a.run = "echo ${{ params.day }}"')
    project.write("extra.py", "open('imported', 'w')\ndef more(a): ...\n")
    done = project.cli("graph", "--with-module", "extra")
    assert "more" in done.stdout and "give a value to `day`" in done.stderr
    assert actions(project, "--with-module", "extra", "--day", "today") == {"a": "run", "more": "run"}
    assert not project.exists("imported")


@needs_graphviz
def test_text_stays_text_in_a_picture(awkward):
    picture = ElementTree.fromstring(awkward.cli("graph", "--format", "svg").stdout)
    shown = "".join(each.text for each in picture.iter("{http://www.w3.org/2000/svg}text"))
    assert awkward.text.replace(" ", "") in "".join(shown.split())


def test_text_stays_text_in_mermaid(awkward):
    label = re.search(r'n0\[\["<b>end</b>(.*)"\]\]:::run$', awkward.cli("graph", "--format", "mermaid").stdout, re.M)[1]
    label = label.replace("<br/>", "")
    assert re.fullmatch(r"([\w ,./-]|#\d+;)*", label)
    decoded = re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label)
    assert awkward.text.replace(" ", "") in decoded.replace(" ", "")


@needs_graphviz
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_can_be_drawn(example, name):
    project = example(name)
    project.cli("graph", "-o", "pictures/graph.png")
    assert (project.root / "pictures/graph.png").read_bytes().startswith(b"\x89PNG")


@needs_graphviz
def test_show_hands_a_picture_to_the_viewer(mixed):
    viewer = mixed.root.parent / "viewer"
    viewer.write_text('#!/bin/sh\necho "$1" > seen\n')
    viewer.chmod(0o755)
    mixed.cli("graph", "--show", env={"BROWSER": str(viewer), "TMPDIR": str(viewer.parent)})
    picture = Path(mixed.read("seen").strip().removeprefix("file://")).read_text()
    assert "<svg" in picture and "alert" in picture


def test_what_cannot_be_done_is_refused_with_a_way_out(mixed):
    spec = mixed.read("pipeline.toml")
    assert "apt install graphviz" in mixed.cli("graph", "-o", "g.svg", env={"PATH": ""}, status=2).stderr
    assert "add `--format`" in mixed.cli("graph", "-o", "g.pdf", status=2).stderr
    assert "own file" in mixed.cli("graph", "--format", "dot", "-o", "pipeline.toml", status=2).stderr
    assert mixed.read("pipeline.toml") == spec and not mixed.exists("g.svg")
    mixed.edit("pipeline.toml", '["fetch"]', '["fetsh"]')
    assert "did you mean `fetch`" in mixed.cli("graph", status=2).stderr
