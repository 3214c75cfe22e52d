"""Which edits change the digest of `steps.f`. In each case, «old|new» marks the edit."""

import re

import pytest

F = "def f(): return 0\n"
G = "def g(): return «1|2»\n"
CALLS_G = "import helpers\ndef f(): return helpers.g()\n"
REGISTRY = "ALL = []\ndef register(x):\n    ALL.append(x)\n    return x\n"
USES_REGISTRY = "import helpers, plugin\ndef f(): return helpers.ALL\n"


def case(steps, helpers=None, **others):
    files = {"steps": steps, "helpers": helpers, **others}
    paths = {name: name.replace("up__", "../").replace("__", "/").replace("INIT", "__init__") for name in files}
    return {f"{paths[name]}.py": text for name, text in files.items() if text is not None}


RERUNS = {
    "body": case("def f(): return «1|2»"),
    "type of a constant": case("def f(): return «1|1.0»"),
    "falsy constant": case("def f(): return «0|None»"),
    "falsy pattern": case("def f(x):\n    match x:\n        case «False|None»: return 1"),
    "indentation": case("def f(x):\n    if x:\n        x += 1\n    «    |»x += 2\n    return x"),
    "helper": case(CALLS_G, G),
    "alias": case("from helpers import g as h\ndef f(): return h()", G),
    "import of another name": case("from helpers import «a|b» as h\ndef f(): return h", "a = 1\nb = 2"),
    "default argument": case("N = «1|2»\ndef f(n=N): return n"),
    "default named like its argument": case("n = «1|2»\ndef f(n=n): return n"),
    "comprehension over its own name": case("x = [«1|2»]\ndef f(): return [x for x in x]"),
    "global beside a comprehension": case("x = «1|2»\ndef f(): return [x for x in 'a'], x"),
    "class body in a function": case("x = «1|2»\ndef f(x):\n    class C:\n        x = x\n    return C.x"),
    "global statement": case("n = «1|2»\ndef f():\n    global n\n    n += 1\n    return n"),
    "mutation": case("D = {}\nD['a'] = «1|2»\ndef f(): return D"),
    "mutation through an alias": case("D = []\nE = D\nE += [«1|2»]\ndef f(): return D"),
    "mutation by a call": case("D = []\ndef fill(): D.append(«1|2»)\nunused = fill()\ndef f(): return D"),
    "mutation by a default": case("D = []\ndef other(x=D.append(«1|2»)): pass\ndef f(): return D"),
    "used-up iterator": case("I = iter('ab')\n«|unused = list(I)»\ndef f(): return list(I)"),
    "defaultdict": case("import collections\nD = collections.defaultdict(int)\nx = D[«1|2»]\ndef f(): return D"),
    "patch from elsewhere": case("import patch\n" + CALLS_G, "def g(): 0", patch="import helpers\nhelpers.g = «1|2»"),
    "decorator": case("def twice(h): return lambda: «2|3» * h()\n@twice\n" + F),
    "registry": case(USES_REGISTRY, REGISTRY, plugin="from helpers import register\n@register\n" + G),
    "order of imports": case("«import a, b|import b, a»\n" + F, a="print(1)", b="print(2)"),
    "order of effects": case("«print(1); print(2)|print(2); print(1)»\n" + F),
    "order of bindings": case("X = 1\n«Y = X; X = 2|X = 2; Y = X»\ndef f(): return Y"),
    "copy before or after a patch": case(
        "import a, early\na.X = 2\nimport b\ndef f(): return b.Y", a="X = 1", b="import a\nY = a.X", early="«|import b»"
    ),
    "subclass hook": case(
        USES_REGISTRY,
        "ALL = []\nclass Base:\n    def __init_subclass__(cls): ALL.append(cls)",
        plugin="import helpers\nclass One(helpers.Base): n = «1|2»",
    ),
    "metaclass": case("class M(type): pass\nclass C(metaclass=M): n = «1|2»\n" + F),
    "inherited method": case("class A:\n    def m(self): «1|2»\nclass B(A): pass\ndef f(): return B().m()"),
    "star import": case("from helpers import *\ndef f(): return g()", G),
    "star over a builtin": case("from helpers import *\ndef f(): return len('')", "«|def len(x): return 7»"),
    "star list": case("g = 0\nfrom helpers import *\ndef f(): return g", "__all__ = [«|'g'»]\ng = 1"),
    "star of submodules": case("from p import *\ndef f(): return m.g()", p__INIT="__all__ = ['m']", p__m=G),
    "relative import": case("import p.a\ndef f(): return p.a.g()", p__INIT="", p__a="from .b import g", p__b=G),
    "namespace package": case("from p.q import m\ndef f(): return m.g()", p__q__m=G),
    "dotted alias": case("import p.m as m\ndef f(): return m.g()", p__m=G),
    "package effect": case("import p.m\n" + F, p__INIT="print(«1|2»)", p__m=""),
    "import in a function": case("def f():\n    from helpers import g\n    return g()", G),
    "import into a global": case("def a():\n    global h\n    import helpers as h\ndef f(): a(); h.g()", G),
    "import in a class": case("class C:\n    from helpers import g\ndef f(): return C.g()", G),
    "conditional import": case("try:\n    from no import g\nexcept ImportError:\n    from helpers import g\nf = g", G),
    "conditional def": case("if 1:\n    " + G + "def f(): return g()"),
    "module as a value": case("import helpers\ndef f(): return getattr(helpers, 'g')()", G),
    "package as a value": case("import p.m\ndef f(): return vars(p)['m'].g()", p__INIT="", p__m=G),
    "module dict": case("import helpers\ndef f(): return helpers.__dict__['g']()", G),
    "module getattr": case(CALLS_G, "def __getattr__(name): return «int|str»"),
    "globals": case(G + "def f(): return globals()['g']()"),
    "command line from a module": case("import fire\n" + G + "def f(): fire.Fire()"),
    "own module": case("import sys\n" + G + "def f(): return sys.modules[__name__].g()"),
    "frame": case("import sys\n" + G + "def f(): return sys._getframe().f_globals['g']()"),
    "eval": case(G + "def f(): return eval('g()')"),
    "exec": case("def f(): exec('import helpers; helpers.g()')", G),
    "literal import_module": case("import importlib\ndef f(): return importlib.import_module('helpers').g()", G),
    "computed import_module": case("from importlib import import_module as m\ndef f(n): return m(n).g()", p__q=G),
    "re-exported import_module": case("from helpers import m\nf = m", "from importlib import import_module as m", x=G),
    "__import__": case("def f(): return __import__('p.m').m.g()", p__m=G),
    "runpy": case("import runpy\ndef f(): runpy.run_path('x.py')", x="if __name__ == '__main__': print(«1|2»)"),
    "unpickled class": case("import pickle\ndef f(b): return pickle.loads(b).m()", "class C:\n    def m(s): «1|2»"),
    "query string": case("N = «1|2»\ndef f(table): return table.query('a > @N')"),
    "quoted annotation": case("class A: n = «1|2»\nclass B: a: 'list[A]'\ndef f(): return B"),
    "src folder": case("import sys\nsys.path.insert(0, 'src')\n" + CALLS_G, src__helpers=G),
    "folder outside": case(
        "import sys, pathlib\nLIB = pathlib.Path(__file__).parent.parent / 'lib'\nsys.path.append(str(LIB))\n"
        + CALLS_G,
        up__lib__helpers=G,
    ),
    "folder that shadows": case("import sys\nsys.path[:0] = ['src']\n" + CALLS_G, "def g(): 0", src__helpers=G),
    "computed folder": case("import sys\nsys.path.append(input())\n" + CALLS_G, a__b__helpers=G),
    "standard name": case("import csv\ndef f(): return csv.g()", csv=G),
    "standard name with effects": case("import logging\nL = logging.getLogger(«1|2»)\n" + F, logging="getLogger = id"),
    "docstring that is read": case("def g(): '«a|b»'\ndef f(): return g.__doc__"),
    "module docstring that is read": case("'«a|b»'\ndef f(): return __doc__"),
    "import that breaks": case("from helpers import unused\n" + F, "«unused|renamed» = 1"),
    "name that breaks": case("unused = «1|nowhere»\n" + F),
    "syntax error": case("import helpers\n" + F, "def g()«:|» pass"),
    "unparsable": case(CALLS_G, "def g(: «1|2»"),
    "too deep to parse": case(CALLS_G, "g = " + "(" * 500 + "«1|2»" + ")" * 500),
    "long expression": case(CALLS_G, "g = " + "1 + " * 900 + "«1|2»"),
    "huge number": case("def f(): return 0x" + "f" * 5000 + "«1|2»"),
}

KEEPS = {
    "comment": case("«|# why»\ndef f(): return 0  «|# because»"),
    "layout": case("def f(): return «['a', 16]|[\n    \"a\",\n    0x10,\n]»"),
    "byte-order mark and CRLF": case("«|\ufeff»def f():«|\r»\n    return 0«|\r»\n"),
    "docstrings": case("«|'About.'»\ndef g():\n    «|'New.'»\n    return 0\ndef f():\n    '«a|b»'\n    return g()"),
    "unrelated function": case(F + G),
    "unrelated helper": case(CALLS_G, "def g(): return 0\ndef h(): return «1|2»"),
    "new function beside an effect": case("«|def new(): pass»\nprint(1)\n" + F),
    "unused imported name": case("from helpers import h«|, g»\ndef f(): return h()", "print(1)\ndef h(): 0\n" + G),
    "new imports": case("«|import json, helpers»\n" + F, "def g(): pass"),
    "sorted imports": case("«import a, b|import b, a»\nprint(1)\ndef f(): return a.x, b.x", a="x = 1", b="x = 2"),
    "moved function": case("«def g(): 0\n|»def f(): return g()\n«|def g(): 0»"),
    "argument named like a function": case(G + "def f(g): return g"),
    "local named like a function": case(G + "def f():\n    g = 1\n    return [g for g in [g]]"),
    "unrelated constants": case("A = [i for i in (1, 2)]\n«|B = {i: 'a b'.split() for i in range(3)}»\nf = lambda: A"),
    "unrelated pattern": case("import re\nP = re.compile('«a|b»', re.I)\n" + F),
    "unrelated path": case("from pathlib import Path\nP = Path(__file__).resolve().parent / '«a|b»'\n" + F),
    "unrelated cached function": case("import functools\n@functools.lru_cache(maxsize=2)\n" + G + F),
    "unrelated dataclass": case("from dataclasses import dataclass\n@dataclass\nclass C:\n    n: int = «1|2»\n" + F),
    "unrelated exception": case("class Oops(ValueError): n = «1|2»\n" + F),
    "main block": case(F + "if __name__ == '__main__':\n    print(«1|2»)"),
    "import for type checkers": case("import typing\nif typing.TYPE_CHECKING:\n    import x\n" + F, x="print(«1|2»)"),
    "module that is not imported": case(F, "print(«1|2»)"),
    "import in an unrelated function": case(F + "def h(): import helpers", "print(«1|2»)"),
    "eval in an unrelated function": case(F + G + "def h(): return eval('g')"),
    "other module beside getattr": case("import helpers\ndef f(): return getattr(helpers, 'x')\n" + G, "x = 1"),
    "function beside unpickling": case("import pickle\ndef f(b): return pickle.loads(b)", G),
    "find_spec": case("import importlib.util\ndef f(): return importlib.util.find_spec('numpy')", G),
    "environment in the project": {
        "steps.py": "def f(text): return eval(text)",
        "env/pyvenv.cfg": "",
        "env/bin/tool.py": G,
    },
}


def before_and_after(sources, files):
    for side in (r"\1", r"\2"):
        sources.write({name: re.sub(r"«([^|]*)\|([^»]*)»", side, text) for name, text in files.items()})
        yield sources.digest().parts


@pytest.mark.parametrize("name", RERUNS)
def test_an_edit_that_can_change_the_result_changes_the_digest(sources, name):
    before, after = before_and_after(sources, RERUNS[name])
    assert before != after


@pytest.mark.parametrize("name", KEEPS)
def test_other_edits_do_not(sources, name):
    before, after = before_and_after(sources, KEEPS[name])
    assert before == after


@pytest.mark.parametrize(
    ("name", "part"),
    [("helper", "helpers.g"), ("registry", "plugin.g"), ("mutation", "steps (top-level code)")],
)
def test_only_the_part_that_was_edited_changes(sources, name, part):
    before, after = before_and_after(sources, RERUNS[name])
    assert [key for key in before | after if before.get(key) != after.get(key)] == [part]
