import csv
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pipectl


@contextmanager
def connect(file):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file, timeout=30)) as connection:
        connection.execute("create table if not exists orders (day text, id text primary key, cents integer)")
        yield connection


def load(item, orders, database):
    rows = list(csv.reader(orders.read_text(encoding="utf-8").splitlines()))
    with database:  # one transaction replaces the whole day, so loading it twice is harmless
        database.execute("delete from orders where day = ?", [item.isoformat()])
        database.executemany("insert into orders values (?, ?, ?)", rows)
    pipectl.report(rows_loaded=len(rows))


def revenue(database):
    return dict(database.execute("select day, sum(cents) from orders group by day order by day"))
