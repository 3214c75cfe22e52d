"""A run that would never end, or never fit, is refused under a cap on memory and CPU time."""

import sys

import pytest

STEPS = """
    import itertools, pipectl
    def _leaf(number): return number
    def deeper(depth=0): yield pipectl.call(deeper, depth + 1)
    def same(): yield pipectl.call(same)
    def countdown(left=3000):
        if left: return (yield pipectl.call(countdown, left - 1))
        return "landed"
    def endless():
        for number in itertools.count(): yield pipectl.call(_leaf, number)
    def huge_range(): return range(10**12)
    def nested():
        value = []
        for _ in range(100_000): value = [value]
        return value
    def holds_itself():
        value = []
        value.append(value)
        return value
"""
MILLION = '"${{ range(10**6) }}"'


@pytest.fixture
def run(project):
    caps = project.ulimit(cpu=60, **({"data": 1 << 30} if sys.platform == "linux" else {}))
    project.write("steps.py", STEPS)

    def run_capped(spec, *args, statuses=(1, 2)):
        project.spec(spec)
        done = project.cli("run", "-q", *args, status=None, **caps)
        assert done.returncode in statuses, done.stderr[-2000:]
        assert "MemoryError" not in done.stderr and "SIGXCPU" not in done.stderr and "SIGKILL" not in done.stderr
        return done.stdout + done.stderr

    return run_capped


@pytest.mark.parametrize("expression, limit", [("range(10**12)", "5,000,000"), ("9**9**stages.n.value", "4,096 bits")])
def test_too_much_work_in_an_expression_at_run_time(run, expression, limit):
    spec = f"""
        stages.n = {{ run = "echo 9", capture = "json" }}
        stages.a = {{ run = "true", foreach = "${{{{ {expression} }}}}" }}
    """
    assert limit in run(spec)


def test_too_many_combinations(run):
    assert "5,000,000" in run(f'stages.a = {{ run = "true", foreach = {{ a = {MILLION}, b = {MILLION} }} }}')


def test_too_many_items_from_a_function(run):
    assert "5,000,000" in run("""
        stages.items.call = "steps:huge_range"
        stages.a = { run = "true", foreach = "${{ stages.items.value }}" }
    """)


def test_called_pipelines_that_multiply(project, run):
    def fork(level):
        return "".join(f'stages.{name}.pipeline = "p{level}.toml"\n' for name in "ab")

    for level in range(30):
        project.write(f"p{level}.toml", fork(level + 1))
    project.write("p30.toml", 'stages.a.run = "true"')
    assert "5,000,000" in run(fork(0))


def test_a_generator_that_never_stops_yielding(run):
    assert "1,000,000" in run('stages.a.call = "steps:endless"')


def test_a_generator_that_never_stops_calling_itself(run):
    assert "20,000" in run('stages.a.call = "steps:deeper"')


def test_a_cached_generator_that_makes_its_own_call(run):
    assert "never ends" in run('stages.a = { call = "steps:same", cache = true }')


def test_depth_within_the_limit_works(run):
    assert run('stages.a.call = "steps:countdown"', "--print", "a", statuses=[0]) == "landed\n"


@pytest.mark.parametrize("function", ["nested", "holds_itself"])
def test_a_value_with_no_end_cannot_be_printed(run, function):
    assert "error" in run(f'stages.a.call = "steps:{function}"', "--print", "a", statuses=[1])


def test_a_value_too_long_for_a_command_line(run):
    assert "too long" in run("""stages.a.run = ["true", "${{ 'x' * 10**7 }}"]""")
