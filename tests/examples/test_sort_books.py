def column(project, table, index):
    return [line.split(",")[index] for line in project.read(table).splitlines()[1:]]


def test_the_counts_come_back_also_when_the_work_is_reused(example):
    project = example("sort_books")
    assert project.cli("run").stdout == "read=8 written=8\n"
    assert column(project, "build/by_title.csv", 0) == sorted(column(project, "data/books.csv", 0))
    assert project.statuses() == {"sort/load": "cached", "sort/save": "cached", "counts": "ran", "alert": "skipped"}
    assert project.cli("run").stdout == "read=8 written=8\n"


def test_a_failure_inside_takes_the_failure_edge(example):
    project = example("sort_books")
    project.edit("data/books.csv", "1871", "unknown")
    assert project.statuses(status=1) == {
        "sort/load": "failed",
        "sort/save": "blocked",
        "counts": "blocked",
        "alert": "ran",
    }


def test_the_second_spec_sorts_once_per_row(example):
    project = example("sort_books")
    assert project.statuses("per_row.toml")["announce"] == "ran"
    assert column(project, "build/by_title.csv", 0) == sorted(column(project, "data/books.csv", 0))
    assert column(project, "build/by_year.csv", 1) == sorted(column(project, "data/books.csv", 1))
