def test_ten_is_squared_twice(example):
    done = example("twice_squared").cli("run")
    assert done.stdout == "10000\n"
    assert "the value is 10000" in done.stderr
    assert "the run succeeded" in done.stderr


def test_the_end_is_reported_after_a_failure_too(example):
    project = example("twice_squared")
    project.edit("steps.py", "number * number", "number / 0")
    assert "the run failed" in project.cli("run", status=1).stderr
