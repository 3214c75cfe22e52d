"""Readers that leave, floods of output, and awkward file names."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

CHATTY = """
    pipeline.value = "${{ stages.b.value }}"
    stages.a.run = "seq 50000"
    stages.b = { run = "touch done; seq 50000", capture = "lines", needs = ["a"] }
"""


@pytest.mark.parametrize("redirection", ["| head -c 1", "2>&1 | head -c 1", "--json 2>&1 | true", "<&- >&- 2>&-"])
def test_a_closed_pipe_does_not_stop_the_run(project, redirection):
    project.spec(CHATTY)
    project.wrap("bash", "-o", "pipefail", "-c", f'"$@" {redirection}', "bash")
    project.cli("run")
    assert project.exists("done")


def test_a_closed_pipe_ends_a_listing_quietly(project):
    project.spec(CHATTY)
    project.cli("run", "-q")
    project.wrap("bash", "-o", "pipefail", "-c", '"$@" | true', "bash")
    assert [project.cli(command).stderr for command in ("logs", "status")] == ["", ""]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_result_that_cannot_be_written_is_an_error(project):
    project.spec(CHATTY)
    with open("/dev/full", "w") as full:
        run = project.launch("run", "-q", stdout=full)
    project.finish(run, 1)
    assert "No space left" in run.said()


def test_a_terminal_that_goes_away_cancels_the_run(project):
    project.spec('pipeline.finally = ["t"]\nstages.a.run = "./hold a"\nstages.t.run = "echo bye; touch tidied"')
    ours, theirs = os.openpty()
    run = project.start("run", stdin=theirs, stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    os.set_blocking(ours, False)
    project.held("a")
    os.close(ours)
    run.send_signal(signal.SIGHUP)
    assert run.wait(60) == 129
    assert project.exists("tidied")


@pytest.mark.parametrize("flood", ["head -c 150000000 /dev/zero", "head -c 3000000 /dev/urandom"])
def test_a_flood_is_logged_whole_in_little_memory(project, flood):
    project.spec(f'stages.a.run = "{flood}"\nstages.b = {{ run = "./hold b", needs = ["a"] }}')
    run = project.start("run", *(["-q"] if "zero" in flood else []), stderr=subprocess.DEVNULL)
    project.held("b")
    assert psutil.Process(run.pid).memory_info().rss < 100 << 20
    project.release("b")
    assert run.wait(60) == 0
    (log,) = project.state_files("logs")
    assert log.stat().st_size == int(flood.split()[2])
    log.unlink()


def test_output_cannot_steer_the_terminal_or_pass_for_another_task(project):
    project.spec(r"""stages.a.run = '''printf '\033]0;title\a\033[2Jone\nb | two\377\0\n' '''""")
    said = project.cli("run").stderr
    assert "a | b | two" in said and not set(said) & set("\033\a\0")


def test_a_huge_error_message_is_cut_short(project):
    project.write(
        "steps.py",
        """
        import pipectl
        def raises(): raise ValueError("x" * 10**6)
        def aborts(): raise pipectl.Abort("x" * 10**6)
        """,
    )
    project.spec('pipeline.modules = ["steps"]')
    done = project.cli("run", "--json", status=1)
    assert len(done.stdout) < 100_000 and len(done.stderr) < 100_000


def test_errors_and_metrics_that_are_hard_to_write_down(project):
    project.write(
        "steps.py",
        """
        import pipectl
        class Odd(Exception):
            def __str__(self): raise RuntimeError
        def unprintable(): raise Odd
        def surrogate(): raise ValueError("caf\\udce9 \\ud800")
        def endless(): return endless()
        def group(): raise ExceptionGroup("many", [ValueError(1), KeyError(2)])
        def not_a_number(): pipectl.report(x=float("nan")); return float("inf")
        def too_large(): pipectl.report(y=10**400)
        """,
    )
    project.spec('pipeline.modules = ["steps"]')
    for command in (["run", "--json"], ["status", "--json"]):
        document = json.loads(project.cli(*command, status=None).stdout, parse_constant=pytest.fail)
        failed = {task["name"] for task in document["tasks"] if task["status"] == "failed"}
        assert failed - {"too_large"} == {"unprintable", "surrogate", "endless", "group"}
    for command in (["status"], ["runs"], ["logs"], ["report", "-o", "r.html"], ["report", "-o", "r.xml"]):
        project.cli(*command)


NAMES = ["a b", "line\nbreak", "-rf", "*", "[x]", "$(touch run)", "it's", '"', "\\", "!a", "é", "${{ 1 }}", "n" * 250]
NAMES += ["caf\udce9", "caf\udce8"] * (sys.platform == "linux")


@pytest.mark.parametrize("locale", [{"LC_ALL": "C.UTF-8"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}], ids=["UTF-8", "C"])
def test_awkward_file_names(make_harness, locale):
    project = make_harness("plain")
    for number, name in enumerate(NAMES):
        project.write(f"in/{name}", f"{number}\n")
        project.write(f"out/{name}", "mine")
    project.write("steps.py", "def size(item): print(item); return len(item.read_text())")
    project.spec("""
        pipeline.value = "${{ [sum(stages.size.value), stages.join.value, stages.copy.outputs] }}"
        defaults.cache = true
        stages.size = { call = "steps:size", foreach = "${{ glob('in/*') }}" }
        stages.join = { run = "cat ${{ inputs }}", inputs = ["out/*"], capture = "lines" }
        stages.folder = { run = "cp -R in/. folder", inputs = ["in"], outputs = ["folder/"] }
        [stages.copy]
        run = "cp ${{ item }} ${{ outputs }}"
        foreach = "${{ glob('in/*') }}"
        outputs = ["out/${{ item.name }}"]
    """)
    _, lines, outputs = json.loads(project.cli("run", env=locale).stdout)
    assert sorted(map(int, lines)) == list(range(len(NAMES))) and len(outputs) == len(NAMES)
    assert project.kept() == ["mine"] * len(NAMES)
    assert project.ran(env=locale) == set()
    project.write(f"in/{NAMES[-1]}", "changed")
    for command in (["plan"], ["run"], ["status"], ["logs"], ["report", "-o", "r.html"], ["gc", "--kept"]):
        project.cli(*command, env=locale)
    assert project.read(f"out/{NAMES[-1]}") == "changed" and not project.exists("run")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_project_whose_own_names_are_not_utf8(make_harness):
    project = make_harness("caf\udce9\nproject")
    project.write("steps.py", "def a(name): return name")
    project.write("caf\udce9.toml", 'params.name.type = "string"\nstages.a = { call = "steps:a", cache = true }')
    words = ["caf\udce9.toml", "-p", "name=\udcff"]
    assert project.cli("run", *words, "--print", "a", errors="surrogateescape").stdout == "\udcff\n"
    assert project.ran(*words) == set()
    assert project.statuses(words[0], command="status") == {"a": "cached"}


def test_paths_that_cannot_be_files_fail_their_own_tasks(project):
    project.spec(r"""
        params.paths = ["nul\u0000", "file/below", "loop/x"]
        stages.paths = { run = "echo ${{ json([*params.paths, 'n' * 300]) }}", capture = "json" }
        stages.reads = { run = "true", foreach = "${{ stages.paths.value }}", inputs = ["${{ item }}"] }
        stages.writes = { run = "true", foreach = "${{ stages.paths.value }}", outputs = ["${{ item }}y"] }
    """)
    project.write("file", "mine")
    (project.root / "loop").symlink_to("loop")
    assert sorted(project.statuses(status=1).values()) == ["failed"] * 8 + ["ran"]
    assert project.read("file") == "mine"


def test_a_named_pipe_is_not_read_and_never_counts_as_unchanged(project):
    project.spec('stages.a = { run = "true", inputs = ["fifo"], cache = true }')
    os.mkfifo(project.root / "fifo")
    assert project.ran() == project.ran() == {"a"}
