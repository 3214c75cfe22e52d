import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest


def set_back(daemon, project, home, days):
    """Kill the daemon, and make it look as if that had been some days ago."""
    with closing(sqlite3.connect(home / "server/queue.db", timeout=60)) as ledger, ledger:
        project.until(lambda: ledger.execute("SELECT 1 FROM schedules").fetchall())
        daemon.kill()
        ledger.execute("UPDATE schedules SET handled = handled - ?", [days * 86400])


def test_employees_catches_up_on_its_week_as_a_deployment(example, serve, home):
    project = example("employees")
    project.cli("deploy")
    set_back(serve(), project, home, days=30)
    daemon = serve()
    (run,) = daemon.ended_runs("employees", 1)
    due = datetime.fromtimestamp(run["due"], ZoneInfo("Europe/Stockholm"))
    assert (run["status"], run["schedule"], due.weekday(), due.hour) == ("succeeded", "weekly", 0, 6)
    assert run["params"]["hired_by"] == str(due.date() - timedelta(1))
    assert daemon.get("employees")["schedules"][0]["next"] == (due + timedelta(7)).timestamp()


@pytest.mark.parametrize(("catch_up", "days_ago"), [("all", [3, 2, 1]), ("latest", [1]), ("none", [])])
def test_missed_days_run_in_order_each_with_its_own_yesterday(project, serve, home, catch_up, days_ago):
    earlier = datetime.now(ZoneInfo("Asia/Tokyo")) - timedelta(hours=2)
    project.spec(f"""
        pipeline.name = "app"
        params.day.type = "date"
        stages.note.run = "echo ${{{{ params.day }}}} >> days"
        [schedules.daily]
        cron = "0 {earlier.hour} * * *"
        timezone = "Asia/Tokyo"
        params.day = "yesterday"
        catch_up = "{catch_up}"
    """)
    set_back(serve("pipeline.toml"), project, home, days=3)
    daemon = serve("pipeline.toml")
    daemon.ended_runs("app", len(days_ago)) if days_ago else None
    daemon.ended(daemon.start("app", day="2000-01-01"))
    assert project.read("days").split() == [*(str(earlier.date() - timedelta(n)) for n in days_ago), "2000-01-01"]
    assert len(daemon.get("app/runs")) == len(days_ago) + 1


def test_two_daemons_and_a_kill_fire_each_time_once_and_never_two_at_once(project, serve):
    project.spec("""
        pipeline.name = "app"
        stages.a.run = "mkdir alone; echo ${{ run.id }} >> ran; sleep 0.1; rmdir alone"
        schedules.often = { cron = "* * * * * *", catch_up = "all" }
    """)
    first, second = serve("pipeline.toml"), serve("pipeline.toml")
    second.ended_runs("app", 3)
    first.kill()
    second.kill()
    runs = serve("pipeline.toml").ended_runs("app", 6)
    assert {later["due"] - run["due"] for run, later in pairwise(runs)} == {1}
    assert {run["status"] for run in runs} == {"succeeded"}
    assert project.read("ran").split()[: len(runs)] == [run["run"] for run in runs]


def test_a_continuous_schedule_backs_off_until_it_succeeds(project, serve):
    project.spec("""
        pipeline.name = "app"
        stages.a.run = "echo >> tries; test $(wc -l < tries) -gt 2"
        schedules.always.continuous = true
    """)
    runs = serve("pipeline.toml").ended_runs("app", 4)[:4]
    assert [run["status"] for run in runs] == ["failed", "failed", "succeeded", "succeeded"]
    pauses = [later["queued"] - run["started"] - run["seconds"] for run, later in pairwise(runs)]
    assert pauses[0] >= 1 and pauses[1] >= 2 and pauses[2] >= 0


def test_edits_take_effect_and_a_bad_one_shows_as_rejected_runs(project, serve):
    project.spec('pipeline.name = "app"\nstages.a.run = "true"\n')
    daemon = serve("pipeline.toml")
    project.spec(project.read("pipeline.toml") + 'schedules.often.cron = "* * * * * *"\n')
    daemon.ended_runs("app", 1)
    project.edit("pipeline.toml", "a.run", "a.rnu")
    run = project.until(lambda: next((run for run in daemon.get("app/runs") if run["status"] == "rejected"), None))
    assert "rnu" in run["error"] and run["exit_status"] == 2
    assert daemon.get("app")["problems"][0]["line"] == 2
    project.edit("pipeline.toml", "a.rnu", "a.run")
    project.until(lambda: daemon.get("app")["latest"]["status"] == "succeeded")


def test_a_scheduled_path_starts_from_the_spec(project, serve):
    project.write("common.toml", 'params.data.type = "path"')
    project.write("app/data.txt", "found")
    project.write(
        "app/pipeline.toml",
        """
        pipeline = { name = "app", include = ["../common.toml"] }
        stages.a.run = "grep found ${{ params.data }}"
        schedules.always = { continuous = true, params.data = "data.txt" }
        """,
    )
    project.cli("deploy", "app")
    assert serve().ended_runs("app", 1)[0]["status"] == "succeeded"
