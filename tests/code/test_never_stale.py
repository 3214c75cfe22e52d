"""Random programs are edited and run: whenever the result changes, so must the digest."""

import json
import random
import subprocess
import sys

import pytest

from pipectl.code.index import CodeIndex

MODULES = ["steps", "a", "b", "c"]  # each imports only later ones, so that most programs run
EDITS = 40
PRELUDE = ["X = 0", "Y = 0", "L = []", "def g(): return 0", "def h(): return 0", "class K: n = 0"]
VALUES = ["{n}", "X", "Y", "len(L)", "sum(L)", "K.n", "[X for X in [Y]][0]", "(lambda Y: X + Y)({n})"]
CALLS = ["h()", "globals()['X']", "eval('Y')"]
FOREIGN = ["{m}.X", "{m}.Y", "{m}.g()", "sum({m}.L)", "{m}.K.n", "getattr({m}, 'Y')", "__import__('{m}').X"]
STATEMENTS = [
    "X = {v}",
    "Y = {v} + {n}",
    "unused = {v}",
    "L.append({v})",
    "L = [{n}]",
    "M = L\nM += [{n}]",
    "def h(): return {n} + X",
    "def g(): return {v}",
    "def g(Y={v}): return Y",
    "def other(): return {v}",
    "def put():\n    global X\n    X = {v}\nput()",
    "@lambda function: L.append(function())\ndef entry(): return {v}",
    "class K: n = {v}",
    "class K:\n    n = {n}\n    def __init_subclass__(cls): L.append(cls.n)",
    "class Sub(K): n = {n}",
    "if {v} % 2:\n    Y = {n}",
    "if __name__ == '__main__':\n    X = {n}",
]
IMPORTS = [
    "import {m}",
    "from {m} import X",
    "from {m} import Y as X, L",
    "from {m} import K",
    "from {m} import *",
    "import {m}\n{m}.X = {n}",
    "import {m}\n{m}.L.append({n})",
    "def g():\n    from {m} import Y\n    return Y",
]
RUNNER = """
import json, sys
results = []
for folder in sys.argv[1:]:
    sys.path[0] = folder
    for name in ["steps", "a", "b", "c"]:
        sys.modules.pop(name, None)
    try:
        results.append(__import__("steps").f())
    except Exception:
        results.append(None)
print(json.dumps(results))
"""


def statement(rng, module):
    later = MODULES[MODULES.index(module) + 1 :]
    fill = {"n": rng.randrange(1, 50), "m": rng.choice(later or [""])}
    if later and rng.random() < 0.35:
        return rng.choice(IMPORTS).format(**fill)
    value = rng.choice(FOREIGN if later and rng.random() < 0.3 else VALUES * 5 + CALLS)
    needs = "import {m}\n".format(**fill) if "{m}" in value else ""
    return needs + rng.choice(STATEMENTS).format(v=value.format(**fill), **fill)


def edit(rng, program):
    module = rng.choice(MODULES)
    body = program[module]
    action = rng.choice(["add", "remove", "move"]) if len(body) > 1 else "add"
    taken = statement(rng, module) if action == "add" else body.pop(rng.randrange(len(body)))
    if action != "remove":
        body.insert(rng.randint(0, len(body)), taken)


@pytest.mark.parametrize("seed", range(12))
def test_programs_with_one_digest_give_one_result(tmp_path, seed):
    rng = random.Random(seed)
    program = {module: [statement(rng, module) for _ in range(rng.randrange(1, 5))] for module in MODULES}
    read = rng.sample(["X", "Y", "L", "g()", "K.n", "a.X", "a.g()", "b.Y", "b.L"], 3)
    entry = f"def f():\n    import a, b\n    return [{', '.join(read)}]"
    folders, digests, cache = [], [], {}
    for version in range(EDITS):
        folder = tmp_path / str(version)
        folder.mkdir()
        for module, body in program.items():
            (folder / f"{module}.py").write_text("\n".join([*PRELUDE, *body, entry if module == "steps" else ""]))
        index = CodeIndex(str(folder), cache)
        digests.append(json.dumps(index.function(str(folder), "steps", "f").parts))
        index.save()
        folders.append(folder)
        edit(rng, program)

    output = subprocess.run([sys.executable, "-BSc", RUNNER, *folders], capture_output=True, check=True).stdout
    first = {}
    for folder, digest, result in zip(folders, digests, json.loads(output), strict=True):
        earlier, expected = first.setdefault(digest, (folder, result))
        assert result == expected, f"{earlier} and {folder} have the same digest"
    assert len(first) < EDITS, "no two versions shared a digest, so nothing was compared"
