"""Installs the project as a user would: into an empty environment, far from the checkout, and with no extras.

pip needs a package index for this. `pytest --ignore tests/install` leaves these tests out.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
SHARED = {
    "share/bash-completion/completions/pipectl": "completions/pipectl.bash",
    "share/zsh/site-functions/_pipectl": "completions/_pipectl",
    "share/fish/vendor_completions.d/pipectl.fish": "completions/pipectl.fish",
    "share/man/man1/pipectl.1": "man/pipectl.1",
    "share/man/man5/pipectl-spec.5": "man/pipectl-spec.5",
}

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def output_of(*command, cwd):
    # Nothing may lead back to the checkout, or to the repository of a git hook that runs the tests.
    environment = {name: text for name, text in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(folder)) for path in files}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the files as they are now, less those that git ignores."""
    folder = tmp_path_factory.mktemp("clone")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    output_of(*git, "init", cwd=folder)
    output_of(*git, f"--git-dir={folder / '.git'}", "add", "--all", cwd=REPOSITORY)
    output_of(*git, "commit", "--no-verify", "--message=Snapshot", cwd=folder)
    output_of(*git, "reset", "--hard", cwd=folder)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def prefix(request, clone, tmp_path_factory):
    """The folder of an environment that holds only pipectl and what it depends on."""
    folder = tmp_path_factory.mktemp(request.param)
    pip = [sys.executable, "-m", "pip"]
    if request.param == "wheel":
        output_of(*pip, "wheel", "--no-deps", clone, cwd=folder)
        (source,) = folder.glob("*.whl")
    else:
        source = f"git+{clone.as_uri()}"
    prefix = folder / "an environment"
    venv.create(prefix, symlinks=True)
    output_of(*pip, "--python", prefix / "bin/python", "install", "--no-compile", source, cwd=folder)
    return prefix


@pytest.fixture
def user(project, prefix, monkeypatch):
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIPECTL_HOME", str(project.root.parent / "home"))
    project.command = [str(prefix / "bin/pipectl")]
    return project


def test_the_starter_runs_and_is_then_reused(user):
    user.cli("init")
    assert user.cli("run").stdout == "HELLO, WORLD\n"
    assert user.statuses() == {"greet": "cached", "shout": "cached"}


def test_a_function_runs_in_a_worker_of_that_environment(user, prefix):
    user.write("steps.py", "import pipectl\n\ndef where():\n    return pipectl.__file__\n")
    user.spec('stages.where.call = "steps:where"')
    assert Path(user.value("where")).is_relative_to(prefix)


def test_every_file_of_the_package_is_installed(clone, prefix):
    (installed,) = prefix.glob("lib/*/site-packages/pipectl")
    assert files_in(installed) == files_in(clone / "pipectl")
    assert {"server/assets/index.html", "views/assets/run.js", "py.typed"} <= files_in(installed)


def test_the_manual_and_completions_are_installed(clone, prefix):
    for installed, source in SHARED.items():
        assert (prefix / installed).read_bytes() == (clone / source).read_bytes()


def test_the_commands_work_without_extras(user, clone):
    user.cli("init")
    for command in ("--help", "validate", "plan", "run", "resume", "status", "runs", "logs", "graph", "gc", "schema"):
        user.cli(command)
    user.cli("report", "-o", "report.html")
    assert (clone / "pipectl/views/assets/run.css").read_text().strip() in user.read("report.html")


@pytest.mark.parametrize(
    ("command", "extra"),
    [(["serve", "--port", "0"], "server"), (["run", "--executor", "cluster"], "dask")],
    ids=["serve", "dask"],
)
def test_a_missing_extra_is_named(user, command, extra):
    user.cli("init")
    user.write("pipectl.toml", 'executors.cluster.kind = "dask"')
    done = user.cli(*command, status=None)
    assert done.returncode in (1, 2)
    assert f"[{extra}]" in done.stderr
    assert "Traceback" not in done.stderr
