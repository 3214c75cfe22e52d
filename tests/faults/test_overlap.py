"""Runs of one project at the same time."""

import json
import signal

import pytest

HELD = """
    params.v = "one"
    [stages.a]
    run = "echo ${{ params.v }} | tee -a trail > out; ./hold ${{ params.v }}; test ! -e broken || { rm broken; false; }"
    outputs = ["out"]
    cache = true
"""


def start_two(project, *second_args):
    """The first run is inside its task, and the second has said that it waits for that run."""
    first = project.launch("run", "--json")
    project.held("one")
    first_id = project.json("status")["run"]
    second = project.launch("run", "--json", *second_args)
    project.until(lambda: f"waiting for run {first_id}" in second.said() or second.poll() is not None)
    assert second.poll() is None, second.said()
    return first, second


def status_of(printed):
    return json.loads(printed)["tasks"][0]["status"]


def test_the_second_run_waits_and_reuses_the_result(project):
    project.spec(HELD)
    first, second = start_two(project)
    project.release("one")
    assert [status_of(project.finish(run)) for run in (first, second)] == ["ran", "cached"]
    assert project.lines("trail") == ["one"]


@pytest.mark.parametrize("end", ["fails", "SIGINT", "SIGKILL"])
def test_the_second_run_takes_over(project, end):
    project.spec(HELD)
    first, second = start_two(project)
    if end == "fails":
        project.write("broken", "")
    else:
        first.send_signal(signal.Signals[end])
        project.until(lambda: len(project.lines("trail")) == 2)
    project.release("one")
    assert status_of(project.finish(second)) == "ran"
    assert (project.read("out"), project.kept()) == ("one\n", ["one\n"])


def test_a_waiting_run_can_be_cancelled_and_leaves_the_output_alone(project):
    project.spec(HELD)
    first, second = start_two(project)
    second.send_signal(signal.SIGINT)
    assert status_of(project.finish(second, 130)) == "cancelled"
    project.release("one")
    project.finish(first)
    assert (project.read("out"), project.kept()) == ("one\n", [])


@pytest.mark.parametrize("args", [["-p", "v=two"], ["other.toml", "-p", "v=two"]], ids=["parameters", "spec"])
def test_one_output_has_one_writer(project, args):
    project.spec(HELD)
    project.write("other.toml", HELD)
    first, second = start_two(project, *args)
    assert project.lines("trail") == ["one"]
    project.release("one"), project.release("two")
    project.finish(first), project.finish(second)
    assert (project.read("out"), project.kept()) == ("two\n", [])


@pytest.mark.parametrize(
    "reader",
    [
        'run = "cat out", inputs = ["out"]',
        'run = "cat out", inputs = ["ou*"]',
        'run = "cat out", inputs = ["."]',
        "run = \"echo ${{ read('out')[-1] }}\"",
        "run = \"cat ${{ glob('ou*') }}\"",
    ],
)
def test_no_task_of_another_run_sees_a_partial_output(project, reader):
    project.spec('stages.a = { run = "echo half > out; ./hold one; echo whole > out", outputs = ["out"] }')
    project.write("other.toml", f'stages.b = {{ {reader}, capture = "text" }}')
    first, second = start_two(project, "other.toml", "--print", "b")
    project.release("one")
    project.finish(first)
    assert json.loads(project.finish(second))["values"] == {"b": "whole"}


def test_waiting_takes_no_job_slot(project):
    project.spec(HELD + 'priority = 1\n[stages.b]\nrun = "echo b > b"\nmanual = true')
    first, second = start_two(project, "-j1", "-t", "a", "-t", "b")
    project.until(lambda: project.exists("b"), seconds=20)
    project.release("one")
    project.finish(first), project.finish(second)


@pytest.mark.parametrize(
    "reader", ['run = "cat out > seen", inputs = ["out"]', 'run = "cat ${{ stages.a.outputs }} > seen"']
)
@pytest.mark.parametrize("made_now", [True, False], ids=["ran", "cached"])
def test_a_task_does_not_read_what_another_run_replaced(project, reader, made_now):
    project.spec(f"""
        params.v = "one"
        stages.a = {{ run = "echo ${{{{ params.v }}}} > out", outputs = ["out"], cache = true }}
        stages.pause = {{ run = "./hold pause", needs = ["a"] }}
        stages.b = {{ {reader}, needs = ["pause"] }}
    """)
    if not made_now:
        project.cli("run", "-t", "a")
    first = project.launch("run")
    project.held("pause")
    other = project.json("run", "-t", "a", "-p", "v=two")["run"]
    project.release("pause")
    project.finish(first, 1)
    assert other in first.said() and not project.exists("seen")


def test_a_writer_waits_for_a_reader(project):
    project.spec("""
        params.v = "one"
        stages.a = { run = "echo ${{ params.v }} > out", outputs = ["out"], cache = true }
        stages.b = { run = "./hold one; cat out > seen", inputs = ["out"] }
    """)
    first, second = start_two(project, "-t", "a", "-p", "v=two")
    project.release("one")
    project.finish(first), project.finish(second)
    assert (project.read("seen"), project.read("out")) == ("one\n", "two\n")


def test_generators_that_each_need_the_others_output_do_not_deadlock(project):
    project.write(
        "steps.py",
        """
        import pipectl, subprocess
        def write(out, name): subprocess.run(["./hold", name]); out.write_text(name)
        def generator(out, name): yield pipectl.call(write, out, name)
        """,
    )
    for name, other in ("xy", "yx"):
        project.write(
            f"{name}.toml",
            f"""
            stages.a = {{ call = "steps:generator", args.name = "{name}", outputs.out = "{name}.txt" }}
            stages.b = {{ run = "echo {name} > {other}.txt", outputs = ["{other}.txt"], after = ["a"] }}
            """,
        )
    runs = [project.launch("run", f"{name}.toml", "-j1") for name in "xy"]
    project.held("x"), project.held("y")
    project.release("x"), project.release("y")
    for run in runs:
        project.finish(run)


def test_a_crowd_on_fresh_state_does_each_task_once(project):
    project.write(
        "steps.py",
        """
        import pipectl
        def note(name):
            with open("trail", "a") as trail: print(name, file=trail)
            return 1
        def calls(item): return note(f"call {item}")
        def generator():
            for number in range(20): yield pipectl.call(note, f"generated {number}")
        """,
    )
    project.spec("""
        defaults.cache = true
        pipeline.value = "${{ [sum(stages.calls.value), stages.join.value] }}"
        stages.calls = { call = "steps:calls", foreach = "${{ range(200) }}" }
        stages.generator.call = "steps:generator"
        stages.join = { run = "echo join >> trail; cat out/* | wc -l", inputs = ["out/*"], capture = "json" }
        [stages.files]
        run = "echo file ${{ item }} | tee -a trail > ${{ outputs }}"
        foreach = "${{ range(40) }}"
        outputs = ["out/${{ item }}"]
    """)
    runs = [project.launch("run") for _ in range(4)]
    assert [json.loads(project.finish(run)) for run in runs] == [[200, 40]] * 4
    assert len(project.lines("trail")) == len(set(project.lines("trail"))) == 261
    assert project.kept() == []


def test_one_run_is_resumed_by_one_process(project):
    project.spec('stages.a.run = "test -e fixed; echo a >> trail; ./hold a"')
    run_id = project.json("run", status=1)["run"]
    project.write("fixed", "")
    runs = [project.launch("resume", "--run", run_id) for _ in range(3)]
    project.until(lambda: sum(run.poll() == 2 for run in runs) == 2)
    project.release("a")
    assert sorted(run.wait(60) for run in runs) == [0, 2, 2]
    assert project.lines("trail") == ["a"]


@pytest.mark.parametrize("command", [["gc", "--kept"], ["plan"], ["accept"], ["resume"]], ids=" ".join)
def test_other_commands_do_not_disturb_a_live_run(project, command):
    project.spec(HELD)
    project.write("out", "mine\n")
    project.write("broken", "")
    run = project.launch("run")
    project.held("one")
    project.cli(*command, status=None)
    project.release("one")
    project.finish(run, 1)
    assert project.read("out") == "mine\n"
    assert project.ran() == {"a"}


def test_a_task_may_run_pipectl_on_the_same_state(project):
    project.write("other.toml", 'stages.b = { run = "echo b > b", outputs = ["b"], cache = true }')
    project.spec(f'stages.a.run = ["{project.command[0]}", "run", "other.toml"]')
    project.cli("run")
    assert project.statuses("other.toml") == {"b": "cached"}


@pytest.mark.parametrize("end", ["SIGINT", "SIGKILL"])
def test_an_unfinished_output_that_looks_right_is_not_taken_for_a_result(project, end):
    project.spec("""
        params.v = "one"
        stages.a = { run = "echo ${{ params.v }} > out; ./hold ${{ params.v }}", outputs = ["out"], cache = true }
        stages.b = { run = "cat out", inputs = ["out"], capture = "text" }
    """)
    project.release("one"), project.release("two")
    project.cli("run"), project.cli("run", "-p", "v=two")
    for name in ("one.go", "one.held"):
        (project.root / name).unlink()
    first, second = start_two(project, "--print", "b")
    first.send_signal(signal.Signals[end])
    project.until(lambda: first.poll() is not None)
    project.release("one")
    assert json.loads(project.finish(second))["values"] == {"b": "one"}


def test_a_result_that_another_run_made_meanwhile_is_reused(project):
    project.spec("""
        params.v = "one"
        defaults.cache = true
        stages.a = { run = "./hold ${{ params.v }}; touch ${{ outputs }}", outputs = ["${{ params.v }}.out"] }
        stages.b = { run = "echo b >> trail", after = ["a"] }
    """)
    slow = project.launch("run")
    project.held("one")
    project.release("two")
    project.cli("run", "-p", "v=two")
    project.release("one")
    project.finish(slow)
    assert project.lines("trail") == ["b"]
