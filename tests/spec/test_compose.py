def test_modules_become_stages_and_the_later_one_wins(folder):
    folder.write("pipelines/set_up.py", "def greeting(): pass\ndef name(): pass")
    folder.write("hello.py", 'def name():\n "Costs ${{ 5.\\n\\nMore."\ndef _private(): pass\ndef full(name): pass')
    spec = folder.sound('pipeline.modules = ["hello"]\nstages.full.retries = 2\ndefaults.cpus = 3', ["set-up"])
    calls = {name: stage.settings.call for name, stage in spec.stages.items()}
    assert calls == {"greeting": "pipelines.set_up:greeting", "name": "hello:name", "full": "hello:full"}
    assert (spec.stages["full"].settings.retries, spec.stages["name"].settings.cpus) == (2, 3)
    assert spec.stages["name"].description.render({}) == "Costs ${{ 5."
    assert spec.replaced == ("stage `name` from module `hello` replaces the one from module `pipelines.set_up`",)


def test_a_missing_module_is_the_only_problem(folder):
    [problem] = folder.problems("""
        pipeline.modules = ["absent"]
        stages.db.store = false
        stages.a = { run = "echo ${{ stages.other.value }}", needs = ["another"] }
    """)
    assert (problem.line, problem.column, "absent" in problem.message) == (1, 21, True)


def test_included_specs_merge_and_keep_their_folder(folder):
    folder.write(
        "lib/common.toml",
        """
        params = { x = 1, y = 1 }
        defaults.retries = 1
        resources.gpu = 1
        stages = { a.run = "old", b.run = "true" }
        edges = [{ from = "a", to = "b" }]
        """,
    )
    spec = folder.sound("""
        pipeline.include = ["lib/common.toml"]
        params.x = 2
        defaults = { retries = 2, python = "venv/python", cpus = 2 }
        stages = { a.run = "new", b.inputs = ["in.txt"] }
    """)
    a, b = spec.stages.values()
    assert (a.command.raw, a.root, a.settings.retries) == ("new", str(folder.root), 2)
    assert (b.root, b.inputs.raw) == (str(folder.root / "lib"), ["../in.txt"])
    assert (b.settings.retries, b.settings.cpus) == (1, 2)
    assert ([param.default.raw for param in spec.params.values()], len(spec.edges)) == ([2, 1], 1)
    assert spec.resources == {"gpu": 1}
    assert spec.replaced == (
        "parameter `x` from spec.toml replaces the one from lib/common.toml",
        "stage `a` from spec.toml replaces the one from lib/common.toml",
    )


def test_a_spec_included_twice_does_not_undo_an_override(folder):
    folder.write("base.toml", 'stages.a.run = "base"')
    folder.write("left.toml", 'pipeline.include = "base.toml"\nstages.a.run = "left"')
    folder.write("right.toml", 'pipeline.include = "base.toml"')
    assert folder.sound('pipeline.include = ["left.toml", "right.toml"]').stages["a"].command.raw == "left"


def test_an_include_cycle_is_shown(folder):
    folder.write("b.toml", 'pipeline.include = ["spec.toml"]')
    assert folder.report('pipeline.include = ["b.toml"]') == (
        "error: a spec includes itself: spec.toml -> b.toml -> spec.toml\n"
        " --> b.toml:1:21\n"
        "  |\n"
        '1 | pipeline.include = ["spec.toml"]\n'
        "  |                     ^^^^^^^^^^^\n"
        "  hint: remove one of these includes\n"
    )


def test_a_faulty_default_is_reported_once_where_it_is_written(folder):
    folder.write("b.toml", 'defaults.cpus = 2\nstages.b.run = "true"')
    [problem] = folder.problems('pipeline.include = ["b.toml"]\ndefaults.retries = -1')
    assert (problem.file, problem.line) == ("spec.toml", 2)


def test_includes_nest_only_so_deep(folder):
    for n in range(60):
        folder.write(f"{n}.toml", f'pipeline.include = "{n + 1}.toml"')
    [problem] = folder.problems('pipeline.include = "0.toml"')
    assert problem.message == "includes are nested more than 50 deep"
