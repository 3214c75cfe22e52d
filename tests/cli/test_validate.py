import pytest

BROKEN = """\
    [stages.clean]
    run = "true"

    [stages.count]
    run = "true"
    needs = ["claen"]
    retrys = 2
"""


def test_every_problem_is_shown_in_its_place(project):
    project.spec(BROKEN)
    done = project.cli("validate", status=2)
    assert done.stdout == ""
    assert """pipeline.toml:6:10\n  |\n6 | needs = ["claen"]\n  |          ^^^^^^^\n""" in done.stderr
    assert "did you mean `clean`?" in done.stderr
    assert "did you mean `retries`?" in done.stderr
    assert done.stderr.endswith("pipeline.toml: 2 errors\n")


def test_problems_as_json(project):
    project.spec(BROKEN)
    problems = project.json("validate", status=2)["problems"]
    assert [(each["file"], each["line"], each["column"]) for each in problems] == [
        ("pipeline.toml", 6, 10),
        ("pipeline.toml", 7, 1),
    ]


def test_several_specs(project):
    project.write("good.toml", 'stages.a.run = "true"')
    project.write("bad.toml", "stages.a.run = ")
    lines = project.cli("validate", "bad.toml", "missing.toml", "good.toml", status=2).stderr.splitlines()
    assert lines[-3:] == ["bad.toml: 1 error", "missing.toml: 1 error", "good.toml: valid, 1 stage"]


def test_warnings_alone_pass(project):
    project.spec('params.quiet = false\nstages.a.run = "true"')
    assert project.cli("validate").stderr.endswith("valid, 1 stage, 1 warning\n")
    assert [each["severity"] for each in project.json("validate")["problems"]] == ["warning"]


def test_a_valid_spec_is_silent_when_quiet_and_its_code_is_not_imported(project):
    project.write("steps.py", "open('imported', 'w')\ndef a(): pass")
    project.spec('stages.a.call = "steps:a"')
    done = project.cli("validate", "-q")
    assert (done.stdout, done.stderr) == ("", "")
    assert sorted(path.name for path in project.root.iterdir()) == ["pipeline.toml", "steps.py"]


def test_the_marks_stand_under_wide_characters(project):
    project.spec('stages.a = { run = "echo 日本語", needs = ["b"] }')
    source, marks = project.cli("validate", status=2).stderr.splitlines()[3:5]
    assert marks.index("^") == source.index('"b"') + len("日本語")


def test_problems_become_annotations_under_github_actions(project):
    project.spec(BROKEN)
    lines = project.cli("validate", status=2, env={"GITHUB_ACTIONS": "true"}).stderr.splitlines()
    first, _ = (line for line in lines if line.startswith("::"))
    assert first.startswith("::error file=pipeline.toml,line=6,col=10::")
    assert first.endswith("%0Ahint: did you mean `clean`?")


@pytest.mark.parametrize(
    ("rows", "use", "hint"),
    [
        ("[{ name = 1 }, { size = 2 }]", "item.nmae", "did you mean `name`?"),
        ("{ name = [1], size = '${{ range(2) }}' }", "item['colour'].upper()", "they have `name` and `size`"),
        ("['a.txt']", "item.stem", "write each as a table, or for paths use `glob()`"),
        ("[{ name = 1 }, { size = 2 }]", "item.size", None),
        ("[{ name = 1 }]", "item.size if 'size' in item else 0", None),
        ("['${{ env.ROW }}']", "item.size", None),
        ("[2024-02-29]", "item.year", None),
        ("[]", "item.size", None),
    ],
)
def test_an_item_is_checked_against_the_rows_that_are_written(project, rows, use, hint):
    project.spec(f"""
        stages.a = {{ foreach = {rows}, run = "echo ${{{{ {use} }}}}" }}
        stages.b = {{ follows = "a", run = "echo ${{{{ {use} }}}}" }}
    """)
    problems = project.json("validate", status=2 if hint else 0)["problems"]
    assert [(each["line"], each["hint"]) for each in problems] == ([(2, hint), (3, hint)] if hint else [])


@pytest.mark.parametrize(
    ("foreach", "severity"),
    [
        ('"${{ range(10 ** 9) }}"', "error"),
        ('{ a = "${{ range(3000) }}", b = "${{ range(3000) }}" }', "error"),
        ('"${{ range(params.n) }}"', "warning"),
    ],
)
def test_a_loop_past_the_limit(project, foreach, severity):
    project.spec(f'params.n = 1_000_000_000\nstages.a = {{ run = "true", foreach = {foreach} }}')
    [problem] = project.json("validate", status=2 if severity == "error" else 0)["problems"]
    assert (problem["severity"], problem["line"]) == (severity, 2)
    assert ",000" in problem["message"]


SECRET = "params.key.secret = true\nstages.a.run = 'true'\n"


@pytest.mark.parametrize(
    ("spec", "config", "words"),
    [
        (SECRET + 'stages.a.manual = "${{ int(params.key) > 1 }}"', "", ["--key", "hush\\hush"]),
        (SECRET + 'schedules.s = { cron = "never", params = { key = "hush" } }', "", []),
        ('params.key = { secret = true, default = ["hush", "x"], hlep = "" }', "", []),
        ('stages.a.pipeline = "inner.toml"', "params.key = hush", []),
        (SECRET, "", ["key=hush/hush"]),
        (SECRET, "", ["-p", "key", "hush"]),
    ],
)
@pytest.mark.parametrize("command", ["validate", "plan"])
def test_a_problem_does_not_show_a_secret(project, command, spec, config, words):
    project.spec(spec)
    project.write("inner.toml", SECRET)
    project.write("pipectl.toml", config)
    assert "hush" not in project.cli(command, *words, status=2).stderr
