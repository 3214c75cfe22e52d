"""The actions of a stage, and its keys."""

import subprocess
import sys

import pytest


def errors(project, *args, **options):
    return {task["name"]: task["error"] for task in project.json("run", *args, status=1, **options)["tasks"]}


def values(project, *stages, **options):
    return project.json("run", *(f"--print={stage}" for stage in stages), **options)["values"]


def test_a_script_stops_at_its_first_fault(project):
    project.spec("""
        [stages]
        errexit.run = "false; touch went-on"
        nounset.run = "echo $never_set; touch went-on"
        pipefail.run = "false | cat; touch went-on"
        inherited.run = "x=$(false; echo); touch went-on"
    """)
    assert all(errors(project).values())
    assert not project.exists("went-on")


def test_commands_and_what_is_captured_of_them(project):
    project.spec(r"""
        params.words = ["a b", "$HOME"]
        [stages]
        program = { run = ["printf", '%s\n', "*", "${{ params.words }}"], capture = "lines" }
        input = { run = "cat", capture = "text" }
        text = { run = 'printf " a\nb\n\n"; echo aside >&2', capture = "text" }
        json = { run = '''echo '{"a": [1]}' ''', capture = "json" }
        csv = { run = '''printf 'a,b\n1,"x,y"\n' ''', capture = "csv" }
        tsv = { run = '''printf 'a\tb\n1\tx,y\n' ''', capture = "tsv" }
        nothing = { run = "echo printed" }
    """)
    table = [{"a": "1", "b": "x,y"}]
    expected = {"program": ["*", "a b", "$HOME"], "input": "", "text": " a\nb", "json": {"a": [1]}, "nothing": None}
    expected |= {"csv": table, "tsv": table}
    assert values(project, *expected, input="typed") == expected


def test_where_an_argument_comes_from(project):
    project.spec("""
        [params]
        given = "parameter"
        file = "parameter"
        item = "parameter"
        other_stage = "parameter"
        plain = "parameter"
        [stages.other-stage]
        call = "builtins:str"
        args = { object = "stage" }
        [stages.a]
        call = "steps:a"
        foreach = ["item"]
        args = { given = "args" }
        inputs = { given = "steps.py", file = "steps.py" }
    """)
    project.write(
        "steps.py",
        """
        async def a(given, file, item, /, other_stage, inputs, *, plain="default", unfilled="default"):
            return [given, file.suffix, item, other_stage, inputs[0].name, plain, unfilled]
        """,
    )
    assert project.value("a") == [["args", ".py", "item", "stage", "steps.py", "parameter", "default"]]
    project.edit("steps.py", 'unfilled="default"', "unfilled")
    assert "unfilled" in project.cli("run", status=2).stderr


def test_inputs_flatten_expand_and_exclude_and_outputs_are_plain_names(project):
    project.spec("""
        [stages.a]
        run = "printf '%s\\\\n' ${{ inputs }} | tee ${{ outputs.file }}; test -d ${{ outputs.folder }}"
        inputs = [["in/z"], "in/*.txt", "!in/b*"]
        outputs = { file = "out/deep/[x]*", folder = "out/folder/" }
        capture = "lines"
        [stages.b]
        run = "ls ${{ inputs }}"
        inputs = ["${{ stages.a.outputs.file }}"]
        capture = "text"
    """)
    for name in ("in/z", "in/c.txt", "in/b.txt", "in/a.txt", "out/deep/x1"):
        project.write(name, "")
    assert values(project, "a", "b") == {"a": ["in/z", "in/a.txt", "in/c.txt"], "b": "out/deep/[x]*"}


def test_a_missing_file_fails_the_task_and_is_named(project):
    project.spec("""
        [stages]
        input = { run = "touch ran", inputs = ["absent.csv"] }
        glob = { run = "touch ran", inputs = ["absent/*"] }
        output = { run = "true", outputs = ["absent.out"] }
        url = { run = "touch ran", inputs = ["${{ stages.address.value }}"] }
        address = { run = "echo s3://absent/key", capture = "text" }
    """)
    assert all("absent" in error for name, error in errors(project).items() if name != "address")
    assert not project.exists("ran")


def test_env_and_cwd_in_every_kind_of_task(project):
    project.spec("""
        defaults.env = { A = "default", B = "default" }
        [stages.command]
        run = "echo $A $B ${{ inputs }} ${{ outputs }} | tee ${{ outputs }}"
        capture = "text"
        inputs = ["in"]
        outputs = ["work/command"]
        env.B = "own"
        cwd = "work"
        [stages]
        function = { call = "steps:look", inputs = ["in"], outputs = ["work/function"], env.B = "own", cwd = "work" }
        generator = { call = "steps:by_call", inputs = ["in"], outputs = ["work/call"], env.B = "own", cwd = "work" }
        afterwards = { call = "steps:look", inputs = ["in"], outputs = ["out"], after = ["function", "generator"] }
    """)
    project.write(
        "steps.py",
        """
        import os
        from pipectl import call
        def look(inputs, outputs):
            outputs[0].write_text("")
            return f"{os.environ['A']} {os.environ['B']} {inputs[0]} {outputs[0]}"
        def by_call(inputs, outputs): yield call(look, inputs, outputs)
        """,
    )
    project.write("in", "")
    assert list(values(project, "command", "function", "generator", "afterwards").values()) == [
        "default own ../in command",
        "default own ../in function",
        "default own ../in call",
        "default default in out",
    ]
    assert project.ran() == set()


def test_another_interpreter_needs_no_pipectl(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / "env"], check=True)
    project.spec('stages.a = { call = "steps:a", python = "env/bin/python", cache = true }')
    project.write(
        "steps.py",
        """
        import os, sys, pipectl
        def prefix(): return os.path.basename(sys.prefix)
        def a(): yield pipectl.call(prefix)
        """,
    )
    assert project.value("a") == "env"
    assert project.ran() == set()


def test_each_task_gets_its_own_copy_of_a_value(project):
    project.spec("""
        stages.shared.call = "steps:shared"
        stages.each = { foreach = "${{ range(60) }}", call = "steps:change", cache = true }
        stages.calls = { call = "steps:calls", cache = true }
    """)
    project.write(
        "steps.py",
        """
        from pipectl import call
        def shared(): return []
        def change(shared, item):
            shared.append(item)
            return len(shared)
        def calls():
            future = yield call(shared)
            yield [call(change, future, item) for item in range(60)]
        """,
    )
    assert values(project, "each", "calls") == {"each": [1] * 60, "calls": [1] * 60}


def test_how_a_module_is_found(project):
    project.spec("""
        [stages]
        dashed.call = "my-steps:where"
        nested.call = "only_nested:where"
        both.call = "both:where"
        like_a_standard_one.call = "pickle:where"
        installed = { call = "os.path:basename", args.p = "a/installed" }
    """)
    for file in ("my_steps", "pipelines/only_nested", "both", "pipelines/both", "pickle"):
        project.write(f"{file}.py", f"def where(): return '{file}'")
    found = values(project, "dashed", "nested", "both", "like_a_standard_one", "installed")
    assert list(found.values()) == ["my_steps", "pipelines/only_nested", "both", "pickle", "installed"]
    project.spec('stages.a.call = "not-there:f"')
    message = project.cli("run", status=2).stderr
    assert all(name in message for name in ("not-there", "not_there", "pipelines.not_there"))


def test_prints_and_logging_go_to_the_log_and_metrics_stay_with_the_result(project):
    project.spec("""
        stages.function = { call = "steps:function", cache = true }
        stages.command = { run = 'echo rows=8 >> "$PIPECTL_REPORT"; echo share=0.5 >> "$PIPECTL_REPORT"', cache = true }
    """)
    project.write(
        "steps.py",
        """
        import logging, pipectl
        def function():
            print("printed")
            logging.getLogger("steps").info("informed")
            logging.debug("whispered")
            pipectl.progress(1, 2)
            pipectl.report(rows=8, share=0.5)
        """,
    )
    assert project.cli("run").stdout == ""
    log = project.cli("logs", "pipeline.toml", "function").stdout
    assert "printed" in log and "informed" in log and "whispered" not in log
    tasks = project.json("run")["tasks"]
    assert [(task["status"], task["metrics"]) for task in tasks] == [("cached", {"rows": 8, "share": 0.5})] * 2


CLIENT = """
    import contextlib, os, threading
    from pipectl import call
    def note(word):
        with open("events", "a") as file:
            print(word, file=file)
    @contextlib.contextmanager
    def client(address):
        note("opened")
        yield threading.Lock(), address
        note("closed")
    def use(client, item=0):
        assert not os.path.exists(f"break-{item}")
        return client[1]
    def by_calls(client): yield [call(use, client, item) for item in (7, 8)]
"""


@pytest.fixture
def with_client(project):
    project.write("steps.py", CLIENT)
    project.spec("""
        params.address = "here"
        stages.client = { call = "steps:client", store = false }
        stages.each = { foreach = [1, 2, 3], call = "steps:use", cache = true, max_parallel = 1 }
        stages.calls = { call = "steps:by_calls", cache = true }
    """)
    return project


def test_an_unstored_value_is_made_once_and_only_when_needed(with_client):
    with_client.cli("run", "-j1")
    with_client.cli("run", "-j1")
    with_client.cli("plan", "--check")
    assert with_client.read("events").split() == ["opened", "closed"]
    found = with_client.json("run", "--address=there", "--print=each", "--print=calls")["values"]
    assert found == {"each": ["there"] * 3, "calls": ["there"] * 2}


def test_an_unstored_value_is_made_again_after_a_failure_and_on_resume(with_client):
    obstacles = [with_client.write(f"break-{item}", "") for item in (2, 8)]
    with_client.cli("run", "-j1", status=1)
    events = with_client.read("events").split()
    assert events.count("opened") == events.count("closed") > 1
    for obstacle in obstacles:
        obstacle.unlink()
    assert with_client.ran(command="resume") - {"calls", "calls/return"} == {"client", "each[2]", "calls/use#2"}


def test_only_a_call_can_take_an_unstored_value(with_client):
    with_client.spec(with_client.read("pipeline.toml") + 'stages.show.run = "echo ${{ stages.client.value }}"')
    assert "store = false" in with_client.cli("run", status=2).stderr


def test_unstored_text_that_a_generator_hands_on_is_not_saved(project):
    project.spec('stages.token = { call = "steps:token", store = false }\nstages.a.call = "steps:a"')
    project.write(
        "steps.py", "import pipectl\ndef token(): return 'xy' * 9\ndef a(token): yield pipectl.call(len, token)"
    )
    assert project.value("a") == 18
    assert not [path for path in project.root.rglob("*") if path.is_file() and b"xy" * 9 in path.read_bytes()]
