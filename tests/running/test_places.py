"""Where a project, its state and its working folders lie."""

import shutil


def test_a_moved_project_with_a_path_parameter_is_cached(project):
    project.write("in.txt", "one")
    project.spec("""
        params.source = { type = "path", default = "in.txt" }
        stages.a = { run = "cp ${{ params.source }} out", inputs = ["${{ params.source }}"], outputs = ["out"] }
    """)
    project.cli("run")
    project.root = shutil.copytree(project.root, project.root.with_name("elsewhere"))
    assert project.ran() == set()


def test_two_projects_in_one_state_folder_stay_apart(project):
    for name in ("one", "two"):
        project.write(f"{name}/pipeline.toml", f'stages.a = {{ run = "echo {name}; test -e ok", capture = "text" }}')
    shared = {"PIPECTL_STATE_DIR": str(project.root / "state")}
    project.cli("run", "one", env=shared, status=1)
    assert "nothing to resume" in project.cli("resume", "two", env=shared).stderr
    project.write("two/ok", "")
    project.cli("run", "two", env=shared)
    project.write("one/ok", "")
    assert project.ran("one", command="resume", env=shared) == {"a"}


def test_going_up_from_a_link_leads_where_the_kernel_goes(project):
    project.write("far/inner/pipeline.toml", READER.format("../data"))
    project.spec(READER.format("link/../data"))
    project.write("data", "near")
    (project.root / "link").symlink_to("far/inner")
    for text in ("one", "three"):
        project.write("far/data", text)
        assert project.value("a") == project.value("a", "link/pipeline.toml") == text


READER = 'stages.a = {{ run = "cat ${{{{ inputs }}}}", inputs = ["{}"], cache = true, capture = "text" }}'


def test_a_working_folder_may_be_a_link(project):
    project.write("in", "text")
    project.write("real/deep/.keep", "")
    (project.root / "work").symlink_to("real/deep")
    project.spec('stages.a = { run = "cp ${{ inputs }} ${{ outputs }}", inputs = "in", outputs = "out", cwd = "work" }')
    project.cli("run")
    assert project.read("out") == "text"


def test_a_stage_finds_its_module_on_its_own_pythonpath(project):
    project.write(
        "src/shapes.py", "import dataclasses\n@dataclasses.dataclass\nclass Box: n: int\ndef a(): return Box(1)"
    )
    project.write("pipeline.toml", 'stages.a = { call = "shapes:a", env.PYTHONPATH = "src", cache = true }')
    for number in (1, 22):
        project.edit("src/shapes.py", "Box(1)", f"Box({number})")
        assert project.value("a", project.root / "pipeline.toml", cwd=project.root.parent) == {"n": number}


def test_an_existing_output_comes_with_its_own_value(project):
    project.spec("""
        params.day = "1"
        [stages.a]
        run = "echo ${{ params.day }} | tee ${{ outputs }}"
        outputs = ["out/${{ params.day }}"]
        cache = "exists"
        capture = "text"
    """)
    assert [project.value("a", "--day", day) for day in "121"] == ["1", "2", "1"]
    shutil.rmtree(project.root / ".pipectl")
    assert project.value("a") == "1"


def test_resuming_other_targets_does_not_hide_the_failure(project):
    project.spec('stages.b.run = "test -e ok"\nstages.c.run = "true"')
    project.cli("run", "-t", "b", status=1)
    project.cli("run", "--resume", "-t", "c")
    project.write("ok", "")
    assert project.statuses(command="resume") == {"b": "ran", "c": "cached"}


def test_run_resume_can_force_a_finished_task(project):
    project.spec('stages.a.run = "true"\nstages.b = { run = "test -e ok", after = ["a"] }')
    project.cli("run", status=1)
    project.write("ok", "")
    assert project.ran("--resume", "--force", "a") == {"a", "b"}


def test_a_mistyped_item_is_refused_before_anything_runs(project):
    project.spec('stages.a = { foreach = ["north", "south"], run = "touch ran" }')
    for option in ("--target", "--force"):
        assert "did you mean `north`" in project.cli("run", option, "a[nort]", status=2).stderr
    assert not project.exists("ran")


def test_forcing_an_item_that_exists_is_no_error(project):
    project.spec('stages.a = { foreach = [1, 2], run = "true", cache = true, when = "${{ item == 1 }}" }')
    assert project.ran("--force-all", "--force", "a[1]") == {"a[1]"}
    assert project.statuses("--force", "a[2]") == {"a[1]": "cached", "a[2]": "skipped"}


def test_an_inherited_relative_pythonpath_is_tracked_where_the_worker_reads_it(project):
    project.write("vendor/gadget.py", "NUMBER = 1")
    project.write("app/steps.py", "import gadget\ndef number(): return gadget.NUMBER")
    project.write("app/pipeline.toml", 'stages.number = { call = "steps:number", cache = true }')
    assert project.value("number", "app", env={"PYTHONPATH": "vendor"}) == 1
    project.write("vendor/gadget.py", "NUMBER = 2")
    assert project.value("number", "app", env={"PYTHONPATH": "vendor"}) == 2
