import pytest

from pipectl.code.functions import Finder, Function, Parameter
from pipectl.core.problem import TaskError


def find(sources, target, **options):
    return Finder().function(str(sources.root), target, **options)


def test_a_signature_is_read_without_running_anything(sources):
    sources.write({"steps.py": "1 / 0\n@wrap\ndef f(a, /, b=1, *rest, c, **more):\n    '''\n    One.\n    Two.'''"})
    parameters = Parameter("a", True, True), Parameter("b", False, False), Parameter("c", True, False)
    file = str(sources.root / "steps.py")
    assert find(sources, "steps:f") == Function("steps", "f", file, parameters, 3, "One.", False, True)


@pytest.mark.parametrize(
    ("source", "name", "expected"),
    [
        ("def f(a): 0\ndef f(b): 0", "f", ["b"]),
        ("def f(a): 0\nf = cache(f)", "f", ["a"]),
        ("def f(a): 0\nif __name__ == '__main__':\n    f = open('x')", "f", ["a"]),
        ("def f(a): 0\nnames = [f for f in 'ab']", "f", ["a"]),
        ("from helpers import g as f", "f", ["x"]),
        ("from helpers import *", "g", ["x"]),
        ("class C:\n    @classmethod\n    def m(cls, a): 0", "C.m", ["a"]),
        ("class C:\n    @staticmethod\n    def m(a): 0", "C.m", ["a"]),
        ("f = partial(print, 1)", "f", None),
        ("from steps import f", "f", None),
        ("def __getattr__(name): 0", "f", None),
    ],
)
def test_parameters(sources, source, name, expected):
    sources.write({"steps.py": source, "helpers.py": "def g(x): 0"})
    parameters = find(sources, f"steps:{name}").parameters
    assert (parameters and [parameter.name for parameter in parameters]) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(): x = yield", True),
        ("def f():\n    def inner(): yield", False),
        ("@contextlib.contextmanager\ndef f(): yield", False),
        ("from contextlib import contextmanager as managed\n@managed\ndef f(): yield", False),
        ("async def f(): yield", False),
    ],
)
def test_generators(sources, source, expected):
    sources.write({"steps.py": source})
    assert find(sources, "steps:f").generator is expected


def test_resolution_order(sources):
    for file in ["pipelines/my_steps.py", "my_steps.py", "my-steps.py"]:
        sources.write({file: "def f(): 0"})
        assert find(sources, "my-steps:f").module == file.removesuffix(".py").replace("/", ".")


@pytest.mark.parametrize(("target", "readable"), [("json:dumps", True), ("math:sqrt", False), ("os.path:join", False)])
def test_installed_functions(sources, target, readable):
    sources.write({"json/data.txt": ""})
    function = find(sources, target)
    assert function.file is None
    assert (function.parameters is not None) == readable


def test_another_interpreter_may_have_the_module(sources):
    assert find(sources, "elsewhere:f", foreign=True) == Function("elsewhere", "f", None, None)


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("my-step:f", "`my-step`, `my_step`, `pipelines.my-step`, `pipelines.my_step`"),
        ("step:clean", "did you mean `steps`"),
        ("steps.py:clean", "did you mean `steps`"),
        ("tools/more.py:f", "did you mean `tools.more`"),
        ("steps:claen", "did you mean `clean`"),
        ("steps:Claen.run", "has no function `Claen.run`"),
        ("steps", "module:function"),
        ("broken:f", "broken.py:2"),
    ],
)
def test_faults(sources, target, words):
    sources.write({"steps.py": "def clean(): 0", "broken.py": "\ndef f(:", "tools/more.py": ""})
    with pytest.raises(TaskError, match=words):
        find(sources, target)


def test_public_functions_are_those_defined_in_the_module(sources):
    sources.write({"steps.py": "from json import dumps\ndef b(): 0\ndef _c(): 0\nclass D: 0\nasync def a(): 0"})
    assert [function.name for function in Finder().public_functions(str(sources.root), "steps")] == ["b", "a"]


def test_forget(sources):
    finder = Finder()
    sources.write({"steps.py": "def f(): 0"})
    assert finder.function(str(sources.root), "steps:f").parameters == ()
    sources.write({"steps.py": "def f(a): 0"})
    finder.forget()
    assert len(finder.function(str(sources.root), "steps:f").parameters) == 1
