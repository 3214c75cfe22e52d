"""Generators, their calls and their futures."""

import textwrap

import pytest

COMMON = """
import os
from pipectl import Abort, call, report

def note(word):
    with open("events", "a") as file:
        print(word, file=file)
    assert not os.path.exists(f"break-{word}")
    return word
"""


@pytest.fixture
def generator(project):
    def write(code, keys=""):
        project.write("steps.py", COMMON + textwrap.dedent(code))
        project.spec(f'params.size = 3\n[stages.a]\ncall = "steps:a"\n{keys}')
        return project

    return write


def events(project):
    """Those since the last look."""
    words = project.read("events").split()
    project.write("events", "")
    return words


def test_futures_pass_whole_in_parts_and_inside_containers(generator):
    project = generator("""
        def table(): return {"key": [10, 20]}
        async def echo(*args, **named): return [args, named]
        def a():
            future = yield call(table)
            both = yield call(echo, [future["key"][1]], named={"deep": future})
            return {"result": both, "plain": 1}
    """)
    assert project.value("a") == {"result": [[[20]], {"named": {"deep": {"key": [10, 20]}}}], "plain": 1}


def test_after_orders_and_the_last_call_gives_the_value(generator):
    project = generator("""
        def slowly(word):
            import time
            time.sleep(0.2)
            note(word)
        def a():
            first = yield call(slowly, "first")
            yield call(note, "second").after(first)
    """)
    assert project.value("a", "-j2") == "second"
    assert events(project) == ["first", "second"]


def test_looking_into_a_future_fails_with_the_way_out(generator):
    project = generator("def a():\n    if (yield call(note, 'x')): pass")
    assert "pass it to another call" in project.json("run", status=1)["tasks"][0]["error"]


def test_equal_calls_run_once_only_in_a_cached_stage(generator):
    code = """
        def add(x, y): return note(x + y)
        def fibonacci(n):
            return n if n < 2 else (yield call(add, call(fibonacci, n - 1), call(fibonacci, n - 2)))
        def a(size): yield call(fibonacci, size)
    """
    project = generator(code)
    assert (project.value("a", "--size=5"), len(events(project))) == (5, 7)
    generator(code, "cache = true")
    assert (project.value("a", "--size=30"), len(events(project))) == (832040, 29)
    assert (project.value("a", "--size=31"), events(project)) == (1346269, ["1346269"])


def test_recursion_deeper_than_pythons(generator):
    project = generator("def a(size): return (yield call(a, size - 1)) if size else 'bottom'", "cache = true")
    assert project.value("a", "--size=1100") == "bottom"
    project.cli("plan", "--size=1100", "--check")


def test_only_the_calls_that_an_edit_reaches_run_again(generator):
    project = generator(
        """
        def first(): return note("first")
        def second(value): return note("second")
        def a(size):
            yield call(second, call(first))
            yield [call(note, number) for number in range(size)]
        """,
        "cache = true",
    )
    project.cli("run")
    events(project)
    assert {task["action"] for task in project.json("plan")["tasks"]} == {"cached"}
    project.edit("steps.py", 'note("second")', 'note("edited")')
    project.cli("run", "--size=4")
    assert sorted(events(project)) == ["3", "edited"]


def test_calls_have_the_stages_retries_and_timeout(generator):
    project = generator(
        """
        def flaky():
            note("try")
            assert len(open("events").readlines()) == 3
        def hopeless(): raise Abort("no use")
        def endless():
            import time
            time.sleep(60)
        def a(size): yield from [call(flaky), call(hopeless)] if size else [call(endless)]
        """,
        """retries = "${{ params.size }}"\nretry_delay = "1ms"\ntimeout = "${{ '1h' if params.size else '2s' }}\"""",
    )
    tasks = {task["name"]: (task["status"], task["attempts"]) for task in project.json("run", status=1)["tasks"]}
    assert (tasks["a/flaky"], tasks["a/hopeless"]) == (("ran", 3), ("failed", 1))
    assert "timed out" in project.cli("run", "--size=0", status=1, timeout=50).stderr


def test_the_calls_of_a_stage_with_outputs_start_over(generator):
    project = generator(
        """
        def append(path, word):
            with path.open("a") as file:
                file.write(note(word))
        def a(outputs, size):
            first = yield call(append, outputs[0], "x")
            yield call(append, outputs[0], str(size)).after(first)
        """,
        'outputs = ["out"]\ncache = true',
    )
    project.cli("run")
    project.cli("plan", "--check")
    obstacle = project.write("break-4", "")
    project.cli("run", "--size=4", status=1)
    assert project.read("out") == "x3"
    obstacle.unlink()
    project.cli("resume")
    assert (project.read("out"), events(project)) == ("x4", ["x", "3", "x", "4", "x", "4"])


def test_a_loop_of_pipelines_of_generators_resumes_at_the_call_that_failed(generator):
    project = generator("""
        def a(name, item):
            first = yield call(note, f"{name}{item}-first")
            second = yield call(deeper, f"{name}{item}", first)
            yield call(note, f"{name}{item}-last").after(second)
        def deeper(name, first): yield call(note, f"{name}-deep")
    """)
    project.write(
        "inner.toml",
        'pipeline.value = "${{ stages.a.value }}"\nparams.name = ""\nstages.a = { call = "steps:a", foreach = [1, 2] }',
    )
    project.spec("""
        pipeline.value = "${{ stages.each.value }}"
        stages.each = { foreach = ["x", "y"], pipeline = "inner.toml", params.name = "${{ item }}" }
    """)
    obstacle = project.write("break-y1-deep", "")
    statuses = project.statuses(status=1)
    assert (statuses["each[y]/a[1]/deeper/note"], statuses["each[y]/a[1]/note#2"]) == ("failed", "blocked")
    obstacle.unlink()
    events(project)
    assert project.json("resume")["value"] == [["x1-last", "x2-last"], ["y1-last", "y2-last"]]
    assert events(project) == ["y1-deep", "y1-last"]


def test_the_metrics_of_calls_count_for_their_stage(generator):
    project = generator(
        """
        def load(rows): report(rows=rows)
        def a(): yield [call(load, 1), call(load, 2)]
        """,
        'cache = true\n[stages.b]\nrun = "echo ${{ stages.a.metrics.rows }}"\ncapture = "json"',
    )
    assert [project.value("b") for _ in ("ran", "cached")] == [3, 3]
