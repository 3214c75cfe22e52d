"""Retries, timeouts, Abort, and workers that die."""

import os
import signal

import pytest


def test_the_wait_doubles_and_the_last_error_counts(project):
    project.spec("stages.a = { run = 'exit ${{ task.attempt }}', retries = 3, retry_delay = '10ms' }")
    said = project.cli("run", status=1).stderr
    for expected in ("attempt 2 of 4 in 0.01s", "attempt 3 of 4 in 0.02s", "attempt 4 of 4 in 0.04s"):
        assert expected in said
    assert "exit 4" in said
    task = project.tasks(command="status")["a"]
    assert (task["attempts"], task["error"]) == (4, "the command exited with status 4")


def test_waiting_to_retry_holds_no_slot_or_resource_and_ends_at_a_signal(project):
    project.spec("""
        resources.gpu = 1
        stages.a = { run = "false", retries = 1, retry_delay = "1h", priority = 1, resources.gpu = 1 }
        stages.b = { run = "echo done > b", resources.gpu = 1 }
    """)
    run = project.launch("run", "-j1")
    project.until(lambda: " ran  b" in run.said())
    run.send_signal(signal.SIGINT)
    project.finish(run, 130)
    assert "in 300s" in run.said()
    assert project.statuses(command="status") == {"a": "cancelled", "b": "ran"}


def test_each_attempt_starts_without_outputs_or_metrics(project):
    project.spec("""
        [stages.a]
        run = '''
        test ! -e file; test -z "$(ls folder)"
        echo ${{ task.attempt }} | tee file folder/${{ task.attempt }}
        echo try${{ task.attempt }}=1 >> "$PIPECTL_REPORT"
        test ${{ task.attempt }} = 3
        '''
        outputs = ["file", "folder/"]
        retries = 2
        retry_delay = "1ms"
    """)
    project.write("file", "mine\n")
    assert project.tasks()["a"]["metrics"] == {"try3": 1}
    assert (project.read("file"), os.listdir(project.root / "folder")) == ("3\n", ["3"])
    assert project.kept() == ["1\n", "1\n", "2\n", "2\n", "mine\n"]


def test_resume_gives_a_task_its_retries_again(project):
    project.spec("stages.a = { run = 'echo >> n; test $(wc -l < n) = 4', retries = 1, retry_delay = '1ms' }")
    project.cli("run", status=1)
    assert project.tasks(command="resume")["a"]["attempts"] == 2


def test_abort_is_not_retried(project):
    project.write(
        "steps.py",
        """
        import pipectl
        class Refused(pipectl.Abort): pass
        def plain(): raise pipectl.Abort("bad password")
        async def awaited(): raise Refused("bad password")
        def generator(): yield pipectl.call(plain)
        def ordinary(): raise ValueError("bad password")
        """,
    )
    project.spec("""
        pipeline.modules = ["steps"]
        defaults = { retries = 2, retry_delay = "1ms" }
    """)
    tasks = project.tasks(status=1)
    attempts = {name: task["attempts"] for name, task in tasks.items() if "bad password" in (task["error"] or "")}
    assert attempts.items() >= {"plain": 1, "awaited": 1, "generator/plain": 1, "ordinary": 3}.items()


def test_timeouts_end_commands_and_calls_and_nothing_else(project):
    project.write(
        "steps.py",
        """
        import asyncio, re, subprocess, time
        def sleeps(): time.sleep(600)
        async def awaits(): await asyncio.sleep(600)
        def starts_child(): subprocess.run(["sleep", "600"])
        def bystander(): subprocess.run(["./hold", "bystander"], check=True)
        """,
    )
    project.spec("""
        pipeline.modules = ["steps"]
        defaults.timeout = "500ms"
        stages.command.run = "sleep 600 | cat"
        stages.exits_well.run = "trap 'exit 0' TERM; sleep 600 & wait"
        stages.stopped.run = "kill -STOP $$"
        stages.bystander.timeout = "1h"
        [stages.release]
        run = "touch bystander.go # ${{ stages.command.status }} ${{ stages.sleeps.status }}"
        timeout = "1h"
    """)
    errors = {name: task["error"] for name, task in project.tasks("-j8", status=1).items()}
    assert (errors.pop("bystander"), errors.pop("release")) == (None, None)
    assert len(errors) == 6 and set(errors.values()) == {"it timed out after 0.5s"}
    assert not project.processes()


def test_what_ignores_sigterm_is_killed(project):
    project.write(
        "steps.py",
        """
        import signal, subprocess, time
        def deaf():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            subprocess.run(["./hold", "call"])
        def swallows():
            try: subprocess.run(["./hold", "swallows"], check=True); time.sleep(600)
            except BaseException: return "fine"
        """,
    )
    project.spec("""
        stages.call.call = "steps:deaf"
        stages.swallows.call = "steps:swallows"
        stages.command.run = "trap '' TERM; ./hold command"
        stages.fails.run = "./hold fails; false"
    """)
    run = project.launch("run", "-j4", "--fail-fast")
    project.held("call"), project.held("command"), project.held("swallows")
    project.release("fails")
    project.finish(run, 1)
    assert sorted(project.statuses(command="status").values()) == ["cancelled"] * 3 + ["failed"]
    assert not project.processes()


def test_a_timeout_is_per_attempt_and_is_retried(project):
    project.spec("""
        [stages.a]
        run = "echo ${{ task.attempt }} > out; test ${{ task.attempt }} != 1 || sleep 600"
        outputs = ["out"]
        timeout = "${{ '300ms' if task.attempt == 1 else '1h' }}"
        retries = 1
        retry_delay = "1ms"
    """)
    assert project.tasks()["a"]["attempts"] == 2
    assert project.read("out") == "2\n"


def test_a_timeout_cuts_a_flood_short(project):
    project.spec('stages.a = { run = "yes", timeout = "200ms" }')
    assert "timed out" in project.tasks("-q", status=1)["a"]["error"]


def test_a_commands_background_writer_is_ended_before_its_output_is_read(project):
    project.spec("""
        [stages.a]
        run = "touch out; (while :; do echo more >> out; sleep 0.01; done) &"
        outputs = ["out"]
        cache = true
    """)
    project.cli("run")
    assert not project.processes()
    assert project.statuses() == {"a": "cached"}


def test_a_calls_leftover_child_and_thread_do_not_outlive_the_run(project):
    project.write(
        "steps.py",
        """
        import subprocess, threading, time
        def a():
            subprocess.Popen(["sleep", "600"])
            threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
        """,
    )
    project.spec('stages.a.call = "steps:a"')
    project.cli("run")
    assert not project.processes()


DEATHS = {
    "os._exit(0)": "exited with status 0",
    "sys.exit(3)": "3",
    "ctypes.string_at(0)": "SIGSEGV",
    "os.abort()": "SIGABRT",
    "os.kill(os.getpid(), 9)": "SIGKILL",
    "os.kill(os.getpid(), 15); time.sleep(600)": "SIGTERM",
    "os.execvp('true', ['true'])": "exited",
    "os.closerange(0, 100)": "worker",
    "raise KeyboardInterrupt": "KeyboardInterrupt",
    "bytearray(1 << 60)": "MemoryError",
}


@pytest.mark.parametrize("death", DEATHS)
def test_a_death_among_quick_calls_is_pinned_on_its_item(project, death):
    project.write("steps.py", f"import ctypes, os, sys, time\ndef a(item):\n if item == 150: {death}\n return item")
    project.spec('stages.a = { call = "steps:a", foreach = "${{ range(300) }}", cache = true }')
    tasks = project.tasks(status=1, **project.ulimit(core=0))
    assert [name for name, task in tasks.items() if (task["status"], task["attempts"]) != ("ran", 1)] == ["a[150]"]
    assert DEATHS[death] in tasks["a[150]"]["error"]


def test_a_killed_worker_takes_its_command_along_and_the_task_is_retried(project):
    project.spec("""
        [stages.a]
        run = "echo $PPID > worker; echo half > out; test ${{ task.attempt }} = 2 || ./hold a; echo rest >> out"
        outputs = ["out"]
        retries = 1
        retry_delay = "1ms"
    """)
    run = project.launch("run")
    project.held("a")
    os.kill(int(project.read("worker")), signal.SIGKILL)
    project.finish(run)
    assert "SIGKILL" in run.said()
    assert project.read("out") == "half\nrest\n"
    assert not project.processes()


def test_an_idle_worker_that_was_killed_fails_no_task(project):
    project.write("steps.py", "import os\ndef first(): return os.getpid()\ndef last(): return 1")
    project.spec("""
        stages.first.call = "steps:first"
        stages.pause.run = "echo ${{ stages.first.value }} > worker; ./hold pause"
        stages.last = { call = "steps:last", needs = ["pause"] }
    """)
    run = project.launch("run")
    project.held("pause")
    os.kill(worker := int(project.read("worker")), signal.SIGKILL)
    project.until(lambda: not project.is_alive(worker))
    project.release("pause")
    project.finish(run)


def test_a_module_that_dies_on_import_fails_each_task_once(project):
    project.write("steps.py", "import os\nos._exit(7)\ndef a(item): pass")
    project.spec('stages.a = { call = "steps:a", foreach = [1, 2, 3] }')
    assert [task["error"] for task in project.tasks(status=1).values()] == ["its worker exited with status 7"] * 3


def test_a_task_that_wrecks_its_process_does_not_fail_the_next(project):
    project.write(
        "steps.py",
        """
        import os, sys
        def wreck():
            os.mkdir("gone"); os.chdir("gone"); os.rmdir("../gone")
            sys.stdout.close(); os.close(1); os.close(2)
        def prints(wreck): print("still heard"); return os.path.exists("steps.py")
        """,
    )
    project.spec('pipeline.modules = ["steps"]')
    done = project.cli("run", "-j1", "--print", "prints")
    assert done.stdout == "true\n" and "still heard" in done.stderr


def test_a_childs_output_does_not_garble_the_workers_replies(project):
    project.write(
        "steps.py",
        """
        import subprocess
        def noisy(item):
            if item == 0: subprocess.Popen(["yes"])
            return str(item % 10) * 15_000
        def check(noisy): return noisy == [str(item % 10) * 15_000 for item in range(40)]
        """,
    )
    project.spec('pipeline.modules = ["steps"]\nstages.noisy.foreach = "${{ range(40) }}"')
    assert project.value("check", "-q", "-j1") is True


def test_a_task_that_signals_its_own_group_harms_no_other(project):
    project.write("steps.py", "import os\ndef a(): os.killpg(0, 9)")
    project.spec("""
        stages.call.call = "steps:a"
        stages.command.run = "kill 0"
        stages.bystander.run = "./hold bystander"
        stages.release.run = "touch bystander.go # ${{ stages.call.status }} ${{ stages.command.status }}"
    """)
    assert project.ran("-j3", status=1) == {"bystander", "release"}


def test_a_process_pool_ends_with_its_task(project):
    project.write(
        "steps.py",
        """
        import multiprocessing, subprocess
        def hold(name): subprocess.run(["./hold", name])
        def a(item):
            with multiprocessing.get_context(item).Pool(1) as pool: pool.map(hold, [item])
        """,
    )
    project.spec('stages.a = { call = "steps:a", foreach = ["fork", "spawn"] }')
    run = project.launch("run", "-j2")
    project.held("fork"), project.held("spawn")
    run.send_signal(signal.SIGINT)
    project.finish(run, 130)
    assert not project.processes()


def test_what_cannot_start_fails_its_own_task(project):
    project.write("steps.py", "def a(): pass")
    project.write("broken", "#!/bin/sh\necho no interpreter here >&2; exit 4").chmod(0o755)
    project.spec("""
        stages.gone = { call = "steps:a", python = "./no-such-python" }
        stages.broken = { call = "steps:a", python = "./broken" }
        stages.program.run = ["no-such-program"]
        stages.folder = { run = "true", cwd = "no-such-folder" }
        stages.fine.call = "steps:a"
    """)
    errors = {name: task["error"] for name, task in project.tasks(status=1).items()}
    assert errors["fine"] is None and "status 4" in errors["broken"]
    assert all("no-such-" in errors[name] for name in ("gone", "program", "folder"))
    assert "no interpreter here" in project.cli("logs", "pipeline.toml", "broken").stdout


def test_a_retry_keeps_its_place_in_a_loop_that_runs_in_order(project):
    project.spec("""
        [stages.a]
        run = "echo ${{ item }} >> trail; test ${{ item }}${{ task.attempt }} != 11"
        foreach = [1, 2]
        max_parallel = 1
        retries = 1
        retry_delay = "50ms"
    """)
    project.cli("run")
    assert project.lines("trail") == ["1", "1", "2"]
