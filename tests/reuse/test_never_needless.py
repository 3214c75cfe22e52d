"""Changes that must not make a task run again."""

import os

GENERATOR = """
    from pipectl import call
    def square(number): return number * number
    def work(number=3, token=""): yield call(square, abs(number))
"""


def test_settings_and_what_a_task_knows_of_itself(project):
    spec = """
        [resources]
        gpu = 2
        [stages.a]
        run = "echo ${{ task.name }} ${{ task.cpus }} ${{ task.attempt }} ${{ task.cpus * 2 }}"
        cache = true
    """
    project.spec(spec)
    project.cli("run")
    settings = 'retries = 2\nretry_delay = "2s"\ntimeout = "1h"\ncpus = 2\npriority = 3\nresources = { gpu = 1 }\n'
    project.spec(spec + settings + 'description = "d"\nallow_failure = true\nwhen = "${{ 1 < 2 }}"\n# remark')
    assert project.ran("-j2") == set()


def test_a_parameter_that_is_not_significant_wherever_it_is_used(project):
    project.spec("""
        [params]
        level = { default = 1, significant = false }
        [stages]
        bare = { run = "echo ${{ params.level }}", cache = true }
        derived = { run = "echo ${{ '-v' * params.level }}", cache = true }
        variable = { run = "echo $LEVEL", env = { LEVEL = "${{ params.level }}" }, cache = true }
        argument = { call = "steps:square", args = { number = "${{ params.level }}" }, cache = true }
        generator = { call = "steps:work", env = { LEVEL = "${{ params.level }}" }, cache = true }
        caller = { pipeline = "inner.toml", env = { LEVEL = "${{ params.level }}" } }
    """)
    project.write(
        "inner.toml",
        """
        stages.command = { run = "echo $LEVEL", cache = true }
        stages.generator = { call = "steps:work", cache = true }
        """,
    )
    project.write("steps.py", GENERATOR)
    project.cli("run")
    assert project.ran("--level=2") == set()


def test_the_number_of_cpus_in_a_generators_env(project):
    project.spec('stages.a = { call = "steps:work", env = { THREADS = "${{ task.cpus }}" }, cpus = 2, cache = true }')
    project.write("steps.py", GENERATOR)
    project.cli("run", "-j2")
    assert project.ran("-j1") == set()


def test_a_generator_that_gives_the_same_result_leaves_what_needs_it_alone(project):
    project.spec("""
        params.number = 3
        stages.a = { call = "steps:work", cache = true }
        stages.every_time = { call = "steps:work" }
        stages.b = { run = "true", needs = ["a"], cache = true }
        stages.c = { run = "true", needs = ["every_time"], cache = true }
    """)
    project.write("steps.py", GENERATOR)
    project.cli("run")
    assert project.ran("--number=-3") == {"a", "every_time", "every_time/square"}


def test_a_source_that_is_not_waited_for_even_when_it_is_skipped(project):
    project.spec("""
        params.watch = true
        stages.side = { run = "true", wait = false, when = "${{ params.watch }}" }
        stages.main = { run = "true", needs = ["side"], allow_skipped = true, cache = true }
    """)
    project.cli("run")
    assert project.ran() == {"side"}
    assert project.ran("--no-watch") == set()


def test_equal_values_that_were_built_differently(project):
    project.spec("""
        stages.a = { call = "steps:a" }
        stages.whole = { call = "steps:whole", cache = true }
        stages.part = { call = "steps:whole", args = { a = "${{ stages.a.value[:2] }}" }, cache = true }
        stages.each = { foreach = "${{ stages.a.value[:1] }}", call = "steps:each", cache = true }
    """)
    project.write(
        "steps.py",
        """
        import os
        def a():
            shared = tuple([1])
            return [{"tags": set("abcdefgh")}, shared, shared if os.path.exists("share") else tuple([1])]
        def whole(a): return len(a)
        def each(item): return len(item)
        """,
    )
    project.cli("run", env={"PYTHONHASHSEED": "1"})
    project.write("share", "")
    assert project.ran(env={"PYTHONHASHSEED": "2"}) == {"a"}


def test_the_folder_that_pipectl_starts_in_and_the_spelling_of_a_path(project):
    project.spec("""
        params.file = { type = "path" }
        stages.a = { run = "cat ${{ params.file }} > ${{ outputs }}", outputs = ["out"], cache = true }
    """)
    file = project.write("data/in", "1")
    project.cli("run", "--file=data/in")
    assert project.ran("../pipeline.toml", "--file=in", cwd=file.parent) == set()
    assert project.ran(f"--file={file}") == set()
    assert project.ran("--file=./data/in") == set()


def test_an_unused_part_of_a_value_a_table_or_the_environment(project):
    project.spec("""
        stages.a = { run = "cat a.json", capture = "json" }
        stages.b = { run = "echo ${{ stages.a.value.used }} ${{ read('a.json').used }}", cache = true }
    """)
    project.write("a.json", '{"used": 1, "other": 1}')
    project.cli("run")
    project.write("a.json", '{"used": 1, "other": 2}')
    assert project.ran(env={"UNNAMED": "1"}) == {"a"}


def test_a_task_that_writes_into_its_input_folder_or_glob(project):
    project.spec("""
        stages.a = { run = "ls a > a/index", inputs = ["a"], outputs = ["a/index"] }
        stages.b = { run = "cat ${{ inputs }} > b/all.txt", inputs = ["b/*.txt"], outputs = ["b/all.txt"] }
    """)
    project.write("a/one", "1")
    project.write("b/one.txt", "1")
    assert "warning" not in project.cli("run").stderr
    os.utime(project.root / "a/one", (1, 1))
    assert project.ran() == set()


def test_resume_does_not_repeat_a_task_because_its_source_now_shows_as_cached(project):
    project.spec("""
        stages.load = { run = "true" }
        stages.tell = { run = "echo load: ${{ stages.load.status }} >> sent" }
        stages.last = { run = "test -e fixed", after = ["tell"] }
    """)
    project.cli("run", status=1)
    project.write("fixed", "")
    assert project.ran(command="resume") == {"last"}


def test_resume_with_another_secret_repeats_no_call_of_a_generator(project):
    project.spec("""
        params.token = { type = "string", secret = true }
        stages.plain = { call = "steps:work" }
        stages.cached = { call = "steps:work", cache = true }
    """)
    project.write(
        "steps.py",
        """
        from pipectl import call
        def fetch(token): return 1
        def finish(page): return open("fixed").read()
        def work(token): yield call(finish, call(fetch, token))
        """,
    )
    project.cli("run", "--token=first-secret", status=1)
    project.write("fixed", "")
    statuses = project.statuses("--token=second-secret", command="resume")
    assert (statuses["plain/fetch"], statuses["cached/fetch"]) == ("cached", "cached")
