import os
import pickle
import random
from datetime import date, timedelta
from pathlib import Path

import pytest

from pipectl.core.data import FilePath, Opaque, PathList, Pending, View
from pipectl.core.problem import TaskError
from pipectl.lang.expression import Expression, ExpressionError


class Frame(Opaque):
    def describe(self):
        return "a pandas.DataFrame"


class Table(View):
    def __init__(self, **entries):
        self.entries = entries

    def lookup(self, key):
        if key == "later":
            raise Pending
        if key not in self.entries:
            raise TaskError(f"no `{key}`")
        return self.entries[key]


FRAME = Frame()
NAMES = {
    "params": {"n": 3, "day": date(2024, 2, 28), "dir": Path("data/raw"), "frame": FRAME, "word": "abc"},
    "env": {"HOME": "/home/a"},
    "item": {"id": "s1", "items": 2, "class": "x", "_hidden": 1},
    "inputs": PathList([FilePath("in/a.tar.gz"), FilePath("b")], {"ref-genome": FilePath("b")}),
    "stages": Table(a=Table(value=[{"n": 2}, {"n": 1}]), **{"import": Table(value=7)}),
    "glob": lambda pattern: [FilePath(pattern.replace("*", name)) for name in "xy"],
}


def value_of(source):
    return Expression(source).evaluate(NAMES)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("params.n * 2 + 1", 7),
        ("'big' if 1 < params.n <= 3 else 'small'", "big"),
        ("item.items", 2),
        ("item['_hidden']", 1),
        ("item.class + str(stages.import.value)", "x7"),
        ("[k for k, v in item.items() if v == 2]", ["items"]),
        ("env.get('NOPE', env.HOME)", "/home/a"),
        ("'HOME' in env and 'x' not in params", True),
        ("inputs.ref_genome", "b"),
        ("inputs[0].stem, inputs[0].suffix, inputs[0].parent.name", ("a.tar", ".gz", "in")),
        ("inputs[0].with_suffix('.bz2')", "in/a.tar.bz2"),
        ("(params.dir / 'x.csv').parts", ["data", "raw", "x.csv"]),
        ("params.dir == 'data/raw'", True),
        ("'out' / inputs[1]", "out/b"),
        ("[p.name for p in glob('d/*.txt')]", ["x.txt", "y.txt"]),
        ("[d.day for d in dates(params.day, params.day + days(3))]", [28, 29, 1]),
        ("dates('2024-01-02', '2024-01-01')", []),
        ("f'{params.day:%Y/%m}-{params.n:03}-{params.word!r:>{params.n * 2}}'", "2024/02-003- 'abc'"),
        ("'{}-{x:02}'.format('a', x=1) + '%03d' % 7", "a-01007"),
        ("sorted(stages.a.value, key=lambda row: row.n)[0]", {"n": 1}),
        ("max(['a', 'ccc'], key=len), sorted('bA', key=str.lower)", ("ccc", ["A", "b"])),
        ("sum(row.n for row in stages.a.value)", 3),
        ("sum([[1], [2, 3]], [])", [1, 2, 3]),
        ("zip('ab', range(2))", [("a", 0), ("b", 1)]),
        ("[x for x in {'c', 'a', 'b'}]", ["a", "b", "c"]),
        ("{**{'a': 1}, 'b': [*'xy'][::-1]}", {"a": 1, "b": ["y", "x"]}),
        ("[item for item in range(2)]", [0, 1]),
        ("json({params.day: [params.dir, days(1), None]})", '{"2024-02-28": ["data/raw", "24h", null]}'),
        ("params.n\n  + 1  # a comment", 4),
        ("true and not false", True),
        ("params.frame is not None", True),
        ("{'k': [params.frame]}['k'][0]", FRAME),
        ("None or params.frame", FRAME),
        ("len(range(2_000_000))", 2_000_000),
        ("days(1).total_seconds()", timedelta(1).total_seconds()),
    ],
)
def test_values(source, expected):
    assert value_of(source) == expected


@pytest.mark.parametrize(
    ("source", "refs"),
    [
        ("stages.a.outputs.table", {("stages", "a", "outputs", "table")}),
        ("stages['a'].value[0].x", {("stages", "a", "value")}),
        ("env.get('HOME', params.x) or 'CI' in env", {("env", "HOME"), ("params", "x"), ("env", "CI")}),
        ("params[item.id.upper()]", {("params",), ("item", "id")}),
        ("[item.x for item in read('a')] + inputs", {("read",), ("inputs",)}),
        ("len([1])", set()),
    ],
)
def test_refs(source, refs):
    assert Expression(source).refs == refs


def test_only_a_lone_chain_has_a_path():
    assert Expression(" stages['a'].value ").path == ("stages", "a", "value")
    assert Expression("stages.a.value[0]").path is None


def test_file_arguments_come_in_pieces():
    source = "[glob(f'{params.dir}/{n}/' + item.id) + read(params.dir / 'x.csv') for n in range(2)]"
    shown = [
        (function, [f"<{piece.source}>" if isinstance(piece, Expression) else piece for piece in pieces])
        for function, pieces in Expression(source).file_arguments
    ]
    assert shown == [("glob", ["<params.dir>", "/", None, "/", "<item.id>"]), ("read", ["<params.dir>", "/", "x.csv"])]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("parms.n", "did you mean `params`"),
        ("stages.my-stage.value", "my_stage"),
        ("stages[item]", "stage's name"),
        ("params.a && params.b", "`and`"),
        ("1) + (\n2", "not a valid expression"),
        ("item.__class__", "cannot reach"),
        ("__import__('os')", "cannot use the name"),
        ("open('x')", "unknown function"),
        ("inputs[0].unlink()", "cannot call"),
        ("inputs.append(1)", "cannot call"),
        ("(x := 1)", "cannot hold"),
        ("(lambda: 1)()", "cannot hold"),
        ("[1 for item.id in 'a']", "plain name"),
        ("len", "is a function"),
        ("-" * 500 + "1", "nest at most"),
        ("(" * 500 + "1" + ")" * 500, "nest at most"),
        ("1+" * 6000 + "1", "characters long"),
    ],
)
def test_refused_when_read(source, words):
    with pytest.raises(ExpressionError, match=words) as caught:
        Expression(source)
    assert source.startswith(caught.value.source)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("params.wrod", "did you mean `word`"),
        ("item.idd", "did you mean `id`"),
        ("env.NOPE", "`NOPE` is not set"),
        ("outputs", "not available here"),
        ("inputs[5]", "no element 5"),
        ("params.word.upper", r"write `.upper\(\)`"),
        ("params.word + 1", "text and a number"),
        ("1 / 0", "by zero"),
        ("len()", "does not take these arguments"),
        ("stages.a", "whole stage"),
        ("[stages.a]", "whole stage"),
        ("'{0.__class__}'.format(1)", "cannot look inside"),
        ("params.word['__class__']", "has no"),
    ],
)
def test_refused_when_evaluated(source, words):
    expression = Expression(source)
    with pytest.raises(ExpressionError, match=words) as caught:
        expression.evaluate(NAMES)
    assert caught.value.source == source


@pytest.mark.parametrize(
    "use",
    [
        *("F.x", "F[0]", "F[:1]", "F.get(1)", "F == 1", "[F] == [1]", "1 in F", "1 in [F]", "not F", "F or 1"),
        *("1 if F else 2", "F + 1", "-F", "str([F])", "f'{F}'", "'%s' % F", "'{!r}'.format(F)", "json([F])"),
        *("len(F)", "[x for x in F]", "any([F])", "sorted([F, F])", "{F: 1}", "int(F)", "','.join([F])"),
    ],
)
def test_a_value_that_is_not_plain_data_only_passes_whole(use):
    with pytest.raises(ExpressionError, match="DataFrame"):
        value_of(use.replace("F", "params.frame"))


@pytest.mark.parametrize(
    "source",
    [
        *("range(10**12)", "range(10**30)", "9**9**9", "1 << 10**12", "'a' * 10**12", "10**12 * [0]"),
        *("f'{1:999999999999}'", "f'{1.0:.{10**9}f}'", "'%999999999999d' % 1", "'{:999999999999}'.format(1)"),
        *("'a'.center(10**12)", "'1'.zfill(10**12)", "'\\t'.expandtabs(10**9)", "round(1, -10**9)"),
        *("('a' * 10**5).replace('a', 'b' * 10**5)", "('a' * 10**5).join('b' * 10**5)", "(',' * 10**7).split(',')"),
        *("[[[0] * 1000] * 1000] * 1000", "str([['a' * 10**4] * 10**4] * 10**4)", "int('f' * 10**6, 16)"),
        "[0 for a in 'x' * 10**5 for b in 'y' * 10**5]",
        "['a' * 10**7 for _ in range(1000)]",
        "[x * x for x in [2**2000] for x in [x * x]]",
    ],
)
def test_too_much_work_is_refused(source):
    with pytest.raises(ExpressionError, match="move the work"):
        value_of(source)


@pytest.mark.parametrize("source", ["stages.later.value", "[len(stages.a.later)]"])
def test_pending_passes_through(source):
    with pytest.raises(Pending):
        value_of(source)


def test_raw_code_is_plain_text_once_pickled():
    assert type(pickle.loads(pickle.dumps(value_of("raw('a | b')")))) is str


ATOMS = [
    *("params", "params.n", "params.day", "params.dir", "params.frame", "params.word", "env", "item", "inputs"),
    *("stages.a", "stages.a.value", "x", "0", "-1", "2.5", "10**11", "''", "'a b'", "'%s'", "'{}'", "None", "True"),
]
FORMS = [
    *(f"(@ {symbol} @)" for symbol in ("+", "-", "*", "/", "%", "**", "<<", "|", "==", "<", "in", "and", "or")),
    *(f"{name}(@)" for name in ("len", "range", "sorted", "sum", "str", "json", "raw", "int", "set", "dict", "days")),
    *(f"(@).{name}(@)" for name in ("get", "join", "format", "split", "center", "strftime", "with_name", "index")),
    *(f"(@).{name}" for name in ("name", "parents", "year", "real", "items", "items()", "named", "lookup", "entries")),
    *("[@, @]", "{@: @}", "{@}", "@[@]", "@[@:@]", "(not @)", "(@ if @ else @)", "[@ for x in @]", "(@ for x in @)"),
    *('f"{@}"', "zip(@, @)", "dates(@, @)", "max(@, key=lambda x: @)", "(@).replace(@, @)", "[*@]", "(@)['__class__']"),
]
NOISE = [*"()[]{}'\"\\.,:=*#\n\0_", "lambda", "yield", "await ", ".__class__", ":=", " for ", "\ud800", "é"]


def generated(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(ATOMS)
    first, *rest = rng.choice(FORMS).split("@")
    return first + "".join(generated(rng, depth - 1) + text for text in rest)


def is_plain(value):
    if isinstance(value, dict):
        return all(map(is_plain, [*value, *value.values()]))
    if isinstance(value, (list, tuple, set)):
        return all(map(is_plain, value))
    return value is None or value is FRAME or isinstance(value, (str, int, float, date, timedelta, Path))


def test_random_expressions_give_plain_data_or_a_clear_error():
    rng = random.Random(int(os.environ.get("FUZZ_SEED", "1")))
    before, values = repr(NAMES), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", "3000"))):
        source = generated(rng, rng.randint(1, 3))
        if rng.random() < 0.3:
            at = rng.randrange(len(source))
            source = source[:at] + rng.choice(NOISE) + source[at + rng.randrange(2) :]
        try:
            value = value_of(source)
        except ExpressionError:
            continue
        values += 1
        assert is_plain(value), source
        assert " object at 0x" not in (value if isinstance(value, str) else ""), source
    assert values > 300
    assert repr(NAMES) == before
