"""How a command line is read."""

import functools
import re

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

import pipectl
from pipectl.cli import COMMANDS, load_command
from pipectl.cli.parsing import for_typer
from pipectl.cli.shortcut import Shortcut

GREETING = """
    [pipeline]
    description = "Greet someone"
    value = "${{ stages.greet.value }}"

    [params]
    who = { type = "string", help = "Whom to greet" }
    times = { type = "int", default = 1, min = 1 }
    loud = false
    tags = ["a", "b"]
    token = { type = "string", secret = true, default = "hunter2" }

    [stages.greet]
    description = "Say [bold]hello"
    run = "echo ${{ params.who }} ${{ params.times }} ${{ params.loud }}"
    capture = "text"
"""


def test_version(project):
    assert project.cli("--version").stdout == f"pipectl {pipectl.__version__}\n"


def test_help_lists_the_commands(project):
    listed = re.findall(r"^  (\w+)  ", project.cli("--help").stdout, re.MULTILINE)
    assert listed == [name for name in COMMANDS if name != "complete"]


def test_no_command_is_a_fault_that_shows_help(project):
    done = project.cli(status=2)
    assert (done.stdout, "Usage: pipectl" in done.stderr) == ("", True)


@pytest.mark.parametrize("args", [("pipeline.toml", "--help"), ("-h",), (".", "--who", "x", "--help")])
def test_help_for_a_spec(project, args):
    project.spec(GREETING)
    text = " ".join(project.cli("run", *args).stdout.split())
    assert "--who STRING Whom to greet [required]" in text
    assert "--times INT [at least 1; default: 1]" in text
    assert "--loud / --no-loud" in text
    assert "[default: a,b]" in text
    assert "greet Say [bold]hello" in text
    assert not any(hidden in text for hidden in ("hunter2", "--run-id", "--today"))
    assert not project.exists(".pipectl")


@pytest.mark.parametrize(
    "args",
    [
        ("--who", "-x y", "--times=2", "--loud"),
        ("pipeline.toml", "-p", "who=-x y", "-ptimes=2", "--param=loud=yes"),
        ("-j", "1", ".", "--times", "9", "--who=-x y", "--loud", "true", "--times", "2"),
        ("-qj1", "-p", "who=-x y", "pipeline.toml", "--loud", "-qptimes=2"),
    ],
)
def test_ways_to_give_parameters(project, args):
    project.spec(GREETING)
    assert project.cli("run", *args).stdout == "-x y 2 true\n"


def test_a_parameter_takes_over_a_flag_of_its_name(project):
    project.spec("""
        pipeline.value = "${{ stages.a.value }}"
        params = { json = false, jobs = "none" }
        stages.a = { run = "echo ${{ params.json }} ${{ params.jobs }}", capture = "text" }
    """)
    assert project.cli("run", "--json", "--jobs", "many", "-j", "1").stdout == "true many\n"
    assert project.cli("run", "--json", "--bogus", status=2).stdout == ""


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("--whom", "x"), "did you mean `--who`?"),
        (("--force-al",), "did you mean `--force-all`?"),
        (("--who", "x", "--times", "0"), "at least 1"),
        (("--who", "x", "-j", "0"), "--jobs"),
        (("--who", "x", "-j", "many"), "--jobs"),
        (("--who", "x", "-t", "gret"), "did you mean `greet`?"),
        (("-p", "who"), "NAME=VALUE"),
        (("--set", "greet=hello"), "text needs its own quotes"),
        (("--set", "greet"), "STAGE=JSON"),
        (("--who", "x", "--today", "soon"), "takes a date"),
        (("--who", "x", "--run-id", "../up"), "cannot be a run's ID"),
        (("missing.toml", "--who", "x"), "missing.toml"),
        (("pipeline.toml", "extra"), "extra"),
        (("pipeline.toml", "token=hunter2"), "`token=...` is one argument too many write `-p token=...`"),
        ((), "`who` has no value"),
    ],
)
def test_a_bad_command_line_runs_nothing(project, args, words):
    project.spec(GREETING)
    (problem,) = project.json("run", *args, status=2)["problems"]
    assert words in f"{problem['message']} {problem['hint']}"
    assert not project.exists(".pipectl")


@pytest.mark.parametrize(("word", "hint"), [("rnu", "`run`?"), ("pipeline.toml", "`pipectl run pipeline.toml`?")])
def test_an_unknown_command(project, word, hint):
    project.spec(GREETING)
    assert f"did you mean {hint}" in project.cli(word, status=2).stderr


def test_a_working_folder_that_was_removed(project):
    project.command = ["sh", "-c", 'mkdir gone && cd gone && rmdir ../gone && exec "$@"', "sh", *project.command]
    assert "the working folder has been removed" in project.cli("run", status=2).stderr


def test_the_daemons_options(project):
    project.spec("""
        params.day = { type = "date", default = "yesterday" }
        stages.a.run = "echo ${{ params.day }}"
    """)
    document = project.json("run", "--run-id", "nightly-1", "--today", "2024-03-01")
    assert (document["run"], document["params"]) == ("nightly-1", {"day": "2024-02-29"})


def test_a_plain_run_imports_nothing_heavy(project):
    project.spec('stages.a = { run = "touch out", outputs = ["out"], cache = true }')
    project.cli("run")
    traced = project.cli("run", "-j", "2", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = set(re.findall(r"\| +([\w.]+)$", traced, re.MULTILINE))
    assert "pipectl.engine.session" in imported
    assert not imported & {"typer", "rich", "pydantic", "asyncio", "pipectl.views.live"}


@functools.cache
def typer_command(name):
    app = typer.Typer(add_completion=False)
    app.command()(for_typer(load_command(name)))
    return typer.main.get_command(app)


@pytest.mark.parametrize("name", ["run", "resume", "plan"])
@settings(max_examples=300)
@given(data=st.data())
def test_the_shortcut_agrees_with_typer(name, data):
    command = load_command(name)
    shortcut = Shortcut(command)
    flags = st.sampled_from(sorted(shortcut.takes_value))
    values = st.sampled_from(["a", "a=b", "", "0", "3", "03", "-1", "=3", "-", "--", "-q", "--json", " 2", "٣"])
    joined = st.tuples(flags, st.sampled_from(["", "="]), values).map("".join)
    groups = data.draw(st.lists(st.tuples(flags, values) | st.tuples(flags | values | joined), max_size=4))
    args = [word for group in groups for word in group]
    if (read := shortcut.read(args)) is not None:
        defaults = dict(zip(command.__annotations__, command.__defaults__, strict=False))
        parsed = typer_command(name).make_context(name, list(args)).params
        parsed = {
            key: list(value) or None if isinstance(value, tuple | list) else value for key, value in parsed.items()
        }
        assert defaults | read == parsed


def test_a_stage_in_place_of_the_spec_points_to_the_target_option(project):
    project.spec('stages.build.run = "true"')
    assert "write `-t build`" in project.cli("run", "build", status=2).stderr
