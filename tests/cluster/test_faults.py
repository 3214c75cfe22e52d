"""Each fault gives a retry or a clear error, and never two attempts at once."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

# The first attempt hangs and is slow to die. Each attempt writes to the diary as it starts and ends.
STUBBORN = """
    [stages.work]
    outputs = ["out"]
    retries = RETRIES
    retry_delay = "10ms"
    run = '''
    echo start >> diary
    if [ ! -e pid ]; then
        trap 'sleep 0.5; echo stale > out; echo end >> diary; exit 1' TERM
        echo $$ > pid
        sleep 100 & wait
    fi
    echo fresh > out
    '''
"""


def start_stubborn(project, retries):
    project.spec(STUBBORN.replace("RETRIES", str(retries)))
    child = project.start("run", "--json")
    project.wait_for("pid")
    return child


def outcome(child):
    [task] = json.loads(child.communicate(timeout=100)[0])["tasks"]
    return task


def error_of(project, **options):
    project.spec('stages.work.run = "touch ran"')
    done = project.cli("run", "--json", status=1, **options)
    assert "Traceback" not in done.stderr and not project.exists("ran")
    return json.loads(done.stdout)["tasks"][0]["error"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], ids=lambda fault: fault.name)
def test_a_lost_worker_gives_a_retry_once_its_task_has_ended(make_cluster, project, fault):
    dask = make_cluster()
    first = dask.add_worker(1)
    child = start_stubborn(dask.serve(project, contact_timeout="4s"), retries=1)
    dask.add_worker(1)
    first.send_signal(fault)
    task = outcome(child)
    assert (task["status"], task["attempts"]) == ("ran", 2)
    assert (project.read("diary").split(), project.read("out")) == (["start", "end", "start"], "fresh\n")


def test_dask_does_not_repeat_a_task_that_has_no_retries(make_cluster, project):
    dask = make_cluster()
    first = dask.add_worker(1)
    child = start_stubborn(dask.serve(project), retries=0)
    dask.add_worker(1)
    first.kill()
    assert "the Dask worker tcp://127.0.0.1" in outcome(child)["error"]
    assert project.read("diary").split() == ["start", "end"] and not project.exists("out")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=lambda fault: fault.name)
def test_a_lost_scheduler_fails_the_run_which_then_resumes(make_cluster, project, fault):
    dask = make_cluster()
    dask.add_worker(1)
    child = start_stubborn(dask.serve(project, contact_timeout="4s"), retries=1)
    dask.scheduler.send_signal(fault)
    assert "the Dask scheduler was lost" in outcome(child)["error"]
    assert project.read("diary").split() == ["start", "end"] and not project.exists("out")
    assert project.ran("--executor", "local", command="resume") == {"work"}


def test_after_pipectl_is_killed_the_next_run_waits_for_its_remote_tasks(remote):
    start_stubborn(remote, retries=0).kill()
    assert remote.ran("--executor", "local") == {"work"}
    assert (remote.read("diary").split(), remote.read("out")) == (["start", "end", "start"], "fresh\n")


def test_remote_tasks_end_when_all_of_pipectl_is_killed(cluster, project):
    child = start_stubborn(cluster.serve(project, contact_timeout="10m"), retries=0)
    for link in subprocess.check_output(["pgrep", "-P", str(child.pid)]).split():
        os.kill(int(link), signal.SIGKILL)
    child.kill()
    assert project.until(lambda: project.read("diary").split() == ["start", "end"])


def test_a_task_that_kills_its_own_process_fails_alone(remote):
    remote.write("steps.py", "import os\ndef risky(item): return os._exit(7) if item == 25 else item")
    remote.spec('stages.risky = { call = "steps:risky", foreach = "${{ range(50) }}", cache = true }')
    assert [name for name, status in remote.statuses(status=1).items() if status != "ran"] == ["risky[25]"]


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "mute"])
def test_an_unreachable_address(project, listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        keys = f'kind = "dask", address = "{address}", contact_timeout = 1'
        project.write("pipectl.toml", f'settings.executor = "big"\nexecutors.big = {{ {keys} }}')
        assert f"could not connect to the Dask scheduler at {address}" in error_of(project)


def test_ctrl_c_while_connecting(project):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        keys = f'kind = "dask", address = "tcp://127.0.0.1:{mute.getsockname()[1]}", contact_timeout = "10m"'
        project.write("pipectl.toml", f"executors.big = {{ {keys} }}")
        project.spec('stages.work = { run = "true", executor = "big" }')
        child = project.start("run")
        mute.settimeout(60)
        with mute.accept()[0]:
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == 130


def test_a_cluster_without_workers_and_one_of_another_version(make_cluster, project):
    dask = make_cluster()
    assert "has had no worker for 2s" in error_of(dask.serve(project, contact_timeout="2s"))
    dask.add_worker(1, "--preload", "import distributed; distributed.__version__ = '2020.1.0'")
    assert "has distributed 2020.1.0, but pipectl has distributed" in error_of(dask.serve(project))


def test_a_worker_without_the_version_of_a_package_that_was_hashed(make_cluster, project, tmp_path):
    (tmp_path / "other/tomli-0.1.dist-info").mkdir(parents=True)
    (tmp_path / "other/tomli-0.1.dist-info/METADATA").write_text("Name: tomli\nVersion: 0.1\n")
    dask = make_cluster()
    dask.add_worker(1, env={"PYTHONPATH": str(tmp_path / "other")})
    project.write("steps.py", "import tomli\ndef parse(): return tomli.loads('')")
    dask.serve(project).spec('stages.parse = { call = "steps:parse", cache = true }')
    assert "has tomli 0.1; install the same on both" in project.json("run", status=1)["tasks"][0]["error"]


def test_a_missing_extra(project):
    project.write("pipectl.toml", 'settings.executor = "big"\nexecutors.big.kind = "dask"')
    without_dask = "import sys; sys.modules['distributed'] = None; from pipectl.cli import main; main()"
    project.command = [sys.executable, "-c", without_dask]
    assert "install pipectl with its `dask` extra" in error_of(project)


def test_tls(make_cluster, project, tmp_path):
    from distributed import Security

    for name in ("known", "unknown"):
        keys = Security.temporary()
        (tmp_path / f"{name}.pem").write_text(keys.tls_client_cert + keys.tls_client_key)
    known, unknown = str(tmp_path / "known.pem"), str(tmp_path / "unknown.pem")
    dask = make_cluster("--protocol", "tls", "--tls-ca-file", known, "--tls-cert", known, "--tls-key", known)
    dask.add_worker(1)
    dask.serve(project, tls_ca_file=unknown, tls_cert=known, tls_key=known, contact_timeout="2s")
    assert "certificate" in error_of(project)
    dask.serve(project, tls_ca_file=known, tls_cert="absent.pem", tls_key=known)
    assert "correct `tls_cert`" in error_of(project)
    assert dask.serve(project, tls_ca_file=known, tls_cert=known, tls_key=known).ran() == {"work"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('address = "tcp://127.0.0.1:1", tls_key = "key.pem"', "does not use the `tls_` settings"),
        ('tls_key = "key.pem"', "`tls_key` needs an `address`"),
        ("contact_timeout = 0", "`contact_timeout` is under a second"),
    ],
)
def test_settings_that_cannot_work(project, keys, message):
    project.write("pipectl.toml", f'executors.big = {{ kind = "dask", {keys} }}')
    project.spec('stages.work.run = "true"')
    assert message in project.cli("validate", status=2).stderr
