def test_the_even_records_reach_the_summary(example):
    project = example("linear_chain")
    assert project.cli("run").stdout == "Source=demo Records=[2, 4] Count=2\n"
    assert project.cli("run", "--source", "007").stdout == "Source=007 Records=[2, 4] Count=2\n"
