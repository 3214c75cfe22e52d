"""A secret's text is in nothing that is shown or stored."""

import re
from contextlib import suppress

import psutil
import pytest

# No part of it may show, so that a secret that was cut short, escaped or split is found too.
PARTS = ("zq7Kx", "Wv93j", "pL0mf")
SECRET = "-".join(PARTS)
DECLARED = 'params.token = { type = "string", secret = true, env = "API_TOKEN" }\n'
VIEWS = [["status"], ["status", "--json"], ["runs", "--json"], ["logs"], ["report", "-o", "report.html"]]

STEPS = """
    import logging, os, sys, time, pipectl
    class Client:
        def __init__(self, token): self.token = token
        def __repr__(self): return f"Client({self.token})"
    def prints(token):
        print(token, [token], token.encode()); logging.warning("%s", token)
    def trickles(token):
        for letter in token: os.write(1, letter.encode()); time.sleep(0.002)
    def raises(token):
        try: {}[token]
        except KeyError as error: raise ValueError(f"no {token}") from error
    def raises_at_length(token): raise ValueError("x" * 1980 + token)
    def aborts(token): raise pipectl.Abort(token)
    def client(token): return Client(token)
    def large(token): return ["x" * 100_000, {token: token.encode()}]
    def takes(client, large): print(client); return client.token
    def from_environment(): return os.environ["API_TOKEN"]
    def metric(token): pipectl.report(**{token: 1})
    def _echo(text): print(text); return text
    def generator(token):
        first = yield pipectl.call(_echo, token)
        yield pipectl.call(_echo, [first, "x" * 100_000, token])
    def unpicklable(token): return type(token, (), {})()
"""
SPECS = {
    "calls": """
        pipeline = { modules = ["steps"], value = "${{ stages.client.value }}" }
        defaults = { cache = true, allow_failure = true, retries = 1, retry_delay = "1ms" }
    """,
    "commands": """
        pipeline = { finally = ["last"], value = "${{ [params.token, stages.text.value] }}" }
        params.url = "https://${{ params.token }}@db"
        defaults = { cache = true, allow_failure = true }
        stages.text = { run = "echo ${{ params.url }}", capture = "text" }
        stages.argv.run = ["ls", "${{ params.token }}"]
        stages.program.run = ["${{ params.token }}"]
        stages.variable = { run = 'set -x; echo "$T" >&2; false', env.T = "${{ params.token }}" }
        stages.inherited = { run = "printenv API_TOKEN", capture = "lines" }
        stages.long.run = "false ${{ 'x' * 1990 + params.token }} ${{ 'y' * 990 + params.token }}"
        stages.not_json = { run = "echo ${{ params.token }}", capture = "json" }
        stages.long_not_json = { run = "echo ${{ params.token * 40 }}", capture = "json" }
        stages.bad_metric.run = 'echo ${{ "x" * 192 + params.token }} > "$PIPECTL_REPORT"'
        stages.expression.run = "echo ${{ int(stages.text.value * 20) }}"
        stages.setting = { run = "true", timeout = "${{ stages.text.value }}" }
        stages.folder = { run = "true", cwd = "${{ params.token }}" }
        stages.missing = { run = "true", inputs = ["${{ params.token }}.csv"] }
        stages.last.run = "echo ${{ json(run.failures) }} ${{ stages.argv.error }}"
    """,
    "loops": """
        defaults = { cache = true, allow_failure = true }
        stages.text = { run = "echo ${{ item }}", foreach = ["${{ params.token }}", "b"], capture = "text" }
        stages.keyed = { run = "false", foreach = [1], key = "${{ params.token }}" }
        stages.long = { run = "true", foreach = "${{ ['x' * n + params.token for n in range(0, 120, 7)] }}" }
        stages.table = { run = "true", foreach = { a = ["${{ params.token }}"], b = [1, 2] } }
        stages.twin = { run = "echo ${{ stages.text.value }}", follows = "text" }
    """,
    "called pipeline": """
        stages.inner = { pipeline = "inner.toml", params.plain = "${{ params.token }}" }
    """,
}
INNER = """
    pipeline.value = "${{ stages.a.value }}"
    params.plain.type = "string"
    stages.a = { run = "echo ${{ params.plain }} | tee /dev/stderr", capture = "text", cache = true }
"""


def assert_no_leak(project, commands, secret=SECRET):
    """Run the commands, and search what they print, their reports and the whole state folder."""
    found = {}
    for command in commands:
        done = project.cli(*command, status=None, env={"API_TOKEN": secret})
        found[" ".join(command)] = done.stdout + done.stderr
    for path in [*project.state_files(), *project.root.glob("report.*")]:
        found[path.name] = f"{path} {path.read_text(errors='replace')}"
    leaks = "\n".join(
        f"{place}: {text[max(match.start() - 60, 0) : match.end() + 20]!r}"
        for place, text in found.items()
        for match in re.finditer(f"({'|'.join(PARTS)}).{{0,20}}", text)
    )
    assert not leaks, leaks[:5000]


@pytest.mark.parametrize("name", SPECS)
def test_no_view_and_no_file_of_the_state_holds_it(project, name):
    project.write("steps.py", STEPS)
    project.write("inner.toml", INNER)
    project.spec(DECLARED + SPECS[name])
    assert project.json("run", env={"API_TOKEN": SECRET})["params"]["token"] == "***"
    assert_no_leak(project, [["plan"], ["run"], ["run", "--json"], *VIEWS])


@pytest.mark.parametrize("joint", ["\n", "'\"", "\\", " é ", "\t$(", "\r\n", "\udcff"], ids=ascii)
def test_awkward_characters_do_not_unmask_it(project, joint):
    project.write("steps.py", STEPS)
    project.spec(f"""{DECLARED}
        stages.prints.call = "steps:raises"
        stages.client = {{ call = "steps:client", cache = true }}
        stages.text = {{ run = "echo ${{{{ params.token }}}}", capture = "text", cache = true }}
        stages.fails.run = "echo ${{{{ params.token }}}}; false"
    """)
    assert_no_leak(project, [["run", "--print", "client", "--print", "text"], ["run"]], joint.join(PARTS))


def test_help_graphs_and_problems_do_not_show_it(project):
    project.spec(f"""{DECLARED}
        params.pin = {{ type = "int", secret = true, default = 1 }}
        params.choice = {{ type = "string", secret = true, choices = ["a"], default = "a" }}
        params.count = {{ type = "int", default = "${{{{ len(params.token) }}}}" }}
        stages.a.run = "echo ${{{{ [params.token, params.pin, params.choice, params.count] }}}}"
    """)
    project.write("bad.toml", DECLARED + 'stages.a = { run = "true", inputs = "${{ int(params.token) }}" }')
    project.write("config.toml", f'[params]\npin = "{SECRET}"')
    commands = [["run", "--help"], ["graph", "--format", "json"], ["validate", "bad.toml"], ["run", "bad.toml"]]
    commands += [["run", "-p", f"{name}={SECRET}"] for name in ("pin", "choice", "count")]
    commands += [["run", "--config", "config.toml"]]
    assert_no_leak(project, commands)


def test_a_secret_that_only_a_called_pipeline_declares(project):
    project.write("inner.toml", DECLARED + 'stages.a = { run = "echo ${{ params.token }}", capture = "text" }')
    project.spec("""
        params.token.type = "string"
        stages.inner.pipeline = "inner.toml"
    """)
    assert_no_leak(project, [["run", "-p", f"token={SECRET}"], ["status", "--json"]])


def test_numbers_and_the_members_of_lists_and_tables(project):
    project.write("steps.py", "def same(pin): return pin")
    project.spec("""
        params.pin = { type = "int", secret = true }
        params.keys = { type = "list", secret = true }
        params.login = { type = "dict", secret = true }
        stages.same = { call = "steps:same", cache = true }
        stages.a.run = "echo ${{ params.pin }} ${{ params['keys'][1] }} ${{ params.login.password }}"
    """)
    words = ["-p", "pin=918273645", "-p", f"keys=other,{PARTS[0]}", "-p", f'login={{"password": "{PARTS[1]}"}}']
    done = project.cli("run", *words, "-t", "a", "--print", "same")
    assert "*** *** ***" in done.stderr and "918273645" not in done.stdout
    assert_no_leak(project, [])
    assert not [path for path in project.state_files() if b"918273645" in path.read_bytes()]


def test_it_is_not_on_disk_or_in_a_process_list_while_the_run_is_live_or_after_a_kill(project):
    project.write("steps.py", STEPS)
    project.spec(f"""{DECLARED}
        stages.large = {{ call = "steps:large", cache = true }}
        stages.a = {{ run = "echo ${{{{ params.token }}}}; ./hold a; true", needs = ["large"] }}
    """)
    run = project.launch("run", env={"API_TOKEN": SECRET})
    project.held("a")
    lines = []
    for process in project.processes():
        with suppress(psutil.NoSuchProcess):  # one of the short sleeps in `hold`
            lines.append(" ".join(process.cmdline()))
    assert lines and not [line for line in lines if SECRET in line]
    assert_no_leak(project, [["status"], ["logs"]])
    run.kill()
    project.wait_until_quiet()
    assert_no_leak(project, [])


CHAIN = """
    stages.push.run = "echo push ${{ params.token }} >> trail"
    stages.url = { run = "echo url ${{ params.token }} | tee -a trail", capture = "text", cache = true }
    stages.use = { run = "test -e fixed; echo use ${{ stages.url.value }} >> trail", needs = ["push"] }
"""


def test_resume_takes_a_new_secret_and_repeats_only_what_was_not_stored(project):
    project.spec(DECLARED + CHAIN)
    project.cli("run", "-j1", env={"API_TOKEN": "old-one"}, status=1)
    assert "token" in project.cli("resume", status=2).stderr
    project.write("fixed", "")
    project.write("trail", "")
    project.cli("resume", env={"API_TOKEN": "new-one"})
    assert project.lines("trail") == ["url new-one", "use url new-one"]


def test_run_sees_a_changed_secret_unless_it_is_not_significant(project):
    project.spec("""
        params.one = { type = "string", secret = true }
        params.two = { type = "string", secret = true, significant = false }
        stages.one = { run = "true ${{ params.one }}", cache = true }
        stages.two = { run = "true ${{ params.two }}", cache = true }
    """)
    old, new = (["--one", f"{age}-first", "--two", f"{age}-second"] for age in ("old", "new"))
    assert [project.ran(*words) for words in (old, old, new)] == [{"one", "two"}, set(), {"one"}]


def test_a_cached_value_that_held_it_is_made_again_for_whoever_needs_it(project):
    project.spec(DECLARED + CHAIN)
    project.write("fixed", "")
    for _ in range(2):
        project.write("trail", "")
        project.cli("run", env={"API_TOKEN": SECRET})
        assert project.lines("trail")[-1] == f"use url {SECRET}"


@pytest.mark.parametrize("secret", ["", "a", "*"])
def test_a_tiny_secret_breaks_nothing(project, secret):
    project.spec(DECLARED + CHAIN)
    project.write("fixed", "")
    assert project.ran(env={"API_TOKEN": secret}) == {"push", "url", "use"}
    assert project.lines("trail")[-1] == f"use url {secret}"


def test_an_old_secret_does_not_show_in_the_reason_for_a_rerun(project):
    project.spec(
        DECLARED
        + """
        params.url = "https://${{ params.token }}@db"
        defaults.cache = true
        stages.derived.run = "true ${{ params.url }}"
        stages.named.run = "true $API_TOKEN"
        stages.passed = { run = "true", env.T = "${{ params.token }}" }
        stages.text = { run = "printenv API_TOKEN", capture = "text" }
        stages.takes.run = "true ${{ stages.text.value }}"
        """
    )
    assert_no_leak(project, [["run"]])
    assert_no_leak(project, [["plan"], ["run"], ["runs"]], "another-one")


def test_a_secret_default_is_not_shown(project):
    project.spec(f"""
        params.token = {{ type = "string", secret = true, default = "{SECRET}" }}
        stages.a = {{ run = "echo ${{{{ params.token }}}}", cache = true }}
    """)
    assert_no_leak(project, [["run", "--help"], ["run"], ["graph", "--format", "json"], *VIEWS])


def test_a_failing_commands_long_last_line_is_masked_before_it_is_cut(project):
    project.spec(
        DECLARED + """stages.a.run = "echo ${{ params.token * 5000 }}; printf ${{ params.token * 500 }}; false" """
    )
    assert_no_leak(project, [["run"], ["status"]])
