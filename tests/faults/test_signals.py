"""Ctrl-C, SIGTERM, SIGHUP and kill -9."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

STEPS = """
    import contextlib, pathlib, subprocess
    @contextlib.contextmanager
    def connection():
        try: yield "open"
        finally: pathlib.Path("closed").touch()
    def idle(): return 1
    def slow_call(connection):
        try: subprocess.run(["./hold", "call"], check=True)
        finally: pathlib.Path("call tidied").touch()
"""
SPEC = """
    pipeline.finally = ["tidy"]
    stages.first.run = "echo first >> trail"
    stages.connection = { call = "steps:connection", store = false }
    stages.slow_call.call = "steps:slow_call"
    stages.later = { run = "echo later >> trail", needs = ["slow"] }
    stages.tidy.run = "echo ${{ run.status }} >> trail"
    [stages.slow]
    run = "trap 'touch \\"command tidied\\"' EXIT; echo half >> out; ./hold command; echo rest >> out"
    outputs = ["out"]
    needs = ["first"]
"""


@pytest.fixture
def busy_run(project):
    project.write("steps.py", STEPS)
    project.spec(SPEC)
    project.write("out", "mine\n")
    run = project.launch("run", "-j4", "--json")
    project.held("command"), project.held("call")
    return run


def let_go(project):
    project.release("command")
    project.release("call")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_ends_tasks_politely_and_runs_finally(project, busy_run, number):
    os.killpg(busy_run.pid, number)  # as a terminal does
    document = json.loads(project.finish(busy_run, 128 + number))
    assert document["status"] == "cancelled"
    statuses = {task["name"]: task["status"] for task in document["tasks"]}
    assert [statuses[name] for name in ("slow", "slow_call", "later", "tidy")] == ["cancelled"] * 3 + ["ran"]
    assert not project.processes()
    assert all(map(project.exists, ["command tidied", "call tidied", "closed"]))
    assert (project.read("out"), project.kept()) == ("mine\n", ["half\n"])
    let_go(project)
    assert project.json("resume")["run"] == document["run"]
    assert project.lines("trail") == ["first", "cancelled", "later", "succeeded"]


def test_after_kill_9_nothing_lives_on_and_nothing_finished_repeats(project, busy_run):
    os.killpg(busy_run.pid, signal.SIGKILL)
    busy_run.wait()
    assert project.json("status")["status"] == "crashed"
    project.wait_until_quiet()
    let_go(project)
    assert project.statuses(command="resume")["first"] == "cached"
    assert project.lines("trail") == ["first", "later", "succeeded"]
    assert (project.read("out"), project.kept()) == ("half\nrest\n", ["half\n", "mine\n"])


def test_after_kill_9_any_run_puts_the_previous_outputs_back(project, busy_run):
    busy_run.kill()
    project.wait_until_quiet()
    project.write("out", "repaired by hand\n")
    assert project.tasks(command="plan")["slow"]["action"] == "run"
    assert project.read("out") == "repaired by hand\n"
    project.write("other.toml", 'stages.read = { run = "cat out", inputs = ["out"], capture = "text" }')
    assert project.value("read", "other.toml") == "mine"
    assert project.kept() == ["repaired by hand\n"]
    assert "resume" in project.cli("run", "-t", "first").stderr


def test_a_crashed_project_recovers_in_a_copy_and_leaves_the_original_alone(project, busy_run):
    busy_run.kill()
    project.wait_until_quiet()
    let_go(project)
    copy = shutil.copytree(project.root, project.root.with_name("copy"))
    project.cli("resume", cwd=copy)
    assert ((copy / "out").read_text(), project.read("out")) == ("half\nrest\n", "half\n")


@pytest.mark.parametrize("command", [["gc"], ["gc", "--kept"], ["accept"]], ids=" ".join)
def test_tidying_after_a_crash_neither_loses_the_previous_output_nor_accepts_the_partial(project, command):
    project.spec('stages.a = { run = "echo half > out; ./hold a; false", outputs = ["out"], cache = true }')
    project.write("out", "mine\n")
    run = project.launch("run")
    project.held("a")
    run.kill()
    project.wait_until_quiet()
    project.cli(*command)
    project.release("a")
    project.cli("run", status=None)
    assert project.read("out") == "mine\n"


@pytest.mark.parametrize("in_place", ["true", "false"])
def test_a_killed_attempt_does_not_count_as_existing(project, in_place):
    project.spec(f"""
        [stages.a]
        run = "echo half > out; ./hold a; echo rest >> out"
        outputs = ["out"]
        cache = "exists"
        in_place = {in_place}
    """)
    run = project.launch("run")
    project.held("a")
    run.kill()
    project.wait_until_quiet()
    assert project.tasks(command="plan")["a"]["action"] == "run"
    project.release("a")
    assert project.ran() == {"a"}
    assert project.read("out") == "half\nrest\n"


def test_the_next_run_waits_for_a_crashed_runs_tasks(project):
    project.spec("""
        [stages.a]
        run = "trap './hold dying; echo late >> out; exit 1' TERM; ./hold a & wait; echo whole >> out"
        outputs = ["out"]
    """)
    crashed = project.launch("run")
    project.held("a")
    crashed.kill()
    dying = project.held("dying")
    project.release("a")
    resumed = project.launch("resume")
    project.until(lambda: "crashed run" in resumed.said() or not project.is_alive(dying))
    project.release("dying")
    project.finish(resumed)
    assert project.read("out") == "whole\n"


def test_tasks_end_with_pipectl_even_if_the_guardian_was_killed_earlier(project, busy_run):
    def guardians():
        children = psutil.Process(busy_run.pid).children()
        with suppress(psutil.NoSuchProcess):
            return [child for child in children if child.status() != "zombie" and "guardian" in child.cmdline()]
        return []

    (guardian,) = guardians()
    guardian.kill()
    project.until(lambda: set(guardians()) - {guardian}, seconds=10)
    assert project.json("status")["status"] == "running"
    busy_run.kill()
    project.wait_until_quiet()


def test_a_second_ctrl_c_ends_everything_and_skips_finally(project):
    project.spec("""
        pipeline.finally = ["tidy"]
        stages.tidy.run = "touch tidied"
        stages.a = { run = "trap './hold dying' TERM; echo half > out; ./hold a & wait", outputs = ["out"] }
    """)
    run = project.launch("run")
    project.held("a")
    run.send_signal(signal.SIGINT)
    project.held("dying")
    run.send_signal(signal.SIGINT)
    project.finish(run, 130)
    assert not (project.processes() or project.exists("out") or project.exists("tidied"))


def test_finally_outlasts_one_signal_but_not_two(project):
    project.spec("""
        pipeline.finally = ["one", "two", "three"]
        stages.a.run = "true"
        stages.one.run = "./hold one"
        stages.two.run = "./hold two"
        stages.three.run = "true"
    """)
    run = project.launch("run")
    project.held("one")
    run.send_signal(signal.SIGINT)
    project.release("one")
    project.held("two")
    run.send_signal(signal.SIGINT)
    project.finish(run, 130)
    assert project.statuses(command="status") == {"a": "ran", "one": "ran", "two": "cancelled", "three": "cancelled"}


def test_a_signal_reaches_loops_generators_called_pipelines_and_background_tasks(project):
    project.write("inner.toml", 'pipeline.finally = ["t"]\nstages.a.run = "./hold inner"\nstages.t.run = "touch t"')
    project.write(
        "steps.py",
        """
        import pipectl, subprocess
        def hold(): subprocess.run(["./hold", "call"], check=True); open("made", "w").write("whole")
        def generator():
            open("made", "w").write("half")
            yield pipectl.call(hold)
        """,
    )
    project.spec("""
        stages.loop = { run = "./hold loop", foreach = "${{ range(30) }}", max_parallel = 2 }
        stages.inner.pipeline = "inner.toml"
        stages.generator = { call = "steps:generator", outputs = ["made"] }
        stages.background = { run = "./hold background", wait = false }
    """)
    names = ["loop", "inner", "call", "background"]
    run = project.launch("run", "-j8")
    for name in names:
        project.held(name)
    run.send_signal(signal.SIGTERM)
    project.finish(run, 143)
    assert project.exists("t") and not project.exists("made") and not project.processes()
    assert "failed" not in project.statuses(command="status").values()
    for name in names:
        project.release(name)
    project.cli("resume")
    assert project.read("made") == "whole"


def test_under_nohup_a_hangup_is_ignored(project):
    project.spec('stages.a.run = "./hold a"')
    project.wrap("nohup")
    run = project.launch("run", stdin=subprocess.DEVNULL)
    project.held("a")
    run.send_signal(signal.SIGHUP)
    project.release("a")
    project.finish(run)


def test_a_parent_that_ignores_sigchld_does_not_hide_a_failure(project):
    project.spec('stages.good.run = "true"\nstages.bad.run = "exit 3"')
    tasks = project.tasks(status=1, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert (tasks["good"]["error"], tasks["bad"]["error"]) == (None, "the command exited with status 3")


def test_a_signal_ends_a_shared_value_that_will_not_close(project):
    project.write(
        "steps.py",
        """
        import contextlib, subprocess
        @contextlib.contextmanager
        def connection():
            yield 1
            subprocess.run(["./hold", "closing"])
        def uses(connection): pass
        """,
    )
    project.spec('pipeline.modules = ["steps"]\nstages.connection.store = false')
    run = project.launch("run")
    project.held("closing")
    run.send_signal(signal.SIGTERM)
    project.until(lambda: run.poll() is not None, seconds=30)
    project.finish(run, 143)
    assert not project.processes()


def test_a_signal_does_not_wait_for_a_huge_input_to_be_read(project):
    project.spec('stages.a = { run = "true", inputs = ["huge"], cache = true }')
    with open(project.root / "huge", "wb") as sparse:
        sparse.truncate(1 << 40)
    run = project.launch("run")
    project.until(run.said)
    run.send_signal(signal.SIGINT)
    try:
        project.finish(run, 130)
    finally:
        os.unlink(project.root / "huge")


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a second file system")
def test_state_on_another_file_system(project):
    project.spec("""
        stages.a = { run = "echo made > d/out; ./hold a", outputs = ["d/out"] }
        stages.b = { run = "ls -A d", inputs = ["d"], capture = "text" }
    """)
    project.write("d/out", "mine\n")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        run = project.launch("run", "--state-dir", state, "--print", "b")
        project.held("a")
        run.kill()
        project.wait_until_quiet()
        project.release("a")
        assert project.cli("resume", "--state-dir", state).stdout == "out\n"
        assert sorted(path.read_text() for path in Path(state).glob("kept/**/out")) == ["made\n", "mine\n"]
