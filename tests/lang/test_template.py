from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

from pipectl.core.data import Opaque
from pipectl.lang.expression import ExpressionError
from pipectl.lang.template import Template, to_json, to_text


def test_a_lone_expression_keeps_its_type_at_any_depth():
    template = Template({"a": [{"b": "${{ item }}"}, "n=${{ item }}", " ${{ item }}", 2]})
    assert template.render({"item": 1}) == {"a": [{"b": 1}, "n=1", " 1", 2]}
    assert (len(template.expressions), template.only) == (3, None)
    assert Template("${{item}}").only.source == "item"


def test_a_constant_is_itself():
    template = Template(["a", {"b": "${x} }}"}])
    assert (template.expressions, template.render({})) == ((), template.raw)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${{ '${{' }} x }}", "${{ x }}"),
        ("${{ '}}' }}!", "}}!"),
        ("""${{ "it's }}" }}""", "it's }}"),
        ("${{ {'a': {'b': 1}}}}", {"a": {"b": 1}}),
        ("${x:-${{ 1 }}}", "${x:-1}"),
        ("${{ item }}", "${{ 1 }}"),
    ],
)
def test_braces(text, expected):
    assert Template(text).render({"item": "${{ 1 }}"}) == expected


@pytest.mark.parametrize("text", ["a ${{ item", "${{ item }", "${{ 'a }}", "${{ }}"])
def test_a_broken_expression_points_at_itself(text):
    with pytest.raises(ExpressionError) as caught:
        Template(text)
    assert caught.value.source.startswith("${{")
    assert caught.value.source in text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (True, "true"),
        (None, ""),
        (datetime(2024, 1, 2, 3, 4), "2024-01-02T03:04:00"),
        (["a", [1, Path("b")]], "a 1 b"),
        ({"é": [date(2024, 1, 2)]}, '{"é": ["2024-01-02"]}'),
        (timedelta(seconds=90), "90s"),
        (timedelta(hours=1.5), "90m"),
        (timedelta(milliseconds=500), "500ms"),
        (timedelta(), "0s"),
    ],
)
def test_to_text(value, text):
    assert to_text(value) == text


def test_sets_are_written_in_order():
    assert to_json({"b", "c", "a"}) == '["a", "b", "c"]'


def test_only_plain_data_becomes_text():
    class Model(Opaque):
        def describe(self):
            return "a Model"

    with pytest.raises(ExpressionError, match="in `item`: cannot make text of a Model"):
        Template("x ${{ item }}").render({"item": [Model()]})
