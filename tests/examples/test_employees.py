import pytest

DEFAULT = """\
Salaries in engineering: 187,000
Salaries in sales: 159,500
Salaries in support: 80,000
Average age: 39.0
Under 40 in Sweden: 3
"""
DEV = """\
Salaries in engineering: 245,000
Average age: 36.2
Under 40 in Sweden: 2
"""
PROD = """\
Salaries in engineering: 196,350
Salaries in sales: 174,000
Salaries in support: 80,000
Average age: 39.0
Under 50 in Norway: 2
"""
EARLY_SALES = """\
Salaries in sales: 154,500
Average age: 46.0
Under 40 in Sweden: 0
"""


@pytest.mark.parametrize(
    ("flags", "report"),
    [
        ([], DEFAULT),
        (["--profile", "dev"], DEV),
        (["--profile", "prod"], PROD),
        (["--teams", "sales", "--hired-by", "2020-01-01", "--bonus", '{"sales": 50}'], EARLY_SALES),
    ],
    ids=["default", "dev", "prod", "flags"],
)
def test_the_report(example, flags, report):
    project = example("employees")
    assert project.cli("run", *flags).stdout == report
    assert project.read("build/report.txt") == report


def test_a_parameter_reruns_only_the_stages_that_take_it(example):
    project = example("employees")
    project.cli("run", "--hired-by", "2025-01-01")
    assert project.ran("--hired-by", "2025-01-01", "--max-age", "30") == {"head_count", "report"}
