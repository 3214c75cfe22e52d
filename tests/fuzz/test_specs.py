"""Whatever a spec or config file holds, checking it gives problems that point into it, or a graph in a sound order."""

import json
from pathlib import Path

import pytest

from pipectl.code.functions import Finder
from pipectl.core.events import Listener
from pipectl.core.problem import ProblemError
from pipectl.engine import session
from pipectl.engine.request import Request
from pipectl.engine.setting import Setting
from pipectl.spec import config_files, keys
from pipectl.spec.load import load_spec
from pipectl.views.problems import render_problems

EXAMPLES = sorted((Path(__file__).parents[2] / "specs").glob("*/*.toml"))
STAGES = ["a", "b", "c-d"]
PATHS = ["x", "x/", "x/y.txt", "*.txt", "**/y.*", "!x", ".", "..", "/", "", "[", "[z-a]", "steps.py", "~", "a\0b"]
EXPRESSIONS = """item item.k inputs outputs inputs.x outputs.x params.p params.q params env.HOME env.UNSET
    stages.a.value stages.b.outputs stages.c_d.status stages.a.outputs.x stages task.cpus run.status
    glob('*.txt') glob(item) glob(1)
    read('x') read(params.p) range(3) None 1/0 -1 1e999 {1} {} [[]] {'k':[1,2]} {1:2} raw('x') days(1) b'x' '\\0'
    '\\ud800' dates('2024-01-01','2024-01-03') (1,2) True""".split()  # noqa: SIM905
TEXTS = [*STAGES, *PATHS, "steps:f", "steps:g", "steps:", ":", "inner.toml", "pipeline.toml", "exists", "json", "1h"]
TEXTS += [
    "failure",
    "local",
    "dask",
    "slurm",
    "int",
    "path",
    "list",
    "date",
    "dict",
    "today",
    "steps",
    "* * * * *",
    "UTC",
]
LITERALS = ["0", "1", "-1", "1.5", "inf", "nan", "9" * 30, "1e300", "true", "false", "2024-02-29", "07:30:00"]
LITERALS += ["2024-02-29T07:30:00", "0001-01-01T00:00:00+01:00"]


def text(dice):
    hole = f"${{{{ {dice.choice(EXPRESSIONS)} }}}}"
    return json.dumps(dice.choice([dice.choice(TEXTS), dice.choice(TEXTS), hole, f"x/{hole}.txt"]))


def anything(dice, depth=2):
    kind = dice.randrange(6 if depth else 4)
    if kind < 4:
        return text(dice) if kind else dice.choice(LITERALS)
    if kind == 4:
        return listed(anything(dice, depth - 1) for _ in range(dice.randint(0, 3)))
    return table({key: anything(dice, depth - 1) for key in dice.some(["x", "k", "p", "q", "", "a b"], 2)})


def listed(values):
    return f"[{', '.join(values)}]"


def table(entries):
    return "{" + ", ".join(f"{json.dumps(key)} = {value}" for key, value in entries.items()) + "}"


def filled(dice, allowed, most, **fixed):
    return table({key: anything(dice) for key in dice.some(allowed, most)} | fixed)


def stage(dice, wild):
    """Mostly keys of the right shape, since one of the wrong shape keeps the stage from being wired."""
    fitting = {
        "inputs": listed(text(dice) for _ in range(dice.randint(1, 2))),
        "outputs": dice.choice([text(dice), table({"x": text(dice)})]),
        "foreach": dice.choice(["[1, 2]", table({"k": "[1, 2]"}), text(dice)]),
        "when": json.dumps(f"${{{{ {dice.choice(EXPRESSIONS)} }}}}"),
        **{key: json.dumps(dice.choice(STAGES)) for key in ("needs", "after", "follows")},
        **dict.fromkeys(("manual", "in_place", "allow_failure"), "true"),
    }
    actions = [{"run": text(dice)}, {"run": '"true"'}, {"call": '"steps:f"'}, {"pipeline": '"inner.toml"'}]
    chosen = {key: fitting[key] for key in dice.some(fitting, 3)}
    return filled(dice, keys.STAGE, 2 * wild, **dice.choice(actions), **chosen)


def spec(dice):
    wild = dice.random() < 0.5
    entries = {"stages": table({name: stage(dice, wild) for name in STAGES}), "params": '{p = "x", q = [1]}'}
    edge = {"from": json.dumps(dice.choice(STAGES)), "to": json.dumps(dice.choice(STAGES)), "on": '"failure"'}
    extras = {
        "pipeline": filled(dice, keys.SPEC["pipeline"].table, 2) if wild else '{finally = ["b"]}',
        "params": table({"p": filled(dice, keys.PARAM, 4), "q": anything(dice)}),
        "defaults": filled(dice, keys.DEFAULTS, 2),
        "edges": listed([filled(dice, keys.EDGE, 1) if wild else table(edge)]),
        "schedules": table({"s": filled(dice, keys.SPEC["schedules"].table, 3)}),
        "resources": anything(dice),
    }
    entries |= {key: extras[key] for key in dice.some(extras, 1 + wild)}
    return "".join(f"{key} = {value}\n" for key, value in entries.items())


def config(dice):
    params = filled(dice, ["p", "q", "r", "s"], 2)
    entries = {
        "settings": filled(dice, config_files.SETTINGS, 1),
        "params": params,
        "pipelines": table({"pipeline": table({"params": params})}),
        "resources": anything(dice),
        "executors": table({"a": filled(dice, config_files.EXECUTOR, 2, kind=dice.choice(['"dask"', '"slurm"']))}),
    }
    return "".join(f"{key} = {dice.choice([entries[key]] * 5 + [anything(dice)])}\n" for key in dice.some(entries, 2))


@pytest.fixture
def check(project, monkeypatch):
    """Writes the files and checks pipeline.toml. Gives whether it is sound."""
    monkeypatch.chdir(project.root)
    project.write("x/y.txt", "1")
    project.write("steps.py", "def f(p, item=None): ...\ndef g(a, x): ...\n")
    project.write("inner.toml", 'params.p = "y"\nstages.i = { run = "true", outputs = "${{ params.p }}.out" }')

    def check(files, planned=False, **request):
        for name, content in files.items():
            (project.root / name).write_bytes(content.encode())
        print(files, request)  # the last one shown is the one that failed
        try:
            asked = load_spec("pipeline.toml", Finder()), Request(**request)
            steps = Setting(*asked).check().graph.steps
            if planned:
                session.plan(*asked, Listener())
        except ProblemError as error:
            assert "error: " in render_problems(error.problems, colour=False)
            for problem in error.problems:
                if problem.line and problem.file in files:
                    line = files[problem.file].removeprefix("\ufeff").split("\n")[problem.line - 1]
                    assert 1 <= (problem.column or 1) <= len(line) + 1
            return False
        order = list(steps)
        assert all(order.index(edge.source) < order.index(name) for name in order for edge in steps[name].edges)
        return True

    return check


def test_random_specs(dice, check):
    verdicts = []
    for written in (spec(dice) for _ in dice.rounds(800)):
        stays_inside = not any(word in written for word in ('"/"', '".."', "~", "HOME"))  # a plan reads the inputs
        verdicts.append(check({"pipeline.toml": written}, stays_inside, targets=dice.some([*STAGES, "x"], 1)))
    assert set(verdicts) == {True, False}


def test_random_config_files(dice, check):
    declared = (
        """stages.a.run = "true"\n[params]\np = 1\nq = {type = "path"}\nr = {items = "date"}\ns.type = "duration" """
    )
    verdicts = [check({"pipeline.toml": declared, "pipectl.toml": config(dice)}) for _ in dice.rounds(400)]
    assert set(verdicts) == {True, False}


def test_random_parameters_from_the_command_line(dice, check):
    types = ["string", "int", "float", "bool", "date", "datetime", "duration", "path", "list", "dict"]
    words = [*LITERALS, "yesterday", "1h30m", "9" * 20 + "w", '{"a": [1]}', '["a", 1]', "a,b", "~nobody/x", "[" * 5000]
    verdicts = []
    for _ in dice.rounds(400):
        declared = f'params.p.{dice.choice(["type", "items"])} = "{dice.choice(types)}"\nstages.a.run = "true"'
        word = dice.choice([dice.choice(words), dice.garble(dice.choice(words))]).replace("\0", "")
        verdicts.append(check({"pipeline.toml": declared}, params={"p": word}))
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_garbled_examples(dice, check, example, file):
    example(file.parent.name)
    is_config = file.name.startswith("pipectl.")
    name = "pipectl.toml" if is_config else "pipeline.toml"
    assert False in {check({name: dice.garble(file.read_text())}) for _ in dice.rounds(30)}
