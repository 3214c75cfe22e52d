"""Changes that are easy to miss, each of which must lead to a new result."""

import shutil

import pytest


def test_the_script_after_a_cd_counts_and_not_its_namesake(project):
    project.spec('stages.a = { run = "cd sub && bash go.sh", capture = "text", cache = true }')
    project.write("go.sh", "echo outer")
    project.write("sub/go.sh", "echo old")
    assert project.value("a") == "old"
    project.write("sub/go.sh", "echo new")
    assert project.value("a") == "new"


def test_a_file_counts_however_it_is_handed_over(project):
    project.spec("""
        [params]
        file = { type = "path", default = "a.txt" }
        files = { type = "list", items = "path", default = ["a.txt"] }
        [stages]
        param = { run = "cat ${{ params.file }}", capture = "text", cache = true }
        listed = { run = "cat ${{ params.files }}", capture = "text", cache = true }
        variable = { run = 'cat "$FILE"', env = { FILE = "${{ params.file }}" }, capture = "text", cache = true }
        globbed = { run = "cat ${{ glob('*.txt') }}", capture = "text", cache = true }
        table = { run = "echo ${{ read('a.txt') }}", capture = "text", cache = true }
        axis = { foreach = { f = "${{ glob('*.txt') }}" }, run = "cat ${{ item.f }}", capture = "text", cache = true }
        argument = { call = "steps:argument", cache = true }
        all_params = { call = "steps:all_params", args = { given = "${{ params }}" }, cache = true }
        in_a_call = { call = "steps:in_a_call", cache = true }
        passed_down = { pipeline = "inner.toml", params = { found = "${{ glob('*.txt') }}" } }
    """)
    project.write(
        "inner.toml",
        """
        pipeline.value = "${{ stages.show.value }}"
        params.found = { type = "list" }
        stages.show = { run = "cat ${{ params.found }}", capture = "text", cache = true }
        """,
    )
    project.write(
        "steps.py",
        """
        from pipectl import call
        def argument(file): return file.read_text()
        def all_params(given): return given["file"].read_text()
        def in_a_call(file): yield call(argument, file)
        """,
    )
    stages = [
        "param",
        "listed",
        "variable",
        "globbed",
        "table",
        "axis",
        "argument",
        "all_params",
        "in_a_call",
        "passed_down",
    ]
    for word in ("old", "new"):
        project.write("a.txt", word)
        values = project.json("run", *(f"--print={name}" for name in stages))["values"]
        assert [name for name in stages if values[name] not in (word, [word])] == []


def test_outputs_that_come_back_as_a_pipelines_value_count_by_content(project):
    project.spec("""
        stages.make = { pipeline = "inner.toml" }
        stages.show = { run = "cat ${{ stages.make.value }}", capture = "text", cache = true }
    """)
    project.write(
        "inner.toml",
        """
        pipeline.value = "${{ stages.copy.outputs }}"
        stages.copy = { run = "cp in out", inputs = ["in"], outputs = ["out"] }
        """,
    )
    for word in ("old", "new"):
        project.write("in", word)
        assert project.value("show") == word


def test_needs_sees_that_a_loop_has_other_outputs_with_the_same_content(project):
    project.spec("""
        params.names = ["x"]
        stages.mark = { foreach = "${{ params.names }}", run = "touch ${{ outputs }}", outputs = ["m/${{ item }}"] }
        stages.list = { run = "ls m", needs = ["mark"], capture = "lines", cache = true }
    """)
    project.cli("run")
    assert project.value("list", "--names=y") == ["x", "y"]


def test_needs_sees_a_new_value_from_one_call_of_a_generator(project):
    project.spec("""
        stages.fetch = { call = "steps:fetch", cache = true }
        stages.after = { run = "true", needs = ["fetch"], cache = true }
    """)
    project.write(
        "steps.py",
        """
        from pipectl import call
        def download(): return open("remote").read()
        def fetch(): yield call(download)
        """,
    )
    project.write("remote", "old")
    project.cli("run")
    project.write("remote", "new")
    assert "after" in project.ran("--force=fetch/download")


def test_a_call_whose_stages_input_changed_under_it_is_not_reused(project):
    project.spec('stages.a = { call = "steps:a", inputs = { file = "in" }, cache = true }')
    project.write(
        "steps.py",
        """
        import os
        from pipectl import call
        def load(file):
            if os.path.exists("meddle"):
                file.write_text("meddled")
            return file.read_text()
        def a(file): yield call(load, file)
        """,
    )
    project.write("in", "original")
    meddle = project.write("meddle", "")
    assert project.value("a") == "meddled"
    meddle.unlink()
    project.write("in", "original")
    assert project.value("a") == "original"


@pytest.fixture
def once_made(project):
    """`make` has written made.json, and will fail, with leave to, once its input is gone or empty."""

    def prepare(user):
        project.write("in", "[1]")
        project.spec(f"""
            [stages.make]
            run = "test -s in && cp in made.json"
            inputs = ["in"]
            outputs = ["made.json"]
            allow_failure = true
            [stages.use]
            {user}
        """)
        return project

    return prepare


@pytest.mark.parametrize(
    "user", ['run = "cat made.json"\ninputs = ["made.json"]', "run = \"echo ${{ read('made.json') }}\""], ids=len
)
@pytest.mark.parametrize("fault", ["its command fails", "its input is missing"])
def test_the_old_output_of_a_source_that_failed_counts_as_missing(once_made, user, fault):
    project = once_made(user)
    project.cli("run")
    emptied = project.write("in", "")
    if fault == "its input is missing":
        emptied.unlink()
    assert project.statuses(status=None) == {"make": "failed", "use": "failed"}
    assert project.read("made.json") == "[1]"


def test_an_output_from_before_the_state_counts_as_missing_when_its_task_fails(once_made):
    project = once_made('run = "cat made.json"\ninputs = ["made.json"]')
    project.cli("run")
    shutil.rmtree(project.root / ".pipectl")
    project.write("in", "")
    assert project.statuses(status=None) == {"make": "failed", "use": "failed"}


LOOP = """
    params.names = ["x", "y"]
    [stages.each]
    foreach = "${{ params.names }}"
    run = "echo ${{ item }} > ${{ outputs }}"
    outputs = ["out/${{ item }}.txt"]
    cache = true
    [stages.join]
    run = "cat ${{ inputs }}"
    inputs = ["out/*.txt"]
    capture = "lines"
"""


def test_the_leftover_of_an_item_can_still_be_read_by_name(project):
    project.spec(LOOP.replace("out/*.txt", "out/y.txt"))
    project.cli("run")
    assert project.value("join", "--names=x") == ["y"]


def test_a_leftover_stays_out_of_a_glob_after_gc(project):
    project.spec(LOOP)
    project.cli("run")
    assert project.value("join", "--names=x") == ["x"]
    project.cli("gc", "--keep-runs=1")
    assert project.value("join", "--names=x") == ["x"]


def test_a_leftover_stays_out_of_a_glob_after_its_stage_is_renamed(project):
    project.spec(LOOP)
    project.cli("run")
    project.edit("pipeline.toml", "stages.each", "stages.every")
    assert project.value("join", "--names=x") == ["x"]


def test_code_that_a_stage_writes_reaches_a_worker_that_has_loaded_the_old_code(project):
    project.spec("""
        params.word = "old"
        stages.write = { run = "echo 'WORD = \\"${{ params.word }}\\"' > made.py", outputs = ["made.py"] }
        stages.use = { call = "steps:word", inputs = ["made.py"], cache = true }
    """)
    project.write("steps.py", "def word():\n    import made\n    return made.WORD\n")
    assert project.value("use") == "old"
    project.edit("pipeline.toml", '["made.py"] }', '["made.py"], after = ["early"] }\nstages.early.call = "steps:word"')
    assert project.value("use", "--word=new", "-j1") == "new"


def test_an_output_that_is_returned_as_the_value_counts_by_content(project):
    project.spec("""
        stages.copy = { call = "steps:copy", inputs = { source = "in" }, outputs = { target = "out" } }
        stages.show = { call = "steps:show", cache = true }
    """)
    project.write(
        "steps.py",
        """
        def copy(source, target):
            target.write_text(source.read_text())
            return target
        def show(copy): return copy.read_text()
        """,
    )
    for word in ("old", "new"):
        project.write("in", word)
        assert project.value("show") == word


def test_a_path_that_an_expression_derives_from_another_counts(project):
    project.spec("""
        params.folder = { type = "path", default = "data" }
        defaults = { cache = true, capture = "text" }
        stages.joined = { run = "cat ${{ params.folder / 'x.b' }}", inputs = ["data/x.a"] }
        stages.beside = { foreach = "${{ glob('data/*.a') }}", run = "cat ${{ item.with_suffix('.b') }}" }
    """)
    project.write("data/x.a", "")
    for word in ("old", "new"):
        project.write("data/x.b", word)
        assert project.json("run", "--print=joined", "--print=beside")["values"] == {"joined": word, "beside": [word]}


@pytest.mark.parametrize("items", ["[]", '"${{ params.names }}"', '["z"]'])
def test_leftovers_stay_out_of_a_glob_that_no_present_item_matches(project, items):
    project.spec(LOOP.replace('"out/*.txt"', "\"${{ glob('out/[xy].txt') }}\""))
    assert project.value("join") == ["x", "y"]
    project.edit("pipeline.toml", '"${{ params.names }}"', items)
    assert project.json("run", "--print=join", "-t", "each", "--names=[]")["values"] == {"join": []}
