"""Patterns as text, checked by example and against brute force."""

import itertools
import random
from fnmatch import fnmatchcase

import pytest

from pipectl.core.patterns import UNKNOWN, escape, is_pattern, matches, overlaps, show, touches


def spell(pattern):
    return pattern.replace("%", UNKNOWN)


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.csv", "a.csv", True),
        ("*.csv", ".a.csv", False),
        ("*.csv", "in/a.csv", False),
        (".*", ".env", True),
        ("a*", "a.b", True),
        ("**/*.csv", "a.csv", True),
        ("in/**/*.csv", "in/x/y/a.csv", True),
        ("in/**/*.csv", "in/.git/a.csv", False),
        ("in/**", "in/x/y", True),
        ("a**/b", "a/x/b", False),
        ("a[!b]c", "a/c", False),
        ("[a-c]?", "b1", True),
        ("[z-a]", "m", False),
        ("a[b", "a[b", True),
        ("out/", "out", True),
        ("*", "line\nbreak", True),
        ("out/%.txt", "out/.a/b.txt", True),
    ],
)
def test_matches(pattern, path, expected):
    assert matches(spell(pattern), path) is expected


@pytest.mark.parametrize("name", ["x [1]", "*", "a?b", "[[]", "]["])
def test_an_escaped_folder_matches_only_itself(name):
    assert matches(f"/{escape(name)}/*.txt", f"/{name}/a.txt")
    assert not matches(f"/{escape(name)}/*.txt", "/x 1/a.txt")
    assert show(f"/{escape(name)}/{UNKNOWN}.txt") == f"/{name}/*.txt"


def test_an_unclosed_bracket_is_plain_text():
    assert [is_pattern(text) for text in ("a[b", "a[]", "a[b]", "a?")] == [False, False, True, True]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("out", "out/a.txt", True),
        ("out", "outer", False),
        ("out", "out/*.txt", True),
        ("out/*.txt", "out/*.csv", False),
        ("out/%.txt", "out/%.csv", False),
        ("out/%.txt", "out/*.txt", True),
        ("out/%", "out/*/a.txt", True),
        ("out/%/a.txt", "out/%/b.txt", False),
        ("*.csv", "build/x.txt", False),
        ("**/*.csv", "build/x.txt", False),
        ("**/*.csv", "build", True),
        ("**/*.csv", "build.old/", True),
        ("*/a.csv", "v1.2", True),
        ("*.zarr/meta", "%.zarr", True),
        ("data/*", "data/a/b.txt", True),
    ],
)
def test_overlaps(a, b, expected):
    assert overlaps(spell(f"/p/{a}"), spell(f"/p/{b}")) is expected
    assert overlaps(spell(f"/p/{b}"), spell(f"/p/{a}")) is expected


NAMES = ["a", "b", "ab", ".a"]
PATHS = [path for depth in range(1, 5) for path in itertools.product(NAMES, repeat=depth)]


def slowly_matches(pattern, path):
    if not pattern or not path:
        return not pattern and not path
    visible = not path[0].startswith(".")
    if pattern[0] == "**":
        rest = pattern[1:] or ("*",)
        return slowly_matches(rest, path) or (visible and slowly_matches(pattern, path[1:]))
    agree = fnmatchcase(path[0], pattern[0]) and (visible or pattern[0].startswith("."))
    return agree and slowly_matches(pattern[1:], path[1:])


def sample(seed, count):
    """Random patterns, each with all of its matches and the folders that hold those."""
    rng = random.Random(seed)
    for _ in range(count):
        names = tuple(rng.choices([*NAMES, "*", "**", "a*", "*b", "?", "[!a]", ".*"], k=rng.randint(1, 2)))
        found = {path for path in PATHS if slowly_matches(names, path)}
        yield "/".join(("", *names)), found, {path[:end] for path in found for end in range(1, len(path) + 1)}


def test_matches_and_touches_agree_with_brute_force():
    for pattern, found, holders in sample(1, 150):
        for path in (path for path in PATHS if len(path) <= 3):
            text = "/".join(("", *path))
            lies_in_match = any(path[:end] in found for end in range(1, len(path) + 1))
            assert matches(pattern, text) == (path in found), (pattern, text)
            assert touches(pattern, text) == (path in holders or lies_in_match), (pattern, text)


def test_overlaps_misses_nothing_that_brute_force_finds():
    refusals = 0
    for (a, found_a, holders_a), (b, found_b, holders_b) in itertools.combinations(sample(2, 120), 2):
        if not overlaps(a, b):
            refusals += 1
            assert not (found_a & holders_b or found_b & holders_a), (a, b)
    assert refusals > 1000


def test_an_unknown_part_overlaps_whatever_it_can_turn_out_to_touch():
    for pattern, _, _ in sample(3, 100):
        for shape, text in itertools.product(["/%", "/a%", "/%b", "/a/%", "/%/b"], ["a", "b", "b/a", "a/.a/a"]):
            if touches(pattern, shape.replace("%", text)):
                assert overlaps(pattern, spell(shape)), (pattern, shape, text)
