"""Which files of a project are its source."""

import os
from collections.abc import Callable, Iterator

from pathspec import GitIgnoreSpec

from pipectl.core.problem import Problem, ProblemError
from pipectl.spec.source import shown_path

IGNORE_FILE = ".pipectlignore"
MOST_FILES = 20_000
MOST_MEGABYTES = 200

_CLUTTER = """.git .hg .svn .pipectl/ __pycache__/ *.pyc .mypy_cache/ .pytest_cache/ .ruff_cache/ .ipynb_checkpoints/
node_modules/ .DS_Store *.swp *~"""
_CREDENTIALS = """.env .env.* *.env .envrc .netrc .pgpass .pypirc .npmrc .git-credentials .ssh/ .aws/ .gnupg/
id_rsa id_dsa id_ecdsa id_ed25519 *.pem *.key *.p12 *.pfx credentials.json secrets.toml secrets.json secrets.y*ml"""

Rules = list[tuple[str, GitIgnoreSpec]]  # each with its folder; a later one wins


def source_files(base: str, is_product: Callable[[str], bool]) -> list[str]:
    """The files and links under `base`, relative to it. `is_product` knows the absolute paths that runs make."""
    rules = [(base, GitIgnoreSpec.from_lines([*_CLUTTER.split(), *_CREDENTIALS.split()]))]
    outer = _outer_rules(base)
    # A project that its repository ignores as a whole is no part of that repository.
    rules += [] if _is_ignored(outer, f"{base}/") else outer
    files, size = [], 0
    for entry in _walk(base, rules, is_product):
        files.append(os.path.relpath(entry.path, base))
        size += entry.stat(follow_symlinks=False).st_size
        if len(files) > MOST_FILES or size > MOST_MEGABYTES << 20:
            limit = f"{MOST_FILES:,} files" if len(files) > MOST_FILES else f"{MOST_MEGABYTES} MB"
            hint = f"list data in {IGNORE_FILE} or .gitignore, and bring it in through a `path` parameter"
            raise ProblemError(Problem(f"a deployment holds at most {limit}, and `{files[-1]}` goes past that", hint))
    return sorted(files)


def _walk(base: str, rules: Rules, is_product: Callable[[str], bool]) -> Iterator[os.DirEntry[str]]:
    waiting = [(base, rules)]
    while waiting:
        folder, rules = waiting.pop()
        rules = rules + _rules_in(folder, ".gitignore", IGNORE_FILE)
        with os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if _is_ignored(rules, f"{entry.path}/" if is_folder else entry.path) or is_product(entry.path):
                    continue
                if is_folder and not _is_environment(entry.path):
                    waiting.append((entry.path, rules))
                elif entry.is_symlink() or entry.is_file():
                    yield entry


def _is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def _is_ignored(rules: Rules, path: str) -> bool:
    for folder, patterns in reversed(rules):
        if (verdict := patterns.check_file(path[len(folder) :].lstrip("/")).include) is not None:
            return verdict
    return False


def _outer_rules(folder: str) -> Rules:
    """Those of the git repository that holds `folder`."""
    rules: Rules = []
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return []
        rules[:0] = _rules_in(folder, ".gitignore", IGNORE_FILE)
    return _rules_in(folder, ".git/info/exclude") + rules


def _rules_in(folder: str, *names: str) -> Rules:
    rules = []
    for path in filter(os.path.isfile, (os.path.join(folder, name) for name in names)):
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            try:
                rules.append((folder, GitIgnoreSpec.from_lines(file.read().splitlines())))
            except ValueError as error:
                raise ProblemError(Problem(str(error).lower(), "correct that line", shown_path(path))) from None
    return rules
