"""Against the one-node Slurm that .ci/slurm-test starts. They never submit to a site's own."""

import json
import os
import signal
import subprocess
from shutil import which

import pytest

pytestmark = pytest.mark.skipif(not os.environ.get("TEST_SLURM"), reason="needs the Slurm that .ci/slurm-test starts")


def use_slurm(project, **settings):
    settings = {"kind": "slurm", "queue": "debug", "interface": "lo", "walltime": "00:10:00"} | settings
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    project.write("pipectl.toml", "\n".join(['settings.executor = "hpc"', "[executors.hpc]", *lines]))
    return project


def jobs():
    return subprocess.check_output(["squeue", "-h", "-t", "PENDING,RUNNING", "-o", "%i"], text=True).split()


def error_of(project):
    project.spec('stages.work.run = "true"')
    return project.json("run", status=1)["tasks"][0]["error"]


@pytest.fixture(autouse=True)
def no_job_is_left(project):
    yield
    assert jobs() == []
    workers = ["pgrep", "-f", f"dask_worker.*{project.root.parent}/"]
    project.until(lambda: subprocess.run(workers, capture_output=True).returncode)


def test_sort_books(example):
    project = use_slurm(example("sort_books"), cores=2, memory="200MB", account="books")
    assert project.cli("run").stdout == "read=8 written=8\n"
    table = project.read("build/by_title.csv")
    project.cli("run", "--force-all", "--executor", "local")
    assert project.read("build/by_title.csv") == table


def test_jobs_grow_with_the_work_up_to_the_limit_and_shrink_again(project):
    use_slurm(project, max_jobs=2, idle_timeout="1s").spec("""
        [stages.one]
        run = "squeue -h -t PENDING,RUNNING | wc -l"
        capture = "json"
        [stages.many]
        needs = ["one"]
        foreach = [1, 2, 3, 4]
        run = "touch $SLURM_JOB_ID.job; until [ $(ls *.job | wc -l) -ge 2 ]; do sleep 0.1; done"
        timeout = "60s"
        [stages.none]
        needs = ["many"]
        executor = "local"
        run = 'while [ -n "$(squeue -h -t PENDING,RUNNING)" ]; do sleep 0.2; done'
        timeout = "60s"
        [stages.again]
        needs = ["none"]
        run = "true"
    """)
    assert project.json("run", "--print", "one", "--print", "again")["values"]["one"] == 1
    assert len(list(project.root.glob("*.job"))) == 2


def test_a_cancelled_job_is_replaced(project):
    use_slurm(project).spec("""
        stages.work = { run = "[ -e job ] || { echo $SLURM_JOB_ID > job; sleep 100; }", retries = 1 }
    """)
    child = project.start("run", "--json")
    subprocess.run(["scancel", project.wait_for("job").strip()], check=True)
    [task] = json.loads(child.communicate(timeout=100)[0])["tasks"]
    assert (task["status"], task["attempts"]) == ("ran", 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_queued_job_is_cancelled_with_pipectl(project, number):
    use_slurm(project, directives=["--begin=now+1hour"]).spec('stages.work.run = "true"')
    child = project.start("run")
    assert any("is pending: BeginTime" in line for line in child.stderr)
    child.send_signal(number)
    assert child.wait(60) in (130, -signal.SIGKILL)
    project.until(lambda: not jobs())


def test_a_job_that_sbatch_refuses(project):
    assert "sbatch refused the job: invalid partition" in error_of(use_slurm(project, queue="absent"))


def test_a_job_whose_worker_cannot_start(project):
    use_slurm(project, directives=["--export=ALL,PYTHONHOME=/absent"])
    assert "ended before its worker joined" in error_of(project)


def test_a_limit_on_jobs_is_only_a_warning(project):
    limited = f'[ -e "$0.used" ] && {{ echo "too many jobs" >&2; exit 1; }}; touch "$0.used"; {which("sbatch")} "$@"'
    sbatch = project.write("site/sbatch", f"#!/bin/sh\n{limited}")
    sbatch.chmod(0o755)
    use_slurm(project, max_jobs=3).spec('stages.work = { run = "true", foreach = [1, 2, 3] }')
    done = project.cli("run", env={"PATH": f"{sbatch.parent}:{os.environ['PATH']}"})
    assert done.stderr.count("too many jobs; going on with 1 of") == 1
