import csv
import sqlite3
from collections import Counter
from contextlib import closing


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
    assert not project.exists("build/alert.txt")


def test_a_missing_day_raises_the_alert_and_resume_loads_it(example):
    project = example("daily_load")
    statuses = project.statuses("--stop", "2025-03-09", status=1)
    assert (statuses["fetch[2025-03-08]"], statuses["revenue"], statuses["alert"]) == ("failed", "blocked", "ran")
    assert "failed" in project.read("build/alert.txt")
    with closing(sqlite3.connect(project.root / "build/orders.db")) as database:
        assert database.execute("select count(distinct day) from orders").fetchone() == (7,)

    project.write("data/orders.csv", project.read("data/orders.csv") + "2025-03-08,A113,100\n")
    resumed = project.json("resume")
    assert resumed["value"] == revenue_plainly(project, "2025-03-09")
    assert attempts_at_fetching(resumed) == {"fetch[2025-03-08]": 1}
