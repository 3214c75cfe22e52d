import shutil
import signal

import pytest

IDLE = "watching for changes"
COPY = """
    [stages.copy]
    run = "cat ${{ inputs }} > ${{ outputs }}"
    inputs = ["data/*.txt", "!data/draft.txt"]
    outputs = ["data/all.txt"]
"""


class Watch:
    def __init__(self, project, *args, **options):
        self.project = project
        self.log = project.root.parent / "watch.log"
        with self.log.open("w") as log:
            self.child = project.start("watch", *args, stdout=log, stderr=log, **options)
        self.seen = 0
        self.first = self.next_round()

    def next_round(self):
        """What it printed until it was idle again."""
        self.project.until(lambda: self.log.read_text().count(IDLE) > self.seen or self.child.poll() is not None)
        assert self.child.poll() is None, self.log.read_text()
        self.seen += 1
        return self.log.read_text().split(IDLE)[self.seen - 1]

    def after(self, name, text):
        """Saves a file, which must be the only reason for the next run."""
        self.project.write(name, text)
        told = self.next_round()
        assert [line for line in told.splitlines() if line.endswith(" changed") and "note" in line] == [
            f"note: {name} changed"
        ]
        return told


@pytest.mark.parametrize("polling", ["false", "true"])
def test_inputs_start_a_run_and_nothing_else_does(project, polling):
    project.spec(COPY)
    project.write("data/a.txt", "a")
    watch = Watch(project, env={"WATCHFILES_FORCE_POLLING": polling})
    for name in ("notes.md", "data/draft.txt", "data/a.txt~", "data/notes.md"):
        project.write(name, "unused")
    watch.after("data/b.txt", "b")
    assert project.read("data/all.txt") == "ab"
    (project.root / "data/a.txt").unlink()
    assert "note: data/a.txt changed" in watch.next_round()
    assert project.read("data/all.txt") == "b"


def test_code_scripts_and_config_files_are_watched(project):
    project.spec("""
        pipeline.value = "${{ stages.shell.value }} ${{ stages.python.value }} ${{ params.word }}"
        params.word = "one"
        stages.shell = { run = "bash outer.sh", capture = "text" }
        stages.python.call = "steps:word"
    """)
    project.write("outer.sh", "source lib/inner.sh")
    project.write("lib/inner.sh", "echo one")
    project.write("steps.py", "from lib.words import WORD\ndef word(): return WORD")
    project.write("lib/words.py", "WORD = 'one'")
    watch = Watch(project)
    assert "one one one" in watch.first
    assert "two one one" in watch.after("lib/inner.sh", "echo two")
    assert "two two one" in watch.after("lib/words.py", "WORD = 'two'")
    assert "two two two" in watch.after("pipectl.toml", "params.word = 'two'")


def test_paths_that_only_the_run_can_tell(project):
    project.spec("""
        stages.names = { run = "echo deep/er/a", capture = "lines" }
        [stages.copy]
        foreach = "${{ stages.names.value }}"
        run = "cp ${{ inputs }} ${{ outputs }}"
        inputs = "${{ item }}"
        outputs = "${{ item + '.d/copy' }}"
        [stages.list]
        run = "ls deep"
        inputs = "deep/**/copy"
    """)
    project.write("deep/er/a", "1")
    watch = Watch(project)
    assert " changed\n" not in watch.first
    watch.after("deep/er/a", "2")
    assert project.read("deep/er/a.d/copy") == "2"


def test_it_outlives_a_failure_and_a_broken_spec(project):
    project.spec(COPY)
    watch = Watch(project)
    assert "failed" in watch.first
    for _ in range(2):  # the folder is new, and then new again
        project.write("incoming/a.txt", "a")
        (project.root / "incoming").rename(project.root / "data")
        assert "succeeded" in watch.next_round()
        shutil.move(project.root / "data", project.root / f"old{watch.seen}")
        assert "failed" in watch.next_round()
    assert "not valid TOML" in watch.after("pipeline.toml", "[stages")
    assert "steps" in watch.after("pipeline.toml", 'stages.a.call = "steps:a"')
    assert "succeeded" in watch.after("steps.py", "def a(): ...")


def test_a_change_during_a_run_starts_the_next(project):
    project.spec("""
        [stages.copy]
        run = "cp in.txt out.txt; echo yes > started; until [ -e go ]; do sleep 0.02; done"
        inputs = "in.txt"
        outputs = "out.txt"
    """)
    project.write("in.txt", "old")
    project.start("watch")
    project.wait_for("started")
    project.write("in.txt", "new")
    project.write("go", "")
    assert project.until(lambda: project.exists("out.txt") and project.read("out.txt") == "new")


def test_a_task_that_writes_its_input_does_not_run_for_ever(project):
    project.spec('stages.grow = { run = "echo more >> in.txt; echo ran >> log.txt", inputs = "in.txt" }')
    project.write("in.txt", "")
    assert "files changed during 3 runs in a row, lastly in.txt" in Watch(project).first
    assert project.read("log.txt") == "ran\n" * 3


def test_a_file_that_is_updated_in_place_counts_only_between_runs(project):
    project.spec('stages.sign = { run = "echo signed >> a", inputs = "a", outputs = "a", in_place = true }')
    project.write("a", "one\n")
    Watch(project).after("a", "two\n")
    assert project.read("a") == "two\nsigned\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_while_idle_and_while_running(project, number):
    project.spec('stages.a.run = "true"')
    idle = Watch(project).child
    idle.send_signal(number)
    assert idle.wait(30) == 128 + number
    project.spec('stages.a.run = "echo yes > started; sleep 60"')
    running = project.start("watch")
    project.wait_for("started")
    running.send_signal(number)
    assert running.wait(30) == 128 + number


def test_a_missing_spec_is_refused(project):
    assert "there is no spec" in project.cli("watch", status=2).stderr


def test_a_file_whose_name_is_not_utf8_does_not_end_the_watch(project):
    project.spec(COPY)
    project.write("data/a.txt", "a")
    watch = Watch(project)
    (project.root / "data/\udcff.txt").write_text("z")
    project.until(lambda: watch.next_round() and project.read("data/all.txt") == "az")
    project.write("data/a.txt", "b")
    project.until(lambda: watch.next_round() and project.read("data/all.txt") == "bz")


def test_a_module_that_was_missing_starts_a_run(project):
    project.spec('stages.a.call = "steps:a"')
    project.write("steps.py", "import helper\ndef a(): pass")
    watch = Watch(project)
    assert "failed" in watch.first
    assert "succeeded" in watch.after("helper.py", "")


def test_modules_that_a_command_imports_are_watched(project):
    project.spec("""
        stages.a.run = "PYTHONPATH=src python3 -c 'import inner'"
        stages.b = { run = "python3 main.py", env = { PYTHONPATH = "lib" } }
    """)
    for name, text in {"src/inner.py": "", "lib/other.py": "", "main.py": "import other"}.items():
        project.write(name, text)
    watch = Watch(project)
    watch.after("src/inner.py", "x = 1")
    watch.after("lib/other.py", "x = 1")


def test_state_that_cannot_be_opened_is_reported(project):
    project.spec('stages.a.run = "true"')
    (project.root / ".pipectl/state.db").mkdir(parents=True)
    assert "cannot be used" in Watch(project).first
