"""Which stages are reused, what counts as a change, and the reason that `plan` and `run` give."""

import os

import pytest


def reasons(project, *args, **options):
    """Of the tasks that ran, once it is checked that the plan gave the same ones."""
    plan, run = (project.json(command, *args, **options)["tasks"] for command in ("plan", "run"))
    told = {task["name"]: task["reasons"] for task in run if task["status"] == "ran"}
    assert all(task["reasons"] == told[task["name"]] for task in plan if task["action"] == "run")
    return told


def test_only_a_stage_that_says_what_it_reads_and_writes_is_reused(project):
    project.spec("""
        [stages]
        both = { run = "touch a", inputs = ["in"], outputs = ["a"] }
        told_to = { run = "true", cache = true }
        told_not_to = { run = "touch b", inputs = ["in"], outputs = ["b"], cache = false }
        only_inputs = { run = "true", inputs = ["in"] }
        only_outputs = { run = "touch c", outputs = ["c"] }
        neither = { run = "true" }
        needs_an_effect = { run = "true", needs = ["neither"], cache = true }
        needs_a_cached_effect = { run = "true", needs = ["told_to"], cache = true }
        needs_an_output = { run = "true", needs = ["only_outputs"], cache = true }
        after_an_effect = { run = "true", after = ["neither"], cache = true }
    """)
    project.write("in", "")
    project.cli("run")
    assert reasons(project).keys() == {"told_not_to", "only_inputs", "only_outputs", "neither", "needs_an_effect"}


def test_each_reason_names_what_changed(project):
    project.spec("""
        params.max_age = 40
        [defaults]
        cache = true
        [stages]
        code = { call = "steps:code" }
        parameter = { call = "steps:parameter" }
        argument = { call = "steps:parameter", args.max_age = 1 }
        command = { run = "echo old" }
        own_variable = { run = "true", env.OWN = "first" }
        variable = { run = "echo $REGION" }
        python_variable = { call = "steps:variable" }
        added = { run = "true", inputs = ["data/*.csv"] }
        removed = { run = "true", inputs = ["gone/*"] }
        edited = { run = "true", inputs = ["link"] }
        folder = { run = "true", inputs = ["tree"] }
        lost = { run = "touch out", outputs = ["out"] }
        value = { run = "echo ${{ stages.parameter.value }}" }
    """)
    project.write("helpers.py", "def scale(): return 1")
    project.write(
        "steps.py",
        """
        import os
        from helpers import scale
        def code(): return scale()
        def parameter(max_age): return max_age
        def variable(): return os.getenv("REGION")
        """,
    )
    for name in ("data/b.csv", "gone/a", "gone/b", "target", "tree/deep/old"):
        project.write(name, "")
    (project.root / "link").symlink_to("target")
    project.cli("run", env={"REGION": "north"})

    project.edit("helpers.py", "1", "2")
    for old, new in (("max_age = 1", "max_age = 2"), ("echo old", "echo new"), ("first", "second")):
        project.edit("pipeline.toml", old, new)
    project.write("data/a.csv", "")
    project.write("target", "edited")
    os.rename(project.root / "tree/deep/old", project.root / "tree/deep/new")
    for name in ("gone/b", "out"):
        (project.root / name).unlink()
    assert reasons(project, "--max-age=30", env={"REGION": "south"}) == {
        "code": ["helpers.scale changed"],
        "parameter": ["parameter max_age: 40 -> 30"],
        "argument": ["argument max_age: 1 -> 2"],
        "command": ["the command changed"],
        "own_variable": ["variable OWN changed"],
        "variable": ["variable REGION changed"],
        "python_variable": ["variable REGION changed"],
        "added": ["input data/a.csv was added"],
        "removed": ["input gone/b was removed"],
        "edited": ["input link changed"],
        "folder": ["input tree changed"],
        "lost": ["output out is missing"],
        "value": ["the value of parameter: 40 -> 30"],
    }


def test_a_new_version_of_an_imported_package_reruns(project, make_project):
    site = make_project("site-packages")
    site.write("gadget.py", "")
    site.write("gadget-1.0.dist-info/METADATA", "Name: gadget\nVersion: 1.0\n")
    site.write("gadget-1.0.dist-info/RECORD", "gadget.py,,\n")
    project.spec('stages.a = { call = "steps:a", cache = true }')
    project.write("steps.py", "import gadget\ndef a(): return 1")
    env = {"PYTHONPATH": str(site.root)}
    project.cli("run", env=env)
    site.edit("gadget-1.0.dist-info/METADATA", "1.0", "2.0")
    os.rename(site.root / "gadget-1.0.dist-info", site.root / "gadget-2.0.dist-info")
    assert "gadget" in reasons(project, env=env)["a"][0]


def test_earlier_results_stay_usable_while_their_outputs_are_intact(project):
    project.spec("""
        params.n = 1
        [stages]
        value = { run = "echo ${{ params.n }}", capture = "json", cache = true }
        own_file = { run = "echo ${{ params.n }} > ${{ outputs }}", outputs = ["${{ params.n }}.txt"], cache = true }
        same_file = { run = "echo ${{ params.n }} > out", outputs = ["out"], cache = true }
    """)
    project.cli("run")
    project.cli("run", "--n=2")
    assert reasons(project) == {"same_file": ["parameter n: 2 -> 1"]}
    assert project.read("out") == "1\n"


def test_another_secret_reruns_a_cached_task(project):
    project.spec("""
        params.token = { type = "string", secret = true }
        stages.a = { run = "echo ${{ params.token }} | wc -c", capture = "json", cache = true }
    """)
    project.cli("run", "--token=hunter2")
    assert project.ran("--token=hunter2") == set()
    assert project.value("a", "--token=hunter22") == 9


@pytest.mark.parametrize(
    "meddling", ["echo new > in", "echo new > in; sleep 0.02; echo old > in", "echo 'X = 2' > helper.py"]
)
def test_a_task_whose_input_or_code_changed_under_it_is_not_reused(project, meddling):
    project.spec('stages.a = { call = "steps:a", inputs = ["in"], cache = true }')
    project.write("steps.py", "import os, helper\ndef a(): return os.system('sleep 0.02; sh meddle') + helper.X")
    for meddle in (meddling, ""):
        for name, text in (("in", "old\n"), ("helper.py", "X = 1\n"), ("meddle", meddle)):
            project.write(name, text)
        done = project.cli("run", "--json")
        assert '"ran"' in done.stdout and ("changed while" in done.stderr) == bool(meddle)


def test_force_and_set(project):
    project.spec("""
        defaults = { cache = true, capture = "json" }
        [stages]
        source.run = "echo 1"
        middle.run = "echo ${{ stages.source.value }}"
        last.run = "echo ${{ stages.middle.value }}"
    """)
    project.cli("run")
    assert reasons(project, "-f", "middle") == {"middle": ["forced"]}
    assert reasons(project, "--force-all").keys() == {"source", "middle", "last"}
    assert project.statuses("--set", "middle=5") == {"middle": "cached", "last": "ran"}
    assert project.ran() == set()


def test_exists_trusts_whatever_is_there(project):
    project.spec(
        'stages.a = { run = "cp in out; test ! -e break", inputs = ["in"], outputs = ["out"], cache = "exists" }'
    )
    project.write("out", "by hand")
    assert project.statuses() == {"a": "cached"}
    project.write("in", "made")
    obstacle = project.write("break", "")
    (project.root / "out").unlink()
    project.cli("run", status=1)
    obstacle.unlink()
    assert reasons(project) == {"a": ["output out is missing"]}
    project.write("in", "changed")
    assert project.ran() == set()
    assert (project.ran("-f", "a"), project.read("out")) == ({"a"}, "changed")


def test_a_plan_runs_nothing_and_writes_nothing(project):
    def files():
        return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file() and "-" not in path.name}

    project.spec('stages.a = { call = "steps:a", outputs = ["deep/out/"], cache = true }')
    project.write("steps.py", "open('imported', 'a').write('x')\ndef a(): pass")
    project.cli("plan", "--check", status=3)
    assert sorted(os.listdir(project.root)) == ["pipeline.toml", "steps.py"]
    project.cli("run")
    project.cli("plan", "--check")
    project.edit("steps.py", "pass", "return 1")
    before = files()
    project.cli("plan", "--check", status=3)
    assert files() == before


def test_a_plan_does_not_promise_a_run_where_an_earlier_result_may_fit(project):
    project.spec("""
        params.n = 1
        stages.a = { run = "echo 1", capture = "json" }
        stages.b = { run = "echo ${{ stages.a.value }} ${{ params.n }}", cache = true }
    """)
    project.cli("run")
    project.cli("run", "--n=2")
    assert [task["action"] for task in project.json("plan")["tasks"]] == ["run", "maybe"]
    assert project.ran() == {"a"}


def test_a_plan_does_not_judge_an_expression_of_inputs_that_are_not_known_yet(project):
    project.spec("""
        stages.a = { run = "touch out/a", outputs = ["out/a"] }
        stages.b = { foreach = [1], run = "echo ${{ inputs + [item] }}", inputs = ["out/*"], cache = true }
    """)
    project.cli("run")
    assert [task["action"] for task in project.json("plan")["tasks"]] == ["run", "maybe"]
    assert project.ran() == {"a"}


def test_a_stage_that_is_set_still_has_its_outputs(project):
    project.spec("""
        stages.a = { run = "echo 1 | tee out", outputs = ["out"], capture = "json" }
        stages.b = { run = "echo ${{ stages.a.value }}; cat ${{ stages.a.outputs }}", capture = "lines" }
    """)
    project.cli("run")
    assert project.value("b", "--set", "a=2") == ["2", "1"]
