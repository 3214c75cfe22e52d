import pytest

from pipectl.core.problem import TaskError
from pipectl.lang.tables import parse_capture, read_file

ROWS = [{"id": "007", "name": "Åsa"}, {"id": "8", "name": "Bo"}]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(str(tmp_path / name), name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n007,Åsa\n8,Bo",
        "\ufeffid,name\r\n007,Åsa\r\n8,Bo\r\n",
        "id,name\r007,Åsa\r8,Bo\r",
        "id;name\n007;Åsa\n8;Bo\n",
        "id\tname\n007\tÅsa\n8\tBo\n",
        "sep=;\nid;name\n007;Åsa\n8;Bo\n",
        "\n,\nid,name\n007,Åsa\n\n , \n8,Bo\n,\n",
        "id,name,,\n007,Åsa,,\n8,Bo,,\n",
        ",id,name\n,007,Åsa\n,8,Bo\n",
        '"id", "name"\n"007", "Åsa"\n8, Bo\n',
    ],
)
def test_a_table_however_it_was_saved(read, text):
    assert read(text, "T.CSV") == ROWS
    assert parse_capture(text.encode(), "csv") == ROWS


def test_cells_keep_what_is_in_them(read):
    assert read('a,b\n"x,\n""y""", 1;2\n') == [{"a": 'x,\n"y"', "b": " 1;2"}]
    assert read('"a, b",c\n1, 2\n') == [{"a, b": "1", "c": " 2"}]
    assert read("price, EUR;n\n1,5;2\n3;4\n") == [{"price, EUR": "1,5", "n": "2"}, {"price, EUR": "3", "n": "4"}]
    assert read('a\tb\n"x" y\t"z\n', "t.tsv") == [{"a": '"x" y', "b": '"z'}]
    assert read("a\n" + "x" * 200_000) == [{"a": "x" * 200_000}]
    assert read(",a\n0,x\n") == [{"": "0", "a": "x"}]
    assert read("") == read("a,b\n") == []


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.csv", "Staff\nid,name\n1,a\n", "title"),
        ("t.csv", "Staff\nid;name\n1;a\n", "title"),
        ("t.csv", "Staff,\nid,name\n1,a\n", "line 2.*title"),
        ("t.csv", "a,b\n1,2\n\n3\n", "line 4: the row ends after 1 of the 2"),
        ("t.csv", "a,b\n1,2,3\n", "line 2: cell 3"),
        ("t.csv", "a,a\n1,2\n", "two columns are named `a`"),
        ("t.csv", 'a,b\n1,"2\n3,4\n', "line 2: the quotes"),
        ("t.csv", "a,b\n".encode("utf-16"), "UTF-16"),
        ("t.txt", "a\nÅ".encode("latin-1"), "line 2: byte 0xc5"),
        ("t.json", '{\n"a": }', "line 2, column 6"),
        ("t.json", "[" * 200 + "]" * 200, "levels deep"),
        ("t.json", "[" * 200_000, "levels deep"),
        ("t.json", "1" * 5000, "not valid JSON"),
        ("t.toml", "a = ", "not valid TOML"),
    ],
    ids=range(14),
)
def test_a_bad_file_names_the_cause(read, name, content, words):
    with pytest.raises(TaskError, match=f"{name}.*{words}"):
        read(content, name)


def test_other_files(read):
    assert read('\ufeff{"a": [1]}', "t.json") == read("\ufeffa = [1]\r\n", "t.toml") == {"a": [1]}
    assert read("\ufeffa\r\n\r\nb\fc\n\n \n", "t.txt") == ["a", "", "b\fc"]


@pytest.mark.parametrize(("name", "words"), [("missing", "No such file"), (".", "not a file")])
def test_what_cannot_be_read(tmp_path, name, words):
    with pytest.raises(TaskError, match=words):
        read_file(str(tmp_path / name), name)


def test_captured_text_keeps_all_but_trailing_newlines():
    assert parse_capture(b" a\n\nb \n\n", "text") == " a\n\nb "
    assert parse_capture(b"a\xff\nb\n", "lines") == ["a\udcff", "b"]
    assert parse_capture(b"", "lines") == []
