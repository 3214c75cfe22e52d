import pytest

STEPS = """
import os, time
from pipectl import call

def make(seed):
    print("making", seed)
    return bytes([seed]) * 1_000_000

def use(make):
    open("up", "w").write("up")
    while os.path.exists("hold"):
        time.sleep(0.02)
    assert not os.path.exists("broken")
    return make[0]

def size(data):
    assert not os.path.exists("broken")
    return len(data)

def pair(seed):
    yield call(make, 0)
    yield call(make, seed)

def spread():
    yield call(size, b"x" * 1_000_000)
"""
SPEC = """
params.seed = 1
stages.make = { call = "steps:make", cache = true }
stages.use = { call = "steps:use", cache = true }
"""


@pytest.fixture
def p(project):
    project.write("steps.py", STEPS)
    project.spec(SPEC)
    return project


def held(project, part):
    return sorted(path.name for path in (project.root / ".pipectl" / part).glob("*"))


def run_ids(project):
    return [run["run"] for run in project.json("runs")["runs"]]


def test_old_runs_go_with_their_logs_and_values_and_the_rest_stays_cached(p):
    ids = [p.json("run", "--seed", seed)["run"] for seed in "123"]
    done = p.json("gc", "--keep-runs", "2")
    assert done["dropped"] == {"runs": 1, "checkpoints": 2, "values": 1, "kept": 0}
    assert 1_000_000 < done["freed_bytes"] < 1_100_000
    assert run_ids(p) == [ids[2], ids[1]]
    assert held(p, "logs") == sorted(ids[1:])
    assert p.ran("--seed", "3") == p.ran("--seed", "2") == set()
    assert p.ran("--seed", "1") == {"make", "use"}


def test_the_latest_results_outlive_every_run(p):
    p.cli("run")
    assert "1 run" in p.cli("gc", "--keep-runs", "0").stdout
    assert run_ids(p) == []
    assert p.ran("--force", "use") == {"use"}


def test_a_dry_run_counts_the_same_and_deletes_nothing(p):
    for seed in "12":
        p.cli("run", "--seed", seed)
    rehearsed = p.json("gc", "--keep-runs", "1", "--dry-run")
    assert len(run_ids(p)) == len(held(p, "values")) == len(held(p, "logs")) == 2
    assert rehearsed["dropped"] == p.json("gc", "--keep-runs", "1")["dropped"]
    assert rehearsed["freed_bytes"] > 1_000_000


def test_keep_runs_trims_after_each_run(p):
    p.write("pipectl.toml", "settings.keep_runs = 2")
    ids = [p.json("run", "--seed", seed)["run"] for seed in "1234"]
    assert run_ids(p) == [ids[3], ids[2]]
    assert len(held(p, "values")) == 2


def test_a_stage_that_is_gone_loses_its_checkpoints_but_a_broken_spec_loses_none(p):
    p.cli("run")
    for broken in ("[stages", 'pipeline.include = ["missing.toml"]'):
        p.spec(broken)
        assert p.json("gc")["dropped"]["checkpoints"] == 0
    p.spec('stages.other.run = "true"')
    assert p.json("gc")["dropped"]["checkpoints"] == 2
    assert held(p, "values") == []


def test_the_stages_of_an_added_module_are_not_gone(p):
    p.spec('defaults.cache = true\nstages.a.run = "true"')
    p.write("extra.py", "def more():\n    return 1\n")
    assert "more" in p.ran("--with-module", "extra")
    p.cli("gc")
    assert p.ran("--with-module", "extra") == set()


def test_the_run_that_resume_would_continue_always_stays(p):
    p.edit("pipeline.toml", ", cache = true", "")
    p.write("broken", "")
    p.cli("run", status=1)
    p.cli("gc", "--keep-runs", "0")
    (p.root / "broken").unlink()
    assert p.statuses(command="resume") == {"make": "cached", "use": "ran"}


def test_a_failed_run_keeps_what_it_reused_from_a_dropped_one(p):
    p.cli("run", "-t", "make")
    p.write("broken", "")
    failed = p.json("run", status=1)["run"]
    (p.root / "broken").unlink()
    p.cli("run", "--seed", "2")
    assert p.json("gc", "--keep-runs", "2")["dropped"]["runs"] == 1
    assert p.statuses("--run", failed, command="resume") == {"make": "cached", "use": "ran"}


def test_the_arguments_of_a_generators_calls_stay(p):
    p.spec('stages.spread = { call = "steps:spread", cache = true }')
    p.write("broken", "")
    p.cli("run", status=1)
    values = held(p, "values")
    p.cli("gc")
    assert held(p, "values") == values != []


def test_calls_that_a_generator_no_longer_makes_go(p):
    p.spec('params.seed = 1\nstages.pair = { call = "steps:pair", cache = true }')
    for seed in "123":
        p.cli("run", "--seed", seed)
    assert len(held(p, "values")) == 4
    p.cli("gc", "--keep-runs", "2")
    assert len(held(p, "values")) == 3
    for _ in range(2):
        p.cli("gc", "--keep-runs", "0")
        assert len(held(p, "values")) == 2
    assert p.ran("--seed", "3") == set()


def test_a_live_run_loses_nothing(p):
    p.cli("run", "-t", "make", "--seed", "9")
    p.write("hold", "")
    running = p.start("run", "--print", "use")
    p.wait_for("up")
    assert "is live" in p.cli("gc", "--keep-runs", "0", "--kept").stderr
    assert len(held(p, "values")) == 2
    assert p.cli("logs", "make").stdout == "making 1\n"
    (p.root / "hold").unlink()
    assert running.communicate(timeout=60)[0] == "1\n"
    assert p.json("gc")["dropped"]["values"] == 1


def test_a_crashed_run_still_gets_its_outputs_back(project):
    project.spec("""
        stages.a = { run = "echo $$ > out; if [ -e hold ]; then echo up > up; sleep 60; fi", outputs = ["out"] }
        stages.b.run = "true"
    """)
    project.cli("run")
    good = project.read("out")
    project.write("hold", "")
    running = project.start("run")
    project.wait_for("up")
    running.kill()
    running.wait()
    project.cli("gc", "--keep-runs", "0", "--kept")
    project.cli("run", "-t", "b")
    assert project.read("out") == good


def test_another_specs_state_stays(p):
    p.write("other.toml", SPEC)
    p.cli("run", "other.toml", "--seed", "5")
    p.cli("run")
    p.cli("gc", "--keep-runs", "0")
    assert len(p.json("runs", "other.toml")["runs"]) == 1
    assert p.ran("other.toml", "--seed", "5", "--force", "use") == {"use"}


def test_only_the_flag_empties_kept_and_it_follows_no_link(project):
    project.spec('stages.a = { run = "touch out/new", outputs = ["out/"] }')
    project.write("out/locked/notes", "mine").parent.chmod(0o555)
    (project.root / "out/link").symlink_to(project.write("elsewhere/file", "safe").parent)
    project.cli("run")
    assert "holds 2 files" in project.cli("gc", "--keep-runs", "0").stderr
    assert project.json("gc", "--kept")["dropped"]["kept"] == 2
    assert held(project, "kept") == held(project, "gc-trash") == []
    assert project.read("elsewhere/file") == "safe" and project.exists("out/new")


def test_foreign_files_in_the_state_folder_stay(p):
    mine = [p.write(f"state/{part}/mine", "") for part in ("logs", "values", "scratch")]
    p.cli("run", "--state-dir", "state")
    assert p.json("gc", "--state-dir", "state", "--keep-runs", "0")["dropped"]["runs"] == 1
    assert all(path.exists() for path in mine)


def test_without_state_it_makes_none(p):
    assert p.cli("gc", "--kept").stdout == "freed 0 B: nothing old to drop\n"
    assert not p.exists(".pipectl")
