import signal
from concurrent.futures import ThreadPoolExecutor

import pytest


def message(document):
    return document["problems"][0]["message"]


def test_a_run_is_started_followed_and_read(gated, serve):
    daemon, word = serve("pipeline.toml"), "-p $(touch owned) 'é' <b>"
    run = daemon.start("gated", word=word)
    gated.until(lambda: "begun" in daemon.get(f"{run}/output")["text"])
    gated.until(lambda: [task["name"] for task in daemon.get(f"{run}/overview")["running"]] == ["work"])
    gated.write("open", "")
    piece, text = {"offset": 0, "finished": False}, ""
    while not piece["finished"]:
        piece = daemon.get(f"{run}/output", offset=piece["offset"], wait=30)
        text += piece["text"]
    assert (piece["status"], piece["exit_status"], text.count("begun")) == ("succeeded", 0, 1)
    assert daemon.get(f"{run}/result")["value"] == word
    assert daemon.get(f"{run}/tasks")["tasks"][0]["reasons"]
    assert "begun" in daemon.get(f"{run}/log", task="work")["text"]
    assert gated.json("status")["run"] == daemon.get(run)["run"]


def test_repeats_of_one_key_start_one_run(gated, serve):
    daemon = serve("pipeline.toml")
    gated.write("open", "")
    with ThreadPoolExecutor(6) as pool:
        send = lambda _: daemon.http.post("/pipelines/gated/runs", headers={"Idempotency-Key": "k"})  # noqa: E731
        answers = list(pool.map(send, range(6)))
    assert sorted(answer.status_code for answer in answers) == [200] * 5 + [201]
    (run,) = {answer.json()["run"] for answer in answers}
    daemon.ended(f"gated/runs/{run}")
    assert daemon.post("gated/runs", key="k")["status"] == "succeeded"
    assert "is different" in message(daemon.post("gated/runs", 409, key="k", params={"word": "other"}))
    assert gated.starts() == ["plain"]


def test_the_queue_is_bounded_and_keeps_its_order(gated, serve):
    daemon = serve("pipeline.toml", "--max-runs", "1", "--max-queue", "3")
    daemon.start("gated", word="a")
    gated.wait_for("starts")
    runs = [daemon.start("gated", word=word) for word in "bcd"]
    assert "queue is full" in message(daemon.post("gated/runs", 429))
    assert daemon.post(f"{runs[1]}/cancel")["status"] == "cancelled"
    assert [run["status"] for run in daemon.get("gated/runs")] == ["queued", "cancelled", "queued", "running"]
    gated.write("open", "")
    daemon.ended(runs[-1])
    assert gated.starts() == ["a", "b", "d"]


def test_cancelling_runs_finally_and_resuming_takes_secrets_again(gated, serve, holders):
    gated.edit("pipeline.toml", "[params]", 'finally = ["tidy"]\n[stages.tidy]\nrun = "echo x >> tidied"\n[params]')
    daemon = serve("pipeline.toml")
    run = daemon.start("gated", word="kept", password="hunter2")
    gated.wait_for("starts")
    for _ in range(2):
        daemon.post(f"{run}/cancel")
    assert daemon.ended(run)["status"] == "cancelled" and gated.exists("tidied")
    daemon.post(f"{run}/resume", 422, params={"word": "other"})
    gated.write("open", "")
    daemon.post(f"{run}/resume", params={"password": "hunter2-again"}, sitting=1)
    ended = daemon.ended(run)
    assert (ended["status"], ended["sitting"], ended["params"]["password"]) == ("succeeded", 2, "***")
    assert daemon.post(f"{run}/resume", sitting=1)["status"] == "succeeded"
    daemon.post(f"{run}/resume", 409)
    assert (gated.starts(), int(gated.read("length"))) == (["kept", "kept"], 13)
    assert not holders("hunter2")


def test_runs_from_the_command_line_are_listed_and_can_be_resumed(gated, serve):
    daemon, by_hand = serve("pipeline.toml"), gated.start("run")
    gated.wait_for("starts")
    run = f"gated/runs/{daemon.get('gated/runs')[0]['run']}"
    assert "not started by a daemon" in message(daemon.post(f"{run}/cancel", 409))
    by_hand.kill()
    assert daemon.ended(run)["status"] == "crashed"
    gated.write("open", "")
    daemon.post(f"{run}/resume")
    assert daemon.ended(run)["status"] == "succeeded"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_neither_loses_nor_doubles_a_run(gated, serve, number):
    daemon = serve("pipeline.toml", "--max-runs", "2")
    runs = [daemon.start("gated", word=word) for word in "abc"]
    gated.until(lambda: len(gated.starts()) == 2)
    daemon.process.send_signal(number)
    assert daemon.process.wait() == (0 if number == signal.SIGTERM else -number)
    daemon = serve("pipeline.toml", "--max-runs", "2")
    assert [daemon.get(run)["status"] for run in runs] == ["running", "running", "queued"]
    daemon.post(f"{runs[0]}/cancel")
    assert daemon.ended(runs[0])["status"] == "cancelled"
    gated.write("open", "")
    assert [daemon.ended(run)["status"] for run in runs[1:]] == ["succeeded"] * 2
    assert sorted(gated.starts()) == ["a", "b", "c"]


def test_a_run_whose_daemon_died_just_before_starting_it_is_started_by_the_next(gated, serve, home):
    from pipectl.server.ledger import Job, Ledger

    (home / "server").mkdir(parents=True)
    spec, state = str(gated.root / "pipeline.toml"), str(gated.root / ".pipectl")
    Ledger(str(home / "server")).save(Job(None, spec, "half-begun", 1.0, "running", state_dir=state, launches=1))
    gated.write("open", "")
    assert serve("pipeline.toml").ended("gated/runs/half-begun")["status"] == "succeeded"
    assert gated.starts() == ["plain"]


def test_deployments_come_and_go_without_a_restart(project, serve):
    daemon = serve()
    assert daemon.get("") == []
    versions = []
    for word in ("old", "new"):
        project.spec(f'pipeline.value = "{word}"\nstages.a.run = "true"')
        versions.append(project.json("deploy", "--name", "app")["version"])
    runs = [daemon.post("app/runs", 201, version=version)["run"] for version in (versions[0][:6], "")]
    assert [daemon.ended(f"app/runs/{run}")["version"] for run in runs] == versions
    assert [daemon.get(f"app/runs/{run}/result")["value"] for run in runs] == ["old", "new"]
    project.cli("deployments", "app", "--remove")
    daemon.get("app", 404)


def test_bad_requests_start_nothing(project, serve):
    project.spec("""
        pipeline.name = "app"
        params = { count = { type = "int", min = 1 }, pin = { type = "int", secret = true } }
        stages.a.run = "echo ${{ params.count }}"
    """)
    project.write("other.toml", 'stages.a.run = "touch ran"')
    daemon = serve("pipeline.toml")
    for body, expected in [
        ({}, "`count` has no value"),
        ({"params": {"count": 0}}, "at least 1"),
        ({"params": {"cuont": 1}}, "has no parameter `cuont`"),
        ({"params": {"count": "1\0"}}, "NUL"),
        ({"params": {"count": 1, "pin": "hunter2"}}, "whole number"),
        ({"params": "hunter2"}, "body.params"),
        ({"targets": ["a"]}, "body.targets"),
        ({"version": "abc"}, "no versions"),
    ]:
        answer = daemon.post("app/runs", 422, **body)
        assert expected in message(answer) and "hunter2" not in str(answer)
    for content in (b"{", b"\xff", b"[" * 50_000, b'{"params": {"count": "\\ud800"}}'):
        answer = daemon.http.post("/pipelines/app/runs", content=content, headers={"Content-Type": "application/json"})
        assert answer.status_code in (400, 422) and message(answer.json())
    for name in ("other.toml", "other", "..%2Fother.toml", "%00"):
        daemon.post(f"{name}/runs", 404)
    for path in ("", "/output", "/result", "/overview", "/tasks"):
        daemon.get(f"app/runs/nothing{path}", 404)
    assert daemon.get("app/runs") == []


def test_parameters_may_be_named_like_the_options_that_the_daemon_uses(project, serve):
    project.spec("""
        pipeline = { name = "app", value = "${{ [params.run_id, params.rows] }}" }
        params = { run_id = "none", rows = [1] }
        stages.a.run = 'test -z "${PIPECTL_TOKEN-}"'
    """)
    project.write("json.py", "raise SystemExit('a project file was imported')")
    daemon = serve("pipeline.toml")
    assert daemon.ended(run := daemon.start("app", run_id="mine", rows=[2, 3]))["status"] == "succeeded"
    assert daemon.get(f"{run}/result")["value"] == ["mine", [2, 3]]


def test_the_time_left_comes_from_progress(project, serve):
    project.spec('pipeline.name = "app"\nstages.a.call = "steps:a"')
    project.write("steps.py", "import pipectl, time\ndef a():\n    pipectl.progress(1, 4)\n    time.sleep(60)")
    daemon = serve("pipeline.toml")
    run = daemon.start("app")
    project.until(lambda: daemon.get(run)["sitting"])
    drawn = project.until(lambda: (drawn := daemon.get(f"{run}/overview"))["seconds_left"] and drawn)
    assert drawn["seconds_left"] >= 3 * drawn["running"][0]["seconds"]
