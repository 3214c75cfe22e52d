import tomli

from pipectl.core.problem import Problem
from pipectl.spec.source import Place, Source
from pipectl.views.problems import problem_record, render_problems

AWKWARD = '''\
# [not.a.table] "x" = 1
a . "b.c" . 'd' = 1_0 # ]
"\\u00e9" = 2024-01-02 03:04:05+01:00
long = """x = "" \\""" [y]
""""
raw = \'\'\'it's # \\\'\'\'\'
list = [ [1, "]"], # ,
  { k = { l = -inf }, m.n = [] },
]
[[t]]
x = 1
[[t]]
[[ t . u ]]
x = 'second'
[t.v]
"" = true
'''


def leaves(value, keys=()):
    if isinstance(value, dict | list) and value:
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(entry, (*keys, key))
    else:
        yield keys, value


def test_every_value_is_found_where_tomli_reads_it():
    top = Place(Source("/x.toml", AWKWARD))
    found = list(leaves(tomli.loads(AWKWARD)))
    assert len(found) == 11
    for keys, value in found:
        problem = top.at(*keys).problem("")
        marked = problem.source[problem.column - 1 :][: problem.width]
        assert marked == '"""x = "" \\""" [y]' if keys == ("long",) else tomli.loads(f"v = {marked}")["v"] == value


def test_text_narrows_to_a_whole_word_inside_an_expression():
    place = Place(Source("/x.toml", 'run = "item items ${{ my_item + item }} ${{ f(\\"a\\") }}"')).at("run")
    assert place.problem("", text="item")[4:6] == (33, 4)
    assert place.problem("", text='f("a")')[4:6] == (45, 8)


def test_a_source_line_cannot_steer_the_terminal_and_stays_aligned():
    problem = Problem("bad \x1b[2J", None, "f", 1, 6, 1, "\t日\x1b =x")
    assert render_problems([problem], colour=False) == (
        "error: bad \\x1b[2J\n --> f:1:6\n  |\n1 |     日\\x1b =x\n  |             ^\n"
    )


def test_a_long_line_is_shown_around_the_fault():
    problem = Problem("m", None, "f", 1, 5001, 3, "a" * 5000 + "XYZ" + "b" * 5000)
    *_, line, marks = render_problems([problem], colour=False).splitlines()
    assert line == f"1 | ...{'a' * 33}XYZ{'b' * 64}..."
    assert marks.index("^^^") == line.index("XYZ")


def test_a_warning_in_colour_and_as_a_record():
    problem = Problem("m", "h", warning=True)
    assert render_problems([problem], colour=True).startswith("\x1b[1;33mwarning\x1b[0m: ")
    place = {"file": None, "line": None, "column": None}
    assert problem_record(problem) == {**place, "message": "m", "hint": "h", "severity": "warning"}
