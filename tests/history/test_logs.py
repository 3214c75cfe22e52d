def test_one_task_is_printed_byte_for_byte(project):
    project.spec(r"""stages.a.run = '''printf 'one\r\033[1m\377two' '''""")
    project.cli("run")
    assert project.cli("logs", "pipeline.toml", "a", encoding=None, errors=None).stdout == b"one\r\033[1m\377two"


def test_several_tasks_are_marked_with_their_names(mixed):
    mixed.cli("run", "--broken", status=1)
    assert sorted(mixed.cli("logs", "each").stdout.splitlines()) == ["each[a] | item a", "each[b] | item b"]
    assert mixed.cli("logs", "each[b]").stdout == "item b\n"
    assert {"fetch | fetching 2", "check | it broke"} <= set(mixed.cli("logs").stdout.splitlines())


def test_marked_lines_cannot_steer_a_terminal(awkward):
    shown = awkward.cli("logs").stdout
    assert awkward.text in shown
    assert "\033" not in shown and "\001" not in shown


def test_a_log_cannot_command_github_actions(project):
    project.spec('stages.a.run = "echo ::error::made up"')
    project.cli("run")
    assert project.cli("logs", "a", env={"GITHUB_ACTIONS": "true"}).stdout == ": :error::made up\n"


def test_a_cached_task_shows_the_log_of_the_run_that_made_its_result(mixed):
    maker, reuser = mixed.json("run")["run"], mixed.json("run")["run"]
    mixed.cli("run", "--size", "7")
    assert mixed.cli("logs", "fetch").stdout == "fetching 7\n"
    earlier = mixed.cli("logs", "fetch", "--run", reuser)
    assert earlier.stdout == "fetching 2\n" and maker in earlier.stderr
    assert mixed.json("logs", "fetch", "--run", reuser)["tasks"] == [
        {"name": "fetch", "status": "cached", "run": maker, "log": "fetching 2\n"}
    ]


def test_every_log_of_a_large_cached_loop_is_found(project):
    project.write("steps.py", "def say(item):\n    if item % 2:\n        print(item)\n")
    project.spec('stages.say = { call = "steps:say", foreach = "${{ range(400) }}", cache = true }')
    for _ in range(2):
        project.cli("run")
        assert set(project.cli("logs").stdout.splitlines()) == {f"say[{n}] | {n}" for n in range(1, 400, 2)}


def test_a_cached_call_keeps_its_log_when_it_moves(project):
    project.write(
        "steps.py",
        """
        from pipectl import call
        def say(word):
            print(word)
        def each(words):
            for word in words:
                yield call(say, word)
    """,
    )
    project.spec('params.words = ["a", "b"]\nstages.each = { call = "steps:each", cache = true }')
    project.cli("run")
    project.cli("run", "--words", "b,c")
    assert sorted(project.cli("logs").stdout.splitlines()) == ["each/say | b", "each/say#2 | c"]


def test_a_log_of_megabytes_keeps_its_lines_whole(project):
    project.spec('stages.a.run = "seq 400000"')
    project.cli("run", "-q")
    assert project.cli("logs").stdout == "".join(f"a | {n}\n" for n in range(1, 400001))


def test_a_silent_task_and_an_unknown_one_are_told_apart(mixed):
    mixed.cli("run")
    assert "`alert` has no output" in mixed.cli("logs", "alert").stderr
    assert "did you mean `fetch`" in mixed.cli("logs", "fetsh", status=2).stderr
    assert "no task" in mixed.json("logs", "fetsh", status=2)["problems"][0]["message"]


def test_a_task_that_the_latest_run_left_out_is_found_in_an_earlier_one(mixed):
    earlier, latest = mixed.json("run")["run"], mixed.json("run", "-t", "fetch")["run"]
    found = mixed.cli("logs", "check")
    assert found.stdout == "checking\n" and earlier in found.stderr
    assert "left the stage out" in mixed.cli("logs", "check", "--run", latest, status=2).stderr


def test_following_shows_lines_as_they_come_until_the_run_ends(live):
    follower = live.start("logs", "--follow")
    assert [follower.stdout.readline() for _ in range(2)] == ["first | early\n", "gate | before\n"]
    live.write("go", "")
    assert follower.communicate(timeout=60)[0] == "gate | after\nlast | late\n"
    assert follower.returncode == 0


def test_following_a_task_waits_for_it_to_start(live):
    assert "`last` has not started" in live.cli("logs", "last").stderr
    live.cli("logs", "lost", "--follow", status=2)
    assert live.cli("logs", "first", "--follow").stdout == "early\n"
    follower = live.start("logs", "last", "--follow")
    live.write("go", "")
    assert follower.communicate(timeout=60)[0] == "late\n"


def test_following_ends_when_the_run_is_killed(live):
    follower = live.start("logs", "gate", "--follow")
    assert follower.stdout.readline() == "before\n"
    live.running.kill()
    assert follower.wait(timeout=60) == 0


def test_a_stage_may_share_its_name_with_a_file(project):
    project.spec('stages.app = { run = "echo built; echo binary > app", outputs = "app" }')
    project.cli("run")
    assert project.cli("logs", "app").stdout == "built\n"
