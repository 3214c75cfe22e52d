"""A warm worker gives each call what a process of its own would."""

import os

import pytest

LEFT_RUNNING = {
    "process": "subprocess.Popen(['sh', '-c', 'while test ! -e second; do sleep 0.01; done; echo late >> out'])",
    "thread": "threading.Thread(target=write_late).start()",
    "coroutine": "asyncio.ensure_future(write_later())",
}


@pytest.mark.parametrize("kind", LEFT_RUNNING)
def test_what_a_failed_call_left_running_cannot_write_into_the_retry(project, kind):
    project.write(
        "steps.py",
        f"""
        import asyncio, os, subprocess, threading, time
        def append(text):
            with open("out", "a") as file: file.write(text)
        def write_late():
            while not os.path.exists("second"): time.sleep(0.01)
            append("late")
        async def write_later():
            while not os.path.exists("second"): await asyncio.sleep(0.01)
            append("late")
        async def a(attempt):
            if attempt == 1:
                {LEFT_RUNNING[kind]}
                raise ValueError("flaky")
            open("second", "w").close()
            await asyncio.sleep(0.2)
            append("good")
        """,
    )
    project.spec("""
        [stages.a]
        call = "steps:a"
        args.attempt = "${{ task.attempt }}"
        outputs = ["out"]
        retries = 1
        retry_delay = "10ms"
    """)
    assert "ValueError: flaky" in project.cli("run").stderr
    assert project.read("out") == "good"


def test_a_pool_ends_without_a_traceback(project):
    project.write(
        "steps.py",
        """
        import multiprocessing, time
        def a():
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,))
            child.start(); time.sleep(0.1); child.terminate(); child.join()
            return child.exitcode
        """,
    )
    project.spec('stages.a.call = "steps:a"')
    done = project.cli("run", "--print", "a")
    assert (done.stdout, "Traceback" in done.stderr) == ("-15\n", False)


def test_what_c_code_prints_is_in_the_tasks_log(project):
    project.write("steps.py", "import ctypes\ndef a(): ctypes.CDLL(None).puts(b'from C')")
    project.spec('stages.a.call = "steps:a"')
    project.cli("run")
    assert "from C" in project.cli("logs", "pipeline.toml", "a").stdout


def test_a_python_child_does_not_run_stale_bytecode(project):
    library = project.write("lib.py", "V = 1\n")
    project.write(
        "steps.py",
        """
        import lib, multiprocessing
        def v(): return lib.V
        def a():
            with multiprocessing.get_context("spawn").Pool(1) as pool: return pool.apply(v)
        """,
    )
    project.spec('stages.a = { call = "steps:a", cache = true }')
    assert project.value("a") == 1
    before = library.stat()
    project.write("lib.py", "V = 2\n")
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.value("a") == 2


def test_a_time_with_a_zone_can_be_printed(project):
    project.write(
        "steps.py",
        "import datetime, zoneinfo\ndef a(): return datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo('UTC'))",
    )
    project.spec('stages.a.call = "steps:a"')
    assert project.value("a") == "2020-01-01T00:00:00+00:00"


def test_one_list_twice_is_not_the_same_result_as_two_equal_lists(project):
    project.write("steps.py", "def a(): return [[1]] * 2\ndef b(a): a[0].append(2); return a")
    project.spec('defaults.cache = true\npipeline.modules = ["steps"]')
    assert project.value("b") == [[1, 2], [1, 2]]
    project.edit("steps.py", "[[1]] * 2", "[[1], [1]]")
    assert project.value("b") == [[1, 2], [1]]


LEFT_OPEN = {
    "in a global": "HELD.append(file := open(out, 'w')); file.write('whole')",
    "in a cycle": "cycle = [open(out, 'w')]; cycle.append(cycle); cycle[0].write('whole')",
    "compressed": "HELD.append(file := gzip.open(out, 'wt')); file.write('whole')",
}


@pytest.mark.parametrize("output", ["out/file", "out/"])
@pytest.mark.parametrize("how", LEFT_OPEN)
def test_an_output_that_a_call_leaves_open_is_whole(project, how, output):
    project.write("steps.py", f"import gzip\nHELD = []\ndef write(out='out/file'):\n    {LEFT_OPEN[how]}\n")
    project.spec(f"""
        stages.write = {{ call = "steps:write", outputs = ["{output}"], cache = true }}
        stages.read = {{ run = "gzip -dcf < out/file", inputs = ["out/file"], capture = "text" }}
    """)
    assert project.value("read") == "whole"
    assert project.ran() == {"read"}


def test_an_output_that_a_shared_value_holds_is_flushed_and_stays_open(project):
    project.write(
        "steps.py",
        """
        def journal(): return open("journal.txt", "a")
        def write(journal): journal.write("whole")
        def check(journal, write): return [open("journal.txt").read(), journal.closed]
        """,
    )
    project.spec("""
        stages.journal = { call = "steps:journal", store = false }
        stages.write = { call = "steps:write", outputs = ["journal.txt"], in_place = true }
        stages.check.call = "steps:check"
    """)
    assert project.value("check", "-j1") == ["whole", False]


@pytest.mark.parametrize(
    "set_up",
    [
        "logging.basicConfig(filename=log, format='%(message)s', level=logging.WARNING)",
        "logging.getLogger('steps').addHandler(logging.FileHandler(log))",
    ],
)
def test_each_call_logs_to_the_file_that_it_chose(project, set_up):
    project.write(
        "steps.py",
        f"""
        import logging
        def work(item, log):
            {set_up}
            logging.getLogger("steps").warning(item)
        def later(work): logging.getLogger("steps").info("for my own log")
        """,
    )
    project.spec("""
        stages.work = { call = "steps:work", foreach = ["a", "b"], outputs.log = "${{ item }}.log" }
        stages.later.call = "steps:later"
    """)
    assert "later | INFO:steps:for my own log" in project.cli("run", "-j1").stderr
    assert (project.read("a.log"), project.read("b.log")) == ("a\n", "b\n")


def test_logging_that_a_module_sets_up_on_import_lasts(project):
    project.write(
        "steps.py",
        """
        import logging
        logging.basicConfig(filename="all.log", format="%(message)s")
        def work(item): logging.warning(item)
        """,
    )
    project.spec('stages.work = { call = "steps:work", foreach = ["a", "b"] }')
    project.cli("run", "-j1")
    assert project.read("all.log") == "a\nb\n"


@pytest.mark.parametrize("cache", ["true", '"exists"'])
def test_an_object_is_printed_with_the_computed_path_of_its_maker(project, cache):
    project.write("v2/shapes.py", "from dataclasses import dataclass\n@dataclass\nclass Box:\n    side: int\n")
    project.write("steps.py", "def box():\n    import shapes\n    open('out', 'w').close()\n    return shapes.Box(3)\n")
    project.spec(f"""
        params.version = 2
        [stages.box]
        call = "steps:box"
        env.PYTHONPATH = "v${{{{ params.version }}}}"
        outputs = ["out"]
        cache = {cache}
    """)
    assert [project.value("box"), project.value("box")] == [{"side": 3}] * 2
