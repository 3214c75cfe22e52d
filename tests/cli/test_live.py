"""The live view, as a real terminal shows it."""

import os
import pty
import re
import shlex
import shutil
import subprocess
import tempfile

import pytest

from pipectl.core.events import Activity
from pipectl.views.forecast import run_time_left, share_done, stage_time_left
from pipectl.views.tally import Tally

STEPS = """
    import os, time, pipectl

    def hold():
        while not os.path.exists("go"):
            time.sleep(0.02)

    def each(item):
        if item == 7:
            raise ValueError("unlucky")
        if item == 299:
            pipectl.progress(1, 4)
            hold()
"""
LOOP = """
    stages.each = { call = "steps:each", foreach = "${{ range(300) }}", max_parallel = 1 }
    stages.last = { run = "true", after = ["each"] }
"""


class Terminal:
    def __init__(self, project, socket):
        self._project = project
        self._socket = socket

    def tmux(self, *args):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._socket, *args]
        env = self._project.environment({"SHELL": "/bin/sh"})
        return subprocess.run(command, env=env, capture_output=True, encoding="utf-8", check=True).stdout

    def run(self, *args, columns=80, rows=24):
        script = f"trap : INT; {shlex.join([*self._project.command, 'run', *args])}; echo exit $?; sleep 600"
        size = "-x", str(columns), "-y", str(rows)
        self.tmux("new-session", "-d", *size, f"cd {shlex.quote(str(self._project.root))}; {script}")

    def showing(self, pattern):
        """All that the terminal holds, once that matches."""

        def matching():
            text = self.tmux("capture-pane", "-p", "-S", "-")
            return re.search(pattern, text) and text.rstrip()

        return self._project.until(matching)


@pytest.fixture
def terminal(project):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    project.write("steps.py", STEPS)
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        terminal = Terminal(project, f"{folder}/tmux")
        yield terminal
        terminal.tmux("kill-server")


@pytest.mark.parametrize("columns", [80, 200])
def test_the_board_shows_progress_and_then_goes_away(project, terminal, columns):
    project.spec(LOOP)
    terminal.run(columns=columns)
    screen = terminal.showing(r"each\[299\] +━+─+  25%(.*\n)+pipeline  299/301 tasks  1 failed")
    assert re.search(r"each +━+─  299/300  1 failed", screen)
    assert re.search(r"last +waiting", screen)
    assert "ValueError: unlucky" in screen
    project.write("go", "")
    screen = terminal.showing("exit 1")
    assert "━" not in screen and "waiting" not in screen
    assert "299 ran, 1 failed, 1 blocked" in screen


def test_output_passes_above_the_board_whole_and_in_order(project, terminal):
    project.spec(
        'stages.talk.run = "until test -e go; do sleep 0.02; done; for n in $(seq 60); do echo $n; sleep 0.01; done"'
    )
    terminal.run(rows=10)
    terminal.showing("talk +running")
    project.write("go", "")
    lines = terminal.showing("exit 0").splitlines()
    assert lines[1:61] == [f"talk | {n}" for n in range(1, 61)]


def test_many_wide_names_fit_a_small_window(project, terminal):
    held = '{ call = "steps:hold", foreach = ["日本語の長い名前がここに入ります"] }'
    project.spec("\n".join(f"stages.stage_with_a_long_name_{n} = {held}" for n in range(40)))
    terminal.run("-j", "2", columns=40, rows=12)
    screen = terminal.showing(r"more stages\npipeline  0/40 tasks  [2-9]\.")
    assert len(screen.splitlines()) < 12 and screen.count("more stages") == 1


def test_ctrl_c(project, terminal):
    project.spec('pipeline.finally = ["tidy"]\nstages.a.run = "sleep 600"\nstages.tidy.call = "steps:hold"')
    terminal.run()
    terminal.showing("a +running")
    terminal.tmux("send-keys", "C-c")
    terminal.showing("stopping; Ctrl-C again")
    terminal.tmux("send-keys", "C-c")
    screen = terminal.showing("exit 130")
    assert "pipeline cancelled" in screen and "stopping" not in screen


@pytest.mark.parametrize(
    ("env", "colour", "redraws"),
    [({}, True, True), ({"NO_COLOR": "1"}, False, True), ({"TERM": "dumb"}, False, False)],
)
def test_escape_codes(project, env, colour, redraws):
    project.write("steps.py", STEPS)
    project.spec('stages.a.call = "steps:hold"')
    ours, theirs = pty.openpty()
    child = project.start("run", stderr=theirs, env={"TERM": "xterm", "NO_COLOR": ""} | env)
    shown = b""
    while b"succeeded" not in shown:
        shown += os.read(ours, 4096)
        if b"running" in shown:
            project.write("go", "")
    assert child.wait(60) == 0
    os.close(ours)
    os.close(theirs)
    assert (bool(re.search(rb"\x1b\[[\d;]*m", shown)), b"\x1b[J" in shown) == (colour, redraws)


def stage_of(name, expected):
    stage = Tally()[name]
    stage.expected = expected
    return stage


def test_time_left_comes_from_earlier_runs_progress_or_pace():
    stage, task = stage_of("a", 1), Activity("a", "a", 100, None, None)
    assert stage_time_left(stage, [task], None, 104) is None
    assert stage_time_left(stage, [task], 10, 104) == 6
    assert stage_time_left(stage, [task._replace(done=1, total=4)], 10, 104) == 12
    assert run_time_left([stage, stage_of("b", 2)], {"a": [task]}, {"a": 10, "b": 5}, 104) == 16
    assert run_time_left([stage, stage_of("b", 2)], {"a": [task]}, {"a": 10}, 104) == 6
    assert run_time_left([stage], {"a": [task]}, {"b": 5}, 104) is None
    loop = stage_of("a", 100)
    loop.done, loop.counts, loop.first_start = 20, {"ran": 20}, 100
    assert stage_time_left(loop, [task], 99, 104) == 16


@pytest.mark.parametrize(
    ("done", "total", "share"), [(9, 4, 1), (-1, 4, None), (1, 0, None), (1, None, None), (float("nan"), 4, None)]
)
def test_progress_that_makes_no_sense(done, total, share):
    assert share_done(Activity("a", "a", 0, done, total)) == share
