"""A run that was accepted executes once, and whoever submitted it hears how it ended, and why."""

import os
import shutil
import signal
import sys

ECHO = """
    pipeline = { name = "app", value = "${{ stages.a.value }}" }
    params.word = "plain"
    stages.a = { run = "echo ${{ params.word }}", capture = "text" }
"""


def serve_patched(project, serve, patch, *args):
    """A daemon that has run the Python code `patch` first."""
    usual, project.command = project.command, [sys.executable, "-c", f"{patch}\nfrom pipectl.cli import main; main()"]
    daemon = serve(*args)
    project.command = usual
    return daemon


def process_of(home):
    (file,) = home.glob("server/jobs/*.pid")
    return int(file.read_text())


def test_two_runs_that_draw_the_same_id_both_execute(gated, serve):
    twins = "from pipectl.store import runs; runs.new_run_id = iter('abbc').__next__"
    daemon = serve_patched(gated, serve, twins, "pipeline.toml", "--max-runs", "1")
    runs = [daemon.start("gated", word=word) for word in ("one", "two", "three")]
    gated.write("open", "")
    daemon.ended(runs[-1])
    assert gated.starts() == ["one", "two", "three"]


def test_a_slow_run_is_not_forgotten_because_many_later_ones_ended_first(gated, serve):
    few = "from pipectl.server import ledger; ledger.JOBS_KEPT = 2"
    daemon = serve_patched(gated, serve, few, "pipeline.toml", "--max-runs", "1")
    slow = daemon.post("gated/runs", 201, key="slow")["run"]
    gated.wait_for("starts")
    later = [daemon.start("gated") for _ in range(2)]
    for run in later:
        daemon.post(f"{run}/cancel")
    gated.write("open", "")
    daemon.ended(f"gated/runs/{slow}")
    assert daemon.post("gated/runs", 200, key="slow")["run"] == slow
    daemon.get(later[0], 404)


def test_a_run_whose_history_went_while_the_daemon_was_down_keeps_its_status_and_value(gated, serve):
    gated.write("pipectl.toml", "settings.keep_runs = 1")
    daemon = serve("pipeline.toml")
    gated.cli("submit", "gated", "--server", daemon.url, "--key", "k", "--no-wait")
    gated.wait_for("starts")
    daemon.kill()
    gated.write("open", "")
    gated.until(lambda: gated.json("status")["status"] == "succeeded")
    gated.cli("run", "--word", "later")
    assert gated.cli("submit", "gated", "--server", serve("pipeline.toml").url, "--key", "k").stdout == "plain\n"
    assert gated.starts() == ["plain", "later"]


def test_a_large_value_arrives_whole(project, serve):
    project.spec("pipeline = { name = 'app', value = '${{ stages.a.value }}' }\nstages.a.call = 'steps:a'")
    project.write("steps.py", "def a(): return 'é' * 1_100_000")
    printed = project.cli("submit", "app", "--server", serve("pipeline.toml").url).stdout
    assert (len(printed), set(printed)) == (1_100_001, {"é", "\n"})


def test_text_that_is_not_utf_8_is_printed_and_listed(project, serve):
    project.spec('pipeline = { name = "app", value = "${{ params.word }}" }\nparams.word = ""\nstages.a.run = "true"')
    daemon, odd = serve("pipeline.toml", env={"PIPECTL_PARAM_WORD": "caf\udce9"}), {"errors": "surrogateescape"}
    assert project.cli("submit", "app", "--server", daemon.url, **odd).stdout == "caf\udce9\n"
    assert daemon.get("")[0]["latest"]["params"] == {"word": "caf\udce9"}


def test_state_that_cannot_be_opened_ends_the_run_with_the_cause_and_hides_no_pipeline(project, serve):
    project.spec(ECHO)
    (project.root / ".pipectl/state.db").mkdir(parents=True)
    daemon = serve("pipeline.toml")
    assert "cannot be used" in project.cli("submit", "app", "--server", daemon.url, "-q", status=1).stderr
    assert "cannot be read" in daemon.get("")[0]["problems"][0]["message"]


def test_a_quiet_submit_says_why_the_run_failed(project, serve):
    project.spec('pipeline.name = "app"\nstages.a.run = "echo no such table; exit 7"')
    done = project.cli("submit", "app", "--server", serve("pipeline.toml").url, "-q", status=1)
    assert "no such table" in done.stderr


def test_a_run_that_is_rejected_in_the_queue_shows_the_place_of_the_fault(gated, serve):
    daemon = serve("pipeline.toml", "--max-runs", "1")
    daemon.start("gated")
    gated.wait_for("starts")
    client = gated.start("submit", "gated", "--server", daemon.url)
    assert "was submitted" in client.stderr.readline()
    gated.write("pipectl.toml", "settings.jbos = 2")
    gated.write("open", "")
    said = client.stderr.read()
    assert client.wait() == 2 and "pipectl.toml:1" in said and "did you mean `jobs`" in said


def test_a_run_that_is_killed_before_it_begins_says_so(gated, serve, home):
    gated.cli("deploy")
    gated.start("run", "gated")
    gated.until((home / "deployments/gated/work/starts").exists)
    gated.cli("deploy", "--word", "new")
    client = gated.start("submit", "gated", "--server", serve().url)
    assert any("waiting for the runs of" in line for line in client.stderr)
    os.kill(process_of(home), signal.SIGKILL)
    assert "was killed" in client.stderr.read() and client.wait() == 1


def test_a_refusal_after_the_run_was_accepted_is_not_taken_for_nothing_ran(gated, serve, relay):
    daemon = serve("pipeline.toml")
    relay.port = daemon.port
    client = gated.start("submit", "gated", "--server", relay.url)
    assert any("begun" in line for line in client.stderr)
    relay.port = serve("pipeline.toml", env={"PIPECTL_TOKEN": "another"}).port
    daemon.kill()
    said = client.stderr.read()
    assert client.wait() == 1 and "token" in said and "--key" in said


def test_a_queued_run_of_a_schedule_that_is_gone_does_not_run_with_other_parameters(gated, serve):
    daemon, plain = serve("pipeline.toml", "--max-runs", "1"), gated.read("pipeline.toml")
    daemon.start("gated")
    gated.wait_for("starts")
    gated.spec(plain + '[schedules.always]\ncontinuous = true\nparams.word = "scheduled"')
    run = gated.until(lambda: next((run for run in daemon.get("gated/runs") if run["schedule"]), None))
    gated.spec(plain)
    gated.write("open", "")
    assert "schedule `always`" in daemon.ended(f"gated/runs/{run['run']}")["error"]
    assert gated.starts() == ["plain"]


def test_the_daemon_outlives_the_folder_that_it_was_started_in(project, serve):
    project.spec(ECHO)
    project.cli("deploy")
    daemon = serve(env={"PIPECTL_HOME": "../home"})
    shutil.rmtree(project.root)
    project.root.mkdir()
    assert project.cli("submit", "app", "--server", daemon.url).stdout == "plain\n"


def test_specs_that_share_a_state_folder_show_their_own_runs(project, serve):
    for name in "ab":
        project.write(f"{name}/pipeline.toml", ECHO.replace('"app"', f'"{name}"'))
    daemon = serve("a", "b", env={"PIPECTL_STATE_DIR": "state"})
    for name in "ab":
        assert project.json("submit", name, "--server", daemon.url, "-p", f"word={name}")["value"] == name
    assert [run["params"] for run in daemon.get("b/runs")] == [{"word": "b"}]


def test_an_older_version_with_another_file_name_gives_its_result(project, serve):
    project.spec(ECHO)
    old = project.cli("deploy").stdout.strip()
    (project.root / "pipeline.toml").rename(project.root / "app.toml")
    project.cli("deploy", "app.toml")
    assert project.json("submit", old, "--server", serve().url)["value"] == "plain"


def test_a_submitted_path_starts_from_the_spec(project, serve):
    project.write("common.toml", 'params.data.type = "path"')
    project.write("app/data.txt", "found")
    project.write(
        "app/pipeline.toml",
        """
        pipeline = { name = "both", include = ["../common.toml"], value = "${{ stages.a.value }}" }
        stages.a = { foreach = "${{ read(params.data) }}", run = "echo ${{ item }}", capture = "text" }
        """,
    )
    project.cli("deploy", "app")
    submit = ["submit", "both", "--server", serve().url, "-p", "data=data.txt", "--key", "k"]
    assert [project.cli(*submit).stdout for _ in range(2)] == ['["found"]\n'] * 2


def test_a_secret_inside_another_parameter_is_not_stored(gated, serve, holders):
    params = ["-p", "password=hunter2-hunter2", "-p", "word=db://me:hunter2-hunter2@host"]
    gated.write("open", "")
    for command in (["deploy"], ["submit", "gated", "--server", serve("pipeline.toml").url]):
        assert "`word` holds the value of a secret" in gated.cli(*command, *params, status=2).stderr
    assert not holders("hunter2")
