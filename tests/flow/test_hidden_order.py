"""Files that link tasks in ways that the graph cannot show."""

import pytest

RUNNING_TOTAL = """
    [stages.total]
    foreach = DAYS
    run = "sleep 0.1; cat ${{ inputs }} > totals/${{ item }}/all"
    inputs = ["totals/${{ item - 1 }}/all", "day${{ item }}"]
    outputs = ["totals/${{ item }}/OUTPUT"]
"""


def days(project, order="[1, 2, 3]", output="all"):
    project.spec(RUNNING_TOTAL.replace("DAYS", order).replace("OUTPUT", output))
    for name in ("totals/0/all", "day1", "day2", "day3"):
        project.write(name, name[-1])


@pytest.mark.parametrize("output", ["all", ""])
def test_an_item_waits_for_the_earlier_item_whose_output_it_reads(project, output):
    days(project, output=output)
    project.cli("run", "-j3")
    assert project.read("totals/3/all") == "l123"
    project.write("day2", "two")
    assert project.ran("-j3") == {"total[2]", "total[3]"}
    assert project.read("totals/3/all") == "l1two3"


def test_an_item_does_not_take_the_old_output_of_one_that_failed(project):
    days(project)
    project.cli("run")
    (project.root / "day2").unlink()
    project.write("day3", "three")
    assert project.statuses(status=1) == {"total[1]": "cached", "total[2]": "failed", "total[3]": "failed"}


@pytest.mark.parametrize("output", ["all", ""])
def test_a_run_fails_if_an_input_is_written_after_it_was_read(project, output):
    days(project, output=output)
    project.cli("run")
    days(project, "[3, 2, 1]", output)
    project.cli("run")
    project.write("day2", "two")
    assert "total[3] read totals/2/all before total[2] wrote it; list the item" in project.cli("run", status=1).stderr
    project.cli("resume")
    assert project.read("totals/3/all") == "l1two3"


@pytest.mark.parametrize("link", ['needs = ["old"]', 'after = ["old"]'])
def test_a_stage_may_be_told_to_replace_what_an_earlier_one_read(project, link):
    project.write("mark", "1")
    project.spec(f"""
        stages.name = {{ run = "echo mark", capture = "text" }}
        stages.old = {{ run = "cat mark", inputs = ["mark"], capture = "text" }}
        [stages.new]
        run = "echo 2 > mark"
        outputs = ["${{{{ stages.name.value }}}}"]
        {link}
    """)
    assert project.value("old", "-t", "new") == "1"
    assert project.read("mark") == "2\n"


@pytest.mark.parametrize("action", ['call = "steps:number"', 'run = "bash made.py", capture = "json"'])
@pytest.mark.parametrize("is_first", [True, False])
def test_code_that_a_stage_makes_is_never_used_stale(project, action, is_first):
    project.write("steps.py", "import made\ndef number(): return made.number")
    stages = [
        'stages.make = { run = "sleep 0.1; cp source made.py", inputs = ["source"], outputs = ["made.py"] }',
        f"stages.use = {{ {action}, cache = true }}",
    ]
    project.spec("\n".join(stages if is_first else reversed(stages)))
    code = "number = {}" if "call" in action else "echo {}"
    project.write("source", code.format(1))
    project.cli("run", "-t", "make")
    assert project.value("use") == 1
    project.write("source", code.format(2))
    done = project.json("run", "--print", "use", "-t", "make", status=None)
    if done["status"] == "failed":
        assert 'use read made.py before make wrote it; add `needs = ["make"]` to `use`' in done["error"]
        done = project.json("resume")
    assert done["values"] == {"use": 2}


@pytest.mark.parametrize("written", ["data/*", "data/a"])
def test_a_plan_sees_through_a_link(project, written):
    (project.root / "data").symlink_to("build")
    project.spec(f"""
        params.word = "a"
        stages.read = {{ run = "cat ${{{{ inputs }}}} > out", inputs = "{written}", outputs = "out" }}
        stages.write = {{ run = "echo ${{{{ params.word }}}} > build/a", outputs = "build/a", cache = true }}
    """)
    project.cli("run")
    plan = project.json("plan", "--word", "b")
    assert {task["name"]: task["action"] for task in plan["tasks"]} == {"write": "run", "read": "maybe"}


def test_a_gone_item_stays_out_of_globs_when_its_stage_and_spec_are_renamed(project):
    spec = """
        stages.NAME = { foreach = ITEMS, run = "echo ${{ item }} > ${{ outputs }}", outputs = ["up/${{ item }}"] }
        stages.all = { run = "cat ${{ inputs }}", inputs = ["up/*"], capture = "lines" }
    """
    project.write("old.toml", spec.replace("NAME", "up").replace("ITEMS", "[1, 2, 3]"))
    project.cli("run", "old.toml")
    (project.root / "old.toml").unlink()
    project.spec(spec.replace("NAME", "upper").replace("ITEMS", "[1, 2]"))
    assert project.value("all") == ["1", "2"]


def test_a_later_change_to_code_that_a_task_does_not_reach_is_no_fault(project):
    project.write("steps.py", "import made\ndef number(): return made.kept()")
    project.write("source", "def kept(): return 1\ndef other(): return 1\n")
    project.spec("""
        stages.use = { call = "steps:number", cache = true }
        stages.make = { run = "cp source made.py", inputs = ["source"], outputs = ["made.py"] }
    """)
    project.cli("run", "-t", "make")
    project.cli("run")
    project.edit("source", "other(): return 1", "other(): return 2")
    assert project.statuses() == {"use": "cached", "make": "ran"}


PICKED = """
    pipeline.finally = ["last"]
    stages.pick = { run = "echo made/a; echo made/b", capture = "lines" }
    stages.base = { run = "cp source base", inputs = ["source"], outputs = ["base"] }
    stages.other = { run = "touch other", outputs = ["other"] }
    stages.last.run = "cat made/a > seen"
    [stages.make]
    run = "sleep 0.1; tee ${{ outputs }} < base"
    inputs = ["base"]
    WRITES
    [stages.use]
    foreach = "${{ stages.pick.value }}"
    run = "cat ${{ inputs }}"
    inputs = ["${{ item }}"]
    capture = "text"
    cache = true
"""
WRITERS = [
    'outputs = ["made/a", "made/b"]',
    'outputs = ["made/a", "made/b"]\n    manual = true',
    """foreach = "${{ read('list') }}"\n    outputs = ["made/${{ item }}"]""",
]


@pytest.mark.parametrize("writes", WRITERS)
@pytest.mark.parametrize("picks", ['b", capture', 'b; touch picked", outputs = ["picked"], capture'])
def test_a_target_brings_the_writer_of_a_path_that_comes_from_a_value(project, writes, picks):
    project.spec(PICKED.replace("WRITES", writes).replace('b", capture', picks))
    project.write("list", "a\nb\n")
    project.write("source", "old")
    project.cli("run", "-t", "make")
    assert project.ran("-t", "use") == {"pick", "use[made/a]", "use[made/b]", "last"}
    project.write("source", "new")
    assert project.value("use") == ["new", "new"]
    assert project.read("seen") == "new" and not project.exists("other")
    assert {"base", "use[made/a]"} < {task["name"] for task in project.json("status")["tasks"]}


def test_a_writer_that_is_brought_in_and_fails_leaves_its_reader_nothing(project):
    project.spec(PICKED.replace("WRITES", WRITERS[0]))
    project.write("source", "old")
    project.cli("run")
    project.edit("pipeline.toml", "sleep 0.1", "false")
    statuses = project.statuses("-t", "use", status=1)
    assert (statuses["make"], statuses["use[made/a]"]) == ("failed", "failed")


def test_a_writer_is_not_run_on_part_of_a_loop(project):
    project.spec("""
        stages.parts = { foreach = [1, 2], run = "echo ${{ item }}", capture = "text" }
        stages.make = { run = "echo ${{ stages.parts.value }} > made", outputs = ["made"] }
        stages.pick = { run = "echo made", capture = "lines" }
        stages.use = { run = "cat ${{ inputs }}", inputs = "${{ stages.pick.value }}" }
    """)
    project.cli("run")
    assert "add `-t make`" in project.cli("run", "-t", "use", "-t", "parts[1]", status=1).stderr
    assert project.read("made") == "1 2\n"
