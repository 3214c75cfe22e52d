"""`foreach` and `follows`."""

import pytest


def values(project, *stages, **options):
    return project.json("run", *(f"--print={stage}" for stage in stages), **options)["values"]


def actions(project, *args):
    return {task["name"]: task["action"] for task in project.json("plan", *args)["tasks"]}


def test_where_items_come_from_and_what_they_are_called(project):
    project.spec("""
        params.start = { type = "date", default = "2024-02-28" }
        [defaults]
        cache = true
        [stages]
        twice = { foreach = ["a", "a", "b"], run = "true" }
        grid = { foreach = { x = [1, 2], y = ["p"] }, run = "true" }
        keyed = { foreach = "${{ read('rows.csv') }}", key = "${{ item.name }}", run = "echo ${{ item.size }}" }
        files = { foreach = "${{ glob('data/*') }}", run = "true" }
        days = { foreach = "${{ dates(params.start, params.start + days(2)) }}", run = "true" }
        none = { foreach = [], run = "false" }
    """)
    project.write("rows.csv", "\ufeffname,size\nx,1\n\ny,2\n")
    project.write("data/a b", "")
    names = {"twice[a]", "twice[a#2]", "twice[b]", "grid[x=1,y=p]", "grid[x=2,y=p]", "keyed[x]", "keyed[y]"}
    names |= {"files[data/a b]", "days[2024-02-28]", "days[2024-02-29]"}
    assert actions(project) == dict.fromkeys(names, "run")
    assert project.ran() == names
    project.write("rows.csv", "name,size\ny,2\nx,3\nz,1\n")
    assert project.ran("--start=2024-02-29") == {"keyed[x]", "keyed[z]", "days[2024-03-01]"}


def test_a_list_that_is_known_only_during_the_run(project):
    project.spec("""
        stages.list = { run = "cat names", inputs = ["names"], capture = "lines", cache = true }
        stages.each = { foreach = "${{ stages.list.value }}", run = "echo ${{ item }}", capture = "text", cache = true }
    """)
    project.write("names", "x\ny\n")
    assert actions(project) == {"list": "run", "each": "maybe"}
    project.cli("run")
    assert actions(project) == dict.fromkeys(["list", "each[x]", "each[y]"], "cached")
    project.write("names", "z\ny\nx\n")
    assert project.ran() == {"list", "each[z]"}
    assert project.value("each") == ["z", "y", "x"]


@pytest.mark.parametrize(("returned", "word"), [("{1, 2}", "set"), ("'xy'", "list"), ("None", "list")])
def test_what_is_not_a_list_fails_the_loop(project, returned, word):
    project.spec('stages.a.call = "steps:a"\nstages.each = { foreach = "${{ stages.a.value }}", run = "true" }')
    project.write("steps.py", f"def a(): return {returned}")
    task = project.json("run", status=1)["tasks"][-1]
    assert (task["name"], task["status"]) == ("each", "failed") and word in task["error"]


def test_from_outside_a_loop_shows_the_items_that_succeeded(project):
    project.spec("""
        edges = [{ from = "each", to = "look", on = "always" }]
        [stages.each]
        foreach = [4, 3, 2, 1]
        when = "${{ item != 3 }}"
        run = 'echo rows=${{ item }} >> "$PIPECTL_REPORT"; test ${{ item }} != 2; echo ${{ item }} | tee ${{ outputs }}'
        outputs = { file = "out/${{ item }}" }
        capture = "json"
        cache = true
        [stages.look]
        run = "echo ${{ json([stages.each.status, stages.each.value, stages.each.outputs.file, stages.each.metrics]) }}"
        capture = "json"
    """)
    for _ in ("ran", "cached"):
        assert project.value("look", status=1) == ["failed", [4, 1], ["out/4", "out/1"], {"rows": 5}]


def test_an_empty_loop_succeeds_with_nothing(project):
    project.spec("""
        [stages]
        each = { foreach = "${{ glob('none/*') }}", run = "false", outputs = { file = "${{ item }}.out" } }
        twin = { follows = "each", run = "false" }
        look = { run = "echo ${{ json([stages.twin.value, stages.each.outputs.file]) }}", capture = "json" }
    """)
    assert actions(project) == {"look": "run"}
    assert project.value("look") == [[], []]


def test_a_sum_over_no_items_is_zero(project):
    project.spec("""
        stages.each = { foreach = "${{ glob('none/*') }}", run = 'echo rows=1 >> "$PIPECTL_REPORT"' }
        stages.look = { run = "echo ${{ stages.each.metrics.rows }}", capture = "json" }
    """)
    assert project.value("look") == 0


CHAIN = """
    params.names = ["x", "y"]
    [defaults]
    capture = "text"
    cache = true
    [stages.first]
    foreach = "${{ params.names }}"
    key = "k${{ item }}"
    when = "${{ item != 'unwanted' }}"
    run = "test ! -e break-${{ item }}; cat ${{ inputs }} | tee ${{ outputs }}"
    inputs = ["in/${{ item }}"]
    outputs = ["first/${{ item }}"]
    [stages.second]
    follows = "first"
    run = "cat ${{ inputs }}"
    inputs = ["first/${{ item }}"]
    [stages.third]
    follows = "second"
    run = "echo ${{ item }} ${{ stages.first.value }} ${{ stages.second.value }} ${{ stages.first.outputs }}"
"""


@pytest.fixture
def chain(project):
    project.spec(CHAIN)
    project.write("in/x", "1")
    project.write("in/y", "2")
    return project


def test_a_follower_sees_its_twins_and_reruns_with_them_alone(chain):
    assert chain.value("third") == ["x 1 1 first/x", "y 2 2 first/y"]
    chain.write("in/y", "3")
    unsettled = {name: action for name, action in actions(chain).items() if action != "cached"}
    assert unsettled == {"first[ky]": "run", "second[ky]": "maybe", "third[ky]": "maybe"}
    assert chain.ran() == set(unsettled)


def test_a_follower_shares_its_twins_fate_and_resumes_with_it(chain):
    obstacle = chain.write("break-y", "")
    statuses = chain.statuses("--names=x,y,unwanted", status=1)
    assert [statuses[f"third[k{name}]"] for name in ("x", "y", "unwanted")] == ["ran", "blocked", "skipped"]
    obstacle.unlink()
    assert chain.ran(command="resume") == {"first[ky]", "second[ky]", "third[ky]"}


def test_one_item_can_be_targeted_or_forced(chain):
    assert chain.ran("-t", "third[ky]") == {"first[ky]", "second[ky]", "third[ky]"}
    assert chain.ran("-t", "first/x") == {"first[kx]"}
    assert chain.ran("-f", "first[ky]") == {"first[ky]", "second[kx]", "third[kx]"}


def test_pipelines_and_generators_follow_and_are_followed(project):
    project.spec("""
        [stages]
        called = { foreach = [2, 3], pipeline = "inner.toml", params.number = "${{ item }}" }
        generator = { follows = "called", call = "steps:generator", cache = true }
        again = { follows = "generator", pipeline = "inner.toml", params.number = "${{ stages.generator.value }}" }
    """)
    project.write(
        "inner.toml",
        """
        pipeline.value = "${{ stages.a.value }}"
        params.number = 0
        stages.a = { run = "echo $((${{ params.number }} * 10))", capture = "json", cache = true }
        """,
    )
    project.write(
        "steps.py", "from pipectl import call\ndef generator(item, called): yield call(sum, [item, called])\n"
    )
    assert values(project, "again") == {"again": [220, 330]}
    assert set(actions(project).values()) == {"cached"}


def test_a_follower_of_a_loop_that_never_opened(project):
    project.spec("""
        [stages]
        bad.run = "false"
        off = { run = "true", when = false }
        stuck = { foreach = [1], run = "true", needs = ["bad"] }
        unwanted = { foreach = [1], run = "true", needs = ["off"] }
        after_stuck = { follows = "stuck", run = "true" }
        after_unwanted = { follows = "unwanted", run = "true" }
    """)
    statuses = project.statuses(status=1)
    assert (statuses["after_stuck"], statuses["after_unwanted"]) == ("blocked", "skipped")
