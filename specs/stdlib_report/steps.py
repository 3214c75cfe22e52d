import ast
import os
import sysconfig
import warnings
from pathlib import Path


def sources(with_tests):
    library = Path(sysconfig.get_path("stdlib"))
    skipped = {"site-packages", "dist-packages"}
    if not with_tests:
        skipped |= {"test", "tests", "idle_test"}
    paths = []
    for folder, subfolders, names in os.walk(library):
        subfolders[:] = set(subfolders) - skipped
        paths += [Path(folder, name) for name in names if name.endswith(".py")]
    return [{"name": str(path.relative_to(library)), "path": str(path)} for path in sorted(paths)]


def parse(source):
    code = source.read_bytes()
    facts = {"lines": len(code.splitlines()), "functions": 0, "unparsable": False, "imports": []}
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError):  # some of the library's test files are broken on purpose
        return facts | {"unparsable": True}
    modules = []
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                facts["functions"] += 1
            case ast.Import():
                modules += [alias.name for alias in node.names]
            case ast.ImportFrom(level=0):
                modules.append(node.module)
    return facts | {"imports": sorted({module.partition(".")[0] for module in modules})}


def totals(parse, imports):
    imports.write_text("".join(f"{module}\n" for facts in parse for module in facts["imports"]), encoding="utf-8")
    sums = {name: sum(facts[name] for facts in parse) for name in ("lines", "functions", "unparsable")}
    return {"files": len(parse), **sums}


def report(totals, ranking, page):
    lines = ["# The standard library", ""]
    lines += [f"- {name}: {number:,}" for name, number in totals.items()]
    lines += ["", "| module | files that import it |", "|---|---|"]
    lines += [f"| {module} | {count} |" for count, module in map(str.split, ranking)]
    text = "\n".join(lines)
    page.write_text(text + "\n", encoding="utf-8")
    return text
