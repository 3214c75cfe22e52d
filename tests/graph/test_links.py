"""Edges between stages that spell one file differently, because of a symbolic link."""

import pytest


def link(project, links):
    for name, target in links.items():
        (project.root / name).symlink_to(target.format(root=project.root))


@pytest.mark.parametrize(
    ("links", "read", "written", "linked"),
    [
        ({"in.txt": "build/a.txt"}, '"in.txt"', "build/a.txt", True),
        ({"in.txt": "{root}/build/a.txt"}, '"in.txt"', "build/", True),
        ({"in.txt": "data/a.txt", "data": "./build/"}, '"in.txt"', "build/a.txt", True),
        ({"data": "build"}, '"data/"', "build/a.txt", True),
        ({"data": "build"}, '"data/deep/*.txt"', "build/deep/a.txt", True),
        ({"data": "build"}, "\"${{ read('data/a.txt') }}\"", "build/a.txt", True),
        ({"data": "build"}, "\"${{ read('list.txt') }}\"", "build/a.txt", True),
        ({"data": "build"}, '"build/a.txt"', "data/a.txt", True),
        ({"data": "build"}, '"build/7.txt"', "data/${{ item }}.txt", True),
        ({"data": "b[1]", "other": "b[1]"}, '"other/*.txt"', "data/a.txt", True),
        ({"data": "latest", "latest": "v1"}, '"data/a.txt"', "latest", True),
        ({"data": "build"}, '"data/*.csv"', "build/a.txt", False),
        ({"data": "build"}, '"data/*", "!data/a.*"', "build/a.txt", False),
        ({"out.txt": "in.txt"}, '"in.txt"', "out.txt", False),
        ({"a": "b", "b": "a"}, '"a/x"', "build/a.txt", False),
    ],
)
def test_links_make_edges(project, wire, links, read, written, linked):
    link(project, links)
    project.write("list.txt", "data/a.txt")
    loop = ', foreach = "${{ range(1000) }}"' if "item" in written else ""
    wired = wire(f"""
        stages.reader = {{ run = "true", inputs = [{read}] }}
        stages.writer = {{ run = "true", outputs = ["{written}"]{loop} }}
    """)
    assert wired.sources == ({"reader": {"writer"}} if linked else {})


def test_two_names_for_one_output_are_refused(project, refuse):
    link(project, {"data": "build"})
    error = refuse("""
        stages.a = { run = "true", outputs = ["build/a.txt"] }
        stages.b = { run = "true", outputs = ["data/a.txt"] }
    """)
    assert error.message == "the output `build/a.txt` of `b` is also an output of `a`"


def test_a_reader_behind_a_link_gets_the_new_content(project):
    link(project, {"data": "build"})
    project.write("reader.toml", 'stages.copy = { run = "cp data/a out", inputs = "data/a", outputs = "out" }')
    project.spec("""
        params.word = "old"
        stages.reader = { pipeline = "reader.toml", priority = 1 }
        stages.writer = { run = "echo ${{ params.word }} > build/a", outputs = "build/a" }
    """)
    for word in ("old", "new"):
        project.cli("run", "-j1", "--word", word)
        assert project.read("out") == f"{word}\n"
