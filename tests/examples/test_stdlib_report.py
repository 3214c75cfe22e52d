import ast
import sysconfig
from collections import Counter
from pathlib import Path

import pytest


def measure_plainly(skipped):
    library = Path(sysconfig.get_path("stdlib"))
    totals, imported = Counter(files=0, lines=0, functions=0, unparsable=0), Counter()
    for path in library.rglob("*.py"):
        if skipped.intersection(path.relative_to(library).parts):
            continue
        totals.update(files=1, lines=len(path.read_bytes().splitlines()))
        try:
            nodes = list(ast.walk(ast.parse(path.read_bytes())))
        except (SyntaxError, ValueError):
            totals["unparsable"] += 1
            continue
        totals["functions"] += sum(isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) for node in nodes)
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        imported.update({name.split(".")[0] for name in names})
    return totals, sorted(imported.items(), key=lambda pair: (-pair[1], pair[0]))


@pytest.mark.filterwarnings("ignore")
def test_the_numbers_match_a_plain_script(example):
    project = example("stdlib_report")
    report = project.cli("run").stdout
    totals, ranking = measure_plainly({"site-packages", "dist-packages", "test", "tests", "idle_test"})
    lines = report.splitlines()
    assert lines[2:6] == [f"- {name}: {number:,}" for name, number in totals.items()]
    assert lines[9:] == [f"| {module} | {count} |" for module, count in ranking[:10]]
    assert project.read("build/report.md") == report
    assert project.ran("--top", "3") == {"sources", "ranking", "report"}


def test_the_tests_of_the_library_can_be_added(example):
    library = Path(sysconfig.get_path("stdlib"))
    files = [
        path
        for path in library.rglob("*.py")
        if not {"site-packages", "dist-packages"} & set(path.relative_to(library).parts)
    ]
    listed = example("stdlib_report").value("sources", "--with-tests")
    assert [entry["path"] for entry in listed] == list(map(str, sorted(files)))
