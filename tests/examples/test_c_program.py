import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def test_the_program_behaves_like_one_built_directly(example, tmp_path):
    project = example("c_program")
    assert project.cli("run").stdout == "3 cases passed\n"
    sources = project.root.glob("src/*.c")
    subprocess.run(["cc", "-O2", "-Iinclude", *sources, "-o", tmp_path / "direct"], cwd=project.root, check=True)
    for program in (project.root / "build/summarise", tmp_path / "direct"):
        assert subprocess.check_output([program], input="7 -2 40 3.5 1", text=True) == (
            "count 5\nmean 9.90\nmedian 3.50\n"
        )


def test_an_edit_rebuilds_only_what_it_changes(example):
    project = example("c_program")
    project.cli("run")
    project.edit("src/stats.c", "double sum = 0;", "double sum = 0; /* so far */")
    assert project.ran() == {"compile[stats]", "test"}
    project.edit("include/stats.h", "in place", "where they are")
    assert project.ran() == {"compile[main]", "compile[numbers]", "compile[stats]", "test"}


def test_a_bug_fails_the_case_that_shows_it(example):
    project = example("c_program")
    project.cli("run")
    project.edit("src/stats.c", "(count - 1) / 2", "count / 2")
    assert [name for name, status in project.statuses(status=1).items() if status == "failed"] == ["check[even]"]
