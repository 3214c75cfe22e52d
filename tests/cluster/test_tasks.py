"""Tasks behave on a cluster as they do locally."""

import shutil
import signal
from pathlib import Path

import pytest

SPECS = sorted(path.parent.name for path in (Path(__file__).parents[2] / "specs").glob("*/pipeline.toml"))


@pytest.mark.parametrize("name", SPECS)
def test_an_example_gives_the_same_result(name, cluster, example):
    def result(*options):
        run = project.json("run", *options)
        return run["value"], {task["name"]: task["status"] for task in run["tasks"]}

    project = example(name)
    locally = result()
    shutil.rmtree(project.root)
    example(name)
    cluster.serve(project)
    assert result() == locally


def test_local_and_remote_stages_mix(remote):
    remote.write("steps.py", "import os\ndef where(here, there): return [here, there, os.environ.get('ON' + '_DASK')]")
    remote.spec("""
        stages.here = { run = "echo ${ON_DASK:-no}", capture = "text", executor = "local" }
        stages.there = { run = "echo ${ON_DASK:-no}", capture = "text" }
        stages.where.call = "steps:where"
    """)
    assert remote.value("where") == ["no", "yes", "yes"]
    assert remote.value("where", "--executor", "local") == ["no", "no", None]


def test_logs_metrics_and_reuse(remote):
    remote.write(
        "steps.py",
        """
        import pipectl

        def square(item):
            print("squaring", item)
            pipectl.progress(1, 2)
            pipectl.report(squared=1)
            return item * item
        """,
    )
    remote.spec('stages.square = { call = "steps:square", foreach = "${{ range(300) }}", cache = true }')
    run = remote.json("run", "--print", "square")
    assert run["values"]["square"] == [item * item for item in range(300)]
    assert all(task["metrics"] == {"squared": 1} for task in run["tasks"])
    assert remote.cli("logs", "pipeline.toml", "square[217]").stdout == "squaring 217\n"
    assert remote.ran() == remote.ran("--executor", "local") == set()


def test_a_flood_of_output_arrives_whole(remote):
    remote.spec('stages.flood.run = "yes $(printf %0999d 0) | head -n 9000 || true; echo end"')
    remote.cli("run", "-q")
    assert remote.cli("logs", "pipeline.toml", "flood").stdout == ("0" * 999 + "\n") * 9000 + "end\n"


def test_the_cluster_and_not_jobs_bounds_the_tasks(remote):
    remote.spec("""
        [stages.meet]
        foreach = [1, 2, 3, 4]
        run = "touch ${{ item }}.here; until [ $(ls *.here | wc -l) = 4 ]; do sleep 0.05; done"
        timeout = "60s"
    """)
    assert len(remote.ran("-j", "1")) == 4


def test_a_task_with_two_cpus_has_a_worker_to_itself(remote):
    remote.spec("""
        [stages.wide]
        foreach = [1, 2, 3, 4]
        cpus = 2
        run = 'agent=$(ps -o ppid= -p $PPID); mkdir "on $agent"; sleep 0.2; rmdir "on $agent"'
    """)
    assert len(remote.ran()) == 4


def test_two_runs_share_the_cluster(cluster, make_project):
    projects = [cluster.serve(make_project(name)) for name in "ab"]
    for project in projects:
        project.spec('stages.wide = { foreach = [1, 2, 3], cpus = 2, run = "sleep 0.1" }')
    assert [child.wait(100) for child in [project.start("run", "-q") for project in projects]] == [0, 0]


def test_a_long_lived_cluster_runs_the_edited_code(remote):
    remote.write("helper.py", "NUMBER = 1")
    remote.write("steps.py", "import helper\ndef number(): return helper.NUMBER")
    remote.spec('stages.number = { call = "steps:number", cache = true }')
    assert remote.value("number") == 1
    remote.edit("helper.py", "1", "2")
    assert remote.value("number") == 2


def test_only_the_variables_that_a_task_names_are_sent(remote):
    remote.write("steps.py", "import os\ndef region(): return os.environ['REGION']")
    remote.spec("""
        stages.region.call = "steps:region"
        stages.shell = { run = "echo $COUNTRY; env | grep -c ^UNRELATED || true", capture = "lines" }
    """)
    env = {"REGION": "north", "COUNTRY": "Norway", "UNRELATED_KEY": "x"}
    values = remote.json("run", "--print", "region", "--print", "shell", env=env)["values"]
    assert values == {"region": "north", "shell": ["Norway", "0"]}


def test_retries_and_timeouts(remote):
    remote.spec("""
        stages.flaky = { run = "echo >> tries; [ $(wc -l < tries) = 3 ]", retries = 2, retry_delay = "10ms" }
        stages.slow = { run = "echo $$ > pid; echo part > out; sleep 100", outputs = ["out"], timeout = "1s" }
    """)
    tasks = {task["name"]: task for task in remote.json("run", status=1)["tasks"]}
    assert (tasks["flaky"]["status"], tasks["flaky"]["attempts"]) == ("ran", 3)
    assert "time" in tasks["slow"]["error"]
    assert not remote.is_alive(remote.read("pid")) and not remote.exists("out")


def test_a_secret_is_masked_and_left_nowhere(remote, cluster):
    remote.spec("""
        params.token = { type = "string", secret = true }
        stages.show.run = "echo using ${{ params.token }}"
    """)
    shown = remote.cli("run", env={"PIPECTL_PARAM_TOKEN": "hunter2-xyzzy"}).stderr
    assert "using ***" in shown and "hunter2" not in shown
    files = [*(remote.root / ".pipectl").rglob("*"), *cluster.folder.glob("*.log")]
    assert not [file for file in files if file.is_file() and b"hunter2-xyzzy" in file.read_bytes()]


def test_a_run_leaves_nothing_on_the_scheduler(remote, cluster):
    def leftovers(dask_scheduler):
        return {*dask_scheduler.tasks, *dask_scheduler.extensions["queues"].queues}

    remote.spec('stages.one = { run = "true", foreach = [1, 2, 3, 4] }')
    with cluster.client() as client:
        before = client.run_on_scheduler(leftovers)
        remote.cli("run")
        remote.until(lambda: client.run_on_scheduler(leftovers) <= before, 20)


def test_ctrl_c_ends_remote_tasks_and_the_run_resumes_locally(remote):
    remote.spec("""
        stages.first.run = "echo ${ON_DASK:-no} >> first"
        stages.second.run = "echo $$ > pid; [ -e go ] || sleep 100; echo ${ON_DASK:-no} > second"
        stages.second.needs = ["first"]
    """)
    child = remote.start("run")
    task = remote.wait_for("pid")
    child.send_signal(signal.SIGINT)
    assert child.wait(60) == 130
    assert not remote.is_alive(task)
    remote.write("go", "")
    assert remote.ran("--executor", "local", command="resume") == {"second"}
    assert (remote.read("first"), remote.read("second")) == ("yes\n", "no\n")


def test_a_run_that_failed_locally_resumes_on_the_cluster(remote):
    remote.spec("""
        stages.first.run = "echo ${ON_DASK:-no} >> first"
        stages.second = { run = "echo $ON_DASK", needs = ["first"] }
    """)
    remote.cli("run", "--executor", "local", status=1)
    assert remote.ran("--executor", "big", command="resume") == {"second"}
    assert remote.read("first") == "no\n"


def test_a_local_cluster_is_started_and_stopped(project):
    project.write("pipectl.toml", 'executors.own = { kind = "dask", workers = 2 }')
    project.spec('stages.family = { run = "ps -o ppid= -p $(ps -o ppid= -p $PPID) > worker", executor = "own" }')
    child = project.start("run")
    assert child.wait(100) == 0, child.stderr.read()
    assert int(project.read("worker")) != child.pid and not project.is_alive(project.read("worker"))


def test_a_background_task_takes_no_thread(project):
    project.write("pipectl.toml", 'executors.own = { kind = "dask", workers = 1 }')
    project.spec("""
        stages.server = { run = "until [ -e done ]; do sleep 0.05; done", wait = false, timeout = "60s" }
        stages.client = { run = "touch done", needs = ["server"] }
    """)
    assert project.ran("--executor", "own") == {"server", "client"}


def test_code_and_packages_are_found_through_a_relative_pythonpath(remote):
    remote.write("vendor/gadget/__init__.py", "NUMBER = 7")
    remote.write("vendor/gadget-1.0.dist-info/METADATA", "Name: gadget\nVersion: 1.0\n")
    remote.write("vendor/gadget-1.0.dist-info/RECORD", "gadget/__init__.py,,\n")
    remote.write("app/steps.py", "import gadget\ndef number(): return gadget.NUMBER")
    remote.write("app/pipeline.toml", 'stages.number = { call = "steps:number", cache = true }')
    for folder in (str(remote.root / "vendor"), "vendor"):
        options = ["app", "--config", "pipectl.toml", "--force-all"]
        assert remote.value("number", *options, env={"PYTHONPATH": folder}) == 7
