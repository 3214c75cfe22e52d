"""Who starts first, and who runs beside whom. Tasks note `+name` as they start and `-name` as they end."""

from itertools import accumulate

import pytest

NOTE = 'echo "+$1" >> order; sleep "${2:-0}"; echo "-$1" >> order'
STEPS = """
    import subprocess
    from pipectl import call
    def note(name): subprocess.run(["bash", "note.sh", name, "0.1"], check=True)
    def several(): yield [call(note, f"call{number}") for number in range(3)]
"""


@pytest.fixture
def order(project):
    def run(spec, *args):
        project.write("note.sh", NOTE)
        project.write("steps.py", STEPS)
        project.spec(spec)
        project.cli("run", *args, timeout=60)
        return project.read("order").split()

    return run


def starts(events):
    return [event[1:] for event in events if event[0] == "+"]


def most_at_once(events):
    return max(accumulate(1 if event[0] == "+" else -1 for event in events))


def test_priority_carries_to_sources_and_ties_go_to_the_longest_path(order):
    events = order(
        """
        [stages]
        low = { run = "bash note.sh low", priority = -1 }
        short = { run = "bash note.sh short" }
        long1 = { run = "bash note.sh long1" }
        long2 = { run = "bash note.sh long2", needs = ["long1"] }
        long3 = { run = "bash note.sh long3", needs = ["long2"] }
        feeds = { run = "bash note.sh feeds" }
        urgent = { run = "bash note.sh urgent", needs = ["feeds"], priority = 5 }
        """,
        "-j1",
    )
    assert starts(events)[:4] == ["feeds", "urgent", "long1", "long2"]
    assert starts(events)[-1] == "low"


def test_priority_may_be_computed_for_each_item(order):
    spec = 'stages.a = { foreach = [-1, 0, 2, 1], run = "bash note.sh n${{ item }}", priority = "${{ item }}" }'
    assert starts(order(spec, "-j1")) == ["n2", "n1", "n0", "n-1"]


@pytest.mark.parametrize("cause", ["priority", "path"])
def test_the_tasks_of_a_called_pipeline_rank_as_their_caller_does(project, order, cause):
    project.write("inner.toml", 'stages.a.run = "bash note.sh inner"')
    events = order(
        f"""
        [stages]
        other1 = {{ run = "bash note.sh other1" }}
        other2 = {{ run = "bash note.sh other2", needs = ["other1"] }}
        called = {{ pipeline = "inner.toml" }}
        next1 = {{ run = "true", needs = ["called"], priority = {int(cause == "priority")} }}
        next2 = {{ run = "true", needs = ["next1"] }}
        """,
        "-j1",
    )
    assert starts(events)[0] == "inner"


def test_a_task_that_needs_every_slot_runs_alone_and_does_not_starve(order):
    events = order(
        """
        [stages]
        small = { foreach = "${{ range(12) }}", run = "bash note.sh small 0.1" }
        gate = { run = "true", priority = 1 }
        large = { run = "bash note.sh large${{ task.cpus }}", cpus = 64, needs = ["gate"], priority = 1 }
        """,
        "-j3",
    )
    at = events.index("+large3")
    assert events[at + 1] == "-large3" and events[:at].count("+small") == events[:at].count("-small") < 12


def test_a_resource_is_shared_by_items_called_pipelines_and_calls(project, order):
    project.write("inner.toml", 'resources.gpu = 1\nstages.a = { run = "bash note.sh inner 0.1", resources.gpu = 1 }')
    project.write("pipectl.toml", "resources.gpu = 1")
    events = order(
        """
        resources.gpu = 8
        stages.items = { foreach = [1, 2], run = "bash note.sh item 0.1", resources.gpu = 1 }
        stages.called = { foreach = [1, 2], pipeline = "inner.toml" }
        stages.generator = { call = "steps:several", resources.gpu = 1 }
        """,
        "-j4",
    )
    assert (len(starts(events)), most_at_once(events)) == (7, 1)


def test_more_of_a_resource_than_there_is_is_an_error(project):
    project.spec('resources.gpu = 1\nstages.a = { run = "true", resources.gpu = 2 }')
    assert "gpu" in project.cli("run", status=2).stderr


def test_what_holds_tasks_takes_no_slot_and_shares_the_runs(project, order):
    project.write("inner.toml", 'stages.a = { foreach = [1], call = "steps:several" }')
    events = order('stages.called = { foreach = [1, 2], pipeline = "inner.toml" }', "-j1")
    assert (len(starts(events)), most_at_once(events)) == (6, 1)


def test_one_at_a_time_means_in_order_and_whole(project, order):
    project.write(
        "inner.toml",
        """
        params.name = ""
        stages.a.run = "bash note.sh ${{ params.name }} 0.05"
        stages.b = { run = "bash note.sh ${{ params.name }}", needs = ["a"] }
        """,
    )
    spec = """
        [stages.a]
        foreach = ["z", "x", "y"]
        pipeline = "inner.toml"
        params.name = "${{ item }}"
        max_parallel = 1
    """
    events = order(spec, "-j4")
    assert ("".join(starts(events)), most_at_once(events)) == ("zzxxyy", 1)


def test_independent_calls_run_side_by_side(project):
    project.spec('stages.a.call = "steps:both"')
    project.write(
        "steps.py",
        """
        import os, time
        from pipectl import call
        def meet(own, other):
            open(own, "w").close()
            while not os.path.exists(other):
                time.sleep(0.01)
        def both(): yield [call(meet, "x", "y"), call(meet, "y", "x")]
        """,
    )
    assert project.ran("-j2", timeout=60) >= {"a", "a/meet", "a/meet#2"}
