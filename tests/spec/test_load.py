import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipectl.code.functions import Finder
from pipectl.core.problem import ProblemError
from pipectl.spec import keys
from pipectl.spec.checker import Checker
from pipectl.spec.load import load_spec
from pipectl.spec.model import Settings
from pipectl.spec.source import Place, Source
from pipectl.spec.stages import StageReader

A = 'stages.a.run = "true"\n'


def test_every_problem_is_reported_in_the_order_written(folder):
    spec = """
        [stages.clean]
        run = "true"
        retires = 2

        [stages.b]
        run = '''
        true
        echo ${{ stages.clean.valeu }}'''
        needs = ["clean", "claen"]
    """
    assert folder.report(spec) == (
        "error: unknown key `retires` in stage `clean`\n"
        " --> spec.toml:3:1\n"
        "  |\n"
        "3 | retires = 2\n"
        "  | ^^^^^^^\n"
        "  hint: did you mean `retries`?\n"
        "\n"
        "error: `stages.clean` has no `valeu`\n"
        " --> spec.toml:8:10\n"
        "  |\n"
        "8 | echo ${{ stages.clean.valeu }}'''\n"
        "  |          ^^^^^^^^^^^^^^^^^^\n"
        "  hint: did you mean `value`?\n"
        "\n"
        "error: no stage is named `claen`\n"
        " --> spec.toml:9:19\n"
        "  |\n"
        '9 | needs = ["clean", "claen"]\n'
        "  |                   ^^^^^^^\n"
        "  hint: did you mean `clean`?\n"
    )


# Each spec has one fault, which must give exactly one problem: its message, and the text that it underlines.
FAULTS = [
    ("", "this spec has no stages", ""),
    ('name = "x"\n' + A, "unknown key `name` in a spec", "name"),
    ('stage.a.run = "x"', "unknown key `stage` in a spec", "stage"),
    (
        'stages.a = "x"\nstages.b = { run = "x", needs = ["a"] }',
        'stage `a` must be a table, but it is the text "x"',
        '"x"',
    ),
    ('[[stages]]\nrun = "x"', "`stages` must be a table, but it is a list", "stages"),
    ('stages.a.cmd = "x"', "unknown key `cmd` in stage `a`", "cmd"),
    ("stages.a.retries = 1", "stage `a` has no action", "a"),
    (A + 'stages.a.call = "m:f"', "stage `a` has more than one action: `run` and `call`", "call"),
    ('stages.a.call = "steps.count"', "`call` must be written as `module:function`", '"steps.count"'),
    ('stages."a b".run = "x"', "`a b` cannot name a stage", '"a b"'),
    ('stages.a-b.run = "x"\nstages.a_b.run = "x"', "the stages `a-b` and `a_b` are both `a_b` in expressions", "a_b"),
    (A + "stages.a.args.x = 1", "`args` is for `call` stages, and this is a `run` stage", "args"),
    (A + 'defaults.run = "x"', "unknown key `run` in [defaults]", "run"),
    (A + "stages.a.retries = true", "`retries` must be a whole number, 0 or more, but it is true", "true"),
    (A + "stages.a.cache = 1", '`cache` must be true, false or "exists", but it is the number 1', "1"),
    (A + 'stages.a.cache = "exists"', '`cache = "exists"` needs outputs', "cache"),
    (
        A + "stages.a.resources.gpu = -1",
        "`resources` must be a table of numbers, 0 or more, but it holds the number -1",
        "-1",
    ),
    (A + 'stages.a.when = "1 > 2"', "`when` must be true, false or one expression, but it is text", '"1 > 2"'),
    (
        A + 'stages.a.when = "${{1}} > 2"',
        "`when` must be true, false or one expression, but it is text",
        '"${{1}} > 2"',
    ),
    (A + 'stages.a.foreach.x = "ab"', "`x` must be a list or one expression, but it is text", '"ab"'),
    (A + "stages.a.max_parallel = 2", "`max_parallel` is for loops", "max_parallel"),
    (A + 'stages.a.inputs = ["a", ["s3://b/c"]]', "`inputs` takes files and folders, not URLs", '"s3://b/c"'),
    (A + 'stages.a.env."A=B" = "c"', "`A=B` cannot name an environment variable", '"A=B"'),
    (A + 'stages.b = { run = "x", follows = "a" }', "stage `a` does not loop, so it cannot be followed", '"a"'),
    (A + 'stages.a.needs = "${{ 1 }}"', "a stage cannot be named by an expression", '"${{ 1 }}"'),
    (A + 'pipeline.finally = ["a", "z"]', "no stage is named `z`", '"z"'),
    (A + '[[edges]]\nfrom = "a"\nto = "a"\n[[edges]]\nfrom = "a"\nto = "z"', "no stage is named `z`", '"z"'),
    (A + '[[edges]]\nfrom = "a"', "this edge has no `to`", "[[edges]]"),
    ('stages.a.run = "echo ${{ item }}"', "`item` is used outside a loop", "item"),
    ('stages.a = { run = "echo ${{ item }}", forech = [1] }', "unknown key `forech` in stage `a`", "forech"),
    (A + 'stages.a.foreach = "${{ item }}"', "`foreach` cannot use `item`", "item"),
    (A + 'stages.a.env.X = "${{ run.status }}"', "`run.status` is known only in `finally` stages", "run.status"),
    (A + 'stages.a.env.X = "${{ 1 + task.cpu }}"', "`task` has no `cpu`", "task.cpu"),
    (A + 'stages.a.env.X = "${{ params.x }}"', "no parameter is named `x`", "params.x"),
    (A + 'stages.a.env.X = "${{ inputs.x }}"', "stage `a` has no input named `x`", "inputs.x"),
    (A + 'pipeline.value = "${{ stages.a.outputs.x }}"', "stage `a` has no output named `x`", "stages.a.outputs.x"),
    (A + 'stages.a.inputs = ["${{ inputs }}"]', "`inputs` cannot use itself", "inputs"),
    (
        A + 'defaults = { inputs = "${{ outputs }}", outputs = "${{ inputs }}" }',
        "`inputs` and `outputs` use each other",
        "inputs",
    ),
    (
        'stages.a = { call = "m:f", store = false, cache = true }',
        "a stage with `store = false` cannot have `cache`",
        "cache",
    ),
    (A + 'stages.b.run = "x"\ndefaults.env.X = "${{ item }}"', "`item` is used outside a loop", "item"),
    (A + "params.x = { size = 1 }", "parameter `x` has none of the keys of a parameter", "x"),
    (A + "params.x = { default = 5, max = 3 }", "the `default` of parameter `x` must be at most 3, but it is `5`", "5"),
    (A + 'params.x = { type = "int", min = 5, max = 3 }', "the `min` of parameter `x` is above its `max`", "5"),
    (A + "params.x = { min = 1 }", "`min` is for numbers, dates and durations", "min"),
    (A + 'params.x = "${{ run.id }}"', "a parameter's default cannot use `run`", "run.id"),
    (A + 'params.x = "${{params.x}}"', "parameter defaults form a cycle: x -> x", '"${{params.x}}"'),
    (A + "schedules.s = {}", "schedule `s` does not say when to run", "s"),
    (A + 'schedules.s.cron = "0 25 * * *"', "this is not a cron expression: bad hour", '"0 25 * * *"'),
    (A + 'schedules.s = { continuous = true, timezone = "../x" }', "no time zone is named `../x`", '"../x"'),
    (A + "schedules.s = { continuous = true, params.z = 1 }", "no parameter is named `z`", "z"),
    (A + 'stages.a.inputs = ["./~/a", "~/a"]', "`~` is not expanded in `inputs`", '"~/a"'),
    (A + 'stages.a.outputs = "$HOME/a"', "`$HOME` is not expanded in `outputs`", '"$HOME/a"'),
    (A + "x = yes", "this is not valid TOML: invalid value", "y"),
]


@pytest.mark.parametrize("spec, message, marked", FAULTS)
def test_one_fault_gives_one_problem(folder, spec, message, marked):
    [problem] = folder.problems(spec)
    assert (problem.message, problem.warning) == (message, False)
    assert problem.source[problem.column - 1 :][: problem.width] == marked


@pytest.mark.parametrize(
    "spec, message",
    [
        (A + "params.jobs = 1", "parameter `jobs` takes over pipectl's own `--jobs`"),
        ('stages.a = { pipeline = "b.toml", retries = 1 }', "`retries` has no effect on a `pipeline` stage"),
        ('stages.a.run = "eval ${{ run.id }}"', "`eval` reads this value as code"),
        (A + 'pipeline.value = "${{ stages.a.value }}"', "`a` captures nothing, so its value is None"),
        (A + 'stages.a.outputs = ["${{ 2 * 3 }}", "out/*.txt"]', "an output is never a pattern"),
    ],
)
def test_warnings(folder, spec, message):
    [problem] = folder.problems(spec)
    assert problem.warning
    assert problem.message.startswith(message)


def test_defaults_apply_where_they_fit(folder):
    stages = folder.sound("""
        [defaults]
        capture = "text"
        python = "venv/bin/python"
        cache = "exists"
        timeout = "1m30s"
        after = ["shell"]
        env = { A = "1", B = "1" }
        [stages]
        shell = { run = "true", env = { B = "2" }, outputs = ["o"] }
        function = { call = "m:f", timeout = 5 }
        other = { pipeline = "other.toml" }
    """).stages
    assert stages["shell"].settings == Settings(capture="text", timeout=90, cache="exists")
    assert stages["function"].settings == Settings(call="m:f", python="venv/bin/python", timeout=5)
    assert stages["other"].settings == Settings(pipeline="other.toml")
    assert {name: value.raw for name, value in stages["shell"].env.items()} == {"A": "1", "B": "2"}
    assert (stages["shell"].after, stages["function"].after) == ((), ("shell",))


def test_an_edge_entry_links_every_pair(folder):
    spec = folder.sound("""
        stages = { a.run = "x", b.run = "x", c.run = "x" }
        edges = [{ from = ["a", "b"], to = "c", on = "failure" }]
    """)
    assert [edge[:3] for edge in spec.edges] == [("a", "c", "failure"), ("b", "c", "failure")]


def test_the_default_of_a_secret_is_not_quoted(folder):
    report = folder.report(A + 'params.token = { secret = true, default = "hunter2", hlp = "x" }')
    assert (
        report == "error: unknown key `hlp` in parameter `token`\n --> spec.toml:2:54\n  hint: did you mean `help`?\n"
    )


def test_a_folder_means_its_pipeline_file(folder):
    folder.write("sub/pipeline.toml", A)
    assert load_spec("sub", Finder()).file == str(folder.root / "sub/pipeline.toml")


def test_a_missing_spec_suggests_its_neighbours_or_init(folder):
    def hint():
        with pytest.raises(ProblemError, match=r"there is no spec `reprot\.toml`") as caught:
            load_spec("reprot.toml", Finder())
        return caught.value.problems[0].hint

    folder.write("pyproject.toml", "")
    assert hint() == "`pipectl init` writes a starter pipeline.toml"
    folder.write("report.toml", A)
    folder.write("other.toml", A)
    assert hint() == "did you mean `report.toml`?"


@pytest.mark.parametrize(
    "content, message",
    [
        (A.encode("utf-16"), "the file is not UTF-8 text"),
        (b"x = " + b"[" * 50 + b"]" * 50, "tables and lists are nested more than 40 deep"),
        (b"x = " + b"[" * 100_000, "tables and lists are nested more than 40 deep"),
        (b"x." * 100_000 + b"x = 1", "tables and lists are nested more than 40 deep"),
        (b"x = " + b"9" * 100_000, "a number has too many digits"),
        (b"#" * (33 << 20), "the file is larger than 32 MB"),
    ],
    ids=["utf-16", "nested", "unclosed", "dotted", "digits", "large"],
)
def test_a_file_past_the_limits_is_refused(folder, content, message):
    assert [problem.message for problem in folder.problems(content)] == [message]


def test_a_byte_order_mark_and_crlf_change_nothing(folder):
    spec = 'bad = 1\n[stages.a]\nrun = """\ntrue\n${{ item }}"""\n'
    assert folder.report(("\ufeff" + spec.replace("\n", "\r\n")).encode()) == folder.report(spec)


def test_thousands_of_problems_are_all_placed(folder):
    spec = "".join(f'[stages.s{n}]\nrun = "true"\nneeds = ["t{n}"]\n' for n in range(3000))
    assert [problem.line for problem in folder.problems(spec)] == list(range(3, 9001, 3))


TEXTS = st.sampled_from(["", "a", "m:f", "1s", "exists", "${{ item }}", "${{ ( }}", "x${{ inputs.a }}", "s3://a", "\0"])
VALUES = st.recursive(
    TEXTS | st.integers() | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(list(keys.STAGE)), VALUES, max_size=5))
def test_any_table_gives_a_stage_that_is_whole_or_has_a_problem(written):
    checker = Checker()
    stage = StageReader(checker).stage("a", written, Place(Source("/spec.toml", "")), "/", {})
    actions = {"command": stage.command, **stage.settings._asdict(), **stage.computed}
    assert checker.problems or (actions["command" if stage.kind == "run" else stage.kind] and not stage.broken)
