"""Which stages wait for which, and why."""

import pytest

from pipectl.graph.model import Edge


def test_each_way_to_name_a_stage_gives_its_kind_of_edge(wire):
    wired = wire("""
        stages.last.run = "echo ${{ stages.c.value }} ${{ stages.d.status }} ${{ stages.e.error }}"
        stages.last.needs = ["a", "e"]
        stages.last.after = ["b"]
        stages.last.when = "${{ stages.f_g.value }}"
        stages.a.run = "true"
        stages.b.run = "true"
        stages.c = { run = "true", capture = "text" }
        stages.d.run = "true"
        stages.e.run = "true"
        stages.f-g = { run = "true", capture = "text" }
    """)
    assert set(wired.steps["last"].edges) == {
        Edge("a", result=True),
        Edge("b"),
        Edge("c", data=True),
        Edge("d", "always", data=True),
        Edge("e", result=True, data=True),
        Edge("f-g", data=True),
    }
    assert list(wired.steps)[-1] == "last"


def test_a_declared_edge_decides_the_outcome(project, wire):
    project.write("steps.py", "def alert(load): pass")
    wired = wire("""
        stages.load = { run = "true", outputs = ["log"] }
        stages.alert = { call = "steps:alert", inputs = ["log"], needs = ["load"] }
        edges = [{ from = "load", to = "alert", on = "failure" }]
    """)
    assert wired.steps["alert"].edges == (Edge("load", "failure", result=True, data=True, files=True),)


@pytest.mark.parametrize(
    ("read", "written", "linked"),
    [
        ('"a.txt"', "./x/../a.txt", True),
        ('"build"', "build/a.txt", True),
        ('"build/a.txt"', "build/", True),
        ('"build/*.txt"', "build/a.txt", True),
        ('"**/*.txt"', "build", True),
        ('"build/a.txt"', "build/${{ item }}.txt", True),
        ('"${{ params.folder }}/*.txt"', "build/a.txt", True),
        ('"${{ params.wild }}"', "build/a.txt", True),
        ("\"${{ glob(params.folder + '/*.txt') }}\"", "build/a.txt", True),
        ("\"${{ read('build/a.txt') }}\"", "build/a.txt", True),
        ('"build/*.csv"', "build/${{ item }}.txt", False),
        ('"builds"', "build", False),
        ('"*.csv"', "build/x.txt", False),
        ('"a1.txt"', "a[1].txt", False),
        ('"build/*", "!build/a.*"', "build/a.txt", False),
    ],
)
def test_file_edges(wire, read, written, linked):
    loop = ', foreach = "${{ range(1000) }}"' if "item" in written else ""
    wired = wire(f"""
        params = {{ folder = "build", wild = "build/*" }}
        stages.reader = {{ run = "true", inputs = [{read}] }}
        stages.writer = {{ run = "true", outputs = ["{written}"]{loop} }}
    """)
    assert wired.steps["reader"].edges == ((Edge("writer", files=True),) if linked else ())


def test_known_items_make_exact_edges(wire):
    wired = wire("""
        stages.a = { run = "true", outputs = ["a.txt"] }
        stages.b = { run = "true", outputs = ["b.txt"] }
        stages.each = { run = "true", foreach = ["a"], inputs = ["${{ item }}.txt"], outputs = ["${{ item }}.gz"] }
        stages.other = { run = "true", inputs = ["source.gz"] }
    """)
    assert wired.sources == {"each": {"a"}}


def test_an_unknown_part_gives_way_where_it_would_close_a_cycle(wire):
    wired = wire("""
        stages.gather = { run = "true", inputs = ["out/*.txt"], outputs = ["all.txt"] }
        stages.list = { run = "true", inputs = ["out/names"], capture = "lines" }
        [stages.copy]
        run = "true"
        foreach = "${{ stages.list.value }}"
        inputs = ["${{ item }}.txt"]
        outputs = ["out/${{ item }}"]
    """)
    assert wired.sources == {"copy": {"list"}, "gather": {"copy"}}


def test_an_input_that_could_be_any_path_only_orders(wire):
    wired = wire("""
        stages.rows = { run = "true", foreach = "${{ read('rows.csv') }}", inputs = ["${{ item.path }}"] }
        stages.files = { run = "true", foreach = "${{ glob('in/*') }}", inputs = ["${{ item }}"] }
        stages.other = { run = "true", outputs = ["other.txt"] }
    """)
    assert wired.sources == {"rows": {"other"}}
    assert wired.edges("rows")["other"] == Edge("other", "always", files=True, guess=True)
    assert wired.selected("rows") == ["rows"]


@pytest.mark.parametrize(
    ("inputs", "sources"),
    [
        ("[f'out/{r.id}.txt' for r in read('s.csv')]", {"one"}),
        ("sorted(params.out / (r.id + '.txt') for r in read('s.csv'))", {"one"}),
        ("['out/{}.txt'.format(r.id) for r in read('s.csv')]", {"one"}),
        ("{r.id: 'out/%s-%d.txt' % (r.id, 1) for r in read('s.csv')}", {"one"}),
        ("[f.with_suffix('.o') for f in glob('src/*.c')]", {"other"}),
        ("['a.o'] + [f'out/{f.stem}.txt' for f in glob('src/*.c')]", {"one", "other"}),
        ("[f for f in ['a.o', 'b.o'] if read('s.csv')]", {"other"}),
        ("'a.o' if read('s.csv') else []", {"other"}),
        ("[f for f in glob('src/*') if f.stem]", set()),
    ],
)
def test_paths_that_the_run_puts_together_are_wired_by_their_form(wire, inputs, sources):
    wired = wire(f"""
        params.out = {{ type = "path", default = "out" }}
        stages.merge = {{ run = "true", inputs = "${{{{ {inputs} }}}}", outputs = "all.csv" }}
        stages.other = {{ run = "true", outputs = "a.o" }}
        [stages.one]
        run = "true"
        foreach = "${{{{ read('s.csv') }}}}"
        inputs = "${{{{ item.file }}}}"
        outputs = "${{{{ [f'out/{{name}}.txt' for name in item.names.split()] }}}}"
    """)
    assert set(wired.steps["merge"].edges) == {Edge(source, files=True) for source in sources}


@pytest.mark.parametrize("inputs", ["read('list.txt')", "stages.pick.value"])
def test_a_lone_task_whose_inputs_could_be_any_waits_too(wire, inputs):
    wired = wire(f"""
        stages.use = {{ run = "true", inputs = "${{{{ {inputs} }}}}" }}
        stages.pick = {{ run = "echo made.txt", capture = "lines" }}
        stages.make = {{ run = "true", outputs = "made.txt" }}
        stages.server = {{ run = "true", outputs = "server.log", wait = false }}
    """)
    assert [source for source, edge in wired.edges("use").items() if edge.guess] == ["make"]


@pytest.mark.parametrize(
    "keys",
    [
        """foreach = "${{ read('s.csv') }}", inputs = "${{ item.file }}" """,
        """inputs = "${{ [row.file for row in read('s.csv')] }}" """,
    ],
)
@pytest.mark.parametrize("other_writes", ["other.txt", "s.csv"])
def test_a_table_of_inputs_is_read_to_find_their_writers(project, wire, keys, other_writes):
    project.write("s.csv", "file\nsource.txt\nmade.txt\n")
    wired = wire(f"""
        stages.use = {{ run = "true", {keys} }}
        stages.make = {{ run = "true", outputs = "made.txt" }}
        stages.other = {{ run = "true", outputs = "{other_writes}" }}
        stages.idle = {{ run = "true", outputs = "idle.txt" }}
    """)
    is_rewritten = other_writes == "s.csv"
    assert set(wired.selected("use")) == {"make", "use", *["other"] * is_rewritten}
    assert wired.sources == {"use": {"make", "other", "idle"} if is_rewritten else {"make"}}


def test_a_path_parameter_that_names_an_output_makes_an_edge(wire):
    wired = wire("""
        params.file = { type = "path", default = "build/a.txt" }
        params.folder = { type = "path", default = "build" }
        params.files = { items = "path", default = ["x.txt", "build/a.txt"] }
        stages.files.run = "cat ${{ params.files }}"
        stages.file.run = "cat ${{ params.file }}"
        stages.folder.run = "echo ${{ params.folder }}"
        stages.make = { run = "true", outputs = ["${{ params.folder }}/a.txt"] }
    """)
    assert wired.sources == {"file": {"make"}, "files": {"make"}}


def test_followers_are_twins_of_all_that_they_follow(wire):
    wired = wire("""
        stages.a = { run = "true", foreach = [1, 2], capture = "text" }
        stages.b = { run = "true", follows = "a" }
        stages.other = { run = "true", foreach = [1] }
        stages.c = { run = "echo ${{ stages.a.value }}", follows = "b", needs = ["other"] }
    """)
    assert {source: edge.twin for source, edge in wired.edges("c").items()} == {"a": True, "b": True, "other": False}


def test_order_priority_and_height(wire):
    wired = wire("""
        pipeline.finally = ["tidy", "bye"]
        stages.bye.run = "true"
        stages.tidy = { run = "true", outputs = ["${{ run.id }}.log"] }
        stages.c = { run = "true", needs = ["b"], priority = "${{ 2 + 3 }}", inputs = ["old.log"] }
        stages.b = { run = "true", needs = ["a"] }
        stages.a.run = "true"
        stages.d.run = "true"
    """)
    assert [(name, step.priority, step.height) for name, step in wired.steps.items()] == (
        [("a", 5, 3), ("b", 5, 2), ("c", 5, 1), ("d", 0, 1), ("tidy", 0, 1), ("bye", 0, 1)]
    )


def test_a_cycle_is_shown_with_the_reason_for_each_link(project, refuse):
    project.write("steps.py", "def b(c): pass")
    error = refuse("""
        stages.a = { run = "true", needs = ["b"], outputs = ["a.txt"] }
        stages.b.call = "steps:b"
        stages.c = { run = "true", inputs = ["*.txt"] }
    """)
    assert error.line == 2
    assert error.message == (
        "a cycle of stages, a -> b -> c -> a: `a` needs `b`; `b` takes `c` as its argument `c`; "
        "`c` reads `*.txt`, and `a` writes `a.txt`"
    )


@pytest.mark.parametrize("last", ['["b"]', '["a", "b"]'])
def test_nothing_earlier_can_wait_for_a_finally_stage(refuse, last):
    error = refuse(f"""
        pipeline.finally = {last}
        stages.a = {{ run = "true", after = ["b"] }}
        stages.b.run = "true"
    """)
    assert error.message.startswith("`a` cannot wait for `b`")


def chain(length, first):
    links = (f's{n} = {{ run = "true", needs = ["s{n - 1}"] }}' for n in range(length - 1, 0, -1))
    return "\n".join(["[stages]", *links, f's0 = {{ run = "true"{first} }}'])


def test_depth_is_unlimited(wire):
    wired = wire(chain(20_000, ""))
    assert wired.steps["s0"].height == 20_000
    assert wired.selected("s19999") == [f"s{n}" for n in range(20_000)]


def test_a_long_cycle_is_cut_short(refuse):
    error = refuse(chain(3000, ', needs = ["s2999"]'))
    assert "(2988 more)" in error.message
    assert len(error.message) < 600


def test_a_graph_is_reused_unless_a_parameter_shapes_it(wire):
    wired = wire("""
        params = { word = "a", name = "a" }
        stages.a = { run = "echo ${{ params.word }}", outputs = ["${{ params.name }}.txt"] }
    """)
    assert wired.wiring.wire(wired.spec, {"word": "b", "name": "a"}) is wired.graph
    assert wired.wiring.wire(wired.spec, {"word": "a", "name": "b"}).steps["a"].writes[0].endswith("/b.txt")
