"""Globs and folder walks on a real file system."""

import glob

import pytest

from pipectl.core.patterns import escape
from pipectl.workspace.listing import expand, walk


@pytest.fixture
def root(project):
    for name in ("a.txt", "b.csv", ".hidden.txt", "in/c.txt", "in/deep/d.txt", "in/.git/e.txt", "in/x[1].txt"):
        project.write(name, "")
    return project.root


@pytest.mark.parametrize(
    "pattern",
    ["*", "*.txt", ".*", "*/*.txt", "**/*.txt", "in/**/d.txt", "./in/?.txt", "in/../*.csv", "*/", "**/**/*", "no/*"],
)
def test_expand_agrees_with_the_standard_library(root, pattern):
    assert expand(str(root), pattern) == sorted(set(glob.glob(pattern, root_dir=root, recursive=True)))


def test_an_absolute_pattern_gives_absolute_paths(root):
    assert expand("/", f"{escape(str(root))}/in/x[[]*") == [f"{root}/in/x[1].txt"]


def test_links_are_followed_but_not_in_circles(root):
    (root / "in/deep/up").symlink_to("..")
    (root / "in/again").symlink_to("deep")
    (root / "in/self").symlink_to("self")
    (root / "in/empty").mkdir()
    assert expand(str(root), "in/**/d.txt") == ["in/again/d.txt", "in/deep/d.txt"]
    assert walk(str(root / "in")) == (
        [".git/e.txt", "again/d.txt", "again/up/", "c.txt", "deep/d.txt", "deep/up/", "empty/", "self", "x[1].txt"]
    )
