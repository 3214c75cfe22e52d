"""Edges and outcomes."""

import pytest

# Stages wait for each other's marks, so that no test depends on how long something takes.
AWAIT = "for _ in $(seq 3000); do [[ -e $1 ]] && exit; sleep 0.01; done; exit 1"


def actions(project, *args):
    return {task["name"]: task["action"] for task in project.json("plan", *args)["tasks"]}


def test_each_kind_of_edge_after_each_outcome(project):
    sources = """
        [stages]
        good = { run = "true" }
        bad = { run = "false" }
        excused = { run = "false", allow_failure = true }
        unwanted = { run = "true", when = false }
        stuck = { run = "true", needs = ["bad"] }
    """
    expected = {
        "good": ("ran", "skipped", "ran"),
        "bad": ("blocked", "ran", "ran"),
        "excused": ("ran", "ran", "ran"),
        "unwanted": ("skipped", "skipped", "ran"),
        "stuck": ("blocked", "skipped", "ran"),
    }
    outcomes = ("success", "failure", "always")
    pairs = [(source, on) for source in expected for on in outcomes]
    stages = "".join(f'{source}_{on}.run = "true"\n' for source, on in pairs)
    edges = "".join(f'[[edges]]\nfrom = "{source}"\nto = "{source}_{on}"\non = "{on}"\n' for source, on in pairs)
    project.spec(sources + stages + edges)
    statuses = project.statuses(status=1)
    assert {source: tuple(statuses[f"{source}_{on}"] for on in outcomes) for source in expected} == expected


def test_a_task_with_several_edges(project):
    project.spec("""
        edges = [
            { from = ["good", "bad"], to = "one_failed", on = "failure" },
            { from = "bad", to = ["handler_that_is_blocked", "handler_not_wanted"], on = "failure" },
        ]
        [stages]
        good.run = "true"
        bad.run = "false"
        also_bad.run = "false"
        unwanted = { run = "true", when = false }
        one_failed.run = "echo once >> handled"
        handler_that_is_blocked = { run = "true", needs = ["also_bad"] }
        handler_not_wanted = { run = "true", when = "${{ 'timed out' in stages.bad.error }}" }
        joined = { run = "true", needs = ["good", "unwanted"], allow_skipped = true }
        not_joined = { run = "true", needs = ["bad", "unwanted"], allow_skipped = true }
        blocked_wins = { run = "true", after = ["unwanted", "bad"] }
    """)
    statuses = project.statuses(status=1)
    assert project.read("handled") == "once\n"
    assert (statuses["handler_not_wanted"], statuses["joined"]) == ("skipped", "ran")
    assert {statuses[name] for name in ("handler_that_is_blocked", "not_joined", "blocked_wins")} == {"blocked"}


def test_what_a_source_that_did_not_succeed_gives(project):
    project.spec("""
        edges = [{ from = "bad", to = "look", on = "always" }]
        [stages]
        bad = { run = 'echo 1; echo rows=1 >> "$PIPECTL_REPORT"; touch f; exit 7', capture = "json", outputs = ["f"] }
        only_status = { run = "echo ${{ stages.bad.status }} ${{ stages.bad.error }}", capture = "text" }
        [stages.look]
        run = "echo ${{ json([stages.bad.value, stages.bad.outputs, stages.bad.metrics.rows]) }}"
        capture = "json"
    """)
    values = project.json("run", "--print=look", "--print=only_status", status=1)["values"]
    assert values["look"] == [None, [], None]
    assert values["only_status"].startswith("failed ") and "7" in values["only_status"]


def test_an_allowed_failure_does_not_fail_the_run_in_any_kind_of_stage(project):
    project.spec("""
        [stages]
        plain = { run = "false", allow_failure = true }
        loop = { foreach = [0, 1], run = "echo $((1 / ${{ item }}))", capture = "json", allow_failure = true }
        called = { pipeline = "inner.toml", allow_failure = true }
        generator = { call = "steps:generator", allow_failure = true }
        last = { call = "steps:last" }
    """)
    project.write("inner.toml", 'stages.a.run = "false"\nstages.b = { run = "true", needs = ["a"] }')
    project.write(
        "steps.py",
        """
        from pipectl import call
        def generator(): yield call(abs, call(int, "x"))
        def last(plain, loop, called, generator): return [plain, loop, called, generator]
        """,
    )
    assert project.value("last", "--fail-fast") == [None, [1], None, None]
    assert "nothing to resume" in project.cli("resume").stderr


def test_an_input_waits_for_whoever_writes_it(project):
    project.spec("""
        [defaults]
        capture = "text"
        [stages]
        is_it = { run = "cat a/b/c.txt", inputs = ["a/b/c.txt"] }
        holds_it = { run = "cat a/b/c.txt", inputs = ["a"] }
        matches_it = { run = "cat ${{ inputs }}", inputs = ["a/**/*.txt"] }
        globs_it = { run = "cat ${{ glob('a/*/c.*') }} /dev/null" }
        reads_it = { run = "echo ${{ read('a/b/c.txt') }}" }
        lies_in_it = { run = "cat d/e", inputs = ["d/e"] }
        not_known_yet = { run = "cat f/made", inputs = ["f/made"] }
        from_a_called_spec = { run = "cat g", inputs = ["g"] }
        first = { run = "echo made", priority = -1 }
        file = { run = "echo made > ${{ outputs }}", outputs = ["a/b/c.txt"], needs = ["first"] }
        folder = { run = "echo made > d/e", outputs = ["d/"], needs = ["first"] }
        computed = { run = "echo made > ${{ outputs }}", outputs = ["f/${{ stages.first.value }}"] }
        called = { pipeline = "inner.toml", needs = ["first"] }
    """)
    project.write("inner.toml", 'stages.g = { run = "echo made > g", outputs = ["g"] }')
    readers = [line.split()[0] for line in project.read("pipeline.toml").splitlines()[4:12]]
    assert set(actions(project).values()) <= {"run", "maybe"}
    assert project.json("run", *(f"--print={name}" for name in readers))["values"] == dict.fromkeys(readers, "made")


def test_a_cycle_is_shown(project):
    project.spec("""
        stages.a = { run = "touch x", inputs = ["y"], outputs = ["x"] }
        stages.b = { run = "touch y", outputs = ["y"], after = ["a"] }
    """)
    (problem,) = project.json("run", status=2)["problems"]
    assert "a -> b -> a" in problem["message"] or "b -> a -> b" in problem["message"]


def test_a_manual_stage_runs_when_it_is_targeted_or_needed(project):
    project.spec("""
        [stages]
        usual = { run = "true", needs = ["needed"] }
        needed = { run = "true", manual = true }
        publish = { run = "true", manual = true, needs = ["usual"] }
        called = { pipeline = "inner.toml" }
    """)
    project.write("inner.toml", 'stages.a.run = "true"\nstages.b = { run = "true", manual = true }')
    assert project.ran() == set(actions(project)) == {"usual", "needed", "called/a"}
    assert project.ran("-t", "publish", "-t", "called/b") == {"usual", "needed", "publish", "called/b"}


def test_a_target_brings_its_handlers_and_finally(project):
    project.spec("""
        pipeline.finally = ["tidy"]
        edges = [{ from = "a", to = "alert", on = "failure" }, { from = "b", to = "other_alert", on = "failure" }]
        [stages]
        a.run = "false"
        b.run = "false"
        alert.run = "true"
        other_alert.run = "true"
        tidy.run = "true"
    """)
    assert actions(project, "-t", "a").keys() == {"a", "alert", "tidy"}
    assert project.statuses("-t", "a", status=1) == {"a": "failed", "alert": "ran", "tidy": "ran"}


@pytest.mark.parametrize(
    "side",
    [
        'run = "touch began; bash await.sh main; exit 1"',
        'foreach = [1], run = "touch began; bash await.sh main; exit 1"',
        'pipeline = "inner.toml"',
        'call = "steps:side"',
    ],
)
def test_a_task_that_is_not_waited_for_takes_no_slot_and_still_counts(project, side):
    project.spec(f"""
        pipeline.finally = ["tidy"]
        stages.side = {{ {side}, wait = false }}
        stages.main = {{ run = "bash await.sh began; touch main", needs = ["side"] }}
        stages.tidy.run = "test ${{{{ run.status }}}} = failed"
    """)
    project.write("await.sh", AWAIT)
    project.write("inner.toml", 'stages.a.run = "touch began; bash await.sh main; exit 1"')
    project.write(
        "steps.py",
        """
        import subprocess
        from pipectl import call
        def work(): subprocess.run("touch began; bash await.sh main; exit 1", shell=True, check=True)
        def side(): yield call(work)
        """,
    )
    assert {"main", "tidy"} <= project.ran("-j1", status=1, timeout=25)


def test_the_value_of_a_task_that_is_not_waited_for_is_waited_for(project):
    project.spec("""
        stages.side = { run = "bash await.sh main; echo 5", capture = "json", wait = false }
        stages.main = { run = "touch main", after = ["side"] }
        stages.use = { run = "echo ${{ stages.side.value }}", capture = "json", needs = ["main"] }
    """)
    project.write("await.sh", AWAIT)
    assert project.value("use", "-j1") == 5


def test_finally_runs_last_and_in_order_whatever_happened(project):
    project.spec("""
        pipeline.finally = ["second_written", "first_written"]
        edges = [{ from = "bad", to = "alert", on = "failure" }]
        [stages]
        first_written = { run = "echo ${{ json([run.status, run.failures]) }}", capture = "json", needs = ["stuck"] }
        second_written.run = "echo second_written >> order; false"
        bad.run = "echo the cause; false"
        stuck = { run = "true", needs = ["bad"] }
        alert.run = "echo alert >> order"
    """)
    status, failures = project.value("first_written", "-t", "alert", status=1)
    assert (status, [failure["name"] for failure in failures]) == ("failed", ["bad", "second_written"])
    assert "the cause" in project.read(failures[0]["log"])
    assert project.read("order").split() == ["alert", "second_written"]


def test_a_finally_stage_may_have_a_handler_or_is_refused_one(project):
    project.spec("""
        pipeline.finally = ["tidy"]
        edges = [{ from = "tidy", to = "alert", on = "failure" }]
        stages.tidy.run = "false"
        stages.alert.run = "touch alerted"
    """)
    assert project.cli("run", status=None).returncode == 2 or project.exists("alerted")


def test_a_called_pipeline_has_its_own_finally_which_sees_its_own_failures(project):
    project.spec("""
        pipeline.finally = ["each"]
        stages.bad.run = "false"
        stages.each = { foreach = ["true", "false"], pipeline = "inner.toml", params = { program = "${{ item }}" } }
    """)
    project.write(
        "inner.toml",
        """
        pipeline.finally = ["tell"]
        params.program = ""
        stages.work.run = ["${{ params.program }}"]
        stages.tell.run = "echo ${{ run.status }} ${{ [f.name for f in run.failures] }} > told-${{ params.program }}"
        """,
    )
    project.cli("run", "--fail-fast", status=1)
    assert (project.read("told-true"), project.read("told-false")) == ("succeeded\n", "failed work\n")


def test_fail_fast_stops_other_work_and_runs_the_handlers(project):
    project.spec("""
        pipeline.finally = ["tidy"]
        edges = [
            { from = "called", to = ["alert", "alert_each", "alert_called"], on = "failure" },
            { from = "slow", to = "not_alerted", on = "failure" },
        ]
        [stages]
        slow.run = "touch began; sleep 60"
        later = { run = "true", after = ["slow"] }
        called.pipeline = "inner.toml"
        alert.run = "true"
        alert_each = { foreach = [1], run = "true" }
        alert_called.pipeline = "alert.toml"
        not_alerted.run = "true"
        tidy.run = "true"
    """)
    project.write("await.sh", AWAIT)
    project.write("alert.toml", 'stages.a.run = "true"\nstages.b = { run = "true", needs = ["a"] }')
    project.write(
        "inner.toml",
        """
        edges = [{ from = "bad", to = "alert", on = "failure" }]
        stages.bad.run = "bash await.sh began; false"
        stages.alert.run = "true"
        """,
    )
    statuses = project.statuses("--fail-fast", "-j2", status=1, timeout=50)
    ran = {name for name, status in statuses.items() if status == "ran"}
    assert ran == {"called/alert", "alert", "alert_each[1]", "alert_called/a", "alert_called/b", "tidy"}
    assert statuses["slow"] == statuses["later"] == "cancelled"


def test_fail_fast_runs_a_handler_that_needs_a_stage_of_its_own(project):
    project.spec("""
        edges = [
            { from = "bad", to = ["collect", "send"], on = "failure" },
            { from = "each", to = "mend", on = "failure" },
        ]
        [stages]
        bad = { run = "test ${{ env.FAIL }} != bad" }
        collect = { run = "echo facts", capture = "text" }
        send = { run = "echo ${{ stages.collect.value }}" }
        each = { foreach = [1, 2, 3], run = "test ${{ env.FAIL }} != ${{ item }}", needs = ["bad"] }
        mend = { follows = "each", run = "true" }
    """)
    assert project.ran("--fail-fast", "-j1", env={"FAIL": "bad"}, status=1) == {"collect", "send"}
    assert project.ran("--fail-fast", "-j1", env={"FAIL": "2"}, status=1) == {"bad", "each[1]", "mend[2]"}


def test_a_plan_knows_which_branch_is_taken_where_it_can(project):
    project.spec("""
        edges = [{ from = "probe", to = "alert", on = "failure" }]
        params.full = false
        [stages]
        by_parameter = { run = "true", when = "${{ params.full }}" }
        after_skipped = { run = "true", needs = ["by_parameter"] }
        probe = { run = "echo 3", capture = "json", cache = true }
        by_value = { run = "true", when = "${{ stages.probe.value > 5 }}" }
        after_doubt = { run = "true", after = ["by_value"] }
        alert.run = "true"
    """)
    known = {"by_parameter": "skip", "after_skipped": "skip", "alert": "skip"}
    assert actions(project) == known | {"probe": "run", "by_value": "maybe", "after_doubt": "maybe"}
    project.cli("run")
    assert actions(project) == known | {"probe": "cached", "by_value": "skip", "after_doubt": "skip"}
