"""Called pipelines, modules and includes."""

import pytest


def actions(project, *args):
    return {task["name"]: task["action"] for task in project.json("plan", *args)["tasks"]}


def test_which_parameters_a_called_pipeline_gets(project):
    project.spec("""
        [params]
        a = "caller"
        b = "caller"
        which = "inner"
        [stages]
        passed = { pipeline = "${{ params.which }}.toml", params.b = "set" }
        kept_back = { pipeline = "inner.toml", params.b = "set", pass_params = false }
        name = { run = "echo inner.toml", capture = "text" }
        late = { pipeline = "${{ stages.name.value }}" }
    """)
    project.write(
        "inner.toml",
        """
        pipeline.value = "${{ stages.show.value }}"
        params = { a = "own", b = "own" }
        stages.show = { run = "echo ${{ task.name }} ${{ params.a }} ${{ params.b }}", capture = "text" }
        """,
    )
    assert actions(project) == {"passed/show": "run", "kept_back/show": "run", "name": "run", "late": "maybe"}
    assert project.json("run", "--a=typed", "--print=passed", "--print=kept_back", "--print=late")["values"] == {
        "passed": "show typed set",
        "kept_back": "show own set",
        "late": "show typed caller",
    }


@pytest.fixture
def nested(project):
    project.spec("""
        params.word = "one"
        [stages.called]
        pipeline = "sub/inner.toml"
        params.source = "in.txt"
        env.WORD = "${{ params.word }}"
        [stages.look]
        run = "echo ${{ stages.called.outputs }} ${{ stages.called.metrics.rows }}; cat ${{ stages.called.outputs }}"
        capture = "lines"
        cache = true
    """)
    project.write(
        "sub/inner.toml",
        """
        params.source = { type = "path" }
        stages.copy = { call = "steps:copy", outputs = { target = "out.txt" }, cache = true }
        stages.always.run = 'echo rows=2 >> "$PIPECTL_REPORT"'
        """,
    )
    project.write("steps.py", "raise SystemExit('the module beside the caller')")
    project.write(
        "sub/steps.py",
        """
        import os, pipectl
        def copy(source, target):
            target.write_text(source.read_text() + os.environ["WORD"])
            pipectl.report(rows=1)
        """,
    )
    project.write("in.txt", "a")
    return project


def test_a_called_pipeline_works_in_its_own_folder_by_its_own_rules(nested):
    assert nested.value("look") == ["sub/out.txt 3", "aone"]
    assert nested.ran() == {"called/always"}
    assert not nested.exists("sub/.pipectl")
    assert nested.value("look", "--word=two")[1] == "atwo"
    nested.write("in.txt", "b")
    assert actions(nested, "--word=two") == {"called/copy": "run", "called/always": "run", "look": "maybe"}
    assert nested.value("look", "--word=two")[1] == "btwo"


def test_a_task_inside_can_be_targeted_and_forced(nested):
    assert nested.statuses("-t", "sub/out.txt") == {"called/copy": "ran"}
    assert nested.statuses("-t", "called/copy") == {"called/copy": "cached"}
    assert nested.statuses("-t", "called/copy", "-f", "called") == {"called/copy": "ran"}


def test_modules_of_the_same_name_in_two_folders_stay_apart(project):
    project.spec("""
        stages.outer.call = "steps:where"
        stages.inner = { pipeline = "sub/inner.toml", after = ["outer"] }
        stages.again = { call = "steps:where", after = ["inner"] }
    """)
    project.write("sub/inner.toml", 'pipeline.value = "${{ stages.a.value }}"\nstages.a.call = "steps:where"')
    for folder in (".", "sub"):
        project.write(f"{folder}/steps.py", "import helper\ndef where(): return helper.PLACE")
        project.write(f"{folder}/helper.py", f"PLACE = '{folder}'")
    assert project.json("run", "-j1", "--print=inner", "--print=again")["values"] == {"inner": "sub", "again": "."}


def test_an_object_comes_out_of_a_pipeline_in_another_folder(project):
    project.spec('stages.inner.pipeline = "sub/inner.toml"\nstages.use = { call = "steps:use", cache = true }')
    project.write("steps.py", "def use(inner): return inner.size()")
    project.write("sub/inner.toml", 'pipeline.value = "${{ stages.a.value }}"\nstages.a.call = "shapes:Model"')
    project.write("sub/shapes.py", "class Model:\n    def size(self): return 1")
    assert project.value("use") == 1
    project.edit("sub/shapes.py", "return 1", "return 2")
    assert project.value("use") == 2


def test_a_pipeline_that_calls_itself_is_refused_with_the_chain(project):
    project.spec('stages.a.pipeline = "other.toml"')
    project.write("other.toml", 'stages.b.pipeline = "pipeline.toml"')
    assert "pipeline.toml -> other.toml -> pipeline.toml" in project.cli("run", status=2).stderr
    project.write("other.toml", 'stages.b = { foreach = ["pipeline.toml"], pipeline = "${{ item }}" }')
    assert "pipeline.toml -> other.toml -> pipeline.toml" in project.cli("run", status=None).stderr


def test_a_spec_that_a_stage_writes_can_be_called(project):
    project.spec("""
        params.word = "one"
        [stages.write]
        run = '''echo 'stages.a.run = "touch ${{ params.word }}"' > made.toml'''
        outputs = ["made.toml"]
        cache = true
        [stages.called]
        pipeline = "made.toml"
        needs = ["write"]
    """)
    for word in ("one", "two"):
        assert actions(project, f"--word={word}") == {"write": "run", "called": "maybe"}
        project.cli("run", f"--word={word}")
        assert project.exists(word)


def test_the_functions_of_modules_are_stages_and_the_later_one_wins(project):
    project.spec("""
        pipeline.modules = ["base", "custom"]
        params.name = "World"
        defaults.cache = true
        stages.greeting.cache = false
        stages.shout.foreach = [1, 2]
        stages.mark = { run = "echo !", capture = "text" }
    """)
    project.write(
        "base.py",
        """
        from os.path import join
        def _private(): pass
        def word(): return "Hello"
        def mark(): return "."
        def greeting(word, name, mark): return f"{word} {name}{mark}"
        def shout(greeting, item): return greeting * item
        """,
    )
    project.write("custom.py", "def word(): return 'Hej'")
    project.write("extra.py", "def word(): return 'loses'\ndef length(greeting): return len(greeting)")
    assert project.ran() == {"word", "mark", "greeting", "shout[1]", "shout[2]"}
    assert project.statuses("--with-module=extra", "-t", "length")["word"] == "cached"
    assert project.value("greeting") == "Hej World!"
    for command in ("validate", "plan"):
        done = project.cli(command)
        assert all(word in done.stdout + done.stderr for word in ("`word`", "`mark`", "replaces"))


def test_resume_keeps_the_modules_that_were_added(project):
    project.spec('pipeline.modules = ["base"]')
    project.write("base.py", "def first(): return 1")
    project.write("extra.py", "def second(first): return open('fixed').read()")
    project.cli("run", "--with-module=extra", status=1)
    project.write("fixed", "")
    assert project.statuses(command="resume") == {"first": "cached", "second": "ran"}


def test_includes_merge_and_keep_their_own_folders(project):
    project.spec("""
        pipeline.include = ["parts/first.toml", "parts/second.toml"]
        params.size = 3
        stages.own = { run = "cat ${{ stages.write.outputs }}", capture = "text" }
    """)
    project.write(
        "parts/first.toml",
        """
        params = { size = 1, word = "first" }
        edges = [{ from = "write", to = "alert", on = "failure" }]
        [stages]
        own.run = "false"
        alert.run = "false"
        write.run = "false"
        """,
    )
    project.write(
        "parts/second.toml",
        """
        params.word = "second"
        stages.write = { run = "echo ${{ params.word }} ${{ params.size }} > out", outputs = ["out"], cache = true }
        """,
    )
    assert project.value("own") == project.read("parts/out").strip() == "second 3"
    assert project.statuses() == {"write": "cached", "alert": "skipped", "own": "ran"}
