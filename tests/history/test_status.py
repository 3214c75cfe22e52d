import re

import pytest


def rows(text):
    return [" ".join(re.sub(r"\b[\d.]+m?s\b", "", line).split()) for line in text.splitlines()]


def test_the_document_is_the_one_that_the_run_printed(mixed):
    printed = mixed.json("run")
    stored = mixed.json("status")
    assert {key: stored[key] for key in printed} == printed


def test_a_failed_run_is_told_with_status_0(mixed):
    mixed.cli("run", "--broken", status=1)
    lines = rows(mixed.cli("status").stdout)
    assert lines[0] == "orders failed in : 4 ran, 1 failed, 1 blocked"
    assert "params size=2 broken=true" in lines
    assert "metrics rows=2" in lines
    assert any(line.startswith("failed check") and "3" in line for line in lines)
    assert any(line.startswith("ran each[b]") for line in lines)
    assert lines[-2] == "to see why: pipectl logs pipeline.toml check"


def test_a_task_that_ran_again_for_a_lost_value_counts_once(project):
    project.write("steps.py", "def make():\n    return b'x' * 100_000\ndef use(make):\n    return len(make)\n")
    project.spec('stages.make = { call = "steps:make", cache = true }\nstages.use.call = "steps:use"')
    project.cli("run")
    next((project.root / ".pipectl/values").iterdir()).write_text("damaged")
    project.cli("run")
    assert [(task["name"], task["status"]) for task in project.json("status")["tasks"]] == [
        ("make", "ran"),
        ("use", "ran"),
    ]


def test_a_live_run_shows_what_runs_and_what_waits(live):
    lines = rows(live.cli("status").stdout)
    assert lines[0] == "pipeline running for : 1 ran, 1 running, 1 waiting"
    assert lines[-2:] == ["running gate", "waiting last"]
    assert [run["status"] for run in live.json("runs")["runs"]] == ["running"]


def test_a_killed_run_has_crashed_at_once(live):
    live.running.kill()
    live.running.wait()
    assert live.json("status")["status"] == "crashed"
    assert live.statuses(command="status") == {"first": "ran"}
    assert rows(live.cli("status").stdout)[-4:] == [
        "crashed gate it was running when pipectl died",
        "unfinished last",
        "",
        "to continue: pipectl resume pipeline.toml",
    ]


def test_a_large_loop_takes_one_line_and_names_its_failures(project):
    project.write("steps.py", "def check(item):\n    assert item != 250, 'unlucky'\n")
    project.spec('stages.check = { call = "steps:check", foreach = "${{ range(300) }}" }')
    project.cli("run", status=1)
    assert rows(project.cli("status").stdout)[-5:-3] == [
        "failed check 299 ran, 1 failed",
        "failed check[250] AssertionError: unlucky",
    ]
    assert len(project.json("status")["tasks"]) == 300


def test_runs_lists_parameters_and_metrics_newest_first(mixed):
    ids = [mixed.json("run", "--size", size)["run"] for size in ("3", "5")]
    listed = mixed.json("runs")["runs"]
    assert [(run["run"], run["params"]["size"], run["metrics"]) for run in listed] == [
        (ids[1], 5, {"rows": 5}),
        (ids[0], 3, {"rows": 3}),
    ]
    _, line = mixed.cli("runs", "-n", "1").stdout.splitlines()
    assert re.fullmatch(rf"{ids[1]} +succeeded .* size=5 broken=false +rows=5", line)


def test_parameters_of_any_type_can_be_listed(project):
    project.spec("""
        params.day = 2025-03-01
        params.source = { type = "path", default = "pipeline.toml" }
        stages.a.run = "true"
    """)
    project.cli("run")
    expected = {"day": "2025-03-01", "source": str(project.root / "pipeline.toml")}
    assert project.json("status")["params"] == project.json("runs")["runs"][0]["params"] == expected


def test_a_run_is_chosen_by_its_id_or_a_part_of_it(mixed):
    first = mixed.json("run")["run"]
    mixed.cli("run")
    assert mixed.json("status", "--run", first)["run"] == first
    assert mixed.json("status", "--run", first[-6:])["run"] == first
    assert "fits 2 runs" in mixed.cli("status", "--run", "2", status=2).stderr
    assert "has no run `nope`" in mixed.json("status", "--run", "nope", status=2)["problems"][0]["message"]


def test_specs_that_share_a_folder_have_their_own_histories(mixed):
    other = mixed.write("other.toml", 'stages.a.run = "true"').name
    run = mixed.json("run")["run"]
    assert mixed.json("runs", other)["runs"] == []
    mixed.cli("status", other, "--run", run, status=2)


@pytest.mark.parametrize(
    ("command", "status"), [(["status"], 0), (["runs"], 0), (["logs"], 2), (["report", "-o", "run.html"], 2)]
)
def test_before_the_first_run_it_says_so_and_makes_nothing(mixed, command, status):
    assert "no run of pipeline.toml is recorded" in mixed.cli(*command, status=status).stderr
    assert [path.name for path in mixed.root.iterdir()] == ["pipeline.toml"]


def test_the_history_can_be_read_while_the_spec_is_broken(mixed):
    run = mixed.json("run")["run"]
    mixed.spec("[stages")
    assert mixed.json("status")["run"] == run


def test_a_secret_is_in_no_view(project):
    project.spec("""
        params.token = { type = "string", secret = true }
        stages.use = { run = "echo ${{ params.token }}; exit 1", description = "with ${{ params.token }}" }
    """)
    project.cli("run", "--token", "hunter2-hunter2", status=1)
    report = ["report", "-o", "-", "--format"]
    for command in (["status"], ["runs"], ["logs"], [*report, "html"], [*report, "junit"]):
        shown = project.cli(*command).stdout
        assert "***" in shown and "hunter2" not in shown
    assert "hunter2" not in project.cli("graph", "--json", "--token", "hunter2-hunter2").stdout


def test_no_log_is_offered_for_a_task_that_never_started(project):
    project.spec('stages.a = { run = "true", inputs = "absent" }')
    project.cli("run", status=1)
    shown = project.cli("status").stdout
    assert "absent is missing" in shown and "pipectl logs" not in shown


def test_a_value_of_many_lines_is_cut_short(project):
    project.spec('pipeline.value = "one\\ntwo"\nstages.a.run = "true"')
    project.cli("run")
    assert "value    one …\n" in project.cli("status").stdout


def test_the_folder_of_a_spec_that_is_being_edited_will_do(project):
    project.spec('stages.a.run = "true"')
    run = project.json("run")["run"]
    project.spec("[stages")
    assert project.json("status", ".")["run"] == run
