"""Tables that Python's own writer saves are read back as they were, and garbled ones give a table or a clear error."""

import csv
import io
import json

from pipectl.core.problem import TaskError
from pipectl.lang.tables import parse_capture

CELLS = ["", "1", "007", "1,5", "a b", " padded ", "Åsa", 'say "hi"', '"', "a;b", "a|b", "a\tb", "two\nlines", "=1+1"]


def saved(dice):
    """Rows, the form that they are saved in, and the text."""
    names = dice.sample(["id", "name", "year of birth", "größe", "n"], dice.randint(2, 4))
    rows = [{name: dice.choice(CELLS) for name in names} for _ in range(dice.randint(0, 4))]
    form, separator = dice.choice([("csv", ","), ("csv", ";"), ("csv", "\t"), ("csv", "|"), ("tsv", "\t")])
    quoting, ending = dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), dice.choice(["\n", "\r\n"])
    file = io.StringIO()
    writer = csv.DictWriter(file, names, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writeheader()
    writer.writerows(rows)
    return [row for row in rows if any(row.values())], form, dice.choice(["", "\ufeff"]) + file.getvalue()


def test_what_was_written_is_read(dice):
    for _ in dice.rounds(2000):
        rows, form, text = saved(dice)
        assert parse_capture(text.encode(), form) == rows, text


def test_a_garbled_table_is_rectangular_or_refused(dice):
    refused = 0
    for _ in dice.rounds(2000):
        _, form, text = saved(dice)
        text = dice.garble(text)
        try:
            rows = parse_capture(text.encode(), form)
        except TaskError as error:
            assert error.hint and error.message.startswith("the command's output"), text
            refused += 1
        else:
            assert len({frozenset(row) for row in rows}) <= 1, text
    assert refused


def test_garbled_json_is_read_as_python_reads_it_or_refused(dice):
    refused = 0
    for _ in dice.rounds(1000):
        text = dice.garble(json.dumps(saved(dice)[0], indent=1))
        try:
            value = parse_capture(text.encode(), "json")
        except TaskError:
            refused += 1
        else:
            assert value == json.loads(text.encode())
    assert refused
