"""A worker that cannot see the project: it runs in a mount namespace in which an empty folder covers it."""

import shutil
import subprocess

import pytest

UNSHARE = ["unshare", "--map-root-user", "--mount"]

STEPS = """
    import contextlib

    from pipectl import call
    from words import WORD

    @contextlib.contextmanager
    def connection():
        yield "open"

    def large():
        return WORD * 1_000_000

    def size(text, connection):
        return [len(text), connection]

    def sizes(large, local, connection):
        return [(yield call(size, large + local, connection)), (yield call(size, "x", connection))]

    def total(large):
        return len(large)
"""


@pytest.fixture
def apart(make_cluster, project):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not available")
    dask = make_cluster()
    dask.add_worker(wrapper=[*UNSHARE, "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', project.root])
    return dask.serve(project)


def test_code_and_values_are_sent_along(apart):
    apart.write("steps.py", STEPS)
    apart.write("words.py", "WORD = 'abc'")
    apart.write("greet.sh", "#!/bin/sh\necho hello").chmod(0o755)
    apart.write("clients.py", "def client(): return 'made'")
    apart.write("users.py", "def use(client): return client")
    apart.spec("""
        stages.connection = { call = "steps:connection", store = false }
        stages.large = { call = "steps:large", cache = true }
        stages.local = { call = "steps:large", executor = "local" }
        stages.sizes.call = "steps:sizes"
        stages.total = { call = "steps:total", executor = "local" }
        stages.greet = { run = "./greet.sh", capture = "text" }
        stages.client = { call = "clients:client", store = false }
        stages.use.call = "users:use"
    """)
    shown = [word for stage in ("sizes", "total", "greet", "use") for word in ("--print", stage)]
    assert apart.json("run", *shown)["values"] == {
        "sizes": [[6_000_000, "open"], [1, "open"]],
        "total": 3_000_000,
        "greet": "hello",
        "use": "made",
    }
    apart.edit("words.py", "abc", "ab")
    assert apart.value("sizes") == [[4_000_000, "open"], [1, "open"]]
    assert apart.value("use") == "made"


def test_a_stage_with_files_is_refused(apart):
    apart.write("out", "mine")
    apart.spec('stages.write = { run = "echo new > out", outputs = ["out"], retries = 3 }')
    [task] = apart.json("run", status=1)["tasks"]
    assert "does not share this machine's files" in task["error"] and task["attempts"] == 1
    assert apart.read("out") == "mine"


def test_code_on_a_stages_own_pythonpath_is_sent_along(apart):
    apart.write("lib/words.py", "WORD = 'found'")
    apart.write("steps.py", "from words import WORD\ndef word(): return WORD")
    apart.spec("""
        stages.word = { call = "steps:word", env.PYTHONPATH = "lib" }
        stages.script = { run = "python3 tools/show.py", env.PYTHONPATH = "lib", capture = "text" }
    """)
    apart.write("tools/show.py", "import words\nprint(words.WORD)")
    assert [apart.value(stage) for stage in ("word", "script")] == ["found", "found"]
