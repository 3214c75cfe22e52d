"""What `run` and `resume` print, and how they exit."""

import json
import os
import shlex
import signal
import subprocess

import pytest

FLAKY = """
    [stages.first]
    run = "echo once >> first.txt"

    [stages.second]
    run = "echo about to fail; test -e mended"
    needs = ["first"]

    [stages.third]
    run = "true"
    needs = ["second"]
"""
SLEEPER = """
    pipeline.finally = ["tidy"]
    stages.sleep.run = "echo $$ > pid; exec sleep 600"
    stages.tidy.run = "echo done > tidied"
"""


def lines_of(text):
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(
    ("value", "printed"),
    [("'naïve [b]'", "naïve [b]\n"), ("''", "\n"), ("[1, 'é']", '[1, "é"]\n'), ("None", "null\n"), ("True", "true\n")],
)
def test_standard_output_holds_only_the_value(project, value, printed):
    project.write("steps.py", f"def a():\n    print('noise')\n    return {value}")
    project.spec('pipeline.value = "${{ stages.a.value }}"\nstages.a.call = "steps:a"')
    done = project.cli("run", env={"LC_ALL": "C"})
    assert done.stdout == printed
    assert "a | noise\n" in done.stderr


def test_printed_stages_come_in_the_order_asked(project):
    project.spec("""
        stages.a = { run = "sleep 0.1; echo 1", capture = "json" }
        stages.b = { run = "echo two", capture = "text" }
    """)
    assert project.cli("run", "--print", "b", "--print", "a").stdout == "two\n1\n"
    assert project.cli("run", "--print", "a", "--print", "b").stdout == "1\ntwo\n"


def test_each_task_gets_a_line_that_says_why_it_ran(project):
    project.spec('stages.copy = { run = "cp in out", inputs = ["in"], outputs = ["out"] }')
    project.write("in", "1")
    project.cli("run")
    assert ["cached", "copy"] in lines_of(project.cli("run").stderr)
    project.write("in", "2")
    _, task, summary = project.cli("run").stderr.splitlines()
    assert task.split()[:2] == ["ran", "copy"] and task.endswith("input in changed")
    assert summary.startswith("pipeline succeeded in ") and summary.endswith(": 1 ran")


def test_a_large_loop_gets_one_line(project):
    project.write("steps.py", "def each(item): return item")
    project.spec('stages.each = { call = "steps:each", foreach = "${{ range(1500) }}" }')
    _, loop, summary = project.cli("run").stderr.splitlines()
    assert loop.split()[:2] == ["ran", "each"] and "1,500 tasks" in loop
    assert summary.endswith("1,500 ran")


def test_many_cached_stages_are_only_counted(project):
    project.write("steps.py", "def one(): return 1")
    project.spec("\n".join(f'stages.s{n} = {{ call = "steps:one", cache = true }}' for n in range(300)))
    project.cli("run")
    lines = project.cli("run").stderr.splitlines()
    assert len(lines) < 60 and lines[-1].endswith("300 cached")


def test_quiet_shows_only_what_went_wrong(project):
    project.spec(FLAKY)
    told = project.cli("run", "-q", status=1).stderr
    assert "`second` failed" in told and "  last lines:\n    about to fail\n" in told and "first" not in told
    project.write("mended", "")
    assert project.cli("run", "-q").stderr == ""


def test_a_failure_shows_its_command_and_the_way_to_go_on(project):
    project.write("my specs/flaky.toml", FLAKY)
    told = project.cli("run", "my specs/flaky.toml", "--state-dir", "the state", status=1).stderr
    assert "--> my specs/flaky.toml:" in told
    assert "  command:\n    echo about to fail; test -e mended\n  last lines:\n    about to fail\n" in told
    assert told.index("ran  first") < told.index("error: ")
    assert ": 1 ran, 1 failed, 1 blocked\nfailed: second\n" in told
    project.write("my specs/mended", "")
    again = shlex.split(told.rpartition("to continue: pipectl ")[2])
    assert project.statuses(*again[1:], command=again[0]) == {"first": "cached", "second": "ran", "third": "ran"}


def test_a_traceback_has_only_the_users_frames(project):
    project.write("steps.py", "def a():\n    return 1 / 0")
    project.spec('stages.a.call = "steps:a"')
    told = project.cli("run", status=1).stderr
    assert told.count('File "') == 1
    assert 'steps.py", line 2, in a' in told and "ZeroDivisionError" in told


def test_a_flood_of_failures_stays_short(project):
    project.write("steps.py", "def each(item): raise ValueError(item)")
    project.spec('stages.each = { call = "steps:each", foreach = "${{ range(500) }}" }')
    told = project.cli("run", status=1).stderr
    assert len(told.splitlines()) < 100
    assert told.count("traceback:") == 3 and "and 495 more" in told


def test_long_output_is_not_repeated_right_below_itself(project):
    project.spec('stages.a.run = "seq 101 110; false"')
    assert project.cli("run", status=1).stderr.count(" 105\n") == 1
    assert project.cli("run", "-q", status=1).stderr.count(" 105\n") == 1


def test_items_that_fail_alike_get_one_report(project):
    project.spec('stages.each = { run = "false", foreach = [1, 2, 3] }')
    told = project.cli("run", status=1).stderr
    assert (told.count("error: "), told.count("   failed  each[")) == (1, 3)


def test_an_option_of_run_given_to_resume(project):
    project.spec(FLAKY)
    assert "`pipectl run -f ...` starts a new one" in project.cli("resume", "-f", "first", status=2).stderr


def test_the_json_document_of_a_failed_run(project):
    project.spec(FLAKY)
    document = project.json("run", status=1)
    assert (document["pipeline"], document["status"]) == ("pipeline", "failed")
    first, second, third = document["tasks"]
    assert first.keys() == {"name", "status", "reasons", "attempts", "seconds", "metrics", "error"}
    assert (first["status"], first["error"], third["status"]) == ("ran", None, "blocked")
    assert second["status"] == "failed" and second["error"]


def test_nothing_to_resume(project):
    project.spec(FLAKY)
    assert "nothing to resume" in project.cli("resume").stderr
    assert project.json("resume")["tasks"] == []


def test_run_with_resume_keeps_the_run(project):
    project.spec(FLAKY)
    failed = project.json("run", status=1)
    project.write("mended", "")
    assert project.json("run", "--resume")["run"] == failed["run"]
    assert project.read("first.txt") == "once\n"


def test_the_way_to_resume_asks_for_a_secret_without_showing_it(project):
    project.spec("""
        params.token = { type = "string", secret = true }
        stages.a.run = "echo ${{ params.token }}; false"
    """)
    told = project.cli("run", "--token", "hunter2", status=1).stderr
    assert "hunter2" not in told and told.endswith("-p token=...\n")


def test_output_cannot_steer_the_terminal(project):
    project.spec(r"""stages.a.run = '''printf '\033[2J\033]0;title\007one\n10%%\r100%%\n\001\n' '''""")
    told = project.cli("run").stderr
    assert "a | one\na | 100%\na | \\x01\n" in told and "\x1b" not in told


def test_under_github_actions_only_failures_are_commands(project):
    project.spec("""stages.a.run = "echo '::warning::made up'; echo '##[error]too'; false" """)
    lines = project.cli("run", status=1, env={"GITHUB_ACTIONS": "true"}).stderr.splitlines()
    (command,) = (line for line in lines if line.lstrip().startswith("::"))
    assert command.startswith("::error file=pipeline.toml,line=1,title=a failed::")
    assert not any("##[" in line for line in lines if line != command)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_cancels_the_run(project, number):
    project.spec(SLEEPER)
    child = project.start("run", "--json")
    pid = project.wait_for("pid")
    child.send_signal(number)
    stdout, stderr = child.communicate(timeout=60)
    assert child.returncode == 128 + number
    assert json.loads(stdout)["status"] == "cancelled" and "to continue: pipectl resume" in stderr
    assert project.exists("tidied") and not project.is_alive(pid)


def test_nohup_is_respected(project):
    project.spec('stages.a.run = "echo yes > started; until test -e go; do sleep 0.02; done"')
    project.command = ["nohup", *project.command]
    child = project.start("run")
    project.wait_for("started")
    child.send_signal(signal.SIGHUP)
    project.write("go", "")
    assert child.wait(60) == 0


@pytest.mark.parametrize(("last", "status"), [("true", 0), ("false", 1)])
def test_a_reader_that_leaves_changes_nothing(project, last, status):
    project.spec(f'stages.a.run = "seq 50000; touch finished; {last}"')
    reader, writer = os.pipe()
    os.close(reader)
    child = project.start("run", "--json", stdout=writer, stderr=writer)
    os.close(writer)
    assert child.wait(60) == status and project.exists("finished")


def test_closed_standard_streams(project):
    project.spec('stages.a.run = "echo hello; touch finished"')
    script = f"{shlex.join(project.command)} run --json <&- >&- 2>&-"
    subprocess.run(["bash", "-c", script], cwd=project.root, env=project.environment(), check=True)
    assert project.exists("finished")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_result_that_cannot_be_written_is_a_failure(project):
    project.spec('stages.a.run = "true"')
    with open("/dev/full", "w") as full:
        child = project.start("run", "--json", stdout=full)
    assert "cannot write to standard output" in child.communicate(timeout=60)[1]
    assert child.returncode == 1
