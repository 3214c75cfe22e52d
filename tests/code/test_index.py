import os
import shutil
import time

import pytest

from pipectl.code import analysis
from pipectl.code.index import CodeIndex

PROJECT = {"steps.py": "import helpers\ndef f(): return helpers.g()", "helpers.py": "def g(): return 1"}
SITE = "env/lib/python3.12/site-packages"
PYTHON = "env/bin/python"


def settle():
    time.sleep(0.07)  # until stamps are trusted


def install(sources, files):
    sources.write({"env/pyvenv.cfg": "home = /nowhere/bin\nversion = 3.12.1\n"})
    sources.write({f"{SITE}/{name}": text for name, text in files.items()})


def test_an_unchanged_project_is_not_analysed_again_even_with_new_outputs(sources, monkeypatch):
    sources.write(PROJECT)
    settle()
    first = sources.digest()
    sources.write({"result.csv": "", "unrelated.py": ""})
    monkeypatch.delattr(analysis, "analyse")
    assert sources.digest().parts == first.parts
    assert first.files == (str(sources.root / "helpers.py"), str(sources.root / "steps.py"))
    assert not first.changed()


@pytest.mark.parametrize("wait", [settle, lambda: None])
def test_an_edit_that_keeps_size_and_mtime_is_seen(sources, wait):
    sources.write(PROJECT)
    wait()
    first = sources.digest()
    status = (sources.root / "helpers.py").stat()
    sources.write({"helpers.py": "def g(): return 2"})
    os.utime(sources.root / "helpers.py", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert first.changed()
    assert sources.digest().parts != first.parts


@pytest.mark.parametrize(
    ("steps", "new"),
    [
        ("import helpers\ndef f(): return helpers.g()", "helpers/__init__.py"),
        ("import json\ndef f(): return json.g()", "json.py"),
        ("def f():\n    import optional\n    return optional.g()", "optional.py"),
        ("def f(name): return __import__(name)", "plugins/new.py"),
        ("import sys\nsys.path.insert(0, 'src')\nimport helpers\ndef f(): return helpers.g()", "src/helpers.py"),
    ],
)
def test_a_new_file_that_an_import_would_find_is_seen(sources, steps, new):
    sources.write({**PROJECT, "steps.py": steps})
    settle()
    first = sources.digest()
    sources.write({new: "def g(): return 2"})
    assert sources.digest().parts != first.parts


def test_a_missing_module_that_appears_counts_as_a_change_while_running(sources):
    sources.write({"steps.py": "def f(): import optional"})
    digest = sources.digest()
    sources.write({"optional.py": ""})
    assert digest.changed()


def test_refresh_shows_the_disk(sources):
    sources.write(PROJECT)
    index = CodeIndex(str(sources.root), {})
    first = index.function(str(sources.root), "steps", "f")
    sources.write({"helpers.py": "def g(): return 2"})
    assert index.function(str(sources.root), "steps", "f") is first
    index.refresh()
    assert index.function(str(sources.root), "steps", "f").parts != first.parts


def test_a_copy_has_the_same_digests_and_follows_its_own_files(sources):
    sources.write({**PROJECT, "tool.py": "import steps\nsteps.f()"})
    settle()
    first = sources.digest().parts, sources.digest("tool.py").parts
    sources.root = shutil.copytree(sources.root, sources.root.with_name("copy"))
    assert (sources.digest().parts, sources.digest("tool.py").parts) == first
    sources.write({"helpers.py": "def g(): return 2"})
    assert sources.digest().parts != first[0]


def test_damaged_cache_entries_are_worked_out_again(sources):
    sources.write(PROJECT)
    settle()
    first = sources.digest()
    sources.cache = {key: value[:9] for key, value in sources.cache.items()}
    assert sources.digest().parts == first.parts


@pytest.mark.parametrize("target", ["tools/run.py", "-m tools.run", "-m tools"])
def test_a_program_reaches_its_main_block(sources, target):
    program = "import helpers\ndef main(): helpers.g()\ndef unused(): 0\nif __name__ == '__main__': main()"
    sources.write({**PROJECT, "tools/run.py": program, "tools/__main__.py": program})
    parts = sources.digest(target).parts
    assert "helpers.g" in parts
    assert not any("unused" in name for name in parts)


def test_a_script_imports_from_its_own_folder(sources):
    sources.write({"tools/run.py": "from near import g\ng()", "tools/near.py": "def g(): 0"})
    assert "near.g" in sources.digest("tools/run.py").parts


@pytest.mark.parametrize("name", ["f.<locals>.inner", "<lambda>", "made_at_run_time"])
def test_a_name_that_source_does_not_show_widens_to_the_module(sources, name):
    sources.write({"steps.py": "def f(): 0\ndef other(): 0"})
    assert "steps.other" in sources.digest(name=name).parts


def test_the_docstring_of_a_passed_function_counts(sources):
    sources.write({"steps.py": "def f(): 'a'"})
    first = sources.digest(passed=True)
    sources.write({"steps.py": "def f(): 'b'"})
    assert sources.digest(passed=True).parts != first.parts


def test_a_function_that_loses_its_decorator_is_still_tracked(sources):
    sources.write({"steps.py": "@print\ndef f(): 0"})
    settle()
    assert "steps.f" in sources.digest().parts
    sources.write({"steps.py": "def f(): 0"})
    assert "steps.f" in sources.digest().parts


def test_a_long_ring_of_imports(sources):
    sources.write({f"m{n}.py": f"import m{(n + 1) % 1500} as m\ndef f(): return m.f()" for n in range(1500)})
    assert len(sources.digest("m0").files) == 1500


@pytest.mark.parametrize(
    "source",
    [
        "import os\ndef f(): return os.environ['MODE']",
        "import os as system\ndef f(): return system.environ.get('MODE', 'other')",
        "from os import getenv\ndef f(): return getenv('MODE')",
        "from os import *\ndef f(): return 'MODE' in environ",
        "import os\nVALUE = os.getenv('MODE')\nUNUSED = os.getenv('OTHER')\ndef f(): return VALUE",
        "import os\nNAME = 'MODE'\ndef f(): return os.environ[NAME]",
        "import os\nenv = os.environ\ndef f(): return env['MODE']",
        "import os\ndef setting(name): return os.getenv(name)\ndef f(): return setting('MODE')",
        "def f():\n    import os\n    return os.getenv(key='MODE')",
        "import os.path\ndef f(): return os.path.expandvars('${MODE}/x')",
    ],
)
def test_variables(sources, source):
    sources.write({"steps.py": source + "\ndef unrelated(): return os.environ['OTHER']"})
    assert sources.digest().variables == {"MODE"}


def test_a_package_counts_by_the_version_of_its_distribution(sources):
    sources.write({"steps.py": "import yaml.loader, json, pipectl\ndef f(): 0"})
    install(sources, {"yaml/__init__.py": "", "PyYAML-6.0.dist-info/RECORD": "yaml/__init__.py,,\n"})
    settle()
    first = sources.digest(python=PYTHON)
    assert first.parts == {"Python": "3.12", "package pyyaml": "6.0", "steps.f": first.parts["steps.f"]}
    assert first.files == (str(sources.root / "steps.py"),)
    (sources.root / SITE / "PyYAML-6.0.dist-info").rename(sources.root / SITE / "PyYAML-6.1.dist-info")
    assert sources.digest("yaml", "load", python=PYTHON).parts == {"Python": "3.12", "package pyyaml": "6.1"}
    assert sources.digest(python=PYTHON).parts["package pyyaml"] == "6.1"


def test_a_package_from_a_branch_counts_by_content_too(sources):
    sources.write({"steps.py": "import ours\ndef f(): 0"})
    versions = []
    for commit, content in (("1", "a"), ("2", "a"), ("3", "b")):
        record = f"ours/__init__.py,sha256={content},1\nours-1.0.dist-info/direct_url.json,sha256={commit},1\n"
        origin = f'{{"vcs_info": {{"commit_id": "{commit}"}}}}'
        files = {"ours-1.0.dist-info/RECORD": record, "ours-1.0.dist-info/direct_url.json": origin}
        shutil.rmtree(sources.root / SITE / "ours-1.0.dist-info", ignore_errors=True)
        install(sources, {"ours/__init__.py": "", **files})
        versions.append(sources.digest(python=PYTHON).parts["package ours"])
    assert versions[0] == versions[1] != versions[2]


def test_the_running_interpreter_s_packages(sources):
    assert sources.digest("pytest", "main").parts["package pytest"] == pytest.__version__


def test_a_package_without_a_version_counts_by_content(sources):
    sources.write({"steps.py": "import copied\ndef f(): 0"})
    install(sources, {"copied/__init__.py": "", "copied/inner.py": "x = 1"})
    settle()
    first = sources.digest(python=PYTHON)
    install(sources, {"copied/inner.py": "x = 2"})
    assert sources.digest(python=PYTHON).parts != first.parts


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("mine.pth", "# a comment\n{lib}\n"),
        ("__editable___mine_finder.py", "MAPPING: dict[str, str] = {{'helpers': '{lib}/helpers'}}\n"),
        ("_editable_impl_mine.py", "F.map_module('helpers', '{lib}/helpers.py')\n"),
    ],
)
def test_an_editable_install_is_project_code(sources, file, text):
    sources.write({"steps.py": PROJECT["steps.py"], "../lib/helpers.py": PROJECT["helpers.py"]})
    install(sources, {file: text.format(lib=sources.root.parent / "lib")})
    assert "helpers.g" in sources.digest(python=PYTHON).parts


def test_pythonpath_is_project_code(sources, monkeypatch):
    sources.write({"steps.py": PROJECT["steps.py"], "src/helpers.py": PROJECT["helpers.py"]})
    assert "helpers.g" not in sources.digest().parts
    assert "helpers.g" in sources.digest(pythonpath="src").parts
    monkeypatch.setenv("PYTHONPATH", str(sources.root / "src"))
    assert "helpers.g" in sources.digest().parts
