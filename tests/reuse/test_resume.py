"""`resume` after a failure. Signals and crashes are tested with the other faults."""

import pytest

TWO_STEPS = """
    params.word = "default"
    stages.first = { run = "echo ${{ params.word }} $(cat in) | tee -a firsts", inputs = ["in"], capture = "text" }
    stages.second = { run = "test -e fixed; echo ${{ stages.first.value }}", capture = "text" }
    stages.unrelated.run = "true"
"""


@pytest.fixture
def two_steps(project):
    project.spec(TWO_STEPS)
    project.write("in", "1")
    return project


def resumed(project, *args, **options):
    project.write("fixed", "")
    return project.ran(*args, command="resume", **options)


def test_it_keeps_the_runs_id_parameters_and_targets(two_steps):
    failed = two_steps.json("run", "--print=second", env={"PIPECTL_PARAM_WORD": "given"}, status=1)
    assert two_steps.statuses(command="resume", status=1) == {"first": "cached", "second": "failed"}
    two_steps.write("fixed", "")
    done = two_steps.json("resume", env={"PIPECTL_PARAM_WORD": "other"})
    assert (done["run"], done["values"], len(done["tasks"])) == (failed["run"], {"second": "given 1"}, 2)
    assert two_steps.read("firsts") == "given 1\n"
    assert "nothing to resume" in two_steps.cli("resume").stderr


@pytest.mark.parametrize(("file", "old", "new"), [("in", "1", "2"), ("pipeline.toml", "tee -a", "tee")])
def test_a_finished_task_is_repeated_if_what_it_used_has_changed(two_steps, file, old, new):
    two_steps.cli("run", status=1)
    two_steps.edit(file, old, new)
    assert resumed(two_steps) == {"first", "second"}


def test_an_older_run_keeps_its_own_results(two_steps):
    older = two_steps.json("run", "--word=older", "--print=second", status=1)["run"]
    two_steps.write("fixed", "")
    assert "resume" in two_steps.cli("run", "--word=newer").stderr
    assert "nothing to resume" in two_steps.cli("resume").stderr
    two_steps.cli("gc")
    assert two_steps.json("resume", "--run", older)["values"] == {"second": "older 1"}
    assert two_steps.read("firsts") == "older 1\nnewer 1\n"


def test_run_resumes_if_asked_to_and_the_parameters_are_the_same(two_steps):
    two_steps.cli("run", "--resume", status=1)
    assert two_steps.ran("--resume", status=1) == set()
    assert two_steps.ran("--resume", "--word=other", status=1) == {"first", "unrelated"}
    two_steps.write("fixed", "")
    assert two_steps.ran("--resume", "--word=other") == {"second"}
    assert two_steps.ran("--resume", "--word=other") == {"first", "second", "unrelated"}


def test_what_was_forced_or_set_is_so_still_and_is_done_once(project):
    project.spec("""
        defaults.cache = true
        [stages]
        given = { run = "echo 1", capture = "json" }
        done = { run = "echo ${{ stages.given.value }}" }
        gate = { run = "test -e fixed", after = ["done"] }
        not_yet = { run = "true", after = ["gate"] }
    """)
    fixed = project.write("fixed", "")
    project.cli("run")
    fixed.unlink()
    project.cli("run", "--force-all", "--set", "given=2", status=1)
    assert resumed(project) == {"gate", "not_yet"}


def test_a_forced_task_that_trusts_its_outputs_is_done_once(project):
    project.spec("""
        stages.download = { run = "touch big", outputs = ["big"], cache = "exists" }
        stages.gate = { run = "test -e fixed", after = ["download"] }
    """)
    project.cli("run", "-f", "download", status=1)
    assert resumed(project) == {"gate"}


def test_today_stays_that_day_in_a_called_pipeline_too(project):
    project.spec('stages.called.pipeline = "inner.toml"')
    project.write(
        "inner.toml",
        """
        params.day = { type = "date", default = "today" }
        stages.first.run = "echo ${{ params.day }} >> days"
        stages.second = { run = "test -e fixed; echo ${{ params.day }} >> days", after = ["first"] }
        """,
    )
    project.cli("run", env={"TZ": "WEST+12"}, status=1)
    assert resumed(project, env={"TZ": "EAST-13"}) == {"called/second"}
    assert len(set(project.read("days").split())) == 1


def test_a_called_pipelines_own_parameters_stay_as_they_were(project):
    project.spec('stages.called.pipeline = "inner.toml"')
    project.write("inner.toml", TWO_STEPS)
    project.write("in", "1")
    project.cli("run", env={"PIPECTL_PARAM_WORD": "given"}, status=1)
    assert resumed(project) == {"called/second"}


def test_secrets_are_given_again_and_only_values_that_held_one_are_made_again(project):
    project.spec("""
        params.token = { type = "string", secret = true }
        [stages]
        used_it = { run = "test -n ${{ params.token }}" }
        header = { run = "echo Bearer ${{ params.token }}", capture = "text" }
        unneeded = { run = "echo ${{ params.token }}", capture = "text" }
        done = { run = "test -n '${{ stages.header.value }}${{ stages.unneeded.value }}'" }
        fetch = { run = "test -e fixed; echo ${{ stages.header.value }} > sent", after = ["done"] }
    """)
    project.cli("run", "--token=first-secret", status=1)
    assert "token" in project.cli("resume", status=2).stderr
    assert resumed(project, "--token=second-secret") == {"header", "fetch"}
    assert project.read("sent") == "Bearer second-secret\n"


SET_UP = """
    pipeline.finally = ["stop"]
    edges = [{ from = "work", to = "alert", on = "failure" }]
    [stages]
    start = { run = "touch up" }
    prepare = { run = "test -e up", needs = ["start"] }
    work = { run = "test -e up; test -e fixed", needs = ["prepare"] }
    alert = { run = "true", cache = true }
    stop = { run = "rm -f up", needs = ["start"], cache = true }
    other = { run = "test ! -e break" }
"""


@pytest.mark.parametrize("prefix", ["", "each[1]/"])
def test_finally_handlers_and_what_finally_undid_run_anew(project, prefix):
    project.spec('stages.each = { foreach = [1], pipeline = "inner.toml" }' if prefix else SET_UP)
    project.write("inner.toml", SET_UP)
    project.cli("run", status=1)
    assert project.ran(command="resume", status=1) == {prefix + name for name in ("start", "alert", "stop")}
    assert resumed(project) == {prefix + name for name in ("start", "work", "stop")}


def test_a_set_up_that_no_unfinished_work_needs_is_not_repeated(project):
    project.spec(SET_UP)
    project.write("fixed", "")
    obstacle = project.write("break", "")
    project.cli("run", status=1)
    obstacle.unlink()
    assert resumed(project) == {"other", "stop"}


def test_the_finally_of_a_finished_pipeline_does_not_disturb_what_needs_it(project):
    project.spec("""
        stages.called.pipeline = "inner.toml"
        stages.send = { run = "true", needs = ["called"] }
        stages.gate = { run = "test -e fixed", after = ["send"] }
    """)
    project.write("inner.toml", 'pipeline.finally = ["tidy"]\nstages.work.run = "true"\nstages.tidy.run = "true"')
    project.cli("run", status=1)
    assert resumed(project) - {"called/tidy"} == {"gate"}


def test_items_that_take_their_turn_resume_where_they_stopped(project):
    project.spec("""
        [stages.each]
        foreach = [1, 2, 3, 4]
        max_parallel = 1
        run = "[[ ${{ item }} != 2 || -e fixed ]]; echo -n ${{ item }} >> done"
    """)
    project.cli("run", "--fail-fast", status=1)
    resumed(project)
    assert project.read("done") == "1234"


def test_it_works_after_the_project_has_moved(two_steps):
    two_steps.cli("run", status=1)
    two_steps.root = two_steps.root.rename(two_steps.root.with_name("moved"))
    assert resumed(two_steps) == {"second"}


def test_finished_calls_stay_finished_when_the_bad_one_before_them_is_dropped(project):
    project.spec('stages.a.call = "steps:a"')
    project.write(
        "steps.py",
        """
        from pipectl import call
        def send(address):
            assert address
            print(address, file=open("sent", "a"), flush=True)
        def a(): yield [call(send, address) for address in ("", "x", "y", "y")]
        """,
    )
    project.cli("run", status=1)
    project.edit("steps.py", '"", ', "")
    project.cli("resume")
    assert sorted(project.read("sent").split()) == ["x", "y", "y"]
