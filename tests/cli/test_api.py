"""`pipectl.run`, called by real scripts."""

import signal
import sys

import pytest

STEPS = """
    import dataclasses

    @dataclasses.dataclass
    class Point:
        x: int

    def point(x):
        return Point(x)

    def double(point):
        return 2 * point.x
"""
SPEC = """
    pipeline = { value = "${{ stages.double.value }}", modules = ["steps"] }
    params.x = 1
    defaults.cache = true
"""


@pytest.fixture
def python(project):
    """Runs a script from a folder above the spec's, and gives the lines that it printed."""
    project.write("work/steps.py", STEPS)
    project.write("work/pipeline.toml", SPEC)
    project.command = [sys.executable]

    def run(script, **options):
        project.write("main.py", script)
        return project.cli("main.py", **options).stdout.splitlines()

    return run


def test_values_and_tasks(python):
    assert python("""
        import pathlib, pipectl
        for _ in range(2):
            result = pipectl.run(pathlib.Path("work"), params={"x": 21}, jobs=1)
            print(result.ok, result.value, result["point"], result.tasks["double"].status)
        print(result)
    """) == [
        "True 42 Point(x=21) ran",
        "True 42 Point(x=21) cached",
        "<pipectl.Result pipeline succeeded: 2 cached>",
    ]


def test_targets(python):
    assert python("""
        import pipectl
        result = pipectl.run("work", targets="point", modules=None)
        print(list(result.tasks), result.value)
        try:
            result["piont"]
        except KeyError as error:
            print(error.args[0])
    """) == ["['point'] None", "no stage `piont` was part of this run; did you mean `point`?"]


def test_a_failure_is_a_result(python, project):
    project.edit("work/steps.py", "2 * point.x", "1 / 0")
    first, second = python("""
        import pipectl
        result = pipectl.run("work")
        print(bool(result), result.value, result["point"], [task.name for task in result.failures])
        try:
            result["double"]
        except KeyError as error:
            print(error)
    """)
    assert first == "False None Point(x=1) ['double']"
    assert "failed: ZeroDivisionError" in second


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("'work', params={'x': 'many'}", "parameter `x`"),
        ("'work', params={'y': 1}", "no parameter `y`"),
        ("'work', jobs=0", "at least 1"),
        ("'work', modules=[sys]", "no source file"),
        ("'work', modules=[print]", "modules or their names"),
        ("'missing.toml'", "missing.toml"),
    ],
)
def test_bad_arguments_raise(python, project, arguments, words):
    (message,) = python(f"""
        import sys, pipectl
        try:
            pipectl.run({arguments})
        except pipectl.ProblemError as error:
            print(error.problems[0].message)
    """)
    assert words in message and not project.exists("work/.pipectl")


def test_an_imported_module_is_read_from_disk_each_time(python, project):
    project.write("work/extra.py", "def more(double): return double + 1")
    assert python("""
        import pathlib, sys, pipectl
        sys.path.append("work")
        import extra
        print(pipectl.run("work", modules=[extra])["more"])
        pathlib.Path(extra.__file__).write_text("def more(double): return double + 2")
        print(pipectl.run("work", modules=[extra])["more"])
    """) == ["3", "4"]


def test_a_module_from_another_folder(python, project):
    project.write("tools/__init__.py", "")
    project.write("tools/words.py", "WORD = 'first'")
    project.write(
        "tools/extra.py", "import os\nfrom .words import WORD\ndef more(double): return WORD, double, os.getcwd()[-4:]"
    )
    assert python("""
        import pathlib, pipectl, tools.extra
        print(pipectl.run("work", modules=tools.extra)["more"])
        pathlib.Path("tools/words.py").write_text("WORD = 'other'")
        print(pipectl.run("work", modules=tools.extra)["more"])
    """) == ["('first', 2, 'work')", "('other', 2, 'work')"]


def test_a_script_can_pass_itself(python):
    assert python("""
        import sys, pipectl

        def more(double):
            return double + 1

        if __name__ == "__main__":
            print(pipectl.run("work", modules=[sys.modules[__name__]])["more"])
    """) == ["3"]


def test_two_projects_keep_their_own_classes(python, project):
    project.write("other/pipeline.toml", SPEC)
    project.write("other/steps.py", STEPS.replace("Point", "Spot"))
    assert python("""
        import pipectl
        for folder in ("work", "other", "work"):
            print(pipectl.run(folder)["point"])
    """) == ["Point(x=1)", "Spot(x=1)", "Point(x=1)"]


def test_from_threads_and_an_event_loop(python):
    assert python("""
        import asyncio, pipectl

        async def main():
            print(pipectl.run("work").value)
            runs = (asyncio.to_thread(pipectl.run, "work", params={"x": x}) for x in (2, 3, 4))
            print([result.value for result in await asyncio.gather(*runs)])

        asyncio.run(main())
    """) == ["2", "[4, 6, 8]"]


def test_the_caller_is_left_as_it_was(python):
    assert python("""
        import gc, os, signal, sys, pipectl

        def state():
            handlers = [signal.getsignal(number) for number in signal.valid_signals()]
            collector = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
            return os.getcwd(), dict(os.environ), handlers, list(sys.path), collector, os.listdir("/dev/fd")

        before = state()
        pipectl.run("work")["point"]
        print([(old, new) for old, new in zip(before, state()) if old != new])
    """) == ["[]"]


def test_ctrl_c_cancels_cleanly_and_the_run_can_be_resumed(python, project):
    project.spec("""
        pipeline.finally = ["tidy"]
        stages.first.run = "echo once >> first"
        stages.sleep = { run = "test -e pid || { echo $$ > pid; exec sleep 600; }", needs = ["first"] }
        stages.tidy.run = "echo tidied >> tidied"
    """)
    script = """
        import pipectl
        try:
            pipectl.run()
        except KeyboardInterrupt:
            print(open("tidied").read().strip(), pipectl.run(resume=True).ok)
    """
    child = project.start(project.write("main.py", script))
    pid = project.wait_for("pid")
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=60)[0] == "tidied True\n"
    assert project.read("first") == "once\n" and not project.is_alive(pid)
