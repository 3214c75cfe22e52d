"""The scripts and variables that a command names, however it names them."""

import sys

import pytest

# Each file prints WORD. A case has a folder of its own, in which its command runs.
SHELL = "#!/bin/sh\necho WORD\n"
PYTHON = "print('WORD')\n"
FUNCTION = "def show(): print('WORD')\n"
USES_LIBRARY = "import library\nlibrary.show()\n"
QUERY = "print('WORD')"
TOOLS = {
    "launch": '#!/bin/sh\nshift\nexec "$@"\n',
    "spark-submit": '#!/bin/sh\nexec python3 "$@"\n',
    "sqlite3": '#!/bin/sh\nexec python3 -c "${2:-$(cat)}"\n',
    "psql": '#!/bin/sh\nexec python3 "${1#*=}"\n',
    "check": '#!/bin/sh\nexec python3 -c "$(cat "$1")\nshow()"\n',
    "make": "#!/bin/sh\nexec sh Makefile\n",
}
CASES = {
    "executed": ("./a.sh", {"a.sh": SHELL}),
    "sourced": (". ./a", {"a": SHELL}),
    "with_options": ("bash -o pipefail a", {"a": SHELL}),
    "in_a_substitution": ('echo "$(./a.sh)"', {"a.sh": SHELL}),
    "after_wrappers": ("exec env A=1 nice -n 5 bin/a", {"bin/a": SHELL}),
    "after_xargs": ("echo 1 | xargs ./a.sh", {"a.sh": SHELL}),
    "after_find": ("find . -maxdepth 0 -exec ./a {} +", {"a": SHELL}),
    "after_any_launcher": ("launch --quiet ./a", {"a": SHELL}),
    "redirected": ("bash < a", {"a": SHELL}),
    "piped": ("cat a.sh | bash", {"a.sh": SHELL}),
    "in_a_trap": ("trap 'bash a.sh' EXIT", {"a.sh": SHELL}),
    "program_in_a_variable": ("script=./a.sh; $script", {"a.sh": SHELL}),
    "argument_in_a_variable": ('script="my job.py"; python3 "$script"', {"my job.py": PYTHON}),
    "argument_in_env": ('python3 "$SCRIPT"', {"from_env.py": PYTHON}),
    "folder_in_a_variable": ("jobs=jobs; python3 $jobs/a.py", {"jobs/a.py": PYTHON}),
    "in_a_loop": ('for step in steps/*.sh; do bash "$step"; done', {"steps/a.sh": SHELL}),
    "after_two_cds": ("(cd a && true); (cd b && bash go)", {"a/go": "", "b/go": SHELL}),
    "beside_its_caller": ("bin/a", {"bin/a": 'cd "$(dirname "$0")"\nbash b', "bin/b": SHELL}),
    "by_its_callers_folder": ("bin/a", {"bin/a": '"${0%/*}/b"', "bin/b": SHELL}),
    "on_a_path_that_it_sets": ('PATH="$PWD/bin:$PATH" tool', {"bin/tool": SHELL}),
    "joined_option": ("awk -fprogram", {"program": 'BEGIN { print "WORD" }'}),
    "grouped_option": ("echo | sed -nf program", {"program": "s/^/WORD/p"}),
    "long_option": ("psql --file=query", {"query": QUERY}),
    "makefile": ("make", {"Makefile": SHELL}),
    "query_redirected": ("sqlite3 db < a.sql", {"a.sql": QUERY}),
    "query_substituted": ('sqlite3 db "$(cat a.sql)"', {"a.sql": QUERY}),
    "query_from_a_value": ("sqlite3 db < sql/${{ 'a' }}.sql", {"sql/a.sql": QUERY}),
    "script_of_a_script": ("perl a.pl", {"a.pl": "require './b.pl';", "b.pl": "print 'WORD';"}),
    "python": ("python3 a.py", {"a.py": PYTHON}),
    "python_redirected": ("python3 < a.py", {"a.py": PYTHON}),
    "python_folder": ("python3 app", {"app/__main__.py": PYTHON}),
    "module": ("python3 -m a", {"a.py": PYTHON}),
    "module_after_a_flag": ("python3 -um a", {"a.py": PYTHON}),
    "module_that_runs_a_script": ("python3 -m cProfile -o /dev/null a.py", {"a.py": PYTHON}),
    "named_interpreter": ('"${SOME_PYTHON:-python3}" a.py', {"a.py": PYTHON}),
    "named_interpreter_and_module": ('"${SOME_PYTHON:-python3}" -m a', {"a.py": PYTHON}),
    "test_runner": ("check test_a.py", {"test_a.py": FUNCTION}),
    "other_runner": ("spark-submit ${{ 'a' + '.p' + 'y' }}", {"a.py": USES_LIBRARY, "library.py": FUNCTION}),
    "one_liner": ('python3 -c "import os as o, a; a.show()"', {"a.py": FUNCTION}),
    "here_document": ("python3 - <<END\nfrom p import (\n  a,\n)\na.show()\nEND", {"p/a.py": FUNCTION}),
    "pythonpath": ("PYTHONPATH=src python3 a.py", {"a.py": USES_LIBRARY, "src/library.py": FUNCTION}),
    "exported_pythonpath": ('export PYTHONPATH="$PWD/src"; python3 -m a', {"src/a.py": PYTHON}),
    "entry_point": (
        ". env/bin/activate; PYTHONPATH=. tool",
        {
            "env/pyvenv.cfg": "version = 3.11",
            "env/bin/activate": 'PATH="$PWD/env/bin:$PATH"',
            "env/bin/tool": f"#!{sys.executable}\n{USES_LIBRARY}",
            "library.py": FUNCTION,
        },
    ),
}


def test_a_script_counts_however_the_command_reaches_it(project):
    tools = project.root.parent / "tools"
    for name, text in TOOLS.items():
        project.write(tools / name, text).chmod(0o755)
    env = {"PATH": f"{tools}:{project.environment()['PATH']}"}
    stages = "".join(f"[stages.{name}]\ncwd = '{name}'\nrun = '''\n{run}\n'''\n" for name, (run, _) in CASES.items())
    stages = stages.replace("[stages.argument_in_env]", "[stages.argument_in_env]\nenv.SCRIPT = 'from_env.py'")
    project.spec(f"[defaults]\ncache = true\ncapture = 'text'\n{stages}")
    for word in ("old", "newer"):
        for name, (_, files) in CASES.items():
            for path, text in files.items():
                project.write(f"{name}/{path}", text.replace("WORD", word)).chmod(0o755)
        values = project.json("run", *(f"--print={name}" for name in CASES), env=env)["values"]
        assert [name for name, value in values.items() if value != word] == []
    assert project.ran(env=env) == set()


def test_a_variable_counts_however_the_command_names_it(project):
    project.spec("""
        defaults = { cache = true, capture = "text" }
        [stages]
        text.run = "printenv A"
        list.run = ["printenv", "A"]
        second.run = "printenv HOME A | tail -n 1"
        indirect.run = "name=A; echo ${!name}"
        inline.run = ["python3", "-c", "import os; print(os.environ['a'])"]
        other_language.run = "perl show.pl"
        through_a_shell.run = "python3 show.py"
    """)
    project.write("show.pl", "print $ENV{A};")
    project.write("show.py", "import os\nos.system('echo $A')")
    stages = ["text", "list", "second", "indirect", "inline", "other_language", "through_a_shell"]
    for word in ("old", "new"):
        values = project.json("run", *(f"--print={name}" for name in stages), env={"A": word, "a": word})["values"]
        assert [name for name in stages if values[name] != word] == []


def test_comments_in_a_command_or_a_shell_script_change_nothing(project):
    project.spec('stages.a = { run = "./a.sh", cache = true }')
    project.write("a.sh", '#!/bin/bash\n. "$(dirname "$0")/lib.sh"\necho one\n').chmod(0o755)
    project.write("lib.sh", "true\n")
    project.write("old.py", "print(1)")
    project.cli("run")
    project.edit("a.sh", "echo one", "\n  # It's not $A, as in old.py.\necho one  # why")
    project.write("lib.sh", "# Shared.\ntrue\n")
    project.edit("pipeline.toml", "./a.sh", "./a.sh  # not old.py")
    assert project.ran(env={"A": "1"}) == set()
    project.edit("a.sh", "echo one", "echo two")
    assert project.json("run")["tasks"][0]["reasons"] == ["script a.sh changed"]


@pytest.mark.parametrize(
    "run",
    [
        "echo 'echo 1' > build/made.sh; bash build/made.sh",
        "echo 'select 1' > scratch.sql; : sqlite3 < scratch.sql",
        "cp in copy.sql",
    ],
)
def test_a_file_that_the_command_writes_is_not_its_script(project, run):
    project.spec(f'stages.a = {{ run = "{run}", inputs = ["in"], outputs = ["build/"] }}')
    project.write("in", "")
    project.cli("run")
    assert project.ran() == set()
    assert project.ran("--force-all") == {"a"}


def test_an_output_is_not_code_just_because_a_command_names_it(project):
    project.spec("""
        stages.make = { run = "echo > made.py", outputs = ["made.py"] }
        stages.tell = { run = "echo see made.py" }
    """)
    project.cli("run")
    assert project.ran() == {"make", "tell"}
