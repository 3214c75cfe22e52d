"""Outputs are all or nothing, and nobody's file is destroyed."""

import os

import pytest


def kept(project):
    return sorted(path.read_text() for path in (project.root / ".pipectl/kept").rglob("*") if path.is_file())


def test_every_attempt_starts_without_outputs_and_a_failure_puts_the_old_ones_back(project):
    project.spec("""
        params.word = "old"
        [stages.a]
        run = '''
        [[ ! -e file && -z $(ls -A folder) ]] && echo clean >> starts
        echo -n ${{ params.word }} | tee file > folder/${{ params.word }}
        test ${{ params.word }} != broken
        '''
        outputs = ["file", "folder/"]
        cache = true
        retries = 1
        retry_delay = "1ms"
    """)
    project.cli("run")
    assert "kept" in project.cli("run", "--word=broken", status=1).stderr
    assert (project.read("file"), os.listdir(project.root / "folder")) == ("old", ["old"])
    assert project.ran() == set()
    project.cli("run", "--word=new")
    assert os.listdir(project.root / "folder") == ["new"]
    assert (project.read("starts").split(), set(kept(project))) == (["clean"] * 4, {"broken"})


def test_one_missing_output_undoes_the_others(project):
    project.spec('stages.a = { run = "echo -n half > one", outputs = ["one", "two"] }')
    project.cli("run", status=1)
    assert (project.exists("one"), kept(project)) == (False, ["half"])


def test_foreign_and_edited_files_are_kept_until_gc_is_told_otherwise(project):
    project.spec('stages.a = { run = "echo -n made | tee file > folder/made", outputs = ["file", "folder/"] }')
    project.write("file", "foreign")
    assert "kept" in project.cli("run").stderr
    project.write("folder/notes", "added")
    project.cli("run")
    project.cli("run")
    project.cli("gc", "--keep-runs=0")
    assert kept(project) == ["added", "foreign", "made"]
    project.cli("gc", "--kept")
    assert kept(project) == []


def test_a_file_that_was_only_ever_updated_in_place_is_kept(project):
    project.spec('stages.a = { run = "echo -n + >> notes", outputs = ["notes"], in_place = true }')
    project.write("notes", "by hand")
    project.cli("run")
    project.edit("pipeline.toml", ", in_place = true", "")
    project.cli("run")
    assert kept(project) == ["by hand+"]


def test_an_output_that_is_a_link_is_the_link_itself(project):
    project.spec('stages.a = { run = "ln -s real link", outputs = ["link"], cache = true }')
    project.write("real/data", "precious")
    project.write("other/data", "precious too")
    (project.root / "link").symlink_to("other")
    project.cli("run")
    project.write("real/more", "")
    assert project.ran() == set()
    project.cli("run", "--force-all")
    assert (project.read("link/data"), project.read("other/data")) == ("precious", "precious too")


FORBIDDEN = {
    "spec": "pipeline.toml",
    "project": ".",
    "state": ".pipectl",
    "code": "steps.py",
    "imported_code": "library",
    "script": "scripts",
    "own_input": "data",
    "own_input_by_a_link": "alias/in",
    "other_output": "build",
}


@pytest.mark.parametrize("known", [True, False], ids=["known before", "known late"])
def test_what_an_output_may_not_be_or_hold(project, known):
    spec = """
        stages.name = { run = "echo ./", capture = "text" }
        stages.other = { call = "steps:other", outputs = ["build/other"], cache = true }
        stages.script = { run = "sh scripts/go.sh" }
    """
    for name, path in FORBIDDEN.items():
        late = "" if known else "${{ stages.name.value }}"
        keys = 'run = "touch ran", inputs = ["data/in"], after = ["other", "script"]'
        project.spec(f'{spec}stages.a = {{ {keys}, outputs = ["{late}{path}"] }}')
        project.write("steps.py", "import library.tools\ndef other(outputs): outputs[0].touch()")
        for file in ("library/tools.py", "scripts/go.sh", "data/in"):
            project.write(file, "")
        if not project.exists("alias"):
            (project.root / "alias").symlink_to("data")
        done = project.cli("run", status=None)
        assert not project.exists("ran"), name
        is_plain_from_the_spec = name not in ("imported_code", "script", "own_input_by_a_link")
        assert done.returncode in ((2,) if known and is_plain_from_the_spec else (1, 2)), name


def test_code_that_only_a_later_task_uses_is_not_cleared(project):
    project.spec("""
        stages.a = { run = "touch tools/made", outputs = ["tools/"] }
        stages.b = { run = "sh tools/go.sh", after = ["a"] }
    """)
    project.write("tools/go.sh", "true")
    project.cli("run", status=None)
    assert project.exists("tools/go.sh")


def test_two_items_may_not_write_one_path(project):
    project.spec("""
        stages.list = { run = "echo [1, 2]", capture = "json" }
        stages.a = { foreach = "${{ stages.list.value }}", run = "touch 0", outputs = ["${{ str(item // 9) }}"] }
    """)
    assert "also an output of a[1]" in project.cli("run", status=1).stderr


def test_in_place_updates_and_is_never_moved_or_restored(project):
    project.spec("""
        [stages.a]
        run = "cat in >> log; test ! -e break"
        inputs = ["in", "log"]
        outputs = ["log"]
        in_place = true
    """)
    project.write("log", "0")
    project.write("in", "1")
    assert "warning" not in project.cli("run").stderr
    assert project.ran() == set()
    project.write("in", "2")
    obstacle = project.write("break", "")
    project.cli("run", status=1)
    obstacle.unlink()
    project.write("in", "1")
    assert (project.ran(), project.read("log"), kept(project)) == ({"a"}, "0121", [])


def test_exists_does_not_trust_an_unfinished_update(project):
    project.spec(
        'stages.a = { run = "touch out; test -e fixed", outputs = ["out"], cache = "exists", in_place = true }'
    )
    project.cli("run", status=1)
    project.write("fixed", "")
    assert [project.ran(), project.ran()] == [{"a"}, set()]
