import os
import shutil

import pytest

SPEC = """
[pipeline]
name = "app"
value = "${{ stages.say.value }}"

[params]
word = "one"

[stages.copy]
run = "cp ${{ inputs }} ${{ outputs }}"
inputs = ["in.txt"]
outputs = ["build/out.txt"]

[stages.say]
run = "echo ${{ params.word }} $(cat ${{ inputs }})"
inputs = ["build/out.txt"]
capture = "text"
"""
SECRET = 'word = "one"\nkey = { type = "string", secret = true }'


@pytest.fixture
def app(project):
    project.spec(SPEC)
    project.write("in.txt", "a")
    return project


def deploy(project, *args):
    return project.cli("deploy", *args).stdout.strip()


def test_linear_chain_runs_by_name_once_its_source_is_gone(example):
    project = example("linear_chain")
    name = deploy(project)
    assert name.startswith("linear_chain:")
    shutil.rmtree(project.root)
    project.root.mkdir()
    assert project.cli("run", name).stdout == "Source=demo Records=[2, 4] Count=2\n"
    assert project.cli("run", "linear_chain", "--source", "x").stdout.startswith("Source=x")
    assert project.json("status", "linear_chain")["params"] == {"source": "x"}
    for command in ("validate", "plan", "graph", "runs", "logs", "resume", "accept", "gc"):
        project.cli(command, name)


def test_a_version_is_named_by_its_content_alone(app, tmp_path):
    first = deploy(app)
    app.cli("run")
    assert deploy(app, str(shutil.copytree(app.root, tmp_path / "elsewhere"))) == first
    assert deploy(app, "-p", "word=two") != first
    app.write("in.txt", "b")
    assert deploy(app) != first


def test_versions_share_outputs_and_state(app):
    first = deploy(app)
    assert app.ran("app") == {"copy", "say"}
    deploy(app, "--word", "two")
    assert app.ran("app") == {"say"}
    app.write("in.txt", "b")
    deploy(app)
    assert [app.cli("run", name).stdout for name in ("app", first)] == ["one b\n", "one a\n"]


def test_listing_rolling_back_and_removing(app, home):
    first, second = deploy(app), deploy(app, "--word", "two")
    assert [row["current"] for row in app.json("deployments", "app")["deployments"]] == [True, False]
    assert "current version" in app.cli("deployments", second, "--remove", status=2).stderr
    assert app.cli("deployments", "app", "--roll-back").stdout.strip() == first
    assert app.cli("run", "app").stdout == "one a\n"
    app.cli("deployments", "app:", "--remove", status=2)
    app.cli("deployments", second, "--remove")
    assert "has no version" in app.cli("run", second, status=2).stderr
    app.cli("deployments", "app", "--remove")
    assert app.json("deployments") == {"deployments": []}
    assert (home / "deployments/app/work/build/out.txt").exists()
    app.cli("deployments", "app", "--purge")
    assert not (home / "deployments/app").exists()


def test_ignored_files_credentials_and_outputs_stay_behind(app):
    app.write(".git/info/exclude", "private.txt")
    app.write(".gitignore", "*.log\ndata/\n")
    app.write(".pipectlignore", "notes\n!wanted.log\n")
    app.write("sub/.gitignore", "/local")
    left = [
        "private.txt",
        "a.log",
        "data/x",
        "notes/x",
        "sub/local",
        ".env",
        "tls.key",
        "v/pyvenv.cfg",
        "build/out.txt",
    ]
    for name in [*left, "wanted.log", "sub/deep/local"]:
        app.write(name, "x")
    os.mkfifo(app.root / "pipe")
    files = {name for name in app.json("deploy")["files"] if "ignore" not in name}
    assert files == {"pipeline.toml", "in.txt", "wanted.log", "sub/deep/local"}


def test_an_input_that_is_ignored_is_warned_of_and_code_that_is_ignored_is_refused(app):
    app.write(".gitignore", "in.txt\nsteps.py")
    assert "`in.txt` is used, but is not deployed" in app.cli("deploy").stderr
    app.write("steps.py", "def go(): pass")
    app.spec('stages.go.call = "steps:go"')
    assert "needs a file that is ignored" in app.cli("deploy", status=2).stderr


def test_secrets_are_never_copied(app, home, holders):
    app.edit("pipeline.toml", 'word = "one"', SECRET)
    app.write("pipectl.dev.toml", 'params.key = "from-a-profile"')
    app.write("notes.txt", "it is hunter2-hunter2")
    said = app.cli("deploy", "-p", "key=hunter2-hunter2").stderr
    assert "is not stored" in said and "notes.txt" in said and "pipectl.dev.toml" in said and "hunter2" not in said
    assert "holds the value of the secret `key`" in app.cli("deploy", "--profile", "dev", status=2).stderr
    app.edit("pipeline.toml", "secret = true", 'secret = true, default = "from-the-spec"')
    app.cli("deploy", status=2)
    assert not holders("hunter2", home) and not holders("from-", home)


def test_specs_beside_the_project_links_and_programs_come_along(project):
    project.write("shared/common.toml", 'stages.hello = { run = "./link.sh", capture = "text" }')
    project.write("shared/hello.sh", "#!/bin/sh\necho hello").chmod(0o755)
    (project.root / "shared/link.sh").symlink_to(project.root / "shared/hello.sh")
    project.write("app/pipeline.toml", 'pipeline.include = ["../shared/common.toml"]')
    deploy(project, "app", "--name", "both")
    shutil.rmtree(project.root / "shared")
    assert project.value("hello", "both") == "hello"


def test_a_path_and_a_profile_are_kept_with_the_version(project):
    project.spec("""
        params = { data.type = "path", word = "dev" }
        stages.show = { run = "echo ${{ params.word }} $(cat ${{ params.data }})", capture = "text" }
    """)
    project.write("pipectl.prod.toml", 'params.word = "prod"')
    deploy(project, "--name", "app", "--profile", "prod", "--data", "later.txt")
    project.write("later.txt", "fresh")
    assert project.value("show", "app") == "prod fresh"


def test_a_changed_copy_is_refused_until_it_is_deployed_again(app, home):
    stored = home / "deployments/app/versions" / deploy(app).partition(":")[2] / "files/in.txt"
    stored.chmod(0o644)
    stored.write_text("changed")
    assert "changed or damaged" in app.cli("run", "app", status=2).stderr
    deploy(app)
    assert app.cli("run", "app").stdout == "one a\n"


def test_what_cannot_be_deployed_is_refused(app, home):
    assert "cannot be a deployment's name" in app.cli("deploy", "--name", "../x", status=2).stderr
    assert "has no parameter" in app.cli("deploy", "-p", "wrod=x", status=2).stderr
    with open(app.root / "huge.bin", "wb") as file:
        file.truncate(201 << 20)
    assert "at most 200 MB" in app.cli("deploy", status=2).stderr
    assert not (home / "deployments").exists()


def test_a_newer_format_is_refused(app, home):
    deploy(app)
    (home / "deployments/app/index.json").write_text('{"format": 99}')
    assert "newer pipectl" in app.cli("deploy", status=2).stderr


def test_a_run_resumes_on_a_fixed_version_with_its_own_parameters(app):
    app.edit("pipeline.toml", 'run = "echo', 'run = "false; echo')
    deploy(app, "--word", "deployed")
    app.cli("run", "app", "--word", "mine", status=1)
    app.edit("pipeline.toml", "false; ", "")
    deploy(app, "--word", "deployed")
    assert app.cli("resume", "app").stdout == "mine a\n"


def test_a_run_waits_for_another_versions_run_and_sees_only_its_own_files(gated, home):
    gated.edit("pipeline.toml", "echo ${{ params.word }}\n", "cat which\n")
    gated.write("which", "old")
    deploy(gated)
    old, work = gated.start("run", "gated"), home / "deployments/gated/work"
    gated.until((work / "starts").exists)
    gated.write("which", "new")
    deploy(gated)
    new = gated.start("run", "gated")
    assert "waiting for the runs of gated:" in new.stderr.readline()
    assert "is running" in gated.cli("deployments", "gated", "--purge", status=2).stderr
    (work / "open").touch()
    assert (old.communicate()[0], new.communicate()[0]) == ("old\n", "new\n")


def test_a_version_is_deployed_under_another_name_without_what_its_runs_left(app):
    app.edit("pipeline.toml", 'run = "echo', 'run = "touch litter; echo')
    tried = deploy(app)
    app.cli("run", tried)
    assert deploy(app, tried, "--name", "live") == tried.replace("app", "live")


def test_a_spec_that_moves_away_from_its_outputs_is_warned_of(project):
    project.write("app/pipeline.toml", 'pipeline.name = "moved"\nstages.a.run = "true"')
    assert "warning" not in project.cli("deploy", "app").stderr
    project.write("common.toml", "")
    project.edit("app/pipeline.toml", "stages", 'pipeline.include = ["../common.toml"]\nstages')
    assert "will not see the files that earlier runs left" in project.cli("deploy", "app").stderr


def test_a_home_that_is_a_file_is_explained(app, home):
    home.write_text("")
    for command in (["deploy"], ["deployments"], ["run", "app:1"], ["serve", "--port", "0"]):
        assert "Traceback" not in app.cli(*command, status=2).stderr


def test_a_new_version_replaces_code_keeps_data_and_destroys_nothing(app, home):
    for name in ("edited.py", "gone.py", "gone_edited.py", "data.db", "shape/file", "file"):
        app.write(name, "first")
    deploy(app)
    app.cli("run", "app")
    work, kept = home / "deployments/app/work", home / "deployments/app/state/kept"
    for name in ("edited.py", "gone_edited.py", "data.db", "in_the_way"):
        (work / name).write_text("mine")
    for name in ("gone.py", "gone_edited.py", "file"):
        (app.root / name).unlink()
    shutil.rmtree(app.root / "shape")
    fresh = ["edited.py", "shape", "file/inside", "in_the_way/inside"]
    for name in (*fresh, "data.db"):
        app.write(name, "second")
    version = deploy(app)
    assert "data.db has changed in the deployment" in app.cli("run", "app").stderr
    assert {(work / name).read_text() for name in fresh} == {"second"} and (work / "data.db").read_text() == "mine"
    assert not list(work.glob("gone*"))
    moved = {path.name: path.read_text() for path in kept.glob("*/*")}
    assert moved == dict.fromkeys(["edited.py", "gone_edited.py", "in_the_way"], "mine")
    assert app.cli("deployments").stdout.split()[::3] == [version, "current"]
