import csv
import signal
import sqlite3
from collections import Counter
from contextlib import closing

import pytest


def revenue_plainly(project, stop):
    revenue = Counter()
    for order in csv.DictReader(project.read("data/orders.csv").splitlines()):
        if order["day"] < stop:
            revenue[order["day"]] += int(order["cents"])
    return dict(revenue)


def attempts_at_fetching(run):
    fetched = [task for task in run["tasks"] if task["name"].startswith("fetch[") and task["status"] == "ran"]
    return {task["name"]: task["attempts"] for task in fetched}


def test_a_backfill_retries_and_fetches_only_new_days(example):
    project = example("daily_load")
    assert project.json("run")["value"] == revenue_plainly(project, "2025-03-05")
    backfill = project.json("run", "--stop", "2025-03-07")
    assert backfill["value"] == revenue_plainly(project, "2025-03-07")
    assert attempts_at_fetching(backfill) == {"fetch[2025-03-05]": 2, "fetch[2025-03-06]": 1}
    assert not project.exists("build/alerts.log")


def test_a_missing_day_raises_the_alert_and_resume_loads_it(example):
    project = example("daily_load")
    statuses = project.statuses("--stop", "2025-03-09", status=1)
    assert (statuses["fetch[2025-03-08]"], statuses["revenue"], statuses["alert"]) == ("failed", "blocked", "ran")
    assert "fetch[2025-03-08] failed" in project.read("build/alerts.log")
    with closing(sqlite3.connect(project.root / "build/orders.db")) as database:
        assert database.execute("select count(distinct day) from orders").fetchone() == (7,)

    project.write("data/orders.csv", project.read("data/orders.csv") + "2025-03-08,A113,100\n")
    resumed = project.json("resume")
    assert resumed["value"] == revenue_plainly(project, "2025-03-09")
    assert attempts_at_fetching(resumed) == {"fetch[2025-03-08]": 1}


def test_a_bad_day_leaves_the_database_as_it_was_until_it_is_fetched_again(example):
    project = example("daily_load")
    loaded = project.json("run")["value"]
    project.edit("data/orders.csv", "2025-03-02,A103", "2025-03-02,A101")
    assert project.json("run")["value"] == loaded

    for alerts, command in enumerate([["run", "--force", "fetch[2025-03-02]"], ["resume"]], start=1):
        project.cli(*command, status=1)
        assert project.read("build/alerts.log").count("UNIQUE constraint failed") == alerts
    with closing(sqlite3.connect(project.root / "build/orders.db")) as database:
        assert dict(database.execute("select day, sum(cents) from orders group by day")) == loaded

    project.edit("data/orders.csv", "2025-03-02,A101,780", "2025-03-02,A103,785")
    assert project.json("run", "--force", "fetch[2025-03-02]")["value"] == revenue_plainly(project, "2025-03-05")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_download_that_was_cut_off_is_never_loaded(example, stop):
    project = example("daily_load")
    project.cli("run")
    source = project.read("source.sh")
    project.write("source.sh", "echo $1,A110,2; echo yes > stalled; sleep 60")
    run = project.start("run", "--stop", "2025-03-06")
    project.wait_for("stalled")
    run.send_signal(stop)
    run.wait()

    project.write("source.sh", source)
    resumed = project.json("resume")
    assert resumed["value"] == revenue_plainly(project, "2025-03-06")
    assert list(attempts_at_fetching(resumed)) == ["fetch[2025-03-05]"]
    assert not project.exists("build/alerts.log")
