import pytest

MIXED = """
[pipeline]
name = "orders"
value = "${{ stages.total.value }}"

[params]
size = 2
broken = false

[stages.fetch]
run = 'echo fetching ${{ params.size }}; seq ${{ params.size }} > rows; echo rows=$(tail -1 rows) >> "$PIPECTL_REPORT"'
outputs = ["rows"]
cache = true

[stages.each]
foreach = ["a", "b"]
run = "echo item ${{ item }}"

[stages.check]
run = "echo checking; [ ${{ params.broken }} = false ] || { echo it broke >&2; exit 3; }"
needs = ["fetch"]

[stages.total]
run = "echo done"
capture = "text"
needs = ["check", "each"]

[stages.alert]
run = "true"

[[edges]]
from = "check"
to = "alert"
on = "failure"
"""

GATED = """
[stages.first]
run = "echo early"

[stages.gate]
run = "echo before; echo up > up; until [ -e go ]; do sleep 0.02; done; echo after"
needs = ["first"]

[stages.last]
run = "echo late"
needs = ["gate"]
"""


@pytest.fixture
def mixed(project):
    project.spec(MIXED)
    return project


@pytest.fixture
def live(project):
    """A run that waits in its second stage until the file `go` appears."""
    project.spec(GATED)
    project.running = project.start("run")
    project.wait_for("up")
    project.until(lambda: project.statuses(command="status").get("gate") == "running")
    return project


@pytest.fixture
def awkward(project):
    """A failed run whose name, item, description, parameter and log are all `project.text`."""
    project.text = """</script><img src=x onerror="alert(1)"> & &amp; ]]> \\N [bold]%%{`#` é"""
    project.spec(f"""
        pipeline.name = '''{project.text}'''
        params.text = '''{project.text}'''
        [stages.end]
        description = '''{project.text}'''
        foreach = ["${{{{ params.text }}}}"]
        key = "${{{{ item }}}}"
        run = '''printf '%s\\n\\033[2J\\001\\377\\n' ${{{{ item }}}}; exit 1'''
    """)
    project.cli("run", status=1)
    return project
