"""State that is damaged, too new, read-only or on a full disk, and too few descriptors."""

import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

STEPS = """
    def large(): return list(range(20_000))
    def total(large, extra): return sum(large) + extra
"""
SPEC = """
    pipeline = { modules = ["steps"], value = "${{ [stages.total.value, stages.text.value] }}" }
    params.extra = 0
    defaults.cache = true
    stages.make = { run = "echo made | tee out", outputs = ["out"] }
    stages.text = { run = "cat out", inputs = ["out"], capture = "text" }
"""
TOTAL = sum(range(20_000))
READERS = [["plan"], ["status"], ["runs"], ["logs"]]


@pytest.fixture
def fresh(project):
    project.write("steps.py", STEPS)
    project.spec(SPEC)
    return project


@pytest.fixture
def state(fresh):
    fresh.cli("run")
    return fresh.root / ".pipectl"


def assert_works(project, extra=1):
    done = project.cli("run", "-p", f"extra={extra}")
    assert json.loads(done.stdout) == [TOTAL + extra, "made"]
    return done.stderr


def execute(state, script):
    with closing(sqlite3.connect(state / "state.db")) as connection:
        connection.executescript(script)


def snapshot(project):
    return {path: path.read_bytes() for path in project.state_files()}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"text", lambda data: data[: len(data) // 2], lambda data: data[:4096] + bytes(len(data) - 4096)],
    ids=["replaced", "cut short", "zeroed"],
)
def test_a_damaged_database_is_set_aside(project, state, damage):
    damaged = damage((state / "state.db").read_bytes())
    (state / "state.db").write_bytes(damaged)
    for command in READERS:
        project.cli(*command, status=None)
    assert "damaged" in assert_works(project)
    assert damaged in [path.read_bytes() for path in project.state_files("damaged")]
    assert project.ran("-p", "extra=1") == set()
    assert (state / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    "script",
    [
        "DROP TABLE checkpoints",
        "DELETE FROM salt",
        "UPDATE checkpoints SET product = x'00'",
        "UPDATE checkpoints SET product = x'80054b012e'",  # a sound pickle of something else
        "UPDATE checkpoints SET recipe = x'00'",
        "UPDATE checkpoints SET task = CAST(x'ff' AS TEXT) || task; UPDATE made SET digest = CAST(x'ff' AS TEXT)",
        "UPDATE runs SET summary = x'00'",
        "UPDATE cache SET value = x'80054b012e'",
    ],
)
def test_damaged_records_are_rebuilt(project, state, script):
    execute(state, script)
    for command in READERS:
        project.cli(*command, status=None)
    if project.cli("run", "-p", "extra=1", status=None).returncode:
        assert project.state_files("damaged")
    assert_works(project)


@pytest.mark.parametrize("seed", range(4))
def test_flipped_bits_give_no_wrong_result(project, state, seed):
    data = bytearray((state / "state.db").read_bytes())
    for position in random.Random(seed).sample([n for n, byte in enumerate(data) if byte and n > 4096], 6):
        data[position] ^= 4
    (state / "state.db").write_bytes(data)
    project.cli("run", "-p", "extra=1", status=None)
    assert_works(project)


def test_a_changed_byte_in_a_small_value_is_noticed(project):
    project.spec('stages.a = { run = "echo 1234567 | rev", capture = "text", cache = true }')
    project.cli("run")
    database = project.root / ".pipectl/state.db"
    database.write_bytes(database.read_bytes().replace(b"7654321", b"7654322"))
    assert project.value("a") == "7654321"


@pytest.mark.parametrize("damage", ["removed", "cut short", "one byte"])
def test_a_damaged_large_value_is_made_again(project, state, damage):
    (path,) = project.state_files("values")
    data = path.read_bytes()
    path.unlink()
    if damage != "removed":
        path.write_bytes(data[:1000] if damage == "cut short" else data.replace(b"M\x10\x27", b"M\x11\x27"))
    assert_works(project)


def test_a_database_that_is_lost_after_a_crash_loses_no_file(project):
    project.spec('stages.a = { run = "echo made > out; ./hold a", outputs = ["out"] }')
    project.write("out", "mine\n")
    run = project.launch("run")
    project.held("a")
    run.kill()
    project.wait_until_quiet()
    for path in project.root.glob(".pipectl/state.db*"):
        path.write_text("damaged")
    project.release("a")
    project.cli("run")
    project.cli("gc")
    assert project.kept() == ["mine\n"]


def test_state_from_a_newer_version_is_refused_and_left_untouched(project, state):
    execute(state, "PRAGMA user_version = 1000")
    before = snapshot(project)
    for command in [["run"], ["resume"], ["accept"], ["gc"], *READERS]:
        assert "newer" in project.cli(*command, status=2).stderr
    assert snapshot(project) == before


def test_a_state_folder_that_is_a_file_is_left_alone(fresh):
    fresh.write(".pipectl", "mine")
    assert "--state-dir" in fresh.cli("run", status=1).stderr
    assert fresh.read(".pipectl") == "mine" and not fresh.exists("out")


def test_state_that_is_deleted_during_a_run(project):
    project.spec("""
        stages.a = { run = "./hold a; echo a | tee out", outputs = ["out"], cache = true }
        stages.b = { run = "cp out copy", inputs = ["out"], outputs = ["copy"] }
    """)
    run = project.launch("run")
    project.held("a")
    shutil.rmtree(project.root / ".pipectl")
    project.release("a")
    run.wait(60)
    project.finish(run, run.returncode and 1)
    project.cli("run")
    assert project.read("copy") == "a\n"


@pytest.fixture
def set_mode(project):
    project.heed_permissions()
    before = {}

    def change(path, mode):
        before.setdefault(path, path.stat().st_mode)
        path.chmod(mode)

    yield change
    for path, mode in before.items():
        if path.exists():
            path.chmod(mode)


def test_a_read_only_project_works_with_state_elsewhere(project, set_mode, tmp_path):
    project.write("steps.py", "def a(): return 1")
    project.spec('pipeline.modules = ["steps"]')
    set_mode(project.root, 0o555)
    assert "--state-dir" in json.dumps(project.json("run", status=1)) + project.cli("run", status=1).stderr
    assert project.value("a", "--state-dir", str(tmp_path / "state")) == 1


def test_read_only_state_can_be_read_and_runs_nothing(project, state, set_mode):
    for path in [*project.state_files(), *filter(type(state).is_dir, state.rglob("*")), state]:
        set_mode(path, 0o555)
    before = snapshot(project)
    for command in READERS:
        project.cli(*command)
    for command in (["run", "--force-all"], ["accept"], ["gc"]):
        done = project.cli(*command, status=None)
        assert done.returncode in (1, 2) and "error" in done.stderr
    assert snapshot(project) == before and project.read("out") == "made\n"


@pytest.mark.parametrize("folder", ["aside", "kept", "live", "logs", "scratch", "values"])
def test_one_read_only_folder_of_the_state_loses_nothing(fresh, set_mode, folder):
    fresh.write("out", "mine\n")
    path = fresh.root / ".pipectl" / folder
    path.mkdir(parents=True)
    set_mode(path, 0o555)
    assert "Permission denied" in fresh.cli("run", status=None).stderr
    set_mode(path, 0o755)
    assert_works(fresh)
    assert "mine\n" in fresh.kept()


def test_unreadable_inputs_and_unwritable_outputs_fail_their_own_tasks(project, set_mode):
    project.spec("""
        stages.reads = { run = "true", inputs = ["private"] }
        stages.lists = { run = "true", inputs = ["closed"] }
        stages.replaces = { run = "echo new > locked/out", outputs = ["locked/out"] }
        stages.creates = { run = "true", outputs = ["locked/new/out"] }
        stages.hides = { run = "touch hidden; chmod 0 hidden", outputs = ["hidden"] }
        stages.fine.run = "true"
    """)
    set_mode(project.write("private", "x"), 0)
    set_mode(project.write("closed/x", "x").parent, 0)
    set_mode(project.write("locked/out", "mine").parent, 0o555)
    errors = {name: task["error"] for name, task in project.tasks(status=1).items()}
    assert errors.pop("fine") is None
    assert len(errors) == 5 and all("Permission denied" in error for error in errors.values()), errors
    assert project.read("locked/out") == "mine"


@pytest.mark.parametrize("ending", ["true", "false"])
def test_an_output_folder_that_the_task_made_read_only_can_be_replaced(project, ending):
    project.heed_permissions()
    project.spec(f"""
        [stages.a]
        run = "mkdir out/in; echo x > out/in/file; chmod -R a-w out; {ending}"
        outputs = ["out/"]
    """)
    for _ in range(2):
        error = project.tasks(status=None)["a"]["error"]
        assert error == (None if ending == "true" else "the command exited with status 1")
    assert project.exists("out") == (ending == "true")


CHAIN = "".join(
    f"""
    [stages.s{n}]
    run = "echo s{n} >> trail; echo made > out{n}"
    outputs = ["out{n}"]
    needs = {[f"s{n - 1}"] if n else []}
    """
    for n in range(12)
)


@pytest.mark.parametrize("kilobytes", [0, 20, 50, 70, 100, 140])
def test_a_disk_that_fills_up_stops_the_run_and_loses_nothing(project, kilobytes):
    project.spec(CHAIN)
    for n in range(12):
        project.write(f"out{n}", f"mine {n:02}")
    done = project.cli("run", "--json", status=1, **project.ulimit(fsize=kilobytes << 10))
    assert "check space" in done.stderr and json.loads(done.stdout)["status"] == "failed"
    assert not project.processes()
    project.cli("run", "--resume")
    assert [text for text in project.kept() if text != "made\n"] == [f"mine {n:02}" for n in range(12)]
    assert {project.read(f"out{n}") for n in range(12)} == {"made\n"}
    assert len(project.lines("trail")) <= 13  # only the one that could not be recorded is repeated


@pytest.mark.parametrize(
    "action", ['run = "head -c 3000000 /dev/zero"', 'call = "steps:large"', 'run = "seq 500000", capture = "text"']
)
def test_no_room_for_a_log_or_a_value_stops_dependents(project, action):
    project.write("steps.py", "def large(): return bytes(3_000_000)")
    project.spec(f'stages.a = {{ {action} }}\nstages.b = {{ run = "touch b", needs = ["a"] }}')
    assert "File too large" in project.cli("run", "-q", status=1, **project.ulimit(fsize=1 << 20)).stderr
    assert not project.exists("b") and not project.processes()
    assert project.ran("-q", command="resume") == {"a", "b"}


def test_finally_runs_even_if_a_log_cannot_be_written(project):
    project.spec("""
        pipeline.finally = ["tidy"]
        stages.a.run = "head -c 3000000 /dev/zero"
        stages.tidy.run = "touch tidied"
    """)
    project.cli("run", "-q", status=1, **project.ulimit(fsize=1 << 20))
    assert project.exists("tidied")


def test_no_room_for_an_output_brings_the_previous_one_back(project):
    project.spec('stages.a = { run = "head -c 3000000 /dev/zero > out", outputs = ["out"] }')
    project.write("out", "mine")
    assert project.statuses(status=1, **project.ulimit(fsize=1 << 20, core=0)) == {"a": "failed"}
    assert project.read("out") == "mine"


@pytest.mark.parametrize("descriptors", [6, 9, 12, 15, 18, 21])
def test_too_few_descriptors_give_the_result_or_say_so(fresh, descriptors):
    done = fresh.cli("run", "-j4", status=None, **fresh.ulimit(nofile=descriptors))
    assert done.returncode == 0 or "open" in done.stderr, done.stderr
    assert_works(fresh)


def test_many_tasks_and_dying_workers_leak_no_descriptor(project):
    project.write("steps.py", "import os\ndef dies(item): print(item); os._exit(1)")
    project.spec("""
        stages.dies = { call = "steps:dies", foreach = "${{ range(15) }}", allow_failure = true }
        [stages.prints]
        run = "echo ${{ item }} | tee ${{ outputs }} >&2"
        foreach = "${{ range(100) }}"
        outputs = ["out/${{ item }}"]
        capture = "text"
    """)
    tasks = project.tasks("-j2", **project.ulimit(nofile=32))
    assert {task["error"] for task in tasks.values()} == {None, "its worker exited with status 1"}


def test_more_jobs_than_descriptors_allow_run_fewer_at_a_time(project):
    project.spec('stages.a = { run = "echo x; sleep 0.1", foreach = "${{ range(30) }}" }')
    assert len(project.ran("-j30", **project.ulimit(nofile=48))) == 30


def test_resume_does_not_take_damaged_state_for_success(project):
    project.spec('stages.a.run = "false"')
    project.cli("run", status=1)
    project.write(".pipectl/state.db", "text")
    done = project.cli("resume", status=None)
    assert done.returncode and "damaged" in done.stderr
    for command in ("status", "plan"):
        project.write(".pipectl/state.db", "text")
        assert "damaged" in project.cli(command, status=None).stderr


def test_damage_deep_in_a_large_database(project):
    project.write("steps.py", "def a(item): return str(item) * 3000")
    project.spec("""
        pipeline.value = "${{ len(stages.a.value) }}"
        stages.a = { call = "steps:a", foreach = "${{ range(500) }}", cache = true }
        stages.once.run = "echo once >> trail"
    """)
    project.cli("run")
    with open(project.root / ".pipectl/state.db", "r+b") as database:
        database.seek(1 << 20)
        database.write(b"\xff" * (1 << 20))
    first = project.cli("run", status=None)
    assert "damaged" in first.stderr and len(project.lines("trail")) <= 2
    assert project.cli("run").stdout == "500\n"


def test_state_that_is_being_created_is_not_taken_for_damaged(tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    from pipectl.store.database import open_for_reading, open_for_writing

    with ThreadPoolExecutor(1) as pool:
        for number in range(30):
            folder = str(tmp_path / str(number))
            creating = pool.submit(lambda folder=folder: open_for_writing(folder, pytest.fail).close())
            while not creating.done():
                database = open_for_reading(folder)
                database.close()
                assert database.damage is None
            creating.result()
