import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture(autouse=True)
def default_compiler(monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.delenv("CFLAGS", raising=False)


def test_the_program_behaves_like_one_built_directly(example, tmp_path):
    project = example("c_program")
    assert project.cli("run").stdout == "3 cases passed\n"
    sources = project.root.glob("src/*.c")
    subprocess.run(["cc", "-O2", "-Iinclude", *sources, "-o", tmp_path / "direct"], cwd=project.root, check=True)
    for program in (project.root / "build/summarise", tmp_path / "direct"):
        assert subprocess.check_output([program], input="7 -2 40 3.5 1", text=True) == (
            "count 5\nmean 9.90\nmedian 3.50\n"
        )


def built(project, *args):
    return {name for name in project.ran(*args) if not name.startswith("scan")}


def test_an_edit_rebuilds_only_what_it_changes(example):
    project = example("c_program")
    project.cli("run")
    assert project.ran() == set()
    project.edit("src/stats.c", "double sum = 0;", "double sum = 0; /* so far */")
    assert built(project) == {"compile[stats]"}
    project.edit("include/stats.h", "in place", "where they are")
    assert built(project) == {"compile[main]", "compile[stats]"}
    project.write("cases/odd.in", "1 2 9\n")
    assert built(project) == {"test[odd]"}
    assert built(project, "--cflags", "-O0 -g") >= {"compile[numbers]", "link", "test[empty]"}


def test_a_new_header_is_followed_and_a_removed_source_is_not_linked(example):
    project = example("c_program")
    project.cli("run")
    project.write("src/answer.c", '#include "answer.h"\nint answer = ANSWER;\n')
    project.write("src/answer.h", "#define ANSWER 41\n")
    project.cli("run")
    project.edit("src/answer.h", "41", "42")
    assert built(project) == {"compile[answer]", "link", "test[empty]", "test[even]", "test[odd]"}
    (project.root / "src/answer.c").unlink()
    assert built(project) == {"link"}  # the program is the one that was tested first


def test_a_bug_fails_the_case_that_shows_it_and_resume_goes_on_after_the_fix(example):
    project = example("c_program")
    project.edit("src/stats.c", "(count - 1) / 2", "count / 2 + 0")
    assert [name for name, status in project.statuses(status=1).items() if status == "failed"] == ["test[even]"]
    project.edit("src/stats.c", "count / 2 + 0", "(count - 1) / 2")
    assert project.cli("resume").stdout == "3 cases passed\n"
