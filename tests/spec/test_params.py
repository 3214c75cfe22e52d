import os
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipectl.core.data import FilePath
from pipectl.core.problem import ProblemError
from pipectl.lang.template import to_text
from pipectl.spec.durations import parse_duration
from pipectl.spec.flags import split_flags
from pipectl.spec.params import missing_param, secret_texts


@pytest.mark.parametrize(
    "declaration, given, value",
    [
        ('""', "007", "007"),
        ('""', 7, "7"),
        ("1", " -5", -5),
        ("1", 5.0, 5),
        ("1.5", "2", 2.0),
        ("true", "OFF", False),
        ("2020-01-01", "Yesterday", date(2024, 2, 29)),
        ('{ type = "date", max = "today" }', "2024-03-01", date(2024, 3, 1)),
        ('{ type = "datetime" }', "today", datetime(2024, 3, 1)),
        ("2020-01-01T00:00:00Z", "2024-01-02 03:04", datetime(2024, 1, 2, 3, 4)),
        ('{ type = "datetime", min = 2020-01-01T00:00:00Z }', "2024-01-02", datetime(2024, 1, 2)),
        ('{ type = "duration", min = "1m" }', "1h30m", timedelta(minutes=90)),
        ('{ type = "path" }', "a/../b", FilePath("/given/b")),
        ('{ type = "path" }', Path("~/b"), FilePath(os.path.expanduser("~/b"))),
        ("[]", "", []),
        ("[]", "a, b", ["a", "b"]),
        ("[]", '["a,b", 1]', ["a,b", 1]),
        ("[1]", "3,4", [3, 4]),
        ('{ items = "path" }', "a", [FilePath("/given/a")]),
        ('{ type = "dict" }', '{"k": 1}', {"k": 1}),
        ("{ choices = [1, 2] }", "2", 2),
        ('"${{ 2 * 3 }}"', "7", 7),
    ],
)
def test_the_type_decides_parsing(folder, declaration, given, value):
    bound = folder.bind(f"x = {declaration}", {"x": given})["x"]
    assert (bound, type(bound)) == (value, type(value))
    assert folder.bind(f"x = {declaration}", {"x": bound}) == {"x": value}


@pytest.mark.parametrize(
    "declaration, given, complaint",
    [
        ("1", "1.5", 'a whole number, but it is the text "1.5"'),
        ("1", True, "a whole number, but it is true"),
        ("1.0", "nan", 'a number such as 1.5, but it is the text "nan"'),
        ('""', 3.10, "text, but it is the number 3.1"),
        ('{ type = "path" }', "", 'a path, but it is the text ""'),
        ('{ type = "duration" }', "9" * 400, "a duration such as"),
        ("2020-01-01", "01/02/2024", "a date such as"),
        ("[]", "[a, b]", "a list such as"),
        ("[]", "[" * 100_000, "a list such as"),
        ("[1]", "1,x", 'a list in which each is a whole number, but it holds the text "x"'),
        ('{ choices = ["a", "b"] }', "c", "one of `a`, `b`, but it is `c`"),
        ('{ items = "int", min = 0 }', "1,-1", "at least 0, but it holds `-1`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_value_is_refused(folder, declaration, given, complaint):
    assert folder.refusal(f"x = {declaration}", {"x": given}).startswith(f"error: parameter `x` must be {complaint}")


def test_all_faults_are_reported_with_their_origin(folder):
    folder.write("pipectl.toml", "params.ratio = true")
    assert folder.refusal("max_age = 1\nratio = 0.5", {"max-ag": "1"}, {"PIPECTL_PARAM_MAX_AGE": "old"}) == (
        "error: pipeline `spec` has no parameter `max_ag`\n"
        "  hint: did you mean `max_age`?\n"
        "\n"
        'error: parameter `max_age` must be a whole number, but it is the text "old"\n'
        " --> spec.toml:3:1\n"
        "  |\n"
        "3 | max_age = 1\n"
        "  | ^^^^^^^\n"
        "  hint: the value comes from the environment variable PIPECTL_PARAM_MAX_AGE\n"
        "\n"
        "error: parameter `ratio` must be a number such as 1.5, but it is true\n"
        " --> pipectl.toml:1:16\n"
        "  |\n"
        "1 | params.ratio = true\n"
        "  |                ^^^^\n"
    )


def test_precedence(folder):
    def value(*args, **options):
        return folder.bind('my-x = { default = "default", env = "X" }', *args, **options)["my_x"]

    files = {"profile": "prod", "config_file": "mine.toml"}
    both = {"X": "named", "PIPECTL_PARAM_MY_X": "own"}
    assert value() == "default"
    folder.write("pipectl.toml", 'params = { my-x = "any", unrelated = 1 }\npipelines.spec.params.my_x = "base"')
    folder.write("pipectl.prod.toml", 'params.my_x = "prod"\npipelines.other.params.my_x = "other"')
    folder.write("mine.toml", 'params.my_x = "mine"')
    assert value() == "base"
    assert value(environ={"PIPECTL_PROFILE": "prod"}) == "prod"
    assert value(**files) == "mine"
    assert value(environ={"X": "named"}, **files) == "named"
    assert value(environ=both) == "own"
    assert value(environ=both, passed={"my_x": "passed", "unrelated": 1}) == "passed"
    assert value({"my-x": ""}, both, {"my_x": "passed"}) == ""


def test_a_relative_path_starts_where_it_was_written(folder):
    folder.write("etc/c.toml", 'params.b = "b"')
    params = "\n".join(f'{name} = {{ type = "path", default = "a" }}' for name in "abc")
    values = folder.bind(params, {"c": "c"}, config_file="etc/c.toml")
    assert values == {"a": f"{folder.root}/a", "b": f"{folder.root}/etc/b", "c": "/given/c"}


def test_defaults_use_other_values_or_are_missing_with_them(folder):
    params = """
        url = "${{ params.host }}:${{ params.port }}"
        host = "${{ env.HOST }}"
        port = "${{ int(env.get('PORT', 80)) }}"
    """
    assert list(folder.bind(params, environ={"HOST": "h"}).items()) == [("url", "h:80"), ("host", "h"), ("port", 80)]
    assert folder.bind(params) == {"port": 80}
    assert "the default of parameter `port` cannot be worked out" in folder.refusal(params, environ={"PORT": "x"})


def test_a_missing_parameter_lists_the_ways_to_give_it(folder):
    spec = folder.sound('params.max-age = { type = "int", env = "AGE" }\nstages.a.run = "true"')
    assert missing_param(spec.params["max_age"])[:4] == (
        "parameter `max-age` has no value",
        "give `--max-age VALUE` or `-p max-age=VALUE`, set PIPECTL_PARAM_MAX_AGE or AGE, "
        "or put it under [params] in pipectl.toml",
        "spec.toml",
        1,
    )


@pytest.mark.parametrize(
    "params, given, config",
    [
        ('pin = { type = "int", secret = true }', {"pin": "hunter2"}, ""),
        ('pin = { choices = ["a"], secret = true }', {"pin": "hunter2"}, ""),
        ('pin = { secret = true }\nn = { type = "int", default = "${{ params.pin }}" }', {"pin": "hunter2"}, ""),
        ('pin = { secret = true }\nn = { type = "int", default = "${{ params.pin }}" }', {"pin": 'hunter2"' * 20}, ""),
        ('pin = { type = "int", secret = true }', {}, 'params.pin = "hunter2"'),
        ("pin = { secret = true }\nn = 1", {"pin": "other"}, 'params = { pin = "hunter2", n = "x" }'),
        ("pin = { secret = true }", {}, "params.pin = hunter2"),
        ("token = { secret = true }", {}, 'pipelines.spec.params.tokn = "hunter2"'),
    ],
)
def test_no_problem_shows_a_secret(folder, params, given, config):
    folder.write("pipectl.toml", config)
    assert "hunter2" not in folder.refusal(params, given)


def test_secret_texts_come_longest_first_with_the_entries_of_a_table(folder):
    spec = folder.sound("params = { a.secret = true, b.secret = true, c.secret = true, d = 1 }\nstages.a.run = 'x'")
    assert secret_texts(spec, {"a": "", "b": {"user": "pw", "port": 1}, "d": 1}) == ['{"user": "pw", "port": 1}', "pw"]


@pytest.mark.parametrize(
    "words, pairs, rest",
    [
        ("--max-age -3 -q --max_age=4", "max_age=-3 max_age=4", "-q"),
        ("--dry --no-dry --dry=no --dry false x", "dry=true dry=false dry=no dry=false", "x"),
        ("-p max-age=1 -pa=b=c --param d= --param=e=f -qp g=h", "max_age=1 a=b=c d= e=f g=h", "-q"),
        ("-t --dry -qt --dry --set --dry -tp", "", "-t --dry -qt --dry --set --dry -tp"),
        ("--jobs 2 -j 3", "jobs=2", "-j 3"),
        ("--other -- --dry", "", "--other -- --dry"),
    ],
)
def test_flags_are_split_off(folder, words, pairs, rest):
    spec = folder.load('params = { max-age = 1, dry = false, jobs = 1 }\nstages.a.run = "true"')
    assert split_flags(spec, words.split()) == ([tuple(pair.split("=", 1)) for pair in pairs.split()], rest.split())


@pytest.mark.parametrize("words, message", [("--x", "`--x` needs a value"), ("-p x", "`-p` takes NAME=VALUE")])
def test_a_flag_without_its_value_is_refused(folder, words, message):
    with pytest.raises(ProblemError, match=message):
        split_flags(folder.sound('params.x = 1\nstages.a.run = "true"'), words.split())


@given(st.timedeltas(min_value=timedelta(0), max_value=timedelta(days=3650)))
def test_a_duration_survives_being_text(span):
    assert parse_duration(to_text(span)) == span


@pytest.mark.parametrize("text", ["", "-1s", "1x", "s", "1h30", "1M", "1e3", float("nan"), True])
def test_what_is_not_a_duration(text):
    with pytest.raises(ValueError):
        parse_duration(text)


def test_a_wrong_value_says_who_gave_it(folder):
    assert "comes from the `--max-age` or `-p`" in folder.refusal("max_age = 1", {"max_age": "old"})
    assert "comes from the stage that calls" in folder.refusal("max_age = 1", passed={"max_age": "old"})
