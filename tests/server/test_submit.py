import re
import signal
import socket


def test_employees_gives_what_a_local_run_gives(example, serve):
    project = example("employees")
    project.cli("deploy")
    submit, params = ["employees", "--server", serve().url], ["-p", "country=Norway", "-p", "max-age=50"]
    remote = project.cli("submit", *submit, *params)
    assert remote.stdout == project.cli("run", *params).stdout and "head_count" in remote.stderr
    assert project.json("submit", *submit, *params)["tasks"][0]["status"] == "cached"
    assert "at least 0" in project.cli("submit", *submit, "-p", "max_age=-1", status=2).stderr
    assert "did you mean `employees`" in project.cli("submit", "employes", *submit[1:], status=2).stderr
    assert "token" in project.cli("submit", *submit, env={"PIPECTL_TOKEN": "wrong"}, status=2).stderr


def test_a_failed_run_gives_status_1(project, serve):
    project.spec('pipeline.name = "app"\nstages.a.run = "echo no such table; exit 7"')
    submit = ["submit", "app", "--server", serve("pipeline.toml").url]
    assert "no such table" in project.cli(*submit, status=1).stderr
    assert project.json(*submit, status=1)["status"] == "failed"


def test_a_key_finds_a_run_again_and_ctrl_c_cancels_it(gated, serve):
    daemon = serve("pipeline.toml")
    submit = ["submit", "gated", "--server", daemon.url, "--key", "k"]
    run = gated.cli(*submit, "--no-wait").stdout.strip()
    client = gated.start(*submit)
    assert any("begun" in line for line in client.stderr)
    client.send_signal(signal.SIGINT)
    assert client.wait() == 130
    assert [(each["run"], each["status"]) for each in daemon.get("gated/runs")] == [(run, "cancelled")]


def test_it_survives_lost_answers_and_a_restart(gated, serve, relay):
    daemon = serve("pipeline.toml")
    relay.port, relay.losses = daemon.port, 2
    client = gated.start("submit", "gated", "--server", relay.url)
    assert any("begun" in line for line in client.stderr)
    relay.port = None
    daemon.kill()
    gated.write("open", "")
    relay.port = serve("pipeline.toml").port
    assert "begun" not in client.stderr.read()
    assert (client.wait(), client.stdout.read(), gated.starts()) == (0, "plain\n", ["plain"])


def test_it_brings_back_the_secrets_that_a_restart_lost(gated, serve, relay, holders):
    daemon = serve("pipeline.toml", "--max-runs", "1")
    daemon.start("gated")
    orphan, relay.port = daemon.start("gated", password="hunter2"), daemon.port
    client = gated.start("submit", "gated", "--server", relay.url, "-p", "password=hunter2")
    assert "was submitted" in client.stderr.readline()
    relay.port = None
    daemon.kill()
    daemon = serve("pipeline.toml", "--max-runs", "1")
    gated.write("open", "")
    assert "submit it again" in daemon.ended(orphan)["error"]
    relay.port = daemon.port
    assert (client.wait(), int(gated.read("length")), holders("hunter2")) == (0, 7, [])


def test_ctrl_c_before_the_first_answer_gives_the_key_of_the_run(gated, serve, relay):
    daemon = serve("pipeline.toml")
    relay.port, relay.losses = daemon.port, 1000
    client = gated.start("submit", "gated", "--server", relay.url)
    assert "trying again" in client.stderr.readline()
    client.send_signal(signal.SIGINT)
    key = re.search("--key (\\w+)", client.stderr.read())[1]
    assert client.wait() == 130 and daemon.post("gated/runs", 200, key=key)["can_cancel"]


def test_it_says_how_to_go_on_when_the_daemon_stays_away(project, serve, relay):
    assert "--key" in project.cli("submit", "app", "--server", relay.url, "--patience", "0", status=1).stderr
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "cannot reach" in project.cli("submit", "app", "--server", f"http://{address}", status=2).stderr
        for server in (address, f"http://me:hunter2@{address}", f"http://{address}/#token=hunter2"):
            said = project.cli("submit", "app", "--server", server, status=2).stderr
            assert "takes an http" in said and "hunter2" not in said
