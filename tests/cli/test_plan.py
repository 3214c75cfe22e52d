"""`plan` and `accept`"""

import pytest


@pytest.fixture
def chain(project):
    project.spec("""
        stages.a = { run = "cp in middle", inputs = ["in"], outputs = ["middle"] }
        stages.b = { run = "cp middle out", inputs = ["middle"], outputs = ["out"] }
    """)
    project.write("in", "1")
    return project


def heads(text):
    return [line.split()[:2] for line in text.splitlines()]


def test_a_plan_leaves_no_trace(chain):
    assert chain.cli("plan").stdout.endswith("\n2 to run\n")
    assert sorted(path.name for path in chain.root.iterdir()) == ["in", "pipeline.toml"]


def test_a_plan_says_why(chain):
    chain.cli("run")
    chain.write("in", "2")
    told = chain.cli("plan").stdout
    assert heads(told)[:2] == [["run", "a"], ["maybe", "b"]]
    assert "input in changed" in told and told.endswith("1 to run, 1 may run\n")
    assert chain.json("plan")["tasks"][0] == {"name": "a", "action": "run", "reasons": ["input in changed"]}


def test_check(chain):
    chain.cli("plan", "--check", status=3)
    assert chain.json("plan", "--check", status=3)["pipeline"] == "pipeline"
    chain.cli("run")
    assert chain.cli("plan", "--check").stdout.endswith("nothing to run: 2 cached\n")
    assert chain.cli("plan", "--check", "-q").stdout == ""
    assert heads(chain.cli("plan", "--check", "-q", "-f", "b", status=3).stdout) == [["run", "b"]]


def test_a_large_loop_gives_examples(project):
    project.spec('stages.each = { run = "true", foreach = "${{ range(2000) }}" }')
    told = project.cli("plan").stdout
    assert len(told.splitlines()) < 10 and "and 1,995 more tasks" in told
    assert "`cache = true`" in project.cli("plan").stderr
    assert len(project.json("plan")["tasks"]) == 2000


def test_what_was_replaced_is_told(project):
    project.write("common.toml", 'stages.a.run = "false"')
    project.spec('pipeline.include = ["common.toml"]\nstages.a.run = "true"')
    for command in ("plan", "validate"):
        assert project.cli(command).stderr.count("replaces the one from common.toml") == 1


def test_accept_records_outputs_that_were_made_by_hand(chain):
    chain.write("middle", "by hand")
    chain.write("out", "by hand")
    assert heads(chain.cli("accept").stdout) == [["accepted", "a"], ["accepted", "b"], [], ["2", "accepted"]]
    assert chain.ran() == set()
    assert chain.read("out") == "by hand"


def test_accept_takes_targets(chain):
    chain.write("middle", "by hand")
    chain.write("out", "other")
    chain.cli("accept", "-t", "a")
    assert chain.ran() == {"b"}
